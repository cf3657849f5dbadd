#include "jvm/perf_counters.h"

#include "jvm/vm_structs.h"

#include <string.h>

/* PerfDataPrologue and PerfDataEntry: the layout of hsperfdata files, which tools depend on. */
struct prologue {
    char unused[24];
    int32_t entry_offset;
    int32_t entry_count;
};

struct entry {
    int32_t length;
    int32_t name_offset;
    int32_t vector_length;
    char type;
    char unused[3];
    int32_t data_offset;
};

/*
 * Another process of the same user can write to the file behind this memory, and the newest entry
 * may be unfinished. So no offset is trusted.
 */
static const void *find(const char *name, char type)
{
    static const char *const *start;
    static const char *const *end;
    if (!start) {
        start = vm_static("PerfMemory", "_prologue");
        end = vm_static("PerfMemory", "_end");
    }
    if (!start || !end || !*start)
        return NULL;

    const struct prologue *prologue = (const struct prologue *)*start;
    const int64_t size = *end - *start;
    const int64_t name_size = (int64_t)strlen(name) + 1;
    int64_t at = prologue->entry_offset;
    for (int32_t i = 0; i < prologue->entry_count; i++) {
        struct entry entry;
        if (at < 0 || at + (int64_t)sizeof(entry) > size)
            return NULL;
        memcpy(&entry, *start + at, sizeof(entry));
        if (entry.name_offset <= 0 || entry.data_offset <= entry.name_offset ||
            entry.length <= entry.data_offset || at + entry.length > size)
            return NULL;
        if (entry.type == type && name_size <= entry.data_offset - entry.name_offset &&
            memcmp(*start + at + entry.name_offset, name, name_size) == 0)
            return *start + at + entry.data_offset;
        at += entry.length;
    }
    return NULL;
}

const volatile int64_t *perf_counter_long(const char *name)
{
    return find(name, 'J');
}

const char *perf_counter_text(const char *name)
{
    return find(name, 'B');
}
