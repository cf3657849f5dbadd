/*
 * A signal may find a frame half built, or with registers pushed on it, and a call into native code
 * that sets no anchor leaves one just so. The processor's rules list where its caller can be. A
 * place counts if its call goes to this very stub, or if a trial walk from there finds real frames.
 */
#include "hotspot/java_frames.h"

#include "hotspot/layout.h"
#include "hotspot/methods.h"
#include "hotspot/stale_positions.h"
#include "stacks/native/native.h"

#define WORD sizeof(uintptr_t)
#define TRIAL_FRAMES 3
#define NESTED_STUBS_MAX 3
/* A collector's barrier saves the live registers on a compiled frame. */
#define PUSHED_BYTES_MAX 768
#define STUB_FRAME_MAX 4096

static bool leads_to_frames(const struct java_walk *walk, struct registers caller)
{
    struct java_walk trial = {.thread = walk->thread, .at = caller, .bounds = walk->bounds};
    enum walk_state state = caller.sp >= walk->at.sp ? WALK_GOES_ON : WALK_BROKEN;
    for (int i = 0; i < TRIAL_FRAMES && state == WALK_GOES_ON; i++)
        state = java_walk_step(&trial);
    return state != WALK_BROKEN;
}

static enum walk_state go_to(struct java_walk *walk, struct registers caller)
{
    walk->at = caller;
    return java_walk_on(walk);
}

static enum walk_state leave_interpreter(struct java_walk *walk, const struct top_frame *top)
{
    const uintptr_t link = code_cache_entry_link(top->at.pc);
    const struct interpreted_frame held =
        top->context ? interpreter_registers(top->context) : (struct interpreted_frame){0};
    struct callers callers;
    callers.count = 0;
    if (interpreter_callers(top, link, vm.release, &callers))
        return java_walk_interpreted(walk, held.bcp) == WALK_GOES_ON ? java_walk_on(walk)
                                                                     : WALK_BROKEN;
    struct method_view entered;
    if (link && method_view(held.method, &entered)) {
        method_note_seen(entered.key);
        java_walk_append(walk, (struct frame){entered.code_size ? 0 : -1, FRAME_JAVA, entered.key});
    }
    for (int i = 0; i < callers.count; i++)
        if (leads_to_frames(walk, callers.at[i]))
            return go_to(walk, callers.at[i]);
    return WALK_BROKEN;
}

/* Old return addresses lie about in a frame. Most give themselves away by what they had called. */
static bool has_called_another(const struct blob *method, struct registers caller)
{
    const struct blob callee = code_cache_callee(caller.pc);
    return blob_is_method(&callee) && callee.code.frame_bytes > 0 &&
           vm_read_mapped(callee.header, vm.nmethod_method) !=
               vm_read_mapped(method->header, vm.nmethod_method);
}

static bool append_method(struct java_walk *walk, const struct blob *method, bool is_whole)
{
    const struct registers *at = &walk->at;
    struct position position;
    if (!is_whole || method->kind == BLOB_NATIVE_METHOD) {
        if (!position_of_method(method, &position))
            return false;
        position.bci = method->kind == BLOB_METHOD && at->pc < method->code.frame_complete ? 0 : -1;
    } else if (at->interrupted ||
               !position_at_safepoint(method, original_pc(method, at, walk->bounds), &position)) {
        /* A return address belongs to the call before it. */
        if (!position_of_instruction(method, at->pc - !at->interrupted, &position))
            return false;
    }
    return java_walk_append_scopes(walk, method, position);
}

static enum walk_state leave_method(struct java_walk *walk, const struct blob *method,
                                    const struct top_frame *top)
{
    struct callers callers;
    callers.count = 0;
    if (!append_method(walk, method, compiled_frame_callers(top, &callers)))
        return WALK_BROKEN;
    for (int i = 0; i < callers.count; i++)
        if (!has_called_another(method, callers.at[i]) && leads_to_frames(walk, callers.at[i]))
            return go_to(walk, callers.at[i]);
    /* The JVM may have turned the call to another method since it was made. */
    if (callers.count > 0 && leads_to_frames(walk, callers.at[0]))
        return go_to(walk, callers.at[0]);

    for (uintptr_t pushed = WORD; pushed <= PUSHED_BYTES_MAX; pushed += WORD) {
        struct registers caller = top->at;
        if (frame_pop(&caller, method->code.frame_bytes + pushed, top->bounds) &&
            code_cache_contains(caller.pc) && !has_called_another(method, caller) &&
            leads_to_frames(walk, caller))
            return go_to(walk, caller);
    }
    return WALK_BROKEN;
}

static bool has_called(const struct blob *stub, struct registers caller)
{
    return stub->kind == BLOB_STUB && code_cache_callee(caller.pc).header == stub->header;
}

/* The call stub, through which the JVM calls Java code, returns to native code. */
static bool leave_call_stub(struct java_walk *walk, const struct callers *callers)
{
    if (!code_cache_in_call_stub(walk->at.pc))
        return false;
    struct registers caller = walk->at;
    if (callers->count > 0 && native_contains(callers->at[0].pc))
        caller = callers->at[0];
    else if (caller.fp - caller.sp >= STUB_FRAME_MAX || !linked_frame_pop(&caller, walk->bounds) ||
             !native_contains(caller.pc))
        return false;
    walk->at = caller;
    return true;
}

/* Goes on where the caller is itself a top frame: a leaf call has no PcDesc. */
static enum walk_state leave_stub(struct java_walk *walk, const struct blob *stub,
                                  const struct top_frame *top)
{
    java_walk_append(walk, (struct frame){.type = FRAME_STUB, .id = top->at.pc});
    const struct java_walk start = *walk;
    if (java_walk_unpacking(walk) == WALK_WHOLE)
        return WALK_WHOLE;
    *walk = start;

    struct registers caller = top->at;
    if (caller.fp - caller.sp < STUB_FRAME_MAX && linked_frame_pop(&caller, top->bounds) &&
        has_called(stub, caller)) {
        walk->at = caller;
        return WALK_GOES_ON;
    }

    struct callers callers;
    callers.count = 0;
    stub_callers(top, &callers);
    for (int i = 0; i < callers.count; i++) {
        if (leads_to_frames(walk, callers.at[i]))
            return go_to(walk, callers.at[i]);
        if (has_called(stub, callers.at[i])) {
            walk->at = callers.at[i];
            return WALK_GOES_ON;
        }
    }
    if (leave_call_stub(walk, &callers))
        return WALK_IN_NATIVE;
    const enum walk_state upcall = java_walk_upcall(walk, stub);
    if (upcall != WALK_BROKEN)
        return upcall == WALK_GOES_ON ? java_walk_on(walk) : upcall;

    /* Some intrinsics need every register, the frame pointer too, and no table has their size. */
    for (uintptr_t bytes = FRAME_RECORD_SIZE; bytes <= STUB_FRAME_MAX; bytes += WORD) {
        caller = top->at;
        if (frame_pop(&caller, bytes, top->bounds) && code_cache_contains(caller.pc) &&
            code_cache_callee(caller.pc).header == stub->header) {
            walk->at = caller;
            return WALK_GOES_ON;
        }
    }
    return WALK_BROKEN;
}

enum walk_state java_walk_from_top(struct java_walk *walk, const ucontext_t *context)
{
    enum walk_state state = WALK_GOES_ON;
    for (int i = 0; i <= NESTED_STUBS_MAX && state == WALK_GOES_ON; i++) {
        const struct blob blob = code_cache_find(walk->at.pc);
        const struct top_frame top = {blob.code, walk->at, walk->bounds,
                                      walk->at.interrupted ? context : NULL};
        if (blob.kind == BLOB_NONE)
            state = WALK_BROKEN;
        else if (blob.kind == BLOB_INTERPRETER)
            state = leave_interpreter(walk, &top);
        else if (blob_is_method(&blob))
            state = leave_method(walk, &blob, &top);
        else
            state = leave_stub(walk, &blob, &top);
    }
    return state == WALK_GOES_ON ? WALK_BROKEN : state;
}
