#include "stacks/native/kernel_symbols.h"

#include "jvmpulse/buffer.h"
#include "stacks/native/kernel_copy.h"
#include "support/status.h"

#include <errno.h>
#include <stdio.h>
#include <uthash.h>

/* A function is found from its own block and the next, so hardly any is too long. */
#define BLOCK_SIZE 16384

struct block {
    uint64_t number;
    UT_hash_handle hh;
    bool is_loaded;
    struct jp_buffer symbols; /* For each a uint16_t offset, the name and a NUL. */
};

static struct block *blocks;
static bool has_wishes;
static bool is_hidden;
static int64_t bytes;

static struct block *find_block(uint64_t number)
{
    struct block *block = NULL;
    HASH_FIND(hh, blocks, &number, sizeof(number), block);
    return block;
}

static void want_block(uint64_t number)
{
    struct block *block = find_block(number) ? NULL : calloc(1, sizeof(*block));
    if (!block)
        return;
    block->number = number;
    HASH_ADD(hh, blocks, number, sizeof(number), block);
    if (!block->hh.tbl) {
        free(block);
        return;
    }
    bytes += sizeof(*block);
    has_wishes = true;
}

void kernel_symbols_want(uint64_t address)
{
    if (is_hidden || kernel_symbol(address))
        return;
    want_block(address / BLOCK_SIZE);
    want_block(address / BLOCK_SIZE - 1);
}

static void add_symbol(uint64_t address, const char *name, size_t size)
{
    struct block *block = find_block(address / BLOCK_SIZE);
    if (!block || block->is_loaded)
        return;
    const uint16_t offset = address % BLOCK_SIZE;
    jp_buffer_append(&block->symbols, &offset, sizeof(offset));
    jp_buffer_append(&block->symbols, name, size);
    jp_buffer_append(&block->symbols, "", 1);
}

/* Lines read "address type name", then perhaps a tab and a module. False if addresses are hidden.
 */
static bool read_list(FILE *list)
{
    bool has_functions = false;
    for (char line[1024]; fgets(line, sizeof(line), list);) {
        char *rest;
        const uint64_t address = strtoull(line, &rest, 16);
        if (rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
            continue;
        if (address == 0 && !has_functions)
            return false;
        has_functions = true;
        const char *name = rest + 3;
        const size_t size = strcspn(name, "\t\n");
        if (strncmp(name, "__pfx_", strlen("__pfx_")) == 0)
            continue;
        add_symbol(address, name, size);
        if (name[size] == '\t')
            kernel_copy_finish();
        else
            kernel_copy_add(address, name, size);
    }
    kernel_copy_finish();
    return has_functions;
}

static bool is_wanted(uint64_t first, uint64_t last)
{
    for (const struct block *block = blocks; block; block = block->hh.next) {
        if (!block->is_loaded && block->number >= first / BLOCK_SIZE &&
            block->number <= last / BLOCK_SIZE)
            return true;
    }
    return false;
}

static bool read_copy(void)
{
    for (const struct block *block = blocks; block; block = block->hh.next) {
        const uint64_t first = block->number * BLOCK_SIZE;
        if (!block->is_loaded && !kernel_copy_covers(first, first + BLOCK_SIZE - 1))
            return false;
    }
    return kernel_copy_read(is_wanted, add_symbol);
}

static void read_file(const char *path)
{
    FILE *list = fopen(path, "re");
    if (!list && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
        kernel_symbols_forget(); /* The next window asks again. */
        return;
    }
    is_hidden = !list || !read_list(list);
    if (list)
        fclose(list);
    if (is_hidden)
        status_off("kernelNames", "%s shows this process no addresses; see kernel.kptr_restrict",
                   path);
}

void kernel_symbols_load(const char *path)
{
    if (!has_wishes)
        return;
    has_wishes = false;
    if (!read_copy())
        read_file(path);
    for (struct block *block = blocks; block; block = block->hh.next) {
        bytes += block->is_loaded ? 0 : (int64_t)block->symbols.capacity;
        block->is_loaded = true;
    }
}

static const char *last_symbol_up_to(const struct block *block, uint64_t limit)
{
    const struct jp_buffer *symbols = &block->symbols;
    const char *best = NULL;
    uint16_t best_offset = 0;
    for (size_t at = 0; at < symbols->size && !symbols->failed;) {
        uint16_t offset;
        memcpy(&offset, symbols->data + at, sizeof(offset));
        const char *name = symbols->data + at + sizeof(offset);
        if (offset <= limit && offset >= best_offset) {
            best = name;
            best_offset = offset;
        }
        at += sizeof(offset) + strlen(name) + 1;
    }
    return best;
}

const char *kernel_symbol(uint64_t address)
{
    const struct block *block = find_block(address / BLOCK_SIZE);
    if (!block)
        return NULL;
    const char *name = last_symbol_up_to(block, address % BLOCK_SIZE);
    const struct block *before = name ? NULL : find_block(block->number - 1);
    return before ? last_symbol_up_to(before, BLOCK_SIZE) : name;
}

int64_t kernel_symbols_bytes(void)
{
    return bytes;
}

void kernel_symbols_forget(void)
{
    struct block *block = blocks;
    HASH_CLEAR(hh, blocks);
    while (block) {
        struct block *next = block->hh.next;
        jp_buffer_free(&block->symbols);
        free(block);
        block = next;
    }
    bytes = 0;
    has_wishes = false;
    is_hidden = false;
}
