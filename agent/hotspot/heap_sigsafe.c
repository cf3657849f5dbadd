#include "hotspot/heap.h"

#include "arch/arch.h"
#include "hotspot/layout.h"

enum reference_form heap_references;

uintptr_t heap_read_root(uintptr_t slot)
{
    const uintptr_t reference = memory_word(slot);
    return heap_references == REFERENCES_COLOURED ? zgc_address_of(reference) : reference;
}

uintptr_t heap_read_reference(uintptr_t object, uintptr_t offset)
{
    if (!object)
        return 0;
    if (heap_references != REFERENCES_COMPRESSED)
        return heap_read_root(object + offset);
    const uintptr_t narrow = memory_unsigned(object + offset, sizeof(uint32_t));
    const uintptr_t base = *(const uintptr_t *)vm.narrow_oop_base;
    return narrow ? base + (narrow << *(const int *)vm.narrow_oop_shift) : 0;
}

bool heap_in_pause(void)
{
    return vm_read(*(const uintptr_t *)vm.heap, vm.heap_in_pause);
}

uint32_t heap_collections(void)
{
    return (uint32_t)vm_read(*(const uintptr_t *)vm.heap, vm.heap_collections);
}
