#include "dictionary.h"

#include <inttypes.h>

/* Only batches that are refused, and so never commit, can make this many wait. */
#define MAX_WAITING_BYTES ((size_t)64 << 20)

int dictionary_writer_init(struct dictionary_writer *writer)
{
    *writer =
        (struct dictionary_writer){.packer = packer_create(PACKING_DICTIONARY_BYTES), .era = 1};
    pthread_mutex_init(&writer->lock, NULL);
    return writer->packer ? 0 : -ENOMEM;
}

void dictionary_writer_free(struct dictionary_writer *writer)
{
    packer_free(writer->packer);
    jp_buffer_free(&writer->parts);
    pthread_mutex_destroy(&writer->lock);
}

static void start_era(struct dictionary_writer *writer)
{
    packer_forget(writer->packer, 0);
    jp_buffer_free(&writer->parts);
    writer->era++;
}

void dictionary_start_era(struct dictionary_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    start_era(writer);
    pthread_mutex_unlock(&writer->lock);
}

static void put_columns(struct jp_buffer *out, const struct packed_profile *packed,
                        struct jp_span line)
{
    wire_put_number(out, (uint64_t)packed->dictionary);
    wire_put_number(out, packed->parts);
    wire_put_bytes(out, packed->head.data, packed->head.size);
    wire_put_bytes(out, packed->stacks.data, packed->stacks.size);
    wire_put_bytes(out, line.data, line.size);
}

static int pack(struct dictionary_writer *writer, const struct jp_record *record,
                int64_t age_millis, uint64_t *era, struct jp_buffer *out)
{
    if (writer->parts.size > MAX_WAITING_BYTES)
        start_era(writer);
    struct packed_profile packed;
    struct jp_error ignored;
    const int result = packer_pack(writer->packer, record, age_millis, &packed, &ignored);
    if (result != 0)
        return result;
    if (packed.part.size > 0) {
        wire_put_number(&writer->parts, (uint64_t)(age_millis / PARTITION_MILLIS));
        wire_put_number(&writer->parts, (uint64_t)packed.dictionary);
        wire_put_number(&writer->parts, packed.parts - 1);
        wire_put_bytes(&writer->parts, packed.part.data, packed.part.size);
    }
    *era = *era ? *era : writer->era;
    put_columns(out, &packed, (struct jp_span){0});
    return 0;
}

int dictionary_pack(struct dictionary_writer *writer, const struct store_record *record,
                    int64_t age_millis, uint64_t *era, struct jp_buffer *out)
{
    int result = -ENOTSUP;
    if (record->parsed.kind) {
        pthread_mutex_lock(&writer->lock);
        result = pack(writer, &record->parsed, age_millis, era, out);
        pthread_mutex_unlock(&writer->lock);
    }
    if (result != 0)
        put_columns(out, &(struct packed_profile){0}, (struct jp_span){record->line, record->size});
    return result == -ENOMEM ? result : 0;
}

uint64_t dictionary_take_parts(struct dictionary_writer *writer, struct jp_buffer *out)
{
    pthread_mutex_lock(&writer->lock);
    *out = writer->parts;
    writer->parts = (struct jp_buffer){0};
    const uint64_t era = writer->era;
    pthread_mutex_unlock(&writer->lock);
    return era;
}

int parse_stored(struct wire_text text, struct jp_record *out, struct jp_error *error)
{
    struct jp_error cause;
    if (jp_record_parse_stored(text.data, text.size, out, &cause) != 0)
        return jp_fail(error, -EIO, "cannot read a stored record: %s", cause.text);
    return 0;
}

static int add_part(void *dictionary, struct wire_row *row, struct jp_error *error)
{
    const uint64_t number = wire_number(row);
    const struct wire_text part = wire_text(row);
    if (row->cut || number != call_dictionary_parts(dictionary))
        return 0;
    return call_dictionary_add(dictionary, (struct jp_span){part.data, part.size}, error);
}

static int load_parts(const struct clickhouse_reader *reader, int64_t id, uint64_t needed,
                      struct call_dictionary *dictionary, struct jp_error *error)
{
    AUTO_SELECT struct select select = {.reader = reader};
    jp_buffer_printf(&select.sql,
                     "SELECT number, part FROM dictionary_parts WHERE dictionary = %" PRId64
                     " AND number >= %" PRIu32 " ORDER BY number",
                     id, call_dictionary_parts(dictionary));
    const int result = select_run(&select, add_part, dictionary, error);
    if (result == 0 && call_dictionary_parts(dictionary) < needed)
        return jp_fail(error, -EIO,
                       "cannot read a stored profile: rows of dictionary_parts are gone");
    return result;
}

int dictionary_unpack(struct clickhouse_reader *reader, struct wire_row *row, struct jp_record *out,
                      struct jp_error *error)
{
    const int64_t id = (int64_t)wire_number(row);
    const uint64_t parts = wire_number(row);
    const struct wire_text head = wire_text(row);
    const struct wire_text stacks = wire_text(row);
    const struct wire_text body = wire_text(row);
    if (row->cut || id == 0)
        return row->cut ? 0 : parse_stored(body, out, error);
    if (!reader->unpacker)
        reader->unpacker = unpacker_create();
    struct call_dictionary *dictionary =
        reader->unpacker ? unpacker_dictionary(reader->unpacker, id) : NULL;
    if (!dictionary)
        return fail_for_memory(error);
    const int result = call_dictionary_parts(dictionary) < parts
                           ? load_parts(reader, id, parts, dictionary, error)
                           : 0;
    if (result != 0)
        return result;
    return unpack_profile((struct jp_span){head.data, head.size},
                          (struct jp_span){stacks.data, stacks.size}, dictionary, out, error);
}
