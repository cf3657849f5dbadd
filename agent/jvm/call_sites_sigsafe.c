#include "jvm/call_sites.h"

struct call_site_layout call_site_layout;

#define FIELD(type, base, offset) (*(const type *)((base) + call_site_layout.offset))

/* What the tables' offsets count from. */
static uintptr_t tables_of(const struct blob *method)
{
    return call_site_layout.immutable_data >= 0 ? FIELD(uintptr_t, method->begin, immutable_data)
                                                : method->begin;
}

struct site_table call_site_table(const struct blob *method)
{
    const int32_t first = FIELD(int32_t, method->begin, sites);
    const int32_t bytes = FIELD(int32_t, method->begin, sites_end) - first;
    struct site_table sites = {tables_of(method) + first, bytes / call_site_layout.site_size};
    /* The JVM closes the table with entries that describe nothing. */
    while (sites.count > 0 && !call_site_at(sites, sites.count - 1).scope)
        sites.count--;
    return sites;
}

struct site call_site_at(struct site_table sites, int32_t index)
{
    const uintptr_t site = sites.first + (uintptr_t)index * call_site_layout.site_size;
    return (struct site){FIELD(int32_t, site, site_pc), FIELD(uint32_t, site, site_scope)};
}

int32_t call_site_search(struct site_table sites, int64_t offset)
{
    int32_t low = 0;
    int32_t high = sites.count;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        if (call_site_at(sites, middle).offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t scope_at(const struct blob *method, uintptr_t pc)
{
    const struct site_table sites = call_site_table(method);
    const int64_t wanted = (int64_t)(pc - method->code);
    const int32_t index = call_site_search(sites, wanted);
    if (index >= sites.count)
        return 0;
    const struct site site = call_site_at(sites, index);
    return site.offset == wanted ? site.scope : 0;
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
    const uintptr_t vm_method = number ? metadata_of(method)[number - 1] : 0;
    bool has_values = false;
    for (int list = 0; list < 3 && !has_values; list++)
        has_values = read_number(&at) != 0;
    /* The JVM writes a caller first. Holding it to that ends every chain. */
    return (struct scope){caller < scope ? caller : 0, bci, method_id(vm_method), vm_method,
                          has_values};
}
