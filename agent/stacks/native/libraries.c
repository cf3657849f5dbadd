/* Follows the dynamic linker's list of libraries. */
#include "stacks/native/libraries.h"

#include "arch/memory.h"
#include "jvmpulse/buffer.h"
#include "stacks/native/native.h"
#include "support/cost.h"
#include "support/status.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>

struct slot {
    struct mapping mapping;
    char *path;
    uint64_t last_seen; /* The number of the survey. */
};

struct survey {
    unsigned long long changes; /* Loads plus unloads. */
    struct jp_buffer found;     /* For each library a `struct slot`, then its path and a NUL. */
};

/* Not held together with the dynamic linker's lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct slot slots[LIBRARIES_MAX];
static uint32_t slots_used;
static uint64_t surveys;
static uint32_t left_out;
static _Atomic unsigned long long known_changes;

bool library_is_jvm(const char *path)
{
    return strcmp(basename(path), "libjvm.so") == 0;
}

/* The linker's lock keeps a library mapped, but its pages are gone if its file was cut short. */
static bool fetch_if_readable(const struct source *source, uint64_t position, size_t size,
                              void *out)
{
    if (!memory_is_readable(position) || !memory_is_readable(position + size - 1))
        return false;
    memcpy(out, (const void *)position, size);
    return true;
}

/* Those that the process cannot run without. */
static bool is_permanent(const struct mapping *mapping, const char *path)
{
    const uintptr_t anchors[] = {getauxval(AT_PHDR), getauxval(AT_BASE), getauxval(AT_SYSINFO_EHDR),
                                 (uintptr_t)gnu_get_libc_version(), (uintptr_t)slots};
    for (size_t i = 0; i < JP_COUNT(anchors); i++) {
        if (anchors[i] >= mapping->start && anchors[i] < mapping->end)
            return true;
    }
    return library_is_jvm(path);
}

/* Runs under the linker's lock, which holds up dlopen and C++ exceptions, so it opens no file. */
static int survey_library(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct survey *survey = argument;
    survey->changes = info->dlpi_adds + info->dlpi_subs;
    if (survey->changes == known_changes)
        return 1;

    const struct source memory = {.fetch = fetch_if_readable, .end = UINTPTR_MAX};
    struct slot slot = {0};
    if (!elf_read_mapping(&memory, (uintptr_t)info->dlpi_phdr, info->dlpi_phnum, info->dlpi_addr,
                          &slot.mapping))
        return 0;
    const char *path = info->dlpi_name[0] ? info->dlpi_name : LIBRARY_EXECUTABLE;
    slot.mapping.is_permanent = is_permanent(&slot.mapping, path);
    jp_buffer_append(&survey->found, &slot, sizeof(slot));
    jp_buffer_append(&survey->found, path, strlen(path) + 1);
    return 0;
}

static struct slot *find_slot(const struct library_mark *mark, const char *path)
{
    for (struct slot *slot = slots; slot < slots + slots_used; slot++) {
        if (slot->last_seen != surveys &&
            memcmp(slot->mapping.mark.bytes, mark->bytes, sizeof(mark->bytes)) == 0 &&
            strcmp(slot->path, path) == 0)
            return slot;
    }
    return NULL;
}

/* A new slot, or else that of the library which has been gone the longest. */
static struct slot *spare_slot(void)
{
    if (slots_used < LIBRARIES_MAX) {
        cost_add_memory(sizeof(struct slot) + 2 * sizeof(struct mapping_table) / LIBRARIES_MAX);
        slots[slots_used].mapping.library = (int32_t)slots_used;
        return &slots[slots_used++];
    }
    struct slot *oldest = slots;
    for (struct slot *slot = slots; slot < slots + LIBRARIES_MAX; slot++)
        oldest = slot->last_seen < oldest->last_seen ? slot : oldest;
    const bool has_numbers = oldest->mapping.library <= INT32_MAX - LIBRARIES_MAX;
    return oldest->last_seen + 1 < surveys && has_numbers ? oldest : NULL;
}

static struct slot *claim_slot(const char *path)
{
    char *copy = strdup(path);
    struct slot *slot = copy ? spare_slot() : NULL;
    if (!slot) {
        free(copy);
        return NULL;
    }
    free(slot->path);
    slot->path = copy;
    slot->mapping.library += LIBRARIES_MAX;
    return slot;
}

static bool take_note(struct slot found, const char *path)
{
    struct slot *slot = find_slot(&found.mapping.mark, path);
    if (!slot && !(slot = claim_slot(path)))
        return false;
    found.mapping.library = slot->mapping.library;
    found.path = slot->path;
    found.last_seen = surveys;
    *slot = found;
    return true;
}

static int compare_starts(const void *a, const void *b)
{
    const uintptr_t first = slots[*(const uint16_t *)a].mapping.start;
    const uintptr_t second = slots[*(const uint16_t *)b].mapping.start;
    return (first > second) - (first < second);
}

static void publish(void)
{
    static struct mapping_table tables[2];
    uint16_t order[LIBRARIES_MAX];
    uint32_t count = 0;
    for (uint32_t i = 0; i < slots_used; i++) {
        if (slots[i].last_seen == surveys)
            order[count++] = (uint16_t)i;
    }
    qsort(order, count, sizeof(*order), compare_starts);

    struct mapping_table *table = &tables[current_mappings == tables];
    for (uint32_t i = 0; i < count; i++) {
        const struct mapping *mapping = &slots[order[i]].mapping;
        table->starts[i] = mapping->start;
        versioned_write(table->mappings[i], sizeof(*mapping), mapping);
    }
    table->count = count;
    current_mappings = table;
}

static void adopt(const struct jp_buffer *found)
{
    surveys++;
    uint32_t without_slot = 0;
    for (size_t at = 0; at < found->size;) {
        struct slot slot;
        memcpy(&slot, found->data + at, sizeof(slot));
        const char *path = (const char *)found->data + at + sizeof(slot);
        without_slot += !take_note(slot, path);
        at += sizeof(slot) + strlen(path) + 1;
    }
    publish();
    status_dropped("nativeLibraries", without_slot > left_out ? without_slot - left_out : 0);
    left_out = without_slot;
}

static void check_copying(void)
{
    uint32_t copy;
    if (memory_copy((uintptr_t)&left_out, sizeof(copy), &copy) != 0)
        status_off("libraryUnwinding", "process_vm_readv is refused, so libraries other than the "
                                       "JVM and libc are unwound by frame pointers only");
}

void native_refresh(void)
{
    struct survey survey = {0};
    dl_iterate_phdr(survey_library, &survey);
    if (survey.found.size && !survey.found.failed) {
        pthread_mutex_lock(&lock);
        if (surveys == 0)
            check_copying();
        if (survey.changes > known_changes) {
            adopt(&survey.found);
            known_changes = survey.changes;
        }
        pthread_mutex_unlock(&lock);
    }
    jp_buffer_free(&survey.found);
}

bool library_describe(int32_t number, struct library *library)
{
    pthread_mutex_lock(&lock);
    const struct slot *slot = &slots[(uint32_t)number % LIBRARIES_MAX];
    const bool known = slot->path && slot->mapping.library == number;
    if (known) {
        library->mapping = slot->mapping;
        snprintf(library->path, sizeof(library->path), "%s", slot->path);
    }
    pthread_mutex_unlock(&lock);
    return known;
}
