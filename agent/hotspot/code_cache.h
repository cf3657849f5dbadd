/* Finds what the JVM has generated at an address. Reads only; takes none of the JVM's locks. */
#pragma once

#include "arch/frames.h"

enum blob_kind {
    BLOB_NONE,
    BLOB_INTERPRETER,
    BLOB_METHOD,
    BLOB_NATIVE_METHOD, /* The wrapper that calls one, or a method that the JVM writes itself. */
    BLOB_DISPATCH,      /* Passes a call on, and builds no frame. */
    BLOB_STUB,
};

struct blob {
    enum blob_kind kind;
    const char *name; /* Lasts as long as the JVM. */
    uintptr_t header; /* HotSpot's CodeBlob. Its fields can be read without the guard. */
    struct code code;
};

/* After layout_resolve(). False if the code cache is not as the tables say. */
bool code_cache_init(void);

/* Signal-safe, as are the following. Any value may be passed. */
bool code_cache_contains(uintptr_t pc);
struct blob code_cache_find(uintptr_t pc);

/* If `pc` is in a method entry of the interpreter, its interpreter_entry_link(); else 0. */
uintptr_t code_cache_entry_link(uintptr_t pc);

/* Where Java code returns to when the JVM has called it. */
uintptr_t code_cache_call_stub_return(void);

/* Whether `pc` is in the stub that makes that call, or right beside it. */
bool code_cache_in_call_stub(uintptr_t pc);

/* Whether the call that returns to `pc` names its target, and which blob that is. */
struct blob code_cache_callee(uintptr_t pc);

static inline bool blob_is_method(const struct blob *blob)
{
    return blob->kind == BLOB_METHOD || blob->kind == BLOB_NATIVE_METHOD;
}

/* What code_cache_init() finds, for the functions above. */

#define CODE_HEAPS_MAX 4
#define METHOD_ENTRIES_MAX 64

struct code_cache {
    _Atomic bool ready;
    uintptr_t heaps[CODE_HEAPS_MAX];
    uintptr_t literals_begin, literals_end; /* The part of libjvm that holds its strings. */
    /* JVMTI announces these too, so they may be known although the rest is not. */
    _Atomic uintptr_t call_stub_begin, call_stub_end;
    struct code interpreter;
    struct method_entry {
        uintptr_t begin, link, end;
    } entries[METHOD_ENTRIES_MAX];
    int entry_count;
};

extern struct code_cache code_cache;
