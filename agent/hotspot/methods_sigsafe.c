#include "hotspot/methods.h"

#include "hotspot/layout.h"
#include "jvmpulse/util.h"

#include <string.h>

#define ADDRESS_BITS 48
#define ALIGNMENT_BITS 3
#define COMPARED_NAME_SIZE 96

_Atomic uintptr_t methods_seen[1 << METHODS_SEEN_BITS];
_Atomic bool method_ids_become_keys;

/*
 * A Symbol's first word has its length and a random hash, which tell it from a later one at the
 * same address. It also has the count of references, which changes.
 */
static uint64_t symbol_identity(uintptr_t symbol)
{
    const uint64_t word = memory_word(symbol);
    const uint16_t length = (uint16_t)(word >> 8 * vm.symbol_length.offset);
    return length ? word & ~(UINT64_C(0xffff) << 8 * vm.symbol_refcount.offset) : 0;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

bool method_view(uintptr_t method, struct method_view *view)
{
    const uintptr_t const_method = method >> ADDRESS_BITS ? 0 : vm_read(method, vm.method_const);
    const uintptr_t pool = vm_read(const_method, vm.const_pool);
    const uintptr_t name_index = vm_read(const_method, vm.const_name_index);
    if (name_index == 0 || name_index >= vm_read(pool, vm.pool_length))
        return false;
    const uintptr_t klass = vm_read(pool, vm.pool_holder);
    *view = (struct method_view){
        .const_method = const_method,
        .bytecodes = const_method + vm.const_method_size,
        .code_size = vm_read(const_method, vm.const_code_size),
        .klass = klass,
        .class_symbol = vm_read(klass, vm.klass_name),
        .name_symbol = memory_word(pool + vm.pool_size + name_index * sizeof(uintptr_t)),
    };
    const uint64_t class_identity = symbol_identity(view->class_symbol);
    const uint64_t name_identity = symbol_identity(view->name_symbol);
    uint64_t check = mix(mix(view->code_size, class_identity), name_identity);
    check = mix(mix(check, view->class_symbol), view->name_symbol);
    view->key = method >> ALIGNMENT_BITS << METHOD_CHECK_BITS | check >> (64 - METHOD_CHECK_BITS);
    return class_identity && name_identity;
}

bool method_view_of_key(uintptr_t key, struct method_view *view)
{
    return method_view(key >> METHOD_CHECK_BITS << ALIGNMENT_BITS, view) && view->key == key;
}

bool symbol_read(uintptr_t symbol, size_t capacity, char *text)
{
    const size_t length = vm_read(symbol, vm.symbol_length);
    const size_t size = JP_MIN(length, capacity - 1);
    text[size] = '\0';
    return size > 0 && memory_copy(symbol + vm.symbol_body.offset, size, text) == 0;
}

static bool symbol_is(uintptr_t symbol, const char *wanted)
{
    char text[COMPARED_NAME_SIZE];
    return vm_read(symbol, vm.symbol_length) == strlen(wanted) &&
           symbol_read(symbol, sizeof(text), text) && strcmp(text, wanted) == 0;
}

bool method_is(uintptr_t key, const char *class_name, const char *name)
{
    struct method_view view;
    return method_view_of_key(key, &view) && symbol_is(view.name_symbol, name) &&
           symbol_is(view.class_symbol, class_name);
}

struct frame method_frame_of_id(uintptr_t id, int32_t bci)
{
    struct method_view view;
    if (!method_ids_become_keys)
        return (struct frame){bci, FRAME_METHOD_ID, id};
    if (!method_view(memory_word(id), &view))
        return (struct frame){.type = FRAME_METHOD_ID};
    method_note_seen(view.key);
    return (struct frame){bci, FRAME_JAVA, view.key};
}
