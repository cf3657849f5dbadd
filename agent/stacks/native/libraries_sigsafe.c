#include "arch/memory.h"
#include "stacks/native/libraries.h"

#include <errno.h>

struct mapping_table *_Atomic current_mappings;

/* A handler so slow that its table is filled anew may miss, but never gets half a mapping. */
bool mapping_find(uintptr_t address, struct mapping *mapping)
{
    const struct mapping_table *table = current_mappings;
    uint32_t low = 0;
    for (uint32_t high = table ? table->count : 0; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (atomic_load_explicit(&table->starts[middle], memory_order_relaxed) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && versioned_read(table->mappings[low - 1], sizeof(*mapping), mapping) &&
           address >= mapping->start && address < mapping->end;
}

bool mapping_is_current(const struct mapping *mapping)
{
    if (mapping->is_permanent)
        return true;
    const struct library_mark *mark = &mapping->mark;
    uint8_t bytes[LIBRARY_MARK_SIZE];
    const int error = memory_copy(mapping->bias + mark->address, mark->size, bytes);
    return error ? error != -EFAULT : memcmp(bytes, mark->bytes, mark->size) == 0;
}
