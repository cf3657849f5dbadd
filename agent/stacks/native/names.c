/* Names native and kernel frames. Each symbol table is read once for all of a window's frames. */
#include "stacks/native/kernel_symbols.h"
#include "stacks/native/native.h"
#include "stacks/native/symbol_files.h"
#include "stacks/native/symbol_text.h"
#include "support/cost.h"
#include "support/status.h"

#include <uthash.h>

struct function {
    struct frame frame;
    UT_hash_handle hh;
    char *name; /* NULL until its library is searched. */
    bool has_symbol;
    bool is_jvm;
};

static struct function *functions;
static int64_t function_bytes;
static int64_t reported_bytes;
static int64_t max_bytes = 2 << 20;

static int64_t bytes_used(void)
{
    return function_bytes + kernel_symbols_bytes();
}

static void report_memory(void)
{
    cost_add_memory(bytes_used() - reported_bytes);
    reported_bytes = bytes_used();
}

void native_names_limit(int64_t bytes)
{
    max_bytes = bytes;
}

static int64_t name_bytes(const struct function *function)
{
    return function->name ? (int64_t)strlen(function->name) + 1 : 0;
}

/* Frames without a symbol are tried again, as a file may have been out of reach only for a time. */
void native_names_begin(void)
{
    const bool is_full = bytes_used() >= max_bytes;
    struct function *function;
    struct function *next;
    HASH_ITER (hh, functions, function, next) {
        if (is_full || !function->has_symbol) {
            HASH_DEL(functions, function);
            function_bytes -= (int64_t)sizeof(*function) + name_bytes(function);
            free(function->name);
            free(function);
        }
    }
    if (is_full)
        kernel_symbols_forget();
    report_memory();
}

static struct function *find_function(struct frame frame)
{
    struct function *function = NULL;
    HASH_FIND(hh, functions, &frame, sizeof(frame), function);
    return function;
}

static void want_function(struct frame frame)
{
    struct function *function = find_function(frame) ? NULL : calloc(1, sizeof(*function));
    if (!function)
        return;
    function->frame = frame;
    HASH_ADD(hh, functions, frame, sizeof(frame), function);
    if (function->hh.tbl)
        function_bytes += sizeof(*function);
    else
        free(function);
}

void native_names_want(struct frame frame)
{
    if (bytes_used() >= max_bytes)
        return;
    if (frame.type == FRAME_KERNEL)
        kernel_symbols_want(frame.id);
    else if (frame.bci)
        want_function(frame);
}

static void set_name(struct function *function, const char *symbol, const char *path)
{
    JP_AUTO_BUFFER struct jp_buffer name = {0};
    if (symbol)
        symbol_text_function(symbol, &name);
    else if (path)
        symbol_text_library(path, &name);
    else
        jp_buffer_puts(&name, "[unloaded]");
    function->name = name.failed ? NULL : strdup(name.data);
    function->has_symbol = symbol && function->name;
    function->is_jvm = path && library_is_jvm(path);
    function_bytes += name_bytes(function);
}

static int compare_addresses(const void *a, const void *b)
{
    const uint64_t first = ((const struct symbol_query *)a)->address;
    const uint64_t second = ((const struct symbol_query *)b)->address;
    return (first > second) - (first < second);
}

/* Names all that is wanted of the frame's library. */
static void search_library(struct frame frame)
{
    JP_AUTO_FREE struct symbol_query *queries = calloc(HASH_COUNT(functions), sizeof(*queries));
    if (!queries)
        return;
    size_t count = 0;
    for (const struct function *function = functions; function; function = function->hh.next) {
        if (function->frame.bci == frame.bci && !function->name)
            queries[count++].address = function->frame.id;
    }
    qsort(queries, count, sizeof(*queries), compare_addresses);

    struct library library;
    const bool is_known = library_describe(frame.bci, &library);
    if (is_known)
        symbol_files_search(&library, queries, count);
    const char *path = is_known ? library.path : NULL;
    JP_AUTO_FREE char *executable =
        is_known && strcmp(path, LIBRARY_EXECUTABLE) == 0 ? realpath(path, NULL) : NULL;
    for (size_t i = 0; i < count; i++) {
        frame.id = queries[i].address;
        set_name(find_function(frame), queries[i].symbol, executable ? executable : path);
        free(queries[i].symbol);
    }
}

static const char *function_name(struct frame frame, enum jp_frame_type *type)
{
    const struct function *function = find_function(frame);
    if (function && !function->name)
        search_library(frame);
    if (!function || !function->name) {
        status_dropped("nativeNames", frame.bci != 0);
        *type = JP_FRAME_MARKER;
        return "[unknown_native]";
    }
    if (function->name[0] == '[')
        *type = JP_FRAME_MARKER;
    else
        *type = function->is_jvm ? JP_FRAME_JVM : JP_FRAME_NATIVE;
    return function->name;
}

static const char *kernel_name(uint64_t address)
{
    static struct jp_buffer name;
    kernel_symbols_load(KERNEL_SYMBOLS_PATH);
    const char *symbol = kernel_symbol(address);
    if (!symbol) {
        status_dropped("nativeNames", bytes_used() >= max_bytes);
        return NATIVE_UNNAMED_KERNEL;
    }
    jp_buffer_free(&name);
    symbol_text_function(symbol, &name);
    jp_buffer_puts(&name, "_[k]");
    return name.failed ? NATIVE_UNNAMED_KERNEL : name.data;
}

const char *native_name(struct frame frame, enum jp_frame_type *type)
{
    native_names_want(frame);
    *type = JP_FRAME_KERNEL;
    const char *name =
        frame.type == FRAME_KERNEL ? kernel_name(frame.id) : function_name(frame, type);
    report_memory();
    return name;
}
