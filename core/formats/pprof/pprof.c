#include "jvmpulse/formats/pprof.h"

#include "jvmpulse/formats/pprof_writer.h"

#include <errno.h>
#include <string.h>

#define MAX_LINE_DIGITS 10

struct encoder {
    struct jp_pprof_writer *writer;
    const struct jp_call_tree *tree;
    bool has_lines;
    uint64_t *locations; /* The id of each frame, or 0 before its first use. */
};

/* The colon before a line number that ends the name, or NULL. */
static const char *find_line(const char *name)
{
    const char *colon = strrchr(name, ':');
    const size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    return digits > 0 && digits <= MAX_LINE_DIGITS && !colon[digits + 1] ? colon : NULL;
}

static uint64_t put_location(struct encoder *encoder, const char *name)
{
    const char *colon = encoder->has_lines ? find_line(name) : NULL;
    return jp_pprof_location(encoder->writer, name, colon ? (size_t)(colon - name) : strlen(name),
                             colon ? strtoll(colon + 1, NULL, 10) : 0);
}

static uint64_t location_id(struct encoder *encoder, uint32_t frame)
{
    if (encoder->locations[frame] == 0)
        encoder->locations[frame] = put_location(encoder, jp_call_tree_name(encoder->tree, frame));
    return encoder->locations[frame];
}

static void put_sample(struct encoder *encoder, uint32_t leaf, int64_t value, uint64_t *stack)
{
    struct jp_pprof_sample sample = {.locations = stack, .values = {value}};
    if (leaf == JP_CALL_ROOT)
        stack[sample.depth++] = put_location(encoder, JP_TRIMMED_FRAME);
    for (uint32_t at = leaf; at != JP_CALL_ROOT;) {
        const struct jp_call_node *node = jp_call_tree_node(encoder->tree, at);
        stack[sample.depth++] = location_id(encoder, node->frame);
        at = node->parent;
    }
    jp_pprof_add(encoder->writer, &sample);
}

/* A kind that this version does not declare goes by its own name and unit. */
static struct jp_pprof_types types_of(const struct jp_pprof_header *header)
{
    const struct jp_kind *declared = jp_kind_find(header->kind);
    if (declared)
        return declared->pprof;
    const struct jp_pprof_measure measure = {header->kind ? header->kind : "samples",
                                             header->kind && header->unit ? header->unit : "count"};
    return (struct jp_pprof_types){measure, {measure}};
}

int jp_pprof_encode(const struct jp_call_tree *tree, const struct jp_pprof_header *header,
                    struct jp_buffer *out)
{
    JP_AUTO_FREE uint64_t *locations = calloc(tree->names.count + 1, sizeof(*locations));
    JP_AUTO_FREE uint64_t *stack = calloc(tree->nodes.count, sizeof(*stack));
    if (!locations || !stack)
        return -ENOMEM;
    const struct jp_pprof_types types = types_of(header);
    struct encoder encoder = {
        .writer = jp_pprof_begin(&types, header->start_millis, header->end_millis),
        .tree = tree,
        .has_lines = header->has_lines,
        .locations = locations,
    };
    if (!encoder.writer)
        return -ENOMEM;
    for (struct jp_call_walk walk = {0}; jp_call_tree_step(tree, &walk);) {
        const uint64_t value = walk.leaving ? 0 : jp_call_tree_own_value(tree, walk.node);
        if (value > 0)
            put_sample(&encoder, walk.node, (int64_t)value, stack);
    }
    return jp_pprof_finish(encoder.writer, out);
}
