#include "frames.h"

#include "select/query_limits.h"

#include <string.h>

#define UNSET UINT32_MAX

static int note_frame(void *context, struct wire_row *row, struct jp_error *error)
{
    struct summing *summing = context;
    const uint64_t id = wire_number(row);
    const struct wire_text content = wire_text(row);
    if (row->cut || content.size == 0)
        return 0;
    const uint32_t number = jp_intern(&summing->frames, &id, sizeof(id));
    const uint32_t text = jp_intern(&summing->contents, content.data, content.size);
    if (summing->frames.failed || summing->contents.failed)
        return fail_for_memory(error);
    *(struct frame *)jp_intern_entry(&summing->frames, number) =
        (struct frame){id, text + 1, UNSET};
    return query_limits_hold(summing->query->selection.limits,
                             content.size + 2 * sizeof(struct frame));
}

int frames_load(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put(&select, "SELECT DISTINCT id, content FROM ");
    summing_put_dictionary(&select, summing, DICTIONARY_FRAME);
    return select_run(&select, note_frame, summing, error);
}

int frames_find(struct summing *summing, uint64_t id, uint32_t *out, struct jp_error *error)
{
    const uint32_t number = jp_intern(&summing->frames, &id, sizeof(id));
    if (summing->frames.failed)
        return fail_for_memory(error);
    struct frame *frame = jp_intern_entry(&summing->frames, number);
    if (frame->content == 0)
        return SUMMING_GAP;
    if (frame->in_tree == UNSET) {
        const char *content = jp_intern_entry(&summing->contents, frame->content - 1);
        frame->in_tree =
            jp_call_tree_frame(summing->tree, content + 1, (enum jp_frame_type) * content);
    }
    *out = frame->in_tree;
    return 0;
}

uint32_t frames_add_marker(struct jp_call_tree *tree, uint32_t parent, const char *name)
{
    return jp_call_tree_child(tree, parent, jp_call_tree_frame(tree, name, JP_FRAME_MARKER));
}

uint32_t frames_add_roots(struct jp_call_tree *tree, struct wire_text roots)
{
    uint32_t node = JP_CALL_ROOT;
    const char *end = roots.data + roots.size;
    for (const char *name = roots.data; name < end && end[-1] == '\0'; name += strlen(name) + 1)
        node = frames_add_marker(tree, node, name);
    return node;
}
