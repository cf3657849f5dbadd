#include "stacks/native/symbol_files.h"

#include "jvmpulse/buffer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEBUG_FOLDER "/usr/lib/debug"

struct search {
    const struct library *library;
    struct symbol_query *queries;
    size_t count;
};

/* Not mapped, since a mapped file that is cut short raises SIGBUS. */
static bool fetch_from_file(const struct source *source, uint64_t position, size_t size, void *out)
{
    return pread(source->fd, out, size, (off_t)position) == (ssize_t)size;
}

/* False unless the path leads to the library or its debug file. */
JP_PRINTF(4, 5)
static bool open_file(const struct search *search, struct source *source, struct elf_file *file,
                      const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);

    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        *source = (struct source){.fetch = fetch_from_file, .end = status.st_size, .fd = fd};
        if (elf_read_file(source, &search->library->mapping.mark, file))
            return true;
    }
    close(fd);
    return false;
}

static bool search_debug_file(const struct search *search, const char *root, const char *folder,
                              const char *name)
{
    struct source source;
    struct elf_file file;
    if (!open_file(search, &source, &file, "%s%s/%s", root, folder, name))
        return false;
    elf_find_symbols(&source, &file.full, search->queries, search->count);
    close(source.fd);
    return file.full.count > 0;
}

static bool search_by_build_id(const struct search *search)
{
    const struct library_mark *mark = &search->library->mapping.mark;
    JP_AUTO_BUFFER struct jp_buffer name = {0};
    for (size_t i = 0; i < mark->size; i++)
        jp_buffer_printf(&name, "%02x%s", mark->bytes[i], i == 0 ? "/" : "");
    jp_buffer_puts(&name, ".debug");
    return mark->is_build_id && !name.failed &&
           search_debug_file(search, DEBUG_FOLDER, "/.build-id", name.data);
}

/* In the places where gdb looks. */
static bool search_by_link(const struct search *search, const char *link)
{
    JP_AUTO_FREE char *folder = link[0] ? realpath(search->library->path, NULL) : NULL;
    if (!folder || strchr(link, '/'))
        return false;
    *strrchr(folder, '/') = '\0';
    return search_debug_file(search, folder, "", link) ||
           search_debug_file(search, folder, "/.debug", link) ||
           search_debug_file(search, DEBUG_FOLDER, folder, link);
}

/* A privileged process can still open a deleted file through its mapping. */
static bool search_own_file(const struct search *search)
{
    const struct mapping *mapping = &search->library->mapping;
    struct source source;
    struct elf_file file;
    if (!open_file(search, &source, &file, "%s", search->library->path) &&
        !open_file(search, &source, &file, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR,
                   mapping->start, mapping->first_segment_end))
        return false;
    if (file.full.count)
        elf_find_symbols(&source, &file.full, search->queries, search->count);
    else if (!search_by_build_id(search) && !search_by_link(search, file.debug_link))
        elf_find_symbols(&source, &file.exported, search->queries, search->count);
    close(source.fd);
    return true;
}

static void search_memory(const struct search *search)
{
    const struct mapping *mapping = &search->library->mapping;
    if (!mapping_is_current(mapping))
        return;
    const struct source memory = source_of_passing_memory(mapping->start, mapping->end);
    const struct symbol_table table = elf_loaded_symbols(&memory, mapping);
    elf_find_symbols(&memory, &table, search->queries, search->count);
    if (mapping_is_current(mapping))
        return;
    for (size_t i = 0; i < search->count; i++) {
        free(search->queries[i].symbol);
        search->queries[i].symbol = NULL;
    }
}

void symbol_files_search(const struct library *library, struct symbol_query *queries, size_t count)
{
    const struct search search = {library, queries, count};
    if (!search_own_file(&search) && !search_by_build_id(&search))
        search_memory(&search);
}
