#include "packed_format.h"
#include "packing.h"

#include <errno.h>
#include <string.h>

#define MAX_DICTIONARIES 256
/* After this many records of others, a dictionary is of a past hour, and not worth its memory. */
#define MAX_IDLE_USES 20000
/* A node takes at least 6 bytes of a line. */
#define MAX_NODES (JP_RECORD_MAX_BYTES / 6)
/* About how much larger a block is than its packed stacks. */
#define EXPANSION 64

struct location {
    uint32_t frame;
    uint32_t line;
    uint32_t callees;
    uint32_t first_callee;
    /* Where the other callees start in `others`. Their room is the next power of two. */
    uint32_t other_callees;
};

struct call_dictionary {
    int64_t id;
    size_t references;
    uint64_t last_use;
    uint32_t parts;
    bool is_spoilt; /* A part was added only in part. */
    struct jp_intern frames;
    struct jp_buffer locations;
    struct jp_buffer others; /* Of uint32_t. */
};

struct unpacker {
    uint64_t uses;
    size_t count;
    struct call_dictionary *dictionaries[MAX_DICTIONARIES];
};

/* A record that has yet to be decoded. */
struct packed_block {
    struct jp_block_decoder decoder;
    struct call_dictionary *dictionary; /* NULL for an outline. */
    size_t totals_size;
    size_t stacks_size;
    char bytes[]; /* The totals, then the stacks. */
};

static int explain(int result, struct jp_error *error)
{
    if (result == 0)
        return 0;
    return jp_fail(error, result, result == -EIO ? "a stored record is damaged" : "out of memory");
}

static size_t count_locations(const struct call_dictionary *dictionary)
{
    return JP_LENGTH(dictionary->locations, struct location);
}

static bool add_callee(struct call_dictionary *dictionary, size_t caller_number, uint32_t callee)
{
    struct location *caller = (struct location *)dictionary->locations.data + caller_number;
    if (caller->callees == 0) {
        caller->first_callee = callee;
        caller->callees = 1;
        return true;
    }
    struct jp_buffer *others = &dictionary->others;
    const size_t count = caller->callees - 1;
    if ((count & (count - 1)) == 0) {
        const size_t room = JP_MAX(2 * count, 1) * sizeof(callee);
        if (others->size + room > UINT32_MAX || !jp_buffer_reserve(others, room))
            return false;
        memcpy(others->data + others->size, (uint32_t *)others->data + caller->other_callees,
               count * sizeof(callee));
        caller->other_callees = (uint32_t)(others->size / sizeof(callee));
        jp_buffer_advance(others, room);
    }
    ((uint32_t *)others->data)[caller->other_callees + count] = callee;
    caller->callees++;
    return true;
}

static int add_part(struct call_dictionary *dictionary, struct column *columns)
{
    uint64_t unused_frame = dictionary->frames.count;
    for (struct column *texts = &columns[PART_FRAMES]; column_has_more(texts);) {
        const uint8_t *end = memchr(texts->at, 0, column_bytes_left(texts));
        if (!end || end == texts->at)
            return -EIO;
        jp_intern_append(&dictionary->frames, texts->at, (size_t)(end - texts->at));
        texts->at = end + 1;
    }
    if (dictionary->frames.failed)
        return -ENOMEM;
    for (uint64_t callee = 0; column_has_more(&columns[PART_CALLERS]);) {
        const uint64_t stored_caller = column_take(&columns[PART_CALLERS]);
        const uint64_t caller = stored_caller == 0 ? callee : stored_caller - 1;
        callee = column_take(&columns[PART_CALLEES]);
        if (caller >= count_locations(dictionary) || callee >= count_locations(dictionary))
            return -EIO;
        if (callee == 0) {
            const uint64_t stored_frame = column_take(&columns[PART_LOCATION_FRAMES]);
            const uint64_t frame = stored_frame == 0 ? unused_frame++ : stored_frame - 1;
            const struct location location = {
                .frame = (uint32_t)frame,
                .line = (uint32_t)column_take(&columns[PART_LOCATION_LINES])};
            if (frame >= dictionary->frames.count)
                return -EIO;
            callee = count_locations(dictionary);
            jp_buffer_append(&dictionary->locations, &location, sizeof(location));
        }
        if (dictionary->locations.failed || !add_callee(dictionary, caller, (uint32_t)callee))
            return -ENOMEM;
    }
    return columns_are_used_up(columns, PART_COLUMNS) ? 0 : -EIO;
}

int call_dictionary_add(struct call_dictionary *dictionary, struct jp_span part,
                        struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer bytes = {0};
    struct column columns[PART_COLUMNS];
    int result = dictionary->is_spoilt ? -EIO : columns_open(part, &bytes, columns, PART_COLUMNS);
    if (result == 0)
        result = add_part(dictionary, columns);
    dictionary->is_spoilt = result != 0;
    dictionary->parts += result == 0;
    return explain(result, error);
}

uint32_t call_dictionary_parts(const struct call_dictionary *dictionary)
{
    return dictionary->parts;
}

/*
 * Gives each node its parent, and for now its location in place of its frame. After a location
 * without callees a usual node gets the root's, which name_nodes() refuses.
 */
static bool follow_calls(const struct call_dictionary *dictionary, struct column *columns,
                         struct jp_node *nodes, uint32_t count)
{
    const struct location *locations = (const struct location *)dictionary->locations.data;
    const uint32_t *others = (const uint32_t *)dictionary->others.data;
    uint32_t at = 0; /* The location of the latest node. */
    for (uint32_t i = 1;; i++) {
        uint64_t run = column_take(&columns[STACKS_RUNS]);
        if (run > count - i)
            return false;
        for (; run > 0; run--, i++) {
            at = locations[at].first_callee;
            nodes[i] = (struct jp_node){i - 1, at, 0};
        }
        if (i == count)
            return true;
        const uint64_t stored = column_take(&columns[STACKS_CALLEES]);
        const uint64_t distance = stored & 1 ? column_take(&columns[STACKS_JUMPS]) : 1;
        if (distance == 0 || distance > i)
            return false;
        const uint32_t parent = i - (uint32_t)distance;
        const struct location *caller = &locations[parent ? nodes[parent].frame : 0];
        const uint64_t place = stored >> 1;
        if (place >= caller->callees)
            return false;
        at = place == 0 ? caller->first_callee : others[caller->other_callees + place - 1];
        nodes[i] = (struct jp_node){parent, at, 0};
    }
}

/* Replaces each node's location by a frame and a line, and lists the frames. */
static int name_nodes(const struct call_dictionary *dictionary, struct jp_node *nodes,
                      uint32_t frame_count, struct jp_block *block)
{
    const struct location *locations = (const struct location *)dictionary->locations.data;
    const struct jp_intern *texts = &dictionary->frames;
    /* For each frame of the dictionary, its number in the block + 1; and the other way round. */
    JP_AUTO_FREE uint32_t *numbers = calloc(texts->count + 1, sizeof(*numbers));
    JP_AUTO_FREE uint32_t *frames = calloc(frame_count + 1, sizeof(*frames));
    if (!numbers || !frames)
        return -ENOMEM;
    uint32_t used = 0;
    for (struct jp_node *node = nodes + 1; node < nodes + block->nodes.count; node++) {
        if (node->frame == 0 || used > frame_count)
            return -EIO;
        /* Whether a frame is new cannot be predicted, so this does without a branch. */
        const struct location *location = &locations[node->frame];
        const uint32_t known = numbers[location->frame];
        frames[used] = location->frame;
        used += known == 0;
        const uint32_t number = known | (used & -(uint32_t)(known == 0));
        numbers[location->frame] = number;
        node->frame = number - 1;
        node->line = location->line;
    }
    if (used != frame_count)
        return -EIO;
    jp_intern_append_from(&block->frames, texts, frames, frame_count);
    return 0;
}

static bool read_samples(struct column *columns, struct jp_sample *samples, struct jp_block *block)
{
    uint64_t leaf = 0;
    for (uint32_t i = 0; i < block->samples.count; i++) {
        leaf += unfold_sign(column_take(&columns[STACKS_LEAVES]));
        const uint64_t set = column_take(&columns[STACKS_LABEL_SETS]);
        const uint64_t count = column_take(&columns[STACKS_COUNTS]);
        const uint64_t weight =
            count * (uint64_t)block->period + unfold_sign(column_take(&columns[STACKS_WEIGHTS]));
        if (leaf >= block->nodes.count || set >= block->label_sets.count ||
            (count | weight) > INT64_MAX)
            return false;
        samples[i] = (struct jp_sample){(uint32_t)leaf, (uint32_t)set, weight, count};
    }
    return true;
}

static int read_stacks(const struct packed_block *packed, struct jp_block *block)
{
    const struct call_dictionary *dictionary = packed->dictionary;
    JP_AUTO_BUFFER struct jp_buffer bytes = {0};
    struct column columns[STACKS_COLUMNS];
    const struct jp_span stacks = {packed->bytes + packed->totals_size, packed->stacks_size};
    int result = columns_open(stacks, &bytes, columns, STACKS_COLUMNS);
    if (result != 0)
        return result;
    const uint64_t frame_count = column_take(&columns[STACKS_SIZES]);
    const uint64_t node_count = column_take(&columns[STACKS_SIZES]);
    const uint64_t sample_count = column_take(&columns[STACKS_SIZES]);
    if (frame_count > dictionary->frames.count || node_count > MAX_NODES ||
        sample_count > column_bytes_left(&columns[STACKS_LEAVES]))
        return -EIO;
    struct jp_node *nodes = jp_intern_extend(&block->nodes, (uint32_t)node_count);
    struct jp_sample *samples = jp_intern_extend(&block->samples, (uint32_t)sample_count);
    if (!nodes || !samples)
        return -ENOMEM;
    nodes--; /* To the root. */
    if (!follow_calls(dictionary, columns, nodes, block->nodes.count) ||
        !read_samples(columns, samples, block) || !columns_are_used_up(columns, STACKS_COLUMNS))
        return -EIO;
    return name_nodes(dictionary, nodes, (uint32_t)frame_count, block);
}

static int decode(struct jp_block_decoder *decoder, enum jp_columns wanted, struct jp_block *block,
                  struct jp_error *error)
{
    const struct packed_block *packed = (struct packed_block *)decoder;
    const uint8_t *bytes = (const uint8_t *)packed->bytes;
    struct column totals = {bytes, bytes + packed->totals_size};
    for (uint32_t i = 0; i < block->label_sets.count; i++) {
        struct jp_sample sum = {.node = JP_BLOCK_ROOT, .label_set = i};
        sum.weight = column_take(&totals);
        sum.count = column_take(&totals);
        jp_totals_add(jp_block_totals(block, i), &sum);
        if (wanted == JP_COLUMNS_ALL && !packed->dictionary)
            jp_intern_append(&block->samples, &sum, sizeof(sum));
    }
    int result = columns_are_used_up(&totals, 1) ? 0 : -EIO;
    if (result == 0 && wanted == JP_COLUMNS_ALL && packed->dictionary)
        result = read_stacks(packed, block);
    return explain(jp_block_failed(block) ? -ENOMEM : result, error);
}

static void release_dictionary(struct call_dictionary *dictionary)
{
    if (!dictionary || --dictionary->references > 0)
        return;
    jp_intern_free(&dictionary->frames);
    jp_buffer_free(&dictionary->locations);
    jp_buffer_free(&dictionary->others);
    free(dictionary);
}

static void free_packed_block(struct jp_block_decoder *decoder)
{
    release_dictionary(((struct packed_block *)decoder)->dictionary);
    free(decoder);
}

int unpack_profile(struct jp_span head, struct jp_span stacks, struct call_dictionary *dictionary,
                   struct jp_record *out, struct jp_error *error)
{
    const char *fields_end = head.size > 0 ? memchr(head.data, 0, head.size) : NULL;
    if (!fields_end || (dictionary && stacks.size == 0))
        return explain(-EIO, error);
    const size_t fields_size = (size_t)(fields_end - head.data);
    const size_t totals_size = head.size - fields_size - 1;
    const size_t stacks_size = dictionary ? stacks.size : 0;
    const int result = jp_record_parse_stored(head.data, fields_size, out, error);
    if (result != 0)
        return explain(result == -ENOMEM ? result : -EIO, error);
    const bool is_profile = jp_record_fields(out).size > 0;
    struct packed_block *packed =
        is_profile ? malloc(sizeof(*packed) + totals_size + stacks_size) : NULL;
    if (!packed) {
        jp_record_free(out);
        return explain(is_profile ? -ENOMEM : -EIO, error);
    }
    *packed =
        (struct packed_block){{decode, free_packed_block}, dictionary, totals_size, stacks_size};
    memcpy(packed->bytes, fields_end + 1, totals_size);
    if (dictionary) {
        memcpy(packed->bytes + totals_size, stacks.data, stacks_size);
        dictionary->references++;
    }
    out->footprint += EXPANSION * stacks_size;
    jp_record_set_decoder(out, &packed->decoder);
    return 0;
}

static void drop_dictionary(struct unpacker *unpacker, size_t index)
{
    release_dictionary(unpacker->dictionaries[index]);
    unpacker->dictionaries[index] = unpacker->dictionaries[--unpacker->count];
}

/* Drops dictionaries, the least recently used first, until a slot and some memory are free. */
static void make_room(struct unpacker *unpacker)
{
    while (unpacker->count > 0) {
        size_t oldest = 0;
        size_t bytes = 0;
        for (size_t i = 0; i < unpacker->count; i++) {
            const struct call_dictionary *each = unpacker->dictionaries[i];
            bytes += jp_intern_bytes(&each->frames) + each->locations.size + each->others.size;
            if (each->last_use < unpacker->dictionaries[oldest]->last_use)
                oldest = i;
        }
        /* This form is the smaller one, so all that a packer holds at once fits. */
        if (unpacker->count < MAX_DICTIONARIES && bytes <= 3 * PACKING_DICTIONARY_BYTES &&
            unpacker->uses - unpacker->dictionaries[oldest]->last_use < MAX_IDLE_USES)
            return;
        drop_dictionary(unpacker, oldest);
    }
}

struct call_dictionary *unpacker_dictionary(struct unpacker *unpacker, int64_t id)
{
    for (size_t i = 0; i < unpacker->count; i++) {
        struct call_dictionary *each = unpacker->dictionaries[i];
        if (each->id == id && !each->is_spoilt) {
            each->last_use = ++unpacker->uses;
            return each;
        }
    }
    make_room(unpacker);
    struct call_dictionary *dictionary = malloc(sizeof(*dictionary));
    if (!dictionary)
        return NULL;
    *dictionary = (struct call_dictionary){.id = id, .references = 1, .last_use = ++unpacker->uses};
    jp_buffer_append(&dictionary->locations, &(struct location){0}, sizeof(struct location));
    if (dictionary->locations.failed) {
        release_dictionary(dictionary);
        return NULL;
    }
    return unpacker->dictionaries[unpacker->count++] = dictionary;
}

struct unpacker *unpacker_create(void)
{
    return calloc(1, sizeof(struct unpacker));
}

void unpacker_free(struct unpacker *unpacker)
{
    if (!unpacker)
        return;
    while (unpacker->count > 0)
        drop_dictionary(unpacker, 0);
    free(unpacker);
}
