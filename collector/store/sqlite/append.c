#include "append.h"

#include "dictionaries.h"
#include "jvmpulse/clock.h"
#include "processes.h"
#include "schema.h"

#include <string.h>

/* The fields of a record that selection_judge() reads. */
static const char *const identity_fields[] = {
    "processUuid", "service",           "host", "appId", "role", "executor", "labels", "run", "pod",
    "containerId", JP_IDENTITY_PENDING,
};

/* A batch nearly always comes from one process, so one process and one series are held open. */
struct writer {
    struct connection *connection;
    struct packer *packer;
    int64_t now_millis;
    struct process_writer process;
    bool has_packed;
    int64_t series;
    struct jp_buffer dictionary;
    struct jp_buffer packed;
};

static char *describe_identity(const struct jp_record *record)
{
    json_auto_t *identity = json_object();
    for (size_t i = 0; i < JP_COUNT(identity_fields); i++) {
        json_t *value = json_object_get(record->json, identity_fields[i]);
        if (value && json_object_set(identity, identity_fields[i], value) != 0)
            return NULL;
    }
    return json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS);
}

static bool open_series(struct writer *writer, const struct store_record *record,
                        struct jp_span body)
{
    struct connection *connection = writer->connection;
    const int64_t period = record->parsed.start_millis / SCHEMA_PERIOD_MILLIS;
    const char *type = record->parsed.type;
    const char *kind = record->parsed.kind ? record->parsed.kind : "";
    JP_AUTO_FREE char *identity = describe_identity(&record->parsed);
    connection_check_memory(connection, identity != NULL);

    AUTO_RESET sqlite3_stmt *row = connection_query(
        connection,
        "SELECT id, " SERIES_DICTIONARY " FROM series WHERE process = ?1 AND period = ?2"
        " AND type = ?3 AND kind = ?4 AND identity = ?5",
        "iittt", writer->process.id, period, type, kind, identity);
    if (connection_step(connection, row)) {
        const int64_t previous = writer->series;
        writer->series = sqlite3_column_int64(row, 0);
        return writer->series == previous ||
               connection_unpack(connection, NULL, row, 1, &writer->dictionary);
    }

    struct jp_span packed = {"", 0};
    if (!process_writer_share_class_path(&writer->process, record->parsed.json,
                                         &writer->dictionary)) {
        const size_t size = JP_MIN(body.size, CODEC_DICTIONARY_BYTES);
        writer->dictionary.size = 0;
        jp_buffer_append(&writer->dictionary, body.data, size);
        connection_pack(connection, NULL, body.data, size, &writer->packed);
        packed = (struct jp_span){writer->packed.data, writer->packed.size};
    }
    connection_run(connection,
                   "INSERT INTO series (process, period, type, kind, identity, dictionary)"
                   " VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
                   "iittts", writer->process.id, period, type, kind, identity, &packed);
    writer->series = sqlite3_last_insert_rowid(connection->db);
    return connection_check_memory(connection, !writer->dictionary.failed);
}

static bool is_stored(struct writer *writer, int64_t seq)
{
    return connection_run(writer->connection,
                          "SELECT EXISTS (SELECT 1 FROM records WHERE process = ?1 AND seq = ?2)"
                          " OR (SELECT last_seq FROM sealed_seqs WHERE process = ?1"
                          " AND first_seq <= ?2 ORDER BY first_seq DESC LIMIT 1) >= ?2",
                          "ii", writer->process.id, seq) != 0;
}

static void insert(struct writer *writer, const struct store_record *record)
{
    /* A sender whose clock is ahead does not get to keep its records for longer. */
    const int64_t age_millis = JP_MIN(record->parsed.epoch_millis, writer->now_millis);
    struct packed_profile profile;
    writer->has_packed |= record->parsed.block != NULL;
    if (!dictionaries_pack(writer->connection, writer->packer, &record->parsed, age_millis,
                           &profile))
        profile = (struct packed_profile){.head = {record->line, record->size}};
    if (!open_series(writer, record, profile.head) ||
        !connection_pack(writer->connection, &writer->dictionary, profile.head.data,
                         profile.head.size, &writer->packed))
        return;
    connection_run(writer->connection,
                   "INSERT INTO records (process, seq, series, start_millis, age_millis, body,"
                   " dictionary, parts, stacks) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
                   "iiiiibiis", writer->process.id, record->parsed.seq, writer->series,
                   record->parsed.start_millis, age_millis, &writer->packed, profile.dictionary,
                   (int64_t)profile.parts, &profile.stacks);
    process_writer_add(&writer->process, &record->parsed, writer->now_millis);
}

static void add(struct writer *writer, const struct store_record *record, int64_t oldest_millis,
                struct store_outcome *outcome)
{
    const struct jp_record *parsed = &record->parsed;
    if (parsed->epoch_millis < oldest_millis) {
        outcome->expired++;
        /* It comes only once, and also describes the records that are young enough. */
        if (strcmp(parsed->type, "ProcessInfo") == 0 &&
            process_writer_open(&writer->process, parsed->process_uuid))
            process_writer_add(&writer->process, parsed, 0);
        return;
    }
    if (!process_writer_open(&writer->process, parsed->process_uuid))
        return;
    if (is_stored(writer, parsed->seq)) {
        outcome->duplicates++;
        return;
    }
    insert(writer, record);
    outcome->stored++;
}

void append_batch(struct connection *connection, struct packer *packer, struct store_batch *batch,
                  int64_t oldest_millis, struct store_outcome *outcome)
{
    struct writer writer = {.connection = connection,
                            .packer = packer,
                            .now_millis = jp_epoch_millis(),
                            .process.connection = connection};
    connection_execute(connection, "BEGIN IMMEDIATE");
    while (connection->result == 0) {
        const struct store_record *record;
        const int result = batch->next(batch, &record, &connection->error);
        if (result <= 0) {
            connection->result = result;
            break;
        }
        add(&writer, record, oldest_millis, outcome);
    }
    process_writer_close(&writer.process);
    connection_claim_space(connection);
    connection_execute(connection, "COMMIT");
    if (connection->result != 0 && writer.has_packed)
        packer_forget(packer, 0);
    jp_buffer_free(&writer.dictionary);
    jp_buffer_free(&writer.packed);
}
