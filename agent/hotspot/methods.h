/*
 * Java methods without jmethodIDs. A frame holds a *method key*: the address of HotSpot's Method,
 * and a check value made from the names of the method and its class.
 *
 * Unloading and redefinition free a Method, and its address is used again. Whoever reads through a
 * key therefore works under the guard, and makes the key anew afterwards. If it has changed, the
 * method is gone, and what was read counts for nothing. All of this is signal-safe.
 */
#pragma once

#include "stacks/frame.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define METHOD_CHECK_BITS 19
#define METHODS_SEEN_BITS 12

struct method_view {
    uintptr_t key;
    uintptr_t const_method;
    uintptr_t bytecodes;
    uintptr_t code_size; /* 0 for a native method. */
    uintptr_t klass;
    uintptr_t class_symbol;
    uintptr_t name_symbol;
};

/* Any value may be passed. False unless it leads to the names of a method and a class. */
bool method_view(uintptr_t method, struct method_view *view);

/* The same, if the key's method is still there. */
bool method_view_of_key(uintptr_t key, struct method_view *view);

/* Whether the key's method has these names, which are short and as in a class file. */
bool method_is(uintptr_t key, const char *class_name, const char *name);

/* Copies as much of a Symbol as fits, and ends it with NUL. */
bool symbol_read(uintptr_t symbol, size_t capacity, char *text);

/*
 * The keys that walks have met of late, so that their names can be copied before their classes
 * are unloaded. A key that is overwritten gets its name when its window ends.
 */
extern _Atomic uintptr_t methods_seen[1 << METHODS_SEEN_BITS];

static inline void method_note_seen(uintptr_t key)
{
    _Atomic uintptr_t *slot = &methods_seen[key * 0x9e3779b97f4a7c15 >> (64 - METHODS_SEEN_BITS)];
    if (atomic_load_explicit(slot, memory_order_relaxed) != key)
        atomic_store_explicit(slot, key, memory_order_relaxed);
}

/* Set where the tables describe methods, and a jmethodID points to the address of its Method. */
extern _Atomic bool method_ids_become_keys;

/* The frame for a jmethodID that the JVM has just given. */
struct frame method_frame_of_id(uintptr_t id, int32_t bci);
