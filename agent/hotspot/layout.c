#include "hotspot/layout.h"

#include "jvm/jvm.h"
#include "jvm/vm_structs.h"
#include "jvmpulse/util.h"

#include <stddef.h>
#include <stdio.h>

#define LAST 255

struct vm_layout vm;

/*
 * One source of a member of `vm`, in the releases from `first` to `last`. A member's rows stand
 * together. Where several apply, as when an update release has moved a field, the first that the
 * JVM has counts, and it must have one. Where none applies, the member stays 0.
 */
struct row {
    enum {
        ROW_FIELD,
        ROW_STATIC, /* The address of a static field. */
        ROW_SIZE,
    } kind;
    uint32_t member;
    const char *type;
    const char *field;
    int first;
    int last;
    int shift; /* For a field that is not exported: its distance from this one, of the same size. */
};

#define FIELD(name, ...)                                            \
    {                                                               \
        ROW_FIELD, offsetof(struct vm_layout, name), __VA_ARGS__, 0 \
    }
#define BESIDE(name, ...)                                        \
    {                                                            \
        ROW_FIELD, offsetof(struct vm_layout, name), __VA_ARGS__ \
    }
#define STATIC(name, ...)                                            \
    {                                                                \
        ROW_STATIC, offsetof(struct vm_layout, name), __VA_ARGS__, 0 \
    }
#define SIZE(name, type)                                                   \
    {                                                                      \
        ROW_SIZE, offsetof(struct vm_layout, name), type, NULL, 8, LAST, 0 \
    }

/* The rows for 26 and 27 come from reading their sources. No test has run on those releases. */
static const struct row method_rows[] = {
    FIELD(method_const, "Method", "_constMethod", 8, LAST),
    FIELD(const_pool, "ConstMethod", "_constants", 8, LAST),
    FIELD(const_words, "ConstMethod", "_constMethod_size", 8, LAST),
    FIELD(const_flags, "ConstMethod", "_flags", 8, 20),
    FIELD(const_flags, "ConstMethod", "_flags._flags", 21, LAST),
    FIELD(const_code_size, "ConstMethod", "_code_size", 8, LAST),
    FIELD(const_name_index, "ConstMethod", "_name_index", 8, LAST),
    SIZE(const_method_size, "ConstMethod"),
    FIELD(pool_holder, "ConstantPool", "_pool_holder", 8, LAST),
    FIELD(pool_length, "ConstantPool", "_length", 8, LAST),
    SIZE(pool_size, "ConstantPool"),
    FIELD(klass_name, "Klass", "_name", 8, LAST),
    FIELD(klass_layout_helper, "Klass", "_layout_helper", 8, LAST),
    FIELD(symbol_length, "Symbol", "_length", 8, LAST),
    FIELD(symbol_body, "Symbol", "_body", 8, LAST),
    /* The count is the first two bytes of either. */
    FIELD(symbol_refcount, "Symbol", "_refcount", 8, 14),
    FIELD(symbol_refcount, "Symbol", "_hash_and_refcount", 12, LAST),
    STATIC(mirror_klass_offset, "java_lang_Class", "_klass_offset", 8, LAST),
};

static const struct row frame_rows[] = {
    STATIC(code_heap, "CodeCache", "_heap", 8, 8),
    STATIC(code_heaps, "CodeCache", "_heaps", 9, LAST),
    FIELD(array_length, "GenericGrowableArray", "_len", 9, 15),
    FIELD(array_length, "GrowableArrayBase", "_len", 15, LAST),
    FIELD(array_data, "GrowableArray<int>", "_data", 9, LAST),
    FIELD(heap_memory, "CodeHeap", "_memory", 8, LAST),
    FIELD(heap_segment_map, "CodeHeap", "_segmap", 8, LAST),
    FIELD(heap_segment_shift, "CodeHeap", "_log2_segment_size", 8, LAST),
    FIELD(space_low, "VirtualSpace", "_low", 8, LAST),
    FIELD(space_high, "VirtualSpace", "_high", 8, LAST),
    FIELD(block_used, "HeapBlock::Header", "_used", 8, LAST),
    SIZE(block_size, "HeapBlock"),
    FIELD(blob_name, "CodeBlob", "_name", 8, LAST),
    FIELD(blob_size, "CodeBlob", "_size", 8, LAST),
    FIELD(blob_header_size, "CodeBlob", "_header_size", 8, LAST),
    FIELD(blob_frame_words, "CodeBlob", "_frame_size", 8, LAST),
    FIELD(blob_frame_complete, "CodeBlob", "_frame_complete_offset", 8, LAST),
    FIELD(blob_code_begin, "CodeBlob", "_code_begin", 9, 22),
    FIELD(blob_code_offset, "CodeBlob", "_code_offset", 8, 8),
    FIELD(blob_code_offset, "CodeBlob", "_code_offset", 23, LAST),
    /* The metadata of a compiled method lies after its header, in its data, or outside it. */
    FIELD(blob_data_offset, "CodeBlob", "_data_offset", 23, 24),
    FIELD(blob_mutable_data, "CodeBlob", "_mutable_data", 25, LAST),
    FIELD(blob_relocation_size, "CodeBlob", "_relocation_size", 25, LAST),
    FIELD(upcall_frame_data, "UpcallStub", "_frame_data_offset", 24, LAST),
    STATIC(call_stub_return, "StubRoutines", "_call_stub_return_address", 8, LAST),

    STATIC(interpreter, "AbstractInterpreter", "_code", 8, LAST),
    FIELD(queue_buffer, "StubQueue", "_stub_buffer", 8, LAST),
    FIELD(queue_end, "StubQueue", "_queue_end", 8, LAST),
    FIELD(codelet_size, "InterpreterCodelet", "_size", 8, LAST),
    FIELD(codelet_description, "InterpreterCodelet", "_description", 8, LAST),

    FIELD(nmethod_method, "nmethod", "_method", 8, 8),
    FIELD(nmethod_method, "CompiledMethod", "_method", 9, 22),
    FIELD(nmethod_method, "nmethod", "_method", 23, LAST),
    FIELD(nmethod_compile_id, "nmethod", "_compile_id", 8, LAST),
    FIELD(nmethod_original_pc, "nmethod", "_orig_pc_offset", 8, LAST),
    FIELD(nmethod_deopt_begin, "CompiledMethod", "_deopt_handler_begin", 9, 22),
    FIELD(nmethod_deopt_offset, "nmethod", "_deoptimize_offset", 8, 8),
    FIELD(nmethod_deopt_offset, "nmethod", "_deopt_handler_offset", 23, 25),
    FIELD(nmethod_deopt_offset, "nmethod", "_deopt_handler_entry_offset", 26, LAST),
    /* The twin for calls of method handles is gone in 27, and may be in 26. */
    FIELD(nmethod_mh_deopt_begin, "CompiledMethod", "_deopt_mh_handler_begin", 9, 22),
    FIELD(nmethod_mh_deopt_offset, "nmethod", "_deoptimize_mh_offset", 8, 8),
    FIELD(nmethod_mh_deopt_offset, "nmethod", "_deopt_mh_handler_offset", 23, 25),
    FIELD(nmethod_mh_deopt_offset, "nmethod", "_deopt_mh_handler_offset", 26, 26),
    FIELD(nmethod_mh_deopt_offset, "nmethod", "_deopt_handler_entry_offset", 26, 26),
    /* From 26 on this data has a trailer after the scopes, whose end the walker does not need. */
    FIELD(nmethod_immutable_data, "nmethod", "_immutable_data", 23, LAST),
    FIELD(nmethod_metadata_offset, "nmethod", "_metadata_offset", 8, 24),
    FIELD(nmethod_pcs_offset, "nmethod", "_scopes_pcs_offset", 8, LAST),
    FIELD(nmethod_pcs_end, "nmethod", "_dependencies_offset", 8, 22),
    FIELD(nmethod_pcs_end, "nmethod", "_scopes_data_offset", 23, LAST),
    FIELD(nmethod_scopes_begin, "CompiledMethod", "_scopes_data_begin", 9, 22),
    FIELD(nmethod_scopes_offset, "nmethod", "_scopes_data_offset", 8, 8),
    FIELD(nmethod_scopes_offset, "nmethod", "_scopes_data_offset", 23, LAST),
    FIELD(pc_desc_offset, "PcDesc", "_pc_offset", 8, LAST),
    FIELD(pc_desc_scope, "PcDesc", "_scope_decode_offset", 8, LAST),
    SIZE(pc_desc_size, "PcDesc"),

    FIELD(thread_state, "JavaThread", "_thread_state", 8, LAST),
    FIELD(thread_anchor, "JavaThread", "_anchor", 8, LAST),
    FIELD(thread_stack_base, "JavaThread", "_stack_base", 8, LAST),
    FIELD(thread_stack_base, "Thread", "_stack_base", 24, LAST),
    FIELD(thread_stack_size, "JavaThread", "_stack_size", 8, LAST),
    FIELD(thread_stack_size, "Thread", "_stack_size", 24, LAST),
    FIELD(thread_os_thread, "JavaThread", "_osthread", 8, 23),
    FIELD(thread_os_thread, "Thread", "_osthread", 21, LAST),
    FIELD(thread_object, "JavaThread", "_threadObj", 8, 15),
    FIELD(thread_object_handle, "JavaThread", "_threadObj", 16, LAST),
    FIELD(thread_current_handle, "JavaThread", "_vthread", 21, LAST),
    FIELD(thread_vframe_array, "JavaThread", "_vframe_array_head", 8, LAST),
    FIELD(vframe_array_frames, "vframeArray", "_frames", 8, LAST),
    FIELD(os_thread_id, "OSThread", "_thread_id", 8, LAST),
    FIELD(os_thread_state, "OSThread", "_state", 8, LAST),
    BESIDE(os_thread_state, "OSThread", "_interrupted", 8, 11, -4),
    FIELD(anchor_sp, "JavaFrameAnchor", "_last_Java_sp", 8, LAST),
    FIELD(anchor_fp, "JavaFrameAnchor", "_last_Java_fp", 8, LAST),
    FIELD(anchor_pc, "JavaFrameAnchor", "_last_Java_pc", 8, LAST),
    FIELD(wrapper_anchor, "JavaCallWrapper", "_anchor", 8, LAST),

    /* Nothing here reads an object's class, so the compact headers of 27 change nothing. */
    STATIC(heap, "Universe", "_collectedHeap", 8, LAST),
    FIELD(heap_in_pause, "CollectedHeap", "_is_stw_gc_active", 17, LAST),
    FIELD(heap_in_pause, "CollectedHeap", "_is_gc_active", 8, 22),
    FIELD(heap_collections, "CollectedHeap", "_total_collections", 8, LAST),
    STATIC(narrow_oop_base, "Universe", "_narrow_oop._base", 8, 12),
    STATIC(narrow_oop_base, "CompressedOops", "_narrow_oop._base", 13, 23),
    STATIC(narrow_oop_base, "CompressedOops", "_base", 23, LAST),
    STATIC(narrow_oop_shift, "Universe", "_narrow_oop._shift", 8, 12),
    STATIC(narrow_oop_shift, "CompressedOops", "_narrow_oop._shift", 13, 23),
    STATIC(narrow_oop_shift, "CompressedOops", "_shift", 23, LAST),
};

static const struct row monitor_rows[] = {
    FIELD(thread_pending_monitor, "JavaThread", "_current_pending_monitor", 12, LAST),
    FIELD(thread_pending_monitor, "Thread", "_current_pending_monitor", 8, 16),
    FIELD(thread_waiting_monitor, "JavaThread", "_current_waiting_monitor", 12, LAST),
    FIELD(thread_waiting_monitor, "Thread", "_current_waiting_monitor", 8, 16),
    FIELD(thread_owner_id, "JavaThread", "_monitor_owner_id", 24, LAST),
    FIELD(thread_lock_stack, "JavaThread", "_lock_stack", 21, LAST),
    FIELD(lock_stack_top, "LockStack", "_top", 21, LAST),
    FIELD(lock_stack_base, "LockStack", "_base[0]", 21, LAST),
    FIELD(monitor_owner, "ObjectMonitor", "_owner", 8, LAST),
    FIELD(monitor_stack_locker, "ObjectMonitor", "_stack_locker", 24, 25),
    FIELD(monitor_metadata, "ObjectMonitor", "_metadata", 24, LAST),
    FIELD(monitor_object, "ObjectMonitor", "_object", 8, LAST),
    STATIC(narrow_klass_base, "Universe", "_narrow_klass._base", 8, 12),
    STATIC(narrow_klass_base, "CompressedKlassPointers", "_narrow_klass._base", 13, 22),
    STATIC(narrow_klass_base, "CompressedKlassPointers", "_base", 21, LAST),
    STATIC(narrow_klass_shift, "Universe", "_narrow_klass._shift", 8, 12),
    STATIC(narrow_klass_shift, "CompressedKlassPointers", "_narrow_klass._shift", 13, 22),
    STATIC(narrow_klass_shift, "CompressedKlassPointers", "_shift", 21, LAST),
};

static bool resolve(const struct row *row)
{
    void *member = (char *)&vm + row->member;
    if (row->kind == ROW_FIELD) {
        struct vm_field field;
        field.offset = vm_offset_and_size(row->type, row->field, &field.size);
        if (field.offset < 0)
            return false;
        field.offset += row->shift;
        *(struct vm_field *)member = field;
        return true;
    }
    const intptr_t value =
        row->kind == ROW_SIZE ? vm_size(row->type) : (intptr_t)vm_static(row->type, row->field);
    *(uintptr_t *)member = value;
    return value > 0;
}

static const char *resolve_rows(const struct row *rows, size_t count)
{
    static char lacking[96];
    for (size_t i = 0; i < count;) {
        const struct row *wanted = NULL;
        bool found = false;
        for (const size_t member = rows[i].member; i < count && rows[i].member == member; i++) {
            if (!found && vm.release >= rows[i].first && vm.release <= rows[i].last) {
                wanted = &rows[i];
                found = resolve(wanted);
            }
        }
        if (wanted && !found) {
            (void)snprintf(lacking, sizeof(lacking), "%s%s%s", wanted->type,
                           wanted->field ? "::" : "", wanted->field ? wanted->field : "");
            return lacking;
        }
    }
    return NULL;
}

const char *layout_resolve(enum layout_part part)
{
    vm.release = jvm_version();
    if (part == LAYOUT_MONITORS)
        return resolve_rows(monitor_rows, JP_COUNT(monitor_rows));
    return part == LAYOUT_METHODS ? resolve_rows(method_rows, JP_COUNT(method_rows))
                                  : resolve_rows(frame_rows, JP_COUNT(frame_rows));
}
