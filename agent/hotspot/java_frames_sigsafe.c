/*
 * Every frame but the innermost stands at a call, where it is whole and the JVM describes it:
 *
 *   the pc is in           the method is named by        the caller is found by
 *   the interpreter        a slot of the frame           the frame pointer
 *   a compiled method      the PcDesc of that pc         the frame's size
 *   a stub, at an anchor   nothing                       the frame's size
 *   the call stub          nothing                       the anchor in its JavaCallWrapper
 *   an upcall stub         nothing                       the anchor in its frame data
 *   the return barrier     nothing                       the continuation's stack chunks
 *
 * Each step checks what it has read, and must move up the stack, so every walk ends.
 */
#include "hotspot/java_frames.h"

#include "hotspot/heap.h"
#include "hotspot/java_thread.h"
#include "hotspot/layout.h"
#include "hotspot/methods.h"

#define FIRST_RELEASE_WITH_UPCALLS 19
/* The frame data of an upcall is a frame anchor, and then the thread. */
#define UPCALL_THREAD (3 * sizeof(uintptr_t))

static enum walk_state goes_on_if(bool stepped)
{
    return stepped ? WALK_GOES_ON : WALK_BROKEN;
}

static enum walk_state go_to_anchor(struct java_walk *walk, struct registers anchor)
{
    if (!anchor.sp)
        return WALK_WHOLE;
    walk->at = anchor;
    walk->at_anchor = true;
    return goes_on_if(anchor.pc || anchor_return_address(&walk->at, walk->bounds));
}

/* Java code that the JVM or native code has called has the older anchor saved on the stack. */
static enum walk_state go_to_saved_anchor(struct java_walk *walk, uintptr_t saved)
{
    struct registers anchor = {0};
    if (!stack_read(walk->bounds, saved + vm.anchor_sp.offset, &anchor.sp) ||
        !stack_read(walk->bounds, saved + vm.anchor_fp.offset, &anchor.fp) ||
        !stack_read(walk->bounds, saved + vm.anchor_pc.offset, &anchor.pc))
        return WALK_BROKEN;
    return go_to_anchor(walk, anchor);
}

static bool holds_own_thread(const struct java_walk *walk, uintptr_t slot)
{
    uintptr_t thread = 0;
    return stack_read(walk->bounds, slot, &thread) && thread == walk->thread;
}

/* A JavaCallWrapper begins with its thread. */
static enum walk_state step_entry(struct java_walk *walk)
{
    uintptr_t wrapper = 0;
    if (!entry_frame_wrapper(&walk->at, walk->bounds, &wrapper) || !holds_own_thread(walk, wrapper))
        return WALK_BROKEN;
    return go_to_saved_anchor(walk, wrapper + vm.wrapper_anchor.offset);
}

/* Where the offset of the frame data is not exported, it is the last field of the stub's header. */
enum walk_state java_walk_upcall(struct java_walk *walk, const struct blob *stub)
{
    if (vm.release < FIRST_RELEASE_WITH_UPCALLS)
        return WALK_BROKEN;
    const uintptr_t field =
        vm_has(vm.upcall_frame_data)
            ? (uintptr_t)vm.upcall_frame_data.offset
            : vm_read_mapped(stub->header, vm.blob_header_size) - sizeof(uintptr_t);
    const uintptr_t data = walk->at.sp + memory_unsigned(stub->header + field, sizeof(int));
    return holds_own_thread(walk, data + UPCALL_THREAD) ? go_to_saved_anchor(walk, data)
                                                        : WALK_BROKEN;
}

/* While JDK 8 collects garbage, a frame holds the index of its bytecode in place of the address. */
static int32_t bci_of(const struct method_view *method, uintptr_t bcp)
{
    const uintptr_t bci =
        vm.release == 8 && bcp < method->code_size ? bcp : bcp - method->bytecodes;
    return bci < method->code_size ? (int32_t)bci : -1;
}

static bool append_interpreted(struct java_walk *walk, uintptr_t bcp)
{
    struct interpreted_frame frame;
    struct method_view method;
    if (!interpreted_frame_read(&walk->at, walk->bounds, vm.release, &frame) ||
        !method_view(frame.method, &method))
        return false;
    const bool bcp_fits = bcp - method.bytecodes < method.code_size;
    const int32_t bci = bci_of(&method, bcp_fits ? bcp : frame.bcp);
    if (bci < 0 && method.code_size > 0)
        return false;
    method_note_seen(method.key);
    java_walk_append(walk, (struct frame){bci, FRAME_JAVA, method.key});
    return true;
}

enum walk_state java_walk_interpreted(struct java_walk *walk, uintptr_t bcp)
{
    if (walk->unfinished_frames > 0) {
        if (--walk->unfinished_frames == 0)
            java_walk_append(walk, frame_marker("[deoptimizing]"));
    } else if (!append_interpreted(walk, bcp)) {
        return WALK_BROKEN;
    }
    return goes_on_if(interpreted_frame_pop(&walk->at, walk->bounds));
}

bool java_walk_append_scopes(struct java_walk *walk, const struct blob *method,
                             struct position position)
{
    for (;;) {
        java_walk_append(walk, (struct frame){position.bci, FRAME_JAVA, position.method});
        if (!position.caller || walk->stack.depth == walk->capacity)
            return true;
        if (!position_of_scope(method, position.caller, &position))
            return false;
    }
}

static bool append_compiled(struct java_walk *walk, const struct blob *method, bool may_lack_scope)
{
    struct position position;
    return (position_at_safepoint(method, original_pc(method, &walk->at, walk->bounds),
                                  &position) ||
            (may_lack_scope && position_of_method(method, &position))) &&
           java_walk_append_scopes(walk, method, position);
}

/* The one native method that calls Java frames directly is the start of a virtual thread's stack.
 */
static enum walk_state step_native_method(struct java_walk *walk, const struct blob *method,
                                          bool has_left_java)
{
    struct position position;
    if (!position_of_method(method, &position))
        return WALK_BROKEN;
    if (!has_left_java)
        return method_is(position.method, CONTINUATION_CLASS, "enterSpecial") ? WALK_WHOLE
                                                                              : WALK_BROKEN;
    java_walk_append(walk, (struct frame){-1, FRAME_JAVA, position.method});
    return goes_on_if(frame_pop(&walk->at, method->code.frame_bytes, walk->bounds));
}

/*
 * From JDK 24 the JVM unmounts a thread that waits for a monitor. Its innermost frame can then be
 * that of Object.wait0, or of the stub through which compiled code has called the JVM.
 */
static bool append_frozen_blob(struct java_walk *walk, const struct blob *blob)
{
    struct position position;
    const bool after_stub = walk->after_stub;
    walk->after_stub = blob->kind == BLOB_STUB;
    if (blob->kind == BLOB_METHOD)
        return append_compiled(walk, blob, after_stub);
    if (!walk->at_anchor)
        return false;
    if (blob->kind != BLOB_NATIVE_METHOD || !position_of_method(blob, &position))
        return blob->kind == BLOB_STUB;
    java_walk_append(walk, (struct frame){-1, FRAME_JAVA, position.method});
    return true;
}

bool java_walk_chunk(struct java_walk *walk, const struct stack_chunk *chunk)
{
    walk->bounds = chunk->frames;
    struct frozen_extent last = {chunk->sp, chunk->sp, chunk->sp};
    while (last.end < chunk->frames.high && walk->stack.depth < walk->capacity) {
        const uintptr_t sp = last.caller_sp;
        if (!frozen_frame_at(sp, walk->bounds, &walk->at))
            return false;
        const struct blob blob = code_cache_find(walk->at.pc);
        if (blob.kind == BLOB_INTERPRETER) {
            if (!append_interpreted(walk, 0) ||
                !frozen_interpreted_extent(&walk->at, walk->bounds, &last))
                return false;
        } else {
            walk->at.sp = last.caller_own_sp;
            if (!append_frozen_blob(walk, &blob))
                return false;
            const uintptr_t next = walk->at.sp + blob.code.frame_bytes;
            last = (struct frozen_extent){next, next, next + FRAME_RECORD_SIZE};
        }
        walk->at_anchor = false;
        if (last.caller_sp <= sp)
            return false;
    }
    return true;
}

bool java_walk_reached_entry(const struct java_walk *walk, uint32_t thawed)
{
    if (walk->stack.depth == walk->capacity)
        return true;
    return walk->stack.depth > thawed &&
           method_is(walk->stack.frames[walk->stack.depth - 1].id, CONTINUATION_CLASS, "enter");
}

/* The frozen frames count only if they are all there, and no collection has moved them meanwhile.
 */
static enum walk_state append_frozen(struct java_walk *walk, uintptr_t entry_offset)
{
    const uint32_t thawed = walk->stack.depth;
    const uint32_t collections = heap_collections();
    struct stack_chunk chunk;
    bool more = stack_chunk_of_entry(memory_word(walk->thread + entry_offset), &chunk);
    bool sound = more;
    for (int i = 0; more && sound && i < STACK_CHUNKS_MAX; i++) {
        sound = java_walk_chunk(walk, &chunk);
        more = walk->stack.depth < walk->capacity && stack_chunk_to_parent(&chunk);
    }
    if (sound && java_walk_reached_entry(walk, thawed) && collections == heap_collections())
        return WALK_WHOLE;
    walk->stack.depth = thawed;
    return WALK_FROZEN;
}

static enum walk_state step_stub(struct java_walk *walk, const struct blob *stub, bool at_anchor)
{
    if (at_anchor && frame_pop(&walk->at, stub->code.frame_bytes, walk->bounds)) {
        walk->after_stub = true;
        return WALK_GOES_ON;
    }
    const uintptr_t entry_offset = return_barrier_entry_offset(&stub->code, walk->at.pc);
    return entry_offset ? append_frozen(walk, entry_offset) : java_walk_upcall(walk, stub);
}

static enum walk_state step_frame(struct java_walk *walk, bool at_anchor, bool after_stub)
{
    if (walk->at.pc == code_cache_call_stub_return())
        return step_entry(walk);
    const struct blob blob = code_cache_find(walk->at.pc);
    switch (blob.kind) {
    case BLOB_INTERPRETER:
        return java_walk_interpreted(walk, 0);
    case BLOB_METHOD:
        walk->unfinished_frames = 0;
        return goes_on_if(append_compiled(walk, &blob, at_anchor || after_stub) &&
                          frame_pop(&walk->at, blob.code.frame_bytes, walk->bounds));
    case BLOB_NATIVE_METHOD:
        return step_native_method(walk, &blob, at_anchor || after_stub);
    case BLOB_STUB:
        return step_stub(walk, &blob, at_anchor);
    default:
        return WALK_BROKEN;
    }
}

enum walk_state java_walk_step(struct java_walk *walk)
{
    const uintptr_t sp = walk->at.sp;
    const bool at_anchor = walk->at_anchor;
    const bool after_stub = walk->after_stub;
    walk->at_anchor = walk->after_stub = false;
    const enum walk_state state = step_frame(walk, at_anchor, after_stub);
    return state == WALK_GOES_ON && walk->at.sp <= sp ? WALK_BROKEN : state;
}

enum walk_state java_walk_on(struct java_walk *walk)
{
    enum walk_state state = WALK_GOES_ON;
    while (state == WALK_GOES_ON)
        state = walk->stack.depth < walk->capacity ? java_walk_step(walk) : WALK_WHOLE;
    return state;
}

/*
 * Deoptimisation puts empty interpreted frames in a compiled frame's place, and calls the JVM to
 * fill them in. They are linked from the start, but name whatever the stack held before.
 */
static void note_unfinished_frames(struct java_walk *walk)
{
    const uintptr_t rebuilt = vm_read(walk->thread, vm.thread_vframe_array);
    walk->unfinished_frames = (uint32_t)vm_read(rebuilt, vm.vframe_array_frames);
}

/* For a part of that call the JVM clears the anchor's `sp`, to keep its own walkers out. */
enum walk_state java_walk_unpacking(struct java_walk *walk)
{
    if (walk->at.interrupted || java_thread_anchor(walk->thread).fp != walk->at.fp)
        return WALK_BROKEN;
    note_unfinished_frames(walk);
    return walk->unfinished_frames && linked_frame_pop(&walk->at, walk->bounds) ? java_walk_on(walk)
                                                                                : WALK_BROKEN;
}

enum walk_state java_walk_from_anchor(struct java_walk *walk)
{
    note_unfinished_frames(walk);
    const enum walk_state state = go_to_anchor(walk, java_thread_anchor(walk->thread));
    return state == WALK_GOES_ON ? java_walk_on(walk) : state;
}
