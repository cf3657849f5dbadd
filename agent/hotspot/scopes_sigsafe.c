#include "hotspot/scopes.h"

#include "hotspot/layout.h"
#include "hotspot/methods.h"
#include "support/versioned.h"

#define CACHE_BITS 13
#define CLOSING_PC_DESCS_MAX 4
/* A ScopeDesc starts with six numbers in HotSpot's UNSIGNED5 coding, each of up to five bytes. */
#define SCOPE_DESC_BYTES_MAX 30

/*
 * Decoding a position takes some thirty reads, so positions are cached. The JVM gives each compiled
 * method a new id, and never changes what it has noted about it, so an entry cannot go out of date.
 */
struct cached_position {
    uint64_t key; /* The compile id, and the offset of a PcDesc or (with IS_SCOPE) a ScopeDesc. */
    struct position position;
};

#define IS_SCOPE (UINT32_C(1) << 31)

static _Alignas(
    64) _Atomic uint64_t cache[1 << CACHE_BITS][VERSIONED_WORDS(struct cached_position)];

/* What the offsets of the tables count from. */
static uintptr_t tables_of(const struct blob *method)
{
    return vm_has(vm.nmethod_immutable_data)
               ? vm_read_mapped(method->header, vm.nmethod_immutable_data)
               : method->header;
}

struct pc_descs pc_descs_of(const struct blob *method)
{
    const int64_t first = (int32_t)vm_read_mapped(method->header, vm.nmethod_pcs_offset);
    const int64_t bytes = (int32_t)vm_read_mapped(method->header, vm.nmethod_pcs_end) - first;
    struct pc_descs descs = {tables_of(method) + first, (int32_t)(bytes / (int)vm.pc_desc_size)};
    /* The JVM closes the table with PcDescs that describe nothing. */
    for (int i = 0; i < CLOSING_PC_DESCS_MAX && descs.count > 0; i++)
        descs.count -= !pc_desc_at(descs, descs.count - 1).scope;
    return descs;
}

struct pc_desc pc_desc_at(struct pc_descs descs, int32_t index)
{
    const uintptr_t desc = descs.first + (uintptr_t)index * vm.pc_desc_size;
    return (struct pc_desc){(int32_t)vm_read(desc, vm.pc_desc_offset),
                            (uint32_t)vm_read(desc, vm.pc_desc_scope)};
}

int32_t pc_desc_search(struct pc_descs descs, int64_t offset)
{
    int32_t low = 0;
    int32_t high = descs.count;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        const uintptr_t desc = descs.first + (uintptr_t)middle * vm.pc_desc_size;
        if ((int32_t)vm_read(desc, vm.pc_desc_offset) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uintptr_t metadata_of(const struct blob *method)
{
    const uintptr_t header = method->header;
    if (vm_has(vm.blob_mutable_data))
        return vm_read_mapped(header, vm.blob_mutable_data) +
               vm_read_mapped(header, vm.blob_relocation_size);
    return header + vm_read_mapped(header, vm.blob_data_offset) +
           vm_read_mapped(header, vm.nmethod_metadata_offset);
}

struct scope_desc scope_desc_read(const struct blob *method, uint32_t scope)
{
    const uintptr_t scopes =
        vm_has(vm.nmethod_scopes_begin)
            ? vm_read_mapped(method->header, vm.nmethod_scopes_begin)
            : tables_of(method) + vm_read_mapped(method->header, vm.nmethod_scopes_offset);
    /* The last ScopeDesc may end with its page, so the copy is allowed to stop short. */
    uint8_t bytes[SCOPE_DESC_BYTES_MAX] = {0};
    memory_copy(scopes + scope, sizeof(bytes), bytes);

    const uint8_t *at = bytes;
    const uint32_t caller = unsigned5_read(&at);
    const uint32_t metadata_index = unsigned5_read(&at);
    struct scope_desc desc = {
        .method = metadata_index
                      ? memory_word(metadata_of(method) + (metadata_index - 1) * sizeof(uintptr_t))
                      : 0,
        .bci = (int32_t)(unsigned5_read(&at) - 1),
        /* The JVM writes a caller first. Holding it to that ends every chain. */
        .caller = caller < scope ? caller : 0,
    };
    for (int list = 0; list < 3 && !desc.has_values; list++)
        desc.has_values = unsigned5_read(&at) != 0;
    return desc;
}

static bool position_of(struct scope_desc desc, struct position *position)
{
    struct method_view view;
    if (!method_view(desc.method, &view))
        return false;
    method_note_seen(view.key);
    *position = (struct position){view.key, desc.bci, desc.caller};
    return true;
}

static bool decode(const struct blob *method, uint32_t offset, struct position *position)
{
    if (offset == IS_SCOPE) {
        const uintptr_t own = vm_read_mapped(method->header, vm.nmethod_method);
        return position_of((struct scope_desc){.method = own, .bci = -1}, position);
    }
    uint32_t scope = offset & ~IS_SCOPE;
    if (!(offset & IS_SCOPE)) {
        const struct pc_descs descs = pc_descs_of(method);
        const int32_t index = pc_desc_search(descs, offset);
        const struct pc_desc desc = pc_desc_at(descs, index);
        scope = index < descs.count && (uint32_t)desc.offset == offset ? desc.scope : 0;
    }
    return scope && position_of(scope_desc_read(method, scope), position);
}

static bool look_up(const struct blob *method, uint32_t offset, struct position *position)
{
    const uint64_t key =
        (uint64_t)vm_read_mapped(method->header, vm.nmethod_compile_id) << 32 | offset;
    _Atomic uint64_t *slot = cache[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
    struct cached_position entry;
    if (!versioned_read(slot, sizeof(entry), &entry) || entry.key != key || key >> 32 == 0) {
        entry.key = key;
        if (!decode(method, offset, &entry.position))
            return false;
        versioned_write(slot, sizeof(entry), &entry);
    }
    *position = entry.position;
    return true;
}

/* No ScopeDesc has the offset 0, so that stands for the method itself. */
bool position_of_method(const struct blob *method, struct position *position)
{
    return look_up(method, IS_SCOPE, position);
}

bool position_at_safepoint(const struct blob *method, uintptr_t pc, struct position *position)
{
    return pc >= method->code.begin && pc < method->code.end &&
           look_up(method, (uint32_t)(pc - method->code.begin), position);
}

bool position_of_scope(const struct blob *method, uint32_t scope, struct position *position)
{
    return scope && look_up(method, scope | IS_SCOPE, position);
}

static bool is_handler(const struct blob *method, uintptr_t pc, struct vm_field begin,
                       struct vm_field offset)
{
    return pc == (vm_has(begin) ? vm_read_mapped(method->header, begin)
                                : method->header + vm_read_mapped(method->header, offset));
}

uintptr_t original_pc(const struct blob *method, const struct registers *at,
                      struct stack_bounds bounds)
{
    uintptr_t pc = at->pc;
    if (is_handler(method, pc, vm.nmethod_deopt_begin, vm.nmethod_deopt_offset) ||
        is_handler(method, pc, vm.nmethod_mh_deopt_begin, vm.nmethod_mh_deopt_offset))
        stack_read(bounds, at->sp + vm_read_mapped(method->header, vm.nmethod_original_pc), &pc);
    return pc;
}
