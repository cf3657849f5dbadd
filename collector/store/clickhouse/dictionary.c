#include "dictionary.h"

#include <endian.h>
#include <gnutls/crypto.h>
#include <string.h>

#define CACHE_SLOTS ((size_t)1 << 22)
#define MAX_BATCH_BYTES ((size_t)48 << 20)

struct dictionary_cache {
    atomic_uint_least64_t slots[CACHE_SLOTS];
};

struct dictionary_cache *dictionary_cache_create(void)
{
    return calloc(1, sizeof(struct dictionary_cache));
}

static bool is_cached(struct dictionary_cache *cache, uint64_t key)
{
    return key != 0 && cache->slots[key % CACHE_SLOTS] == key;
}

void dictionary_cache_clear(struct dictionary_cache *cache)
{
    /* Pages that were never written stay unmapped. */
    for (size_t i = 0; i < CACHE_SLOTS; i++) {
        if (cache->slots[i] != 0)
            cache->slots[i] = 0;
    }
}

void dictionary_cache_add(struct dictionary_cache *cache, uint64_t key)
{
    cache->slots[key % CACHE_SLOTS] = key;
}

/* Stored ids depend on these two functions, so they never change. */
static uint64_t combine(uint64_t first, uint64_t second)
{
    uint64_t bits = first * UINT64_C(0x9E3779B97F4A7C15) + second;
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
    return bits ^ (bits >> 31);
}

static uint64_t hash_text(const char *text)
{
    uint64_t digest[4] = {0};
    (void)gnutls_hash_fast(GNUTLS_DIG_SHA256, text, strlen(text), digest);
    return le64toh(digest[0]);
}

uint64_t dictionary_scope(const struct jp_record *record)
{
    /* Short, since queries list them. Two that collide merely share their entries. */
    return combine(hash_text(record->kind), hash_text(jp_field_text(record->json, "service"))) >>
           40;
}

struct place {
    struct dictionary_rows *rows;
    uint64_t scope;
    int64_t hour;
};

static uint64_t key_of(const struct place *place, enum dictionary_sort sort, uint64_t id)
{
    return combine(combine(place->scope, (uint64_t)place->hour) + sort, id);
}

static bool is_needed(const struct place *place, enum dictionary_sort sort, uint64_t id)
{
    return !is_cached(place->rows->cache, key_of(place, sort, id));
}

static void start_row(const struct place *place, enum dictionary_sort sort, uint64_t id,
                      size_t content_size)
{
    struct jp_buffer *out = &place->rows->rows;
    wire_put_number(out, place->scope);
    wire_put_number(out, (uint64_t)place->hour);
    wire_put_byte(out, (uint8_t)sort);
    wire_put_number(out, id);
    wire_put_count(out, content_size);
    const struct dictionary_entry entry = {key_of(place, sort, id), out->size + content_size};
    jp_buffer_append(&place->rows->entries, &entry, sizeof(entry));
}

static void add_frames(const struct place *place, const struct jp_block *block, uint64_t *frame_ids)
{
    for (size_t i = 0; i < block->frames.count; i++) {
        const char *name = jp_block_frame_name(block, i);
        frame_ids[i] = combine(hash_text(name), (uint8_t)jp_block_frame_type(block, i));
        if (is_needed(place, DICTIONARY_FRAME, frame_ids[i])) {
            start_row(place, DICTIONARY_FRAME, frame_ids[i], 1 + strlen(name));
            wire_put_byte(&place->rows->rows, (uint8_t)jp_block_frame_type(block, i));
            jp_buffer_puts(&place->rows->rows, name);
        }
    }
}

static int add_branches(const struct place *place, const struct jp_block *block,
                        const uint64_t *frame_ids, const uint64_t *ids, uint64_t *stems)
{
    JP_AUTO_FREE uint32_t *ends = calloc(block->nodes.count, sizeof(*ends));
    if (!ends || stems_cut(place->rows->counts, place->scope, block, ids, ends) != 0)
        return -ENOMEM;
    stems[JP_BLOCK_ROOT] = DICTIONARY_NO_STACK;
    for (size_t n = 1; n < block->nodes.count; n++) {
        const uint64_t id = ids[ends[n]] & ~STEM_GOES_ON;
        stems[n] = ends[n] == n ? id : id | STEM_GOES_ON;
        if (ends[n] != n || !is_needed(place, DICTIONARY_BRANCH, id))
            continue;
        start_row(place, DICTIONARY_BRANCH, id, 2 * sizeof(id));
        wire_put_number(&place->rows->rows, stems[jp_block_node(block, n)->parent]);
        wire_put_number(&place->rows->rows, frame_ids[jp_block_node(block, n)->frame]);
    }
    return 0;
}

int dictionary_add(struct dictionary_rows *rows, uint64_t scope, int64_t hour,
                   const struct jp_block *block, uint64_t *ids, uint64_t *stems)
{
    const struct place place = {rows, scope, hour};
    JP_AUTO_FREE uint64_t *frame_ids = calloc(block->frames.count + 1, sizeof(*ids));
    JP_AUTO_FREE uint64_t *path = calloc(block->nodes.count, sizeof(*path));
    if (!frame_ids || !path)
        return -ENOMEM;
    const size_t rows_before = rows->rows.size;
    const size_t entries_before = rows->entries.size;
    add_frames(&place, block, frame_ids);
    ids[JP_BLOCK_ROOT] = DICTIONARY_NO_STACK;
    for (size_t n = 1; n < block->nodes.count; n++)
        ids[n] = combine(ids[jp_block_node(block, n)->parent],
                         frame_ids[jp_block_node(block, n)->frame]);
    if (add_branches(&place, block, frame_ids, ids, stems) != 0)
        return -ENOMEM;

    for (size_t i = 0; i < block->samples.count && rows->rows.size <= MAX_BATCH_BYTES; i++) {
        const uint32_t leaf = jp_block_sample(block, i)->node;
        if (leaf == JP_BLOCK_ROOT || !is_needed(&place, DICTIONARY_STACK, ids[leaf]))
            continue;
        size_t first = block->nodes.count;
        for (uint32_t at = leaf; at != JP_BLOCK_ROOT; at = jp_block_node(block, at)->parent)
            path[--first] = htole64(frame_ids[jp_block_node(block, at)->frame]);
        const size_t size = (block->nodes.count - first) * sizeof(*path);
        start_row(&place, DICTIONARY_STACK, ids[leaf], size);
        jp_buffer_append(&rows->rows, path + first, size);
    }
    if (rows->rows.failed || rows->entries.failed)
        return -ENOMEM;
    if (rows->rows.size <= MAX_BATCH_BYTES)
        return 0;
    rows->rows.size = rows_before;
    rows->entries.size = entries_before;
    return -E2BIG;
}

void dictionary_rows_free(struct dictionary_rows *rows)
{
    jp_buffer_free(&rows->rows);
    jp_buffer_free(&rows->entries);
}
