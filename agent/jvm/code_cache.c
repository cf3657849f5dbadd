#include "jvm/code_cache.h"

#include "jvm/jvm.h"
#include "jvm/vm_structs.h"
#include "jvmpulse/util.h"

#include <link.h>
#include <stddef.h>

static int either(int offset, int otherwise)
{
    return offset >= 0 ? offset : otherwise;
}

static bool find_heaps(void)
{
    const uintptr_t *only = vm_static("CodeCache", "_heap");
    if (only) {
        code_layout.heaps[0] = *only;
        return *only != 0;
    }
    const char *const *list = vm_static("CodeCache", "_heaps");
    const int count_at =
        either(vm_offset("GrowableArrayBase", "_len"), vm_offset("GenericGrowableArray", "_len"));
    const int data_at = vm_offset("GrowableArray<int>", "_data");
    if (!list || !*list || count_at < 0 || data_at < 0)
        return false;
    const int count = *(const int *)(*list + count_at);
    const uintptr_t *heaps = *(const uintptr_t *const *)(*list + data_at);
    for (int i = 0; i < JP_MIN(count, CODE_HEAPS_MAX); i++)
        code_layout.heaps[i] = heaps[i];
    return count > 0;
}

static int find_segment(struct dl_phdr_info *library, size_t size, void *literal)
{
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        const uintptr_t begin = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)literal - begin < segment->p_memsz) {
            code_layout.literals_begin = begin;
            code_layout.literals_end = begin + segment->p_memsz;
            return 1;
        }
    }
    return 0;
}

/* A blob's name is followed only if it points among libjvm's string literals. */
static bool find_literals(void)
{
    void *const *const *types = jvm_symbol("gHotSpotVMTypes");
    return types && *types && dl_iterate_phdr(find_segment, **types);
}

static bool find_offsets(void)
{
    struct code_layout *out = &code_layout;
    const struct {
        int *offset;
        const char *type;
        const char *field;
    } needed[] = {
        {&out->heap_memory, "CodeHeap", "_memory"},
        {&out->heap_segments, "CodeHeap", "_segmap"},
        {&out->heap_segment_shift, "CodeHeap", "_log2_segment_size"},
        {&out->space_low, "VirtualSpace", "_low"},
        {&out->space_high, "VirtualSpace", "_high"},
        {&out->block_used, "HeapBlock::Header", "_used"},
        {&out->blob_name, "CodeBlob", "_name"},
        {&out->blob_size, "CodeBlob", "_size"},
        {&out->blob_frame_words, "CodeBlob", "_frame_size"},
        {&out->blob_frame_complete, "CodeBlob", "_frame_complete_offset"},
        {&out->method_const, "Method", "_constMethod"},
        {&out->const_pool, "ConstMethod", "_constants"},
        {&out->const_number, "ConstMethod", "_method_idnum"},
        {&out->pool_class, "ConstantPool", "_pool_holder"},
        {&out->class_method_ids, "InstanceKlass", "_methods_jmethod_ids"},
    };
    for (size_t i = 0; i < JP_COUNT(needed); i++) {
        *needed[i].offset = vm_offset(needed[i].type, needed[i].field);
        if (*needed[i].offset < 0)
            return false;
    }
    out->block_size = vm_size("HeapBlock");
    out->blob_code_begin = vm_offset("CodeBlob", "_code_begin");
    out->blob_code_offset = vm_offset("CodeBlob", "_code_offset");
    out->nmethod_method =
        either(vm_offset("nmethod", "_method"), vm_offset("CompiledMethod", "_method"));
    return out->block_size > 0 && out->nmethod_method >= 0 &&
           either(out->blob_code_begin, out->blob_code_offset) >= 0;
}

bool code_cache_init(void)
{
    code_layout.ready = find_offsets() && find_heaps() && find_literals();
    return code_layout.ready;
}
