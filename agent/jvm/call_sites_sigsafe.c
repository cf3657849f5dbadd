#include "jvm/call_sites.h"

struct call_site_layout call_site_layout;

#define FIELD(type, base, offset) (*(const type *)((base) + call_site_layout.offset))

/* What the tables' offsets count from. */
static uintptr_t tables_of(const struct blob *method)
{
    return call_site_layout.immutable_data >= 0 ? FIELD(uintptr_t, method->begin, immutable_data)
                                                : method->begin;
}

/* The sites are sorted by address. */
static uint32_t scope_at(const struct blob *method, uintptr_t pc)
{
    const int32_t first = FIELD(int32_t, method->begin, sites);
    const uintptr_t sites = tables_of(method) + first;
    const int64_t wanted = (int64_t)(pc - method->code);
    int32_t low = 0;
    int32_t high = (FIELD(int32_t, method->begin, sites_end) - first) / call_site_layout.site_size;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        const uintptr_t site = sites + (uintptr_t)middle * call_site_layout.site_size;
        if (FIELD(int32_t, site, site_pc) == wanted)
            return FIELD(uint32_t, site, site_scope);
        if (FIELD(int32_t, site, site_pc) < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

/* A frame that awaits deoptimisation returns to a handler, and keeps its real address aside. */
uint32_t call_site_scope(const struct blob *method, uintptr_t return_address, uintptr_t sp)
{
    const uint32_t scope = scope_at(method, return_address);
    const uintptr_t aside = FIELD(uint32_t, method->begin, original_pc);
    if (scope || aside >= method->frame_bytes)
        return scope;
    return scope_at(method, *(const uintptr_t *)(sp + aside));
}

/* Up to five bytes, each worth 64 times the one before; one below 192 is the last. */
static uint32_t read_number(const uint8_t **at)
{
    uint32_t number = 0;
    for (int i = 0; i < 5; i++) {
        const uint8_t byte = *(*at)++;
        number += (byte - call_site_layout.excluded_bytes) << (6 * i);
        if (byte < 192)
            break;
    }
    return number;
}

static const uintptr_t *metadata_of(const struct blob *method)
{
    if (call_site_layout.immutable_data < 0)
        return (const uintptr_t *)(method->begin + FIELD(int32_t, method->begin, metadata_offset));
    return (const uintptr_t *)(FIELD(uintptr_t, method->begin, mutable_data) +
                               FIELD(int32_t, method->begin, relocation_size));
}

struct scope call_site_read(const struct blob *method, uint32_t scope)
{
    const uintptr_t scopes = call_site_layout.scopes_begin >= 0
                                 ? FIELD(uintptr_t, method->begin, scopes_begin)
                                 : tables_of(method) + FIELD(int32_t, method->begin, scopes_offset);
    const uint8_t *at = (const uint8_t *)(scopes + scope);
    const uint32_t caller = read_number(&at);
    const uint32_t number = read_number(&at);
    const int32_t bci = (int32_t)read_number(&at) - 1;
    return (struct scope){caller, bci, number ? method_id(metadata_of(method)[number - 1]) : NULL};
}
