/* The stored bytes of a profile's rollup: two sets of columns; see support/columns.h. */
#include "rollup/profile.h"

#include "support/columns.h"

#include <errno.h>

/* A list of texts is two columns: their sizes, and in the next one their bytes. */
enum totals_column {
    HEADER, /* is_level, seq, bound and skipped. */
    UNIT,
    DROPPED_KEY_SIZES,
    DROPPED_KEYS,
    TOTAL_LABEL_SIZES,
    TOTAL_LABELS,
    TOTALS, /* For each label set: its weight and its count. */
    TOTALS_COLUMNS,
};

enum stacks_column {
    FRAME_SIZES,
    FRAMES, /* Each is its type's letter and its name. */
    LABEL_SIZES,
    LABELS,
    NODE_PARENTS, /* The node's number less its parent's. */
    NODE_FRAMES,  /* A frame + 1; or 0 for the lowest that no node has had. */
    SAMPLE_NODES, /* The node less that of the sample before, modulo 2^32. */
    SAMPLE_LABELS,
    SAMPLE_WEIGHTS,
    SAMPLE_COUNTS,
    CUT_FRAMES,
    CUT_LABELS,
    CUT_SELVES,
    CUT_TOTALS,
    STACKS_COLUMNS,
};

static void put_texts(const struct jp_intern *texts, struct jp_buffer *sizes)
{
    for (uint32_t i = 0; i < texts->count; i++) {
        column_put(sizes, jp_intern_key_size(texts, i));
        jp_buffer_append(sizes + 1, jp_intern_entry(texts, i), jp_intern_key_size(texts, i));
    }
}

static int pack_totals(const struct stored_profile *profile, struct jp_buffer *out)
{
    struct jp_buffer columns[TOTALS_COLUMNS] = {0};
    const struct profile_header *header = &profile->header;
    column_put(&columns[HEADER], header->is_level);
    column_put(&columns[HEADER], (uint64_t)header->seq);
    column_put(&columns[HEADER], header->bound);
    column_put(&columns[HEADER], header->skipped);
    jp_buffer_puts(&columns[UNIT], header->unit ? header->unit : "count");
    put_texts(&header->dropped_keys, &columns[DROPPED_KEY_SIZES]);
    put_texts(&profile->totals.label_sets, &columns[TOTAL_LABEL_SIZES]);
    for (uint32_t i = 0; i < profile->totals.label_sets.count; i++) {
        column_put(&columns[TOTALS], jp_block_sample(&profile->totals, i)->weight);
        column_put(&columns[TOTALS], jp_block_sample(&profile->totals, i)->count);
    }
    const int result = columns_pack(NULL, columns, TOTALS_COLUMNS, out);
    columns_free(columns, TOTALS_COLUMNS);
    return result;
}

static int pack_stacks(const struct stored_profile *profile, struct jp_buffer *out)
{
    struct jp_buffer columns[STACKS_COLUMNS] = {0};
    const struct jp_block *block = &profile->stacks;
    put_texts(&block->frames, &columns[FRAME_SIZES]);
    put_texts(&block->label_sets, &columns[LABEL_SIZES]);
    for (uint32_t i = 1, unused = 0; i < block->nodes.count; i++) {
        const struct jp_node *node = jp_block_node(block, i);
        column_put(&columns[NODE_PARENTS], i - node->parent);
        column_put(&columns[NODE_FRAMES], node->frame == unused ? 0 : node->frame + 1);
        unused += node->frame == unused;
    }
    for (uint32_t i = 0, last = 0; i < block->samples.count; i++) {
        const struct jp_sample *sample = jp_block_sample(block, i);
        column_put(&columns[SAMPLE_NODES], sample->node - last);
        column_put(&columns[SAMPLE_LABELS], sample->label_set);
        column_put(&columns[SAMPLE_WEIGHTS], sample->weight);
        column_put(&columns[SAMPLE_COUNTS], sample->count);
        last = sample->node;
    }
    for (size_t i = 0; i < JP_LENGTH(profile->cut_frames, struct cut_frame); i++) {
        const struct cut_frame *cut = JP_ITEMS(profile->cut_frames, struct cut_frame) + i;
        column_put(&columns[CUT_FRAMES], cut->frame);
        column_put(&columns[CUT_LABELS], cut->label_set);
        column_put(&columns[CUT_SELVES], cut->self);
        column_put(&columns[CUT_TOTALS], cut->total);
    }
    const int result = columns_pack(NULL, columns, STACKS_COLUMNS, out);
    columns_free(columns, STACKS_COLUMNS);
    return result;
}

int stored_profile_write(const struct stored_profile *profile, struct jp_buffer *totals,
                         struct jp_buffer *stacks)
{
    const int result = pack_totals(profile, totals);
    return result == 0 ? pack_stacks(profile, stacks) : result;
}

static bool is_name(struct jp_span text)
{
    return !memchr(text.data, '\0', text.size);
}

static bool is_frame(struct jp_span text)
{
    return text.size > 0 && is_name(text);
}

static bool is_label_set(struct jp_span text)
{
    size_t ends = 0;
    for (size_t i = 0; i < text.size; i++)
        ends += text.data[i] == '\0';
    return ends % 2 == 0 && (text.size == 0 || text.data[text.size - 1] == '\0');
}

static void take_texts(struct column *sizes, bool (*is_valid)(struct jp_span),
                       struct jp_intern *out)
{
    jp_intern_reserve(out, column_bytes_left(sizes), column_bytes_left(sizes + 1));
    while (column_has_more(sizes)) {
        const struct jp_span text = column_take_bytes(sizes + 1, column_take(sizes));
        if (is_valid(text))
            jp_intern_append(out, text.data, text.size);
        else
            *sizes = (struct column){0};
    }
}

static void take_totals(struct column *columns, const char *kind, struct stored_profile *out)
{
    struct profile_header *header = &out->header;
    header->is_level = column_take(&columns[HEADER]) != 0;
    header->seq = (int64_t)column_take(&columns[HEADER]);
    header->bound = column_take(&columns[HEADER]);
    header->skipped = column_take(&columns[HEADER]);
    const struct jp_span unit =
        column_take_bytes(&columns[UNIT], column_bytes_left(&columns[UNIT]));
    header->unit = strndup(unit.data, unit.size);
    take_texts(&columns[DROPPED_KEY_SIZES], is_name, &header->dropped_keys);

    const struct jp_kind *declared = jp_kind_find(kind);
    const struct jp_kind told = {.name = kind, .unit = header->unit, .is_level = header->is_level};
    jp_block_init(&out->totals, declared ? declared : &told);
    jp_block_init(&out->stacks, declared ? declared : &told);
    take_texts(&columns[TOTAL_LABEL_SIZES], is_label_set, &out->totals.label_sets);
    const uint32_t count = out->totals.label_sets.count;
    struct jp_sample *samples = jp_intern_extend(&out->totals.samples, count);
    for (uint32_t i = 0; samples && i < count; i++) {
        struct jp_totals totals = {.weight = column_take(&columns[TOTALS])};
        totals.count = column_take(&columns[TOTALS]);
        jp_buffer_append(&out->totals.totals, &totals, sizeof(totals));
        samples[i] = (struct jp_sample){JP_BLOCK_ROOT, i, totals.weight, totals.count};
    }
}

static void take_stacks(struct column *columns, struct stored_profile *out)
{
    struct jp_block *block = &out->stacks;
    take_texts(&columns[FRAME_SIZES], is_frame, &block->frames);
    take_texts(&columns[LABEL_SIZES], is_label_set, &block->label_sets);
    struct jp_node *node;
    for (uint32_t i = 1, unused = 0;
         column_has_more(&columns[NODE_PARENTS]) && (node = jp_intern_extend(&block->nodes, 1));
         i++) {
        const uint32_t step = column_take_index(&columns[NODE_PARENTS], i + 1);
        const uint32_t code = column_take_index(&columns[NODE_FRAMES], block->frames.count + 1);
        *node = (struct jp_node){i - step, code == 0 ? unused++ : code - 1, 0};
        if (step == 0 || node->frame >= block->frames.count)
            columns[NODE_PARENTS] = (struct column){0};
    }
    struct jp_sample *sample;
    for (uint32_t leaf = 0; column_has_more(&columns[SAMPLE_NODES]) &&
                            (sample = jp_intern_extend(&block->samples, 1));) {
        sample->node = leaf += (uint32_t)column_take(&columns[SAMPLE_NODES]);
        sample->label_set = column_take_index(&columns[SAMPLE_LABELS], block->label_sets.count);
        sample->weight = column_take(&columns[SAMPLE_WEIGHTS]);
        sample->count = column_take(&columns[SAMPLE_COUNTS]);
        if (leaf >= block->nodes.count)
            columns[SAMPLE_NODES] = (struct column){0};
    }
    while (column_has_more(&columns[CUT_FRAMES])) {
        const struct cut_frame cut = {
            column_take_index(&columns[CUT_FRAMES], block->frames.count),
            column_take_index(&columns[CUT_LABELS], block->label_sets.count),
            column_take(&columns[CUT_SELVES]), column_take(&columns[CUT_TOTALS])};
        jp_buffer_append(&out->cut_frames, &cut, sizeof(cut));
    }
}

static int unpack(const char *kind, const struct rollup_content *content,
                  struct stored_profile *out)
{
    JP_AUTO_BUFFER struct jp_buffer bytes = {0};
    struct column columns[STACKS_COLUMNS];
    int result = columns_open(content->totals, &bytes, columns, TOTALS_COLUMNS);
    if (result != 0)
        return result;
    take_totals(columns, kind, out);
    bool is_whole = columns_are_used_up(columns, TOTALS_COLUMNS);
    if (content->stacks.size > 0) {
        result = columns_open(content->stacks, &bytes, columns, STACKS_COLUMNS);
        if (result != 0)
            return result;
        take_stacks(columns, out);
        is_whole = is_whole && columns_are_used_up(columns, STACKS_COLUMNS);
    }
    if (!out->header.unit || out->header.dropped_keys.failed || jp_block_failed(&out->totals) ||
        jp_block_failed(&out->stacks) || out->cut_frames.failed)
        return -ENOMEM;
    return is_whole ? 0 : -EIO;
}

int stored_profile_read(const struct rollup *rollup, const struct rollup_content *content,
                        struct stored_profile *out, struct jp_error *error)
{
    *out = (struct stored_profile){0};
    const int result = unpack(rollup->kind, content, out);
    return result == -EIO ? jp_fail(error, result, ROLLUP_DAMAGED) : result;
}

bool totals_have_key(const struct jp_block *totals, const char *key)
{
    for (uint32_t i = 0; i < totals->label_sets.count; i++) {
        if (jp_labels_get(jp_block_labels(totals, i), key))
            return true;
    }
    return false;
}

void stored_profile_free(struct stored_profile *profile)
{
    free(profile->header.unit);
    jp_intern_free(&profile->header.dropped_keys);
    jp_block_free(&profile->totals);
    jp_block_free(&profile->stacks);
    jp_buffer_free(&profile->cut_frames);
}
