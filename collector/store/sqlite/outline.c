#include "outline.h"

#include "sketch.h"
#include "varint.h"

#include <errno.h>
#include <string.h>

struct text {
    size_t start;
    uint32_t frame; /* The tree's, plus one; 0 until it is known. */
    enum {
        UNTESTED,
        SELECTED,
        EXCLUDED
    } label_set;
};

static struct text *text_at(const struct outline *outline, uint32_t number)
{
    return (struct text *)outline->texts.data + number;
}

static bool read_part(struct outline *outline, const struct jp_buffer *part)
{
    const uint8_t *bytes = (const uint8_t *)part->data;
    struct varints in = {bytes, bytes + part->size, false};
    for (uint64_t left = varints_next(&in); left > 0; left--, outline->text_count++) {
        const uint8_t *end = memchr(in.at, '\0', (size_t)(in.end - in.at));
        if (!end || end == in.at)
            return false;
        const struct text text = {.start = outline->characters.size};
        jp_buffer_append(&outline->texts, &text, sizeof(text));
        jp_buffer_append(&outline->characters, in.at, (size_t)(end + 1 - in.at));
        in.at = end + 1;
    }
    for (; in.at < in.end; outline->node_count++) {
        const uint64_t parent = varints_next(&in);
        const uint64_t text = varints_next(&in);
        if (parent >= outline->node_count || text >= outline->text_count)
            return false;
        const struct outline_node node = {(uint32_t)parent, (uint32_t)text};
        jp_buffer_append(&outline->nodes, &node, sizeof(node));
    }
    return !in.damaged;
}

static void read_parts(struct outline *outline, struct connection *connection)
{
    JP_AUTO_BUFFER struct jp_buffer part = {0};
    AUTO_RESET sqlite3_stmt *row = connection_query(
        connection, "SELECT body FROM outline_parts WHERE outline = ?1 ORDER BY id", "i",
        outline->id);
    while (connection_step(connection, row) && connection_unpack(connection, NULL, row, 0, &part)) {
        if (!read_part(outline, &part))
            connection_fail(connection, -EIO, "a stored outline is damaged");
    }
    outline->places = calloc(outline->node_count, sizeof(*outline->places));
    outline->path = calloc(outline->node_count, sizeof(*outline->path));
    outline->sums = calloc(outline->node_count, sizeof(*outline->sums));
    outline->widths = calloc(outline->node_count, sizeof(*outline->widths));
    if (!outline->sums || !outline->widths || !outline->places || !outline->path ||
        outline->characters.failed || outline->texts.failed || outline->nodes.failed)
        connection_fail(connection, -ENOMEM, "out of memory");
}

struct outline *outline_load(struct connection *connection, int64_t id,
                             const struct stack_merge *merge)
{
    struct outline *outline = calloc(1, sizeof(*outline));
    if (!outline) {
        connection_fail(connection, -ENOMEM, "out of memory");
        return NULL;
    }
    *outline = (struct outline){.id = id, .merge = merge, .node_count = 1};
    read_parts(outline, connection);
    if (connection->result == 0)
        return outline;
    outline_free(outline);
    return NULL;
}

void outline_free(struct outline *outline)
{
    while (outline) {
        struct outline *next = outline->next;
        jp_buffer_free(&outline->characters);
        jp_buffer_free(&outline->texts);
        jp_buffer_free(&outline->nodes);
        free(outline->sums);
        free(outline->widths);
        free(outline->path);
        free(outline->places);
        free(outline);
        outline = next;
    }
}

size_t outline_bytes(const struct outline *outline)
{
    return outline->characters.size + outline->texts.size + outline->nodes.size +
           outline->node_count *
               (sizeof(*outline->places) + sizeof(*outline->sums) + sizeof(*outline->widths));
}

uint32_t outline_frame(struct outline *outline, uint32_t text)
{
    struct text *entry = text_at(outline, text);
    if (entry->frame == 0) {
        const char *typed = outline->characters.data + entry->start;
        entry->frame =
            jp_call_tree_frame(outline->merge->tree, typed + 1, (enum jp_frame_type)typed[0]) + 1;
    }
    return entry->frame - 1;
}

uint32_t outline_place(struct outline *outline, uint32_t node)
{
    const struct outline_node *nodes = (const struct outline_node *)outline->nodes.data;
    size_t length = 0;
    for (; node != 0 && outline->places[node] == 0; node = nodes[node - 1].parent)
        outline->path[length++] = node;
    uint32_t place = outline->places[node];
    while (length > 0) {
        node = outline->path[--length];
        place = jp_call_tree_child(outline->merge->tree, place,
                                   outline_frame(outline, nodes[node - 1].text));
        outline->places[node] = place;
    }
    return place;
}

bool outline_has_label_set(struct outline *outline, struct connection *connection, uint32_t text)
{
    struct text *entry = text_at(outline, text);
    if (entry->label_set == UNTESTED) {
        JP_AUTO_BUFFER struct jp_buffer pairs = {0};
        json_auto_t *set = json_loads(outline->characters.data + entry->start, 0, NULL);
        if (!jp_is_label_set(set))
            connection_fail(connection, -EIO, "a stored outline is damaged");
        else
            entry->label_set =
                stacks_has_label_set(outline->merge->query, jp_labels_from_json(set, &pairs))
                    ? SELECTED
                    : EXCLUDED;
    }
    return entry->label_set == SELECTED;
}
