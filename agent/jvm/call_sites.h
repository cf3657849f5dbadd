/* What compiled code has noted about its calls: the method and position, inlined ones included. */
#pragma once

#include "jvm/code_cache.h"

/* Offsets into HotSpot's nmethod. Its tables have moved twice, so some are -1 in each release. */
struct call_site_layout {
    int sites, sites_end, scopes_offset, scopes_begin, metadata_offset, original_pc;
    int immutable_data, mutable_data, relocation_size;
    int site_size, site_pc, site_scope;
    unsigned excluded_bytes; /* From JDK 20 on, a packed number holds no zero byte. */
};

extern struct call_site_layout call_site_layout;

/* False if the JVM's tables lack something. */
bool call_sites_init(void);

struct scope {
    uint32_t caller; /* The scope that this one is inlined into, or 0. */
    int32_t bci;
    jmethodID method;
    uintptr_t vm_method; /* HotSpot's Method, or 0. */
    bool has_values; /* It says where locals, operands or locks are, as only a safepoint does. */
};

/* A site describes the code from the site before it up to `offset`. */
struct site {
    int32_t offset;
    uint32_t scope; /* 0 if there is none. */
};

/* A method's sites, sorted by offset. */
struct site_table {
    uintptr_t first;
    int32_t count;
};

/* Signal-safe, for a method that has a frame at `sp` on the calling thread. 0 if there is none. */
uint32_t call_site_scope(const struct blob *method, uintptr_t return_address, uintptr_t sp);
struct scope call_site_read(const struct blob *method, uint32_t scope);

/* Signal-safe, on the same terms. */
struct site_table call_site_table(const struct blob *method);
struct site call_site_at(struct site_table sites, int32_t index);
/* The index of the first site at or after `offset`; `count` if there is none. */
int32_t call_site_search(struct site_table sites, int64_t offset);
