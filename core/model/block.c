#include "jvmpulse/model/block.h"

#define SAMPLE_KEY_SIZE offsetof(struct jp_sample, weight)

void jp_block_init(struct jp_block *block, const struct jp_kind *kind)
{
    *block = (struct jp_block){
        .kind = *kind,
        .nodes = {.key_size = sizeof(struct jp_node), .entry_size = sizeof(struct jp_node)},
        .samples = {.key_size = SAMPLE_KEY_SIZE, .entry_size = sizeof(struct jp_sample)},
    };
    /* No frame has this index, so no other node equals the root. */
    jp_block_add_node(block, JP_BLOCK_ROOT, UINT32_MAX, 0);
}

void jp_block_free(struct jp_block *block)
{
    jp_intern_free(&block->frames);
    jp_intern_free(&block->label_sets);
    jp_intern_free(&block->nodes);
    jp_intern_free(&block->samples);
    jp_buffer_free(&block->totals);
    jp_buffer_free(&block->scratch);
}

bool jp_block_failed(const struct jp_block *block)
{
    return block->frames.failed || block->label_sets.failed || block->nodes.failed ||
           block->samples.failed || block->totals.failed || block->scratch.failed;
}

uint32_t jp_block_add_frame(struct jp_block *block, const char *name, enum jp_frame_type type)
{
    struct jp_buffer *key = &block->scratch;
    key->size = 0;
    jp_buffer_append(key, &(char){(char)type}, 1);
    jp_buffer_put_utf8(key, name, strlen(name));
    return key->failed ? 0 : jp_intern(&block->frames, key->data, key->size);
}

uint32_t jp_block_add_node(struct jp_block *block, uint32_t parent, uint32_t frame, uint32_t line)
{
    const struct jp_node node = {parent, frame, line};
    return jp_intern(&block->nodes, &node, sizeof(node));
}

uint32_t jp_block_add_label_set(struct jp_block *block, struct jp_labels labels)
{
    const uint32_t known = block->label_sets.count;
    const uint32_t set =
        jp_intern(&block->label_sets, labels.size ? labels.pairs : "", labels.size);
    if (block->label_sets.count > known)
        jp_buffer_append(&block->totals, &(struct jp_totals){0}, sizeof(struct jp_totals));
    return set;
}

uint32_t jp_block_add_labels(struct jp_block *block, const struct jp_label *labels, size_t count)
{
    block->scratch.size = 0;
    for (size_t i = 0; i < count; i++)
        jp_labels_put(&block->scratch, labels[i].key, labels[i].value);
    return jp_block_add_label_set(block, jp_labels_in(&block->scratch));
}

void jp_block_add_sample(struct jp_block *block, struct jp_sample sample)
{
    const uint32_t number = jp_intern(&block->samples, &sample, SAMPLE_KEY_SIZE);
    if (jp_block_failed(block))
        return;
    struct jp_sample *sum = jp_intern_entry(&block->samples, number);
    sum->weight = jp_add_capped(sum->weight, sample.weight);
    sum->count = jp_add_capped(sum->count, sample.count);
    jp_totals_add(jp_block_totals(block, sample.label_set), &sample);
}

uint32_t jp_copy_stack(struct jp_stack_copier *copier, uint32_t leaf)
{
    const struct jp_block *from = copier->from;
    if (!copier->copies)
        copier->copies = calloc(2 * (size_t)from->nodes.count, sizeof(*copier->copies));
    uint32_t *copies = copier->copies;
    if (!copies) {
        copier->to->nodes.failed = true;
        return JP_BLOCK_ROOT;
    }
    uint32_t *path = copies + from->nodes.count;
    size_t length = 0;
    for (uint32_t at = leaf; at && !copies[at]; at = jp_block_node(from, at)->parent)
        path[length++] = at;
    while (length-- > 0) {
        const struct jp_node *node = jp_block_node(from, path[length]);
        const uint32_t frame =
            jp_block_add_frame(copier->to, jp_block_frame_name(from, node->frame),
                               jp_block_frame_type(from, node->frame));
        copies[path[length]] = jp_block_add_node(copier->to, copies[node->parent], frame,
                                                 copier->keeps_lines ? node->line : 0);
    }
    return copies[leaf];
}

void jp_stack_copier_free(struct jp_stack_copier *copier)
{
    free(copier->copies);
    copier->copies = NULL;
}
