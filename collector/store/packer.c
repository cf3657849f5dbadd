#include "packed_format.h"
#include "packing.h"
#include "support/random_id.h"

#include <errno.h>
#include <string.h>

/*
 * Services are spread over this many dictionaries an hour. With one for each, hundreds of services
 * would each hold the JDK's frames. With one for all, a query would load every service's.
 */
#define SERVICE_GROUPS 8
#define MAX_DICTIONARIES 32
/* A query reads all parts of a dictionary, however few of its records it reads. */
#define MAX_PARTS 16384

struct location {
    uint32_t frame;
    uint32_t line; /* The key ends here. */
    uint32_t first_callee;
    uint32_t callees;
};

/* A call to any callee but the first. */
struct call {
    uint32_t caller;
    uint32_t frame;
    uint32_t line; /* The key ends here. */
    uint32_t callee;
    uint32_t place;
};

/* A dictionary, indexed for writing. It is never read back: in any doubt, a new one begins. */
struct open_dictionary {
    int64_t id; /* 0 in a free slot. */
    int64_t hour;
    uint32_t group;
    uint32_t parts;
    uint64_t last_use;
    struct jp_intern frames;
    struct jp_intern locations;
    struct jp_intern calls;
};

struct packer {
    size_t dictionary_bytes;
    uint64_t uses;
    struct open_dictionary dictionaries[MAX_DICTIONARIES];
    ZSTD_CCtx *compressor;

    /* Of the record that is being packed. */
    struct open_dictionary *dictionary;
    uint32_t last_callee;
    uint32_t unused_frame;
    struct jp_buffer part_columns[PART_COLUMNS];
    struct jp_buffer stacks_columns[STACKS_COLUMNS];
    struct jp_buffer head;
    struct jp_buffer stacks;
    struct jp_buffer part;
};

static void close_dictionary(struct open_dictionary *dictionary)
{
    jp_intern_free(&dictionary->frames);
    jp_intern_free(&dictionary->locations);
    jp_intern_free(&dictionary->calls);
    *dictionary = (struct open_dictionary){0};
}

static size_t memory_of(const struct open_dictionary *dictionary)
{
    return jp_intern_bytes(&dictionary->frames) + jp_intern_bytes(&dictionary->locations) +
           jp_intern_bytes(&dictionary->calls);
}

/* Closes dictionaries, the least recently used first, until a slot and some memory are free. */
static void make_room(struct packer *packer)
{
    for (;;) {
        struct open_dictionary *oldest = NULL;
        size_t bytes = 0;
        size_t count = 0;
        for (size_t i = 0; i < MAX_DICTIONARIES; i++) {
            struct open_dictionary *each = &packer->dictionaries[i];
            if (each->id != 0 && (!oldest || each->last_use < oldest->last_use))
                oldest = each;
            bytes += memory_of(each);
            count += each->id != 0;
        }
        if (!oldest || (count < MAX_DICTIONARIES && bytes <= 4 * packer->dictionary_bytes))
            return;
        close_dictionary(oldest);
    }
}

static uint32_t service_group(const struct jp_record *record)
{
    uint32_t hash = 0;
    for (const char *at = jp_field_text(record->json, "service"); *at; at++)
        hash = hash * 31 + (unsigned char)*at;
    return hash % SERVICE_GROUPS;
}

/* After make_room(). NULL if there are no random numbers. */
static struct open_dictionary *choose_dictionary(struct packer *packer, uint32_t group,
                                                 int64_t hour, struct jp_error *error)
{
    struct open_dictionary *vacant = NULL;
    for (size_t i = 0; i < MAX_DICTIONARIES; i++) {
        struct open_dictionary *each = &packer->dictionaries[i];
        if (each->id != 0 && each->group == group && each->hour == hour)
            return each;
        /* The hour before may still get late records. Older ones would only hold memory. */
        if (each->group == group && each->hour == hour - 2)
            close_dictionary(each);
        if (each->id == 0)
            vacant = each;
    }
    const int64_t id = random_id(error);
    if (!vacant || id < 0)
        return NULL;
    *vacant = (struct open_dictionary){
        .id = id,
        .hour = hour,
        .group = group,
        .locations = {.key_size = offsetof(struct location, first_callee),
                      .entry_size = sizeof(struct location)},
        .calls = {.key_size = offsetof(struct call, callee), .entry_size = sizeof(struct call)},
    };
    jp_intern(&vacant->locations, &(struct location){.frame = UINT32_MAX},
              vacant->locations.key_size);
    return vacant;
}

static bool has_failed(const struct open_dictionary *dictionary)
{
    return dictionary->frames.failed || dictionary->locations.failed || dictionary->calls.failed;
}

static struct location *location_at(const struct open_dictionary *dictionary, uint32_t number)
{
    return (struct location *)dictionary->locations.entries.data + number;
}

/* Fills in the callee and the place of a call that is new, and adds it to the part. */
static void add_call(struct packer *packer, struct call *call)
{
    struct jp_intern *locations = &packer->dictionary->locations;
    struct jp_buffer *columns = packer->part_columns;
    const uint32_t known = locations->count;
    call->callee =
        jp_intern(locations, &(struct location){.frame = call->frame, .line = call->line},
                  locations->key_size);
    column_put(&columns[PART_CALLERS], call->caller == packer->last_callee ? 0 : call->caller + 1);
    column_put(&columns[PART_CALLEES], call->callee == known ? 0 : call->callee);
    if (call->callee == known) {
        const bool is_unused = call->frame == packer->unused_frame;
        column_put(&columns[PART_LOCATION_FRAMES], is_unused ? 0 : call->frame + 1);
        column_put(&columns[PART_LOCATION_LINES], call->line);
        packer->unused_frame += is_unused;
    }
    packer->last_callee = call->callee;

    struct location *caller = location_at(packer->dictionary, call->caller);
    call->place = caller->callees++;
    if (call->place == 0)
        caller->first_callee = call->callee;
}

static struct call find_call(struct packer *packer, uint32_t caller, uint32_t frame, uint32_t line)
{
    struct open_dictionary *dictionary = packer->dictionary;
    struct call call = {caller, frame, line, location_at(dictionary, caller)->first_callee, 0};
    const struct location *first = location_at(dictionary, call.callee);
    if (first->frame == frame && first->line == line)
        return call;
    if (call.callee == 0) {
        add_call(packer, &call);
        return call;
    }
    const uint32_t number = jp_intern(&dictionary->calls, &call, dictionary->calls.key_size);
    if (dictionary->calls.failed)
        return call;
    struct call *other = (struct call *)dictionary->calls.entries.data + number;
    if (other->callee == 0)
        add_call(packer, other);
    return *other;
}

/* The dictionary's number for a frame of the block, which is first used by a callee of `caller`. */
static uint32_t find_frame(struct packer *packer, const struct jp_block *block, uint32_t frame,
                           uint32_t caller)
{
    struct open_dictionary *dictionary = packer->dictionary;
    struct jp_intern *frames = &dictionary->frames;
    const char *text = jp_intern_entry(&block->frames, frame);
    const size_t size = jp_intern_key_size(&block->frames, frame);
    /* A guess that is right more often than not saves hashing the name. */
    const uint32_t guess =
        location_at(dictionary, location_at(dictionary, caller)->first_callee)->frame;
    if (guess < frames->count && jp_intern_key_size(frames, guess) == size &&
        memcmp(jp_intern_entry(frames, guess), text, size) == 0)
        return guess;
    const uint32_t known = frames->count;
    const uint32_t number = jp_intern(frames, text, size);
    if (number == known)
        jp_buffer_append(&packer->part_columns[PART_FRAMES], text, size + 1);
    return number;
}

/* Sets `frames[n]` to the dictionary's number for frame n of the block. */
static bool pack_nodes(struct packer *packer, const struct jp_block *block, uint32_t *frames)
{
    struct jp_buffer *columns = packer->stacks_columns;
    JP_AUTO_FREE uint32_t *locations = malloc(block->nodes.count * sizeof(*locations));
    if (!locations || has_failed(packer->dictionary))
        return false;
    locations[JP_BLOCK_ROOT] = 0;
    uint32_t used_frames = 0;
    uint32_t run = 0;
    for (uint32_t i = 1; i < block->nodes.count; i++) {
        const struct jp_node *node = jp_block_node(block, i);
        const uint32_t caller = locations[node->parent];
        if (node->frame == used_frames)
            frames[used_frames++] = find_frame(packer, block, node->frame, caller);
        const struct call call = find_call(packer, caller, frames[node->frame], node->line);
        locations[i] = call.callee;
        const bool jumps = node->parent != i - 1;
        if (call.place == 0 && !jumps) {
            run++;
            continue;
        }
        column_put(&columns[STACKS_RUNS], run);
        column_put(&columns[STACKS_CALLEES], (uint64_t)call.place << 1 | jumps);
        if (jumps)
            column_put(&columns[STACKS_JUMPS], i - node->parent);
        run = 0;
    }
    column_put(&columns[STACKS_RUNS], run);
    return !has_failed(packer->dictionary);
}

static void pack_samples(struct jp_buffer *columns, const struct jp_block *block)
{
    uint64_t leaf = 0;
    for (uint32_t i = 0; i < block->samples.count; i++) {
        const struct jp_sample *sample = jp_block_sample(block, i);
        column_put(&columns[STACKS_LEAVES], fold_sign(sample->node - leaf));
        column_put(&columns[STACKS_LABEL_SETS], sample->label_set);
        column_put(&columns[STACKS_COUNTS], sample->count);
        column_put(&columns[STACKS_WEIGHTS],
                   fold_sign(sample->weight - sample->count * (uint64_t)block->period));
        leaf = sample->node;
    }
}

static bool pack_head(struct jp_buffer *head, const struct jp_record *record)
{
    const struct jp_span fields = jp_record_fields(record);
    jp_buffer_append(head, fields.data, fields.size);
    jp_buffer_append(head, "", 1);
    for (uint32_t i = 0; i < record->block->label_sets.count; i++) {
        column_put(head, jp_block_totals(record->block, i)->weight);
        column_put(head, jp_block_totals(record->block, i)->count);
    }
    return !head->failed;
}

static bool uses_frames_in_order(const struct jp_block *block)
{
    uint32_t used = 0;
    bool is_early = false;
    for (uint32_t i = 1; i < block->nodes.count; i++) {
        is_early |= jp_block_node(block, i)->frame > used;
        used += jp_block_node(block, i)->frame == used;
    }
    return !is_early && used == block->frames.count;
}

/* Returns 1 if no two of the block's frames are equal, else 0, or -ENOMEM. */
static int are_distinct(const uint32_t *frames, uint32_t count, uint32_t bound)
{
    JP_AUTO_FREE bool *seen = calloc(bound + 1, sizeof(*seen));
    if (!seen)
        return -ENOMEM;
    for (uint32_t i = 0; i < count; i++) {
        if (seen[frames[i]])
            return 0;
        seen[frames[i]] = true;
    }
    return 1;
}

/* A new frame or location always comes with a new call. */
static bool has_grown(const struct packer *packer)
{
    const struct jp_buffer *callers = &packer->part_columns[PART_CALLERS];
    return callers->size > 0 || callers->failed;
}

static int pack(struct packer *packer, const struct jp_record *record)
{
    const struct jp_block *block = record->block;
    struct open_dictionary *dictionary = packer->dictionary;
    packer->last_callee = 0;
    packer->unused_frame = dictionary->frames.count;
    JP_AUTO_FREE uint32_t *frames = calloc(block->frames.count + 1, sizeof(*frames));
    if (!frames || !pack_nodes(packer, block, frames))
        return -ENOMEM;
    const int distinct = are_distinct(frames, block->frames.count, dictionary->frames.count);
    if (distinct <= 0)
        return distinct < 0 ? distinct : -ENOTSUP;

    struct jp_buffer *columns = packer->stacks_columns;
    column_put(&columns[STACKS_SIZES], block->frames.count);
    column_put(&columns[STACKS_SIZES], block->nodes.count - 1);
    column_put(&columns[STACKS_SIZES], block->samples.count);
    pack_samples(columns, block);
    if (has_grown(packer) || dictionary->parts == 0) {
        dictionary->parts++;
        if (columns_pack(packer->compressor, packer->part_columns, PART_COLUMNS, &packer->part) !=
            0)
            return -ENOMEM;
    }
    if (!pack_head(&packer->head, record))
        return -ENOMEM;
    return columns_pack(packer->compressor, columns, STACKS_COLUMNS, &packer->stacks);
}

static void free_output(struct packer *packer)
{
    jp_buffer_free(&packer->head);
    jp_buffer_free(&packer->stacks);
    jp_buffer_free(&packer->part);
}

int packer_pack(struct packer *packer, const struct jp_record *record, int64_t age_millis,
                struct packed_profile *out, struct jp_error *error)
{
    if (jp_record_fields(record).size == 0)
        return -ENOTSUP;
    int result = jp_record_decode(record, JP_COLUMNS_ALL, error);
    if (result != 0 || !uses_frames_in_order(record->block))
        return result != 0 ? result : -ENOTSUP;

    make_room(packer);
    struct open_dictionary *dictionary = packer->dictionary =
        choose_dictionary(packer, service_group(record), age_millis / PACKING_HOUR_MILLIS, error);
    if (!dictionary)
        return -EIO;
    dictionary->last_use = ++packer->uses;
    free_output(packer);
    result = pack(packer, record);
    *out = (struct packed_profile){
        .head = {packer->head.data, packer->head.size},
        .stacks = {packer->stacks.data, packer->stacks.size},
        .dictionary = dictionary->id,
        .parts = dictionary->parts,
        .part = {packer->part.data, packer->part.size},
    };
    /* A dictionary must hold no call that is in none of its parts. */
    const bool is_spoilt = result == -ENOMEM || (result != 0 && has_grown(packer));
    if (is_spoilt || dictionary->parts == MAX_PARTS ||
        memory_of(dictionary) > packer->dictionary_bytes)
        close_dictionary(dictionary);
    columns_free(packer->part_columns, PART_COLUMNS);
    columns_free(packer->stacks_columns, STACKS_COLUMNS);
    return result == -ENOMEM ? jp_fail(error, result, "out of memory") : result;
}

void packer_forget(struct packer *packer, int64_t dictionary)
{
    for (size_t i = 0; i < MAX_DICTIONARIES; i++)
        if (dictionary == 0 || packer->dictionaries[i].id == dictionary)
            close_dictionary(&packer->dictionaries[i]);
}

struct packer *packer_create(size_t dictionary_bytes)
{
    struct packer *packer = calloc(1, sizeof(*packer));
    if (!packer || !(packer->compressor = columns_compressor())) {
        free(packer);
        return NULL;
    }
    packer->dictionary_bytes = dictionary_bytes;
    return packer;
}

void packer_free(struct packer *packer)
{
    if (!packer)
        return;
    packer_forget(packer, 0);
    free_output(packer);
    ZSTD_freeCCtx(packer->compressor);
    free(packer);
}
