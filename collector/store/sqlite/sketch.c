#include "sketch.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/model/block.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

/* An outline stays until its last record goes, so this bounds how long it outlasts its first. */
#define OUTLINE_NANOS (3600 * JP_NANOS_PER_SECOND)
#define BYTES_PER_ENTRY 24
#define SIGHTING_BITS 20
#define MAX_SIGHTINGS 31U
/* A path joins after this many sightings, and one more for every so many nodes that have joined. */
#define MIN_SIGHTINGS 3U
#define NODES_PER_SIGHTING 16384U

/* Where a record's node is in the outline. */
struct place {
    uint64_t path; /* A hash of the frames up to here. */
    uint32_t node;
    uint32_t exit;
};

struct drawing {
    struct sketcher *sketcher;
    const struct jp_block *block;
    uint32_t *frames; /* The texts of the record's frames and label sets. */
    uint32_t *label_sets;
    struct place *places;
    struct jp_buffer scratch;
};

void sketcher_reset(struct sketcher *sketcher)
{
    jp_intern_free(&sketcher->texts);
    jp_intern_free(&sketcher->nodes);
    free(sketcher->sightings);
    *sketcher = (struct sketcher){.max_bytes = sketcher->max_bytes};
}

static void varints_put(struct jp_buffer *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint8_t bytes[10];
        size_t size = 0;
        uint64_t rest = numbers[i];
        for (; rest >= 0x80; rest >>= 7)
            bytes[size++] = (uint8_t)(rest | 0x80);
        bytes[size++] = (uint8_t)rest;
        jp_buffer_append(out, bytes, size);
    }
}

struct sketch_row {
    uint64_t fields[SKETCH_FIELDS];
};

static uint64_t common_divisor(const struct sketch_row *rows, size_t count)
{
    uint64_t divisor = 0;
    for (size_t i = 0; i < count && divisor != 1; i++) {
        for (uint64_t rest = rows[i].fields[SKETCH_WEIGHT]; rest != 0;) {
            const uint64_t next = divisor % rest;
            divisor = rest;
            rest = next;
        }
    }
    return JP_MAX(divisor, 1);
}

static void put_number(struct jp_buffer *out, uint64_t number, size_t width)
{
    const uint64_t word = htole64(number);
    jp_buffer_append(out, &word, width);
}

/* Divides the weights in `rows`. */
static void sketch_rows_write(struct sketch_row *rows, size_t count, struct jp_buffer *out)
{
    const uint64_t divisor = common_divisor(rows, count);
    uint8_t widths[SKETCH_FIELDS] = {[SKETCH_NODE] = 1};
    for (size_t i = 0; i < count; i++) {
        rows[i].fields[SKETCH_WEIGHT] /= divisor;
        for (size_t field = 0; field < SKETCH_FIELDS; field++) {
            while (widths[field] < SKETCH_WORD_BYTES &&
                   rows[i].fields[field] >> (8 * widths[field]) != 0)
                widths[field]++;
        }
    }
    put_number(out, divisor, SKETCH_WORD_BYTES);
    jp_buffer_append(out, widths, sizeof(widths));
    for (size_t i = 0; i < count; i++) {
        for (size_t field = 0; field < SKETCH_FIELDS; field++)
            put_number(out, rows[i].fields[field], widths[field]);
    }
    put_number(out, 0, SKETCH_WORD_BYTES);
}

static bool can_continue(const struct sketcher *sketcher, struct connection *connection)
{
    const size_t entries = (size_t)sketcher->texts.count + sketcher->nodes.count;
    return sketcher->outline != 0 &&
           sketcher->texts.entries.size + entries * BYTES_PER_ENTRY < sketcher->max_bytes &&
           jp_monotonic_nanos() - sketcher->begun_nanos < OUTLINE_NANOS &&
           connection_run(connection, "SELECT 1 FROM outlines WHERE id = ?1", "i",
                          sketcher->outline);
}

static void begin_outline(struct sketcher *sketcher, struct connection *connection)
{
    sketcher_reset(sketcher);
    connection_run(connection, "INSERT INTO outlines DEFAULT VALUES", "");
    sketcher->outline = sqlite3_last_insert_rowid(connection->db);
    sketcher->begun_nanos = jp_monotonic_nanos();
    sketcher->nodes.key_size = sketcher->nodes.entry_size = sizeof(struct outline_node);
    sketcher->sightings = calloc((size_t)1 << SIGHTING_BITS, sizeof(*sketcher->sightings));
}

static uint32_t frame_text(struct drawing *drawing, char type, const char *name)
{
    struct jp_buffer *text = &drawing->scratch;
    text->size = 0;
    jp_buffer_append(text, &type, 1);
    jp_buffer_puts(text, name);
    return text->failed ? 0 : jp_intern(&drawing->sketcher->texts, text->data, text->size);
}

static bool number_texts(struct drawing *drawing)
{
    const struct jp_block *block = drawing->block;
    for (uint32_t i = 0; i < block->frames.count; i++)
        drawing->frames[i] =
            frame_text(drawing, (char)jp_block_frame_type(block, i), jp_block_frame_name(block, i));
    for (uint32_t i = 0; i < block->label_sets.count; i++) {
        json_auto_t *set = jp_labels_to_json(jp_block_labels(block, i));
        JP_AUTO_FREE char *text = json_dumps(set, JSON_COMPACT);
        if (!text)
            return false;
        drawing->label_sets[i] = jp_intern(&drawing->sketcher->texts, text, strlen(text));
    }
    return true;
}

/* A slot holds part of a path's hash above its count. Another path wears it down, then takes it. */
static bool recurs(struct sketcher *sketcher, uint64_t path)
{
    uint32_t *slot = &sketcher->sightings[path >> (64 - SIGHTING_BITS)];
    const uint32_t tag = (uint32_t)(path >> 8) & ~MAX_SIGHTINGS;
    const uint32_t count = *slot & MAX_SIGHTINGS;
    if ((*slot & ~MAX_SIGHTINGS) != tag) {
        *slot = count > 1 ? *slot - 1 : tag | 1;
        return false;
    }
    *slot += count < MAX_SIGHTINGS;
    return count + 1 >=
           JP_MIN(MIN_SIGHTINGS + sketcher->nodes.count / NODES_PER_SIGHTING, MAX_SIGHTINGS);
}

static struct place place_child(struct sketcher *sketcher, struct place parent, uint32_t text)
{
    const uint64_t path =
        (parent.path + (parent.path >> 29) + text + 1) * UINT64_C(0x9e3779b97f4a7c15);
    if (parent.exit != 0) {
        (void)recurs(sketcher, path); /* So that a whole stack can join at once. */
        return (struct place){path, parent.node, parent.exit | 1};
    }
    const struct outline_node key = {parent.node, text};
    uint32_t number;
    if (jp_intern_find(&sketcher->nodes, &key, sizeof(key), &number))
        return (struct place){path, number + 1, 0};
    if (recurs(sketcher, path))
        return (struct place){path, jp_intern(&sketcher->nodes, &key, sizeof(key)) + 1, 0};
    return (struct place){path, parent.node, 2 * (text + 1)};
}

static void put_samples(struct drawing *drawing, struct jp_buffer *sketch)
{
    const struct jp_block *block = drawing->block;
    JP_AUTO_FREE struct sketch_row *rows = calloc(block->samples.count + 1, sizeof(*rows));
    if (!rows) {
        sketch->failed = true;
        return;
    }
    for (size_t i = 0; i < block->samples.count; i++) {
        const struct jp_sample *sample = jp_block_sample(block, i);
        struct place place = drawing->places[sample->node];
        if (sample->node == JP_BLOCK_ROOT)
            place.exit = 2 * (frame_text(drawing, JP_FRAME_MARKER, JP_NO_STACK_FRAME) + 1);
        rows[i] = (struct sketch_row){{
            [SKETCH_NODE] = place.node,
            [SKETCH_EXIT] = place.exit,
            [SKETCH_LABEL_SET] = drawing->label_sets[sample->label_set],
            [SKETCH_WEIGHT] = sample->weight,
            [SKETCH_COUNT] = sample->count,
        }};
    }
    sketch_rows_write(rows, block->samples.count, sketch);
}

/* False when memory runs out. */
static bool draw(struct drawing *drawing, struct jp_buffer *sketch)
{
    struct sketcher *sketcher = drawing->sketcher;
    const struct jp_block *block = drawing->block;
    drawing->frames = calloc(block->frames.count + 1, sizeof(uint32_t));
    drawing->label_sets = calloc(block->label_sets.count + 1, sizeof(uint32_t));
    drawing->places = calloc(block->nodes.count, sizeof(struct place));
    if (!sketcher->sightings || !drawing->frames || !drawing->label_sets || !drawing->places ||
        !number_texts(drawing))
        return false;
    for (size_t i = 1; i < block->nodes.count; i++) {
        const struct jp_node *node = jp_block_node(block, i);
        drawing->places[i] =
            place_child(sketcher, drawing->places[node->parent], drawing->frames[node->frame]);
    }
    put_samples(drawing, sketch);
    return !sketch->failed && !drawing->scratch.failed && !sketcher->texts.failed &&
           !sketcher->nodes.failed;
}

static void save_part(const struct sketcher *sketcher, struct connection *connection,
                      uint32_t first_text, uint32_t first_node)
{
    if (first_text == sketcher->texts.count && first_node == sketcher->nodes.count)
        return;
    JP_AUTO_BUFFER struct jp_buffer part = {0};
    JP_AUTO_BUFFER struct jp_buffer packed = {0};
    varints_put(&part, &(uint64_t){sketcher->texts.count - first_text}, 1);
    for (uint32_t i = first_text; i < sketcher->texts.count; i++)
        jp_buffer_append(&part, jp_intern_entry(&sketcher->texts, i),
                         jp_intern_key_size(&sketcher->texts, i) + 1);
    for (uint32_t i = first_node; i < sketcher->nodes.count; i++) {
        const struct outline_node *node = jp_intern_entry(&sketcher->nodes, i);
        varints_put(&part, (uint64_t[]){node->parent, node->text}, 2);
    }
    if (part.failed)
        connection_fail(connection, -ENOMEM, "out of memory");
    else if (connection_pack(connection, NULL, part.data, part.size, &packed))
        connection_run(connection, "INSERT INTO outline_parts (outline, body) VALUES (?1, ?2)",
                       "ib", sketcher->outline, &packed);
}

static void save_sketch(struct drawing *drawing, struct connection *connection, int64_t record_id)
{
    struct sketcher *sketcher = drawing->sketcher;
    if (!can_continue(sketcher, connection))
        begin_outline(sketcher, connection);
    const uint32_t first_text = sketcher->texts.count;
    const uint32_t first_node = sketcher->nodes.count;
    JP_AUTO_BUFFER struct jp_buffer sketch = {0};
    if (!draw(drawing, &sketch)) {
        connection_fail(connection, -ENOMEM, "out of memory");
        return;
    }
    save_part(sketcher, connection, first_text, first_node);
    connection_run(connection, "INSERT INTO sketches (record, outline, body) VALUES (?1, ?2, ?3)",
                   "iib", record_id, sketcher->outline, &sketch);
}

void sketcher_add(struct sketcher *sketcher, struct connection *connection, int64_t record_id,
                  const struct jp_record *record)
{
    /* A level's windows do not add up, and a huge record would fill an outline by itself. */
    if (connection->result != 0 || !record->kind || record->block->kind.is_level ||
        record->footprint > sketcher->max_bytes / 2)
        return;
    struct drawing drawing = {.sketcher = sketcher, .block = record->block};
    struct jp_error ignored; /* Queries decode a record without a sketch, and report its faults. */
    if (jp_record_decode(record, JP_COLUMNS_ALL, &ignored) == 0)
        save_sketch(&drawing, connection, record_id);
    free(drawing.frames);
    free(drawing.label_sets);
    free(drawing.places);
    jp_buffer_free(&drawing.scratch);
}
