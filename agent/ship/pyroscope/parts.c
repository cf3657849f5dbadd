#include "ship/pyroscope/parts.h"

#include "ship/pyroscope/labels.h"

#include <errno.h>
#include <string.h>

#define TRUNCATED "[truncated]"

/*
 * The server takes 4 MiB, but its rate limiter never lets more than 2 MB through at once. So a
 * part ends once it has FULL_BYTES, and its last stack adds no more than MAX_STACK_BYTES.
 */
enum {
    MAX_SAMPLES = 16000,
    MAX_DEPTH = 1000,
    MAX_NAME = 65535,
    FULL_BYTES = 1 << 20,
    MAX_STACK_BYTES = 512 << 10,
    FRAME_BYTES = 64 /* More than a frame takes, apart from its name. */
};

struct part {
    const struct parts *parts;
    struct jp_pprof_writer *writer;
    struct sample_labels labels;
    uint64_t stack[MAX_DEPTH];
    uint32_t locations[]; /* The id of each node, or 0 before its first use. */
};

/* The server would cut the leaf end, and so charge the weight to a caller. We cut the root end. */
static size_t fill_stack(struct part *part, uint32_t at)
{
    const struct jp_block *block = part->parts->block;
    size_t depth = 0;
    for (size_t bytes = 0; at != JP_BLOCK_ROOT; at = jp_block_node(block, at)->parent) {
        const struct jp_node *node = jp_block_node(block, at);
        const char *name = jp_block_frame_name(block, node->frame);
        const size_t size = pyroscope_fit(name, MAX_NAME);
        bytes += size + FRAME_BYTES;
        if (bytes > MAX_STACK_BYTES || (depth == MAX_DEPTH - 1 && node->parent != JP_BLOCK_ROOT))
            break;
        if (part->locations[at] == 0)
            part->locations[at] = (uint32_t)jp_pprof_location(part->writer, name, size, node->line);
        part->stack[depth++] = part->locations[at];
    }
    if (at != JP_BLOCK_ROOT || depth == 0)
        part->stack[depth++] = jp_pprof_location(part->writer, TRUNCATED, strlen(TRUNCATED), 0);
    return depth;
}

static void add_sample(struct part *part, const struct jp_sample *sample)
{
    const struct parts *parts = part->parts;
    if (parts->labels_samples)
        pyroscope_sample_labels(jp_block_labels(parts->block, sample->label_set), &part->labels);
    /* Of two sample types, the first takes the counts. */
    const bool has_counts = parts->block->kind.pyroscope.samples[1].type != NULL;
    const struct jp_pprof_sample written = {
        .locations = part->stack,
        .depth = fill_stack(part, sample->node),
        .values = {(int64_t)(has_counts ? sample->count : sample->weight), (int64_t)sample->weight},
        .labels = part->labels.items,
        .label_count = part->labels.count,
    };
    jp_pprof_add(part->writer, &written);
}

int pyroscope_next_part(struct parts *parts, int64_t start_millis, struct jp_buffer *out)
{
    const struct jp_block *block = parts->block;
    JP_AUTO_FREE struct part *part =
        calloc(1, sizeof(*part) + block->nodes.count * sizeof(*part->locations));
    if (!part)
        return -ENOMEM;
    part->parts = parts;
    part->writer = jp_pprof_begin(&block->kind.pyroscope, start_millis, block->end_millis);
    if (!part->writer)
        return -ENOMEM;
    const size_t end = JP_MIN(parts->next_sample + MAX_SAMPLES, block->samples.count);
    while (parts->next_sample < end && jp_pprof_size(part->writer) < FULL_BYTES)
        add_sample(part, jp_block_sample(block, parts->next_sample++));
    return jp_pprof_finish(part->writer, out);
}
