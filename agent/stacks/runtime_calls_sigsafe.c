#include "stacks/runtime_calls.h"

#include "jvm/call_sites.h"
#include "stacks/generated_frames.h"
#include "stacks/native/memory.h"

#include <string.h>

struct runtime_layout runtime_layout;

struct walk {
    struct registers at; /* `sp` is 0 beyond the outermost frame. */
    struct stack_bounds bounds;
    struct stack stack;
    uint32_t capacity;
};

static void append(struct walk *walk, jmethodID method, int32_t bci)
{
    if (walk->stack.depth < walk->capacity)
        walk->stack.frames[walk->stack.depth++] =
            (struct frame){bci, FRAME_JAVA, (uintptr_t)method};
}

static bool start_at_anchor(struct walk *walk, uintptr_t anchor, struct stack_bounds holder)
{
    struct registers *at = &walk->at;
    if (!stack_read(holder, anchor + runtime_layout.anchor_sp, &at->sp) ||
        !stack_read(holder, anchor + runtime_layout.anchor_fp, &at->fp) ||
        !stack_read(holder, anchor + runtime_layout.anchor_pc, &at->pc))
        return false;
    return !at->sp || at->pc || anchor_return_address(at, walk->bounds);
}

static bool follow(uintptr_t base, int offset, uintptr_t *word)
{
    const uintptr_t address = base + offset;
    if (address % sizeof(*word) != 0 || !memory_is_readable(address))
        return false;
    *word = *(const uintptr_t *)address;
    return true;
}

/* The method's address comes from the stack, so nothing behind it is taken on trust. */
static bool step_interpreted(struct walk *walk)
{
    uintptr_t method = 0;
    uintptr_t bytecode = 0;
    uintptr_t constant = 0;
    uintptr_t pool = 0;
    uintptr_t class = 0;
    uintptr_t ids = 0;
    if (!interpreter_frame_pop(&walk->at, walk->bounds, runtime_layout.release, &method,
                               &bytecode) ||
        !follow(method, code_layout.method_const, &constant) ||
        !follow(constant, code_layout.const_pool, &pool) ||
        !follow(pool, code_layout.pool_class, &class) ||
        !follow(class, code_layout.class_method_ids, &ids) || (ids && !memory_is_readable(ids)))
        return false;
    const uintptr_t bci = bytecode - constant - runtime_layout.bytecodes;
    append(walk, method_id(method), bci <= UINT16_MAX ? (int32_t)bci : -1);
    return true;
}

static bool step_compiled(struct walk *walk, const struct blob *method)
{
    const struct registers at = walk->at;
    if (!method_frame_pop(method, &walk->at, walk->bounds))
        return false;
    uint32_t next = call_site_scope(method, at.pc, at.sp);
    if (!next && strcmp(method->name, "native nmethod") != 0)
        return false;
    if (!next)
        append(walk, code_cache_method(method), -1);
    while (next && walk->stack.depth < walk->capacity) {
        const struct scope scope = call_site_read(method, next);
        append(walk, scope.method, scope.bci);
        next = scope.caller;
    }
    return true;
}

static bool step(struct walk *walk, bool is_first)
{
    if (walk->at.pc == runtime_layout.entry_return) {
        uintptr_t wrapper = 0;
        return entry_frame_wrapper(&walk->at, walk->bounds, &wrapper) &&
               start_at_anchor(walk, wrapper + runtime_layout.wrapper_anchor, walk->bounds);
    }
    const struct blob blob = code_cache_find(walk->at.pc);
    if (blob.kind == BLOB_INTERPRETER)
        return step_interpreted(walk);
    if (blob.kind == BLOB_METHOD)
        return step_compiled(walk, &blob);
    /* A stub lies at the top, or under Java code that the runtime has called in turn. */
    return blob.kind == BLOB_STUB && is_first && method_frame_pop(&blob, &walk->at, walk->bounds);
}

bool runtime_call_walk(JNIEnv *jni, struct stack_bounds bounds, struct stack *stack,
                       uint32_t capacity)
{
    struct walk walk = {.bounds = bounds, .stack = *stack, .capacity = capacity};
    const uintptr_t anchor = (uintptr_t)jni + runtime_layout.anchor_from_jni;
    if (!runtime_layout.ready ||
        !start_at_anchor(&walk, anchor, (struct stack_bounds){anchor, UINTPTR_MAX}) || !walk.at.sp)
        return false;

    for (bool is_first = true; walk.at.sp && walk.stack.depth < capacity;) {
        const struct registers before = walk.at;
        if (!step(&walk, is_first) || (walk.at.sp && walk.at.sp <= before.sp))
            return false;
        is_first = before.pc == runtime_layout.entry_return;
    }
    *stack = walk.stack;
    return true;
}
