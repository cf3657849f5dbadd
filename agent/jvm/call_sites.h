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
};

/* Signal-safe, for a method that has a frame at `sp` on the calling thread. 0 if there is none. */
uint32_t call_site_scope(const struct blob *method, uintptr_t return_address, uintptr_t sp);
struct scope call_site_read(const struct blob *method, uint32_t scope);
