/*
 * What a compiled method has noted about its code. A PcDesc ties an address to a ScopeDesc, which
 * names a method, a bytecode, and the scope into which that method is inlined. All is signal-safe,
 * and a blob that the JVM frees meanwhile gives a wrong answer but no fault.
 */
#pragma once

#include "hotspot/code_cache.h"

/* One Java frame of a compiled frame. */
struct position {
    uintptr_t method; /* Its key. */
    int32_t bci;
    uint32_t caller; /* The offset of the ScopeDesc that this one is inlined into, or 0. */
};

/* The compiled method itself, at no particular bytecode. */
bool position_of_method(const struct blob *method, struct position *position);

/* The innermost frame at a call or safepoint. False if `pc` is neither. */
bool position_at_safepoint(const struct blob *method, uintptr_t pc, struct position *position);

bool position_of_scope(const struct blob *method, uint32_t scope, struct position *position);

/* A frame that awaits deoptimisation returns to a handler, and keeps its true address aside. */
uintptr_t original_pc(const struct blob *method, const struct registers *at,
                      struct stack_bounds bounds);

/* The tables themselves. */

struct scope_desc {
    uintptr_t method; /* HotSpot's Method, or 0. */
    int32_t bci;
    uint32_t caller;
    bool has_values; /* It says where locals, operands or locks are, as only a safepoint does. */
};

/* Describes the code from the PcDesc before it up to `offset`. */
struct pc_desc {
    int32_t offset;
    uint32_t scope; /* Its ScopeDesc's offset; 0 if there is none. */
};

/* Sorted by offset. */
struct pc_descs {
    uintptr_t first;
    int32_t count;
};

struct scope_desc scope_desc_read(const struct blob *method, uint32_t scope);
struct pc_descs pc_descs_of(const struct blob *method);
struct pc_desc pc_desc_at(struct pc_descs descs, int32_t index);
/* The index of the first one at or after `offset`; `count` if there is none. */
int32_t pc_desc_search(struct pc_descs descs, int64_t offset);
