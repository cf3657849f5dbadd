/*
 * ClickHouse has no transactions, so a build only adds rows, each before those that name it:
 *
 *     contents  <-- content --  rollups  <-- generation --  slots
 *
 * A build counts from the moment that its one row is in `slots`, if no other of that slot has a
 * higher (changes, generation). A reader asks for one generation, so it never sees two builds or a
 * part of one, whoever else builds and wherever they are killed. upkeep.c removes the other rows.
 *
 * A row of `minutes` is in the partition of the records that it counts, and the rest are in that of
 * their slot's oldest record. So a slot goes no later than anything that it was built from. If a
 * minute's records span two days, its `changes` falls when the first day goes, but so does every
 * build that had counted them.
 */
#include "rollups.h"

#include "dictionary.h"
#include "fetch.h"
#include "jvmpulse/intern.h"
#include "reader.h"
#include "select/process.h"
#include "select/selection.h"
#include "upkeep.h"

#include <inttypes.h>
#include <string.h>

#define MAX_UNSENT_BYTES ((size_t)8 << 20)
#define SLOTS_AT_ONCE 4096
#define MAX_IDENTITIES 65536

/* Merges the rows as they come, which takes a third of the time that GROUP BY does. */
struct surveying {
    struct clickhouse_reader *reader;
    bool is_counted;
    struct jp_intern entries;
};

/* The first column is a slot's level, or else one of these. */
#define A_MINUTE (-1)
#define THE_STORE (-2)

struct survey_entry {
    int64_t level;
    int64_t start_millis;
    int64_t changes;
    int64_t oldest_millis;
    uint64_t generation;
};

static int note_surveyed(void *context, struct wire_row *row, struct jp_error *error)
{
    struct surveying *surveying = context;
    struct survey_entry entry = {.level = (int64_t)wire_number(row)};
    entry.start_millis = (int64_t)wire_number(row);
    entry.changes = (int64_t)wire_number(row);
    entry.oldest_millis = (int64_t)wire_number(row);
    entry.generation = wire_number(row);
    if (row->cut)
        return 0;
    struct last_survey *last = &surveying->reader->last_survey;
    if (entry.level == THE_STORE) {
        last->seconds = entry.start_millis;
        surveying->is_counted = entry.changes == ALL_DAYS_COUNTED;
        return 0;
    }
    const uint32_t number = jp_intern(&surveying->entries, &entry, surveying->entries.key_size);
    if (surveying->entries.failed)
        return fail_for_memory(error);
    struct survey_entry *known = jp_intern_entry(&surveying->entries, number);
    if (entry.level == A_MINUTE) {
        last->least_lag = JP_MIN(last->least_lag, entry.oldest_millis - entry.start_millis);
        last->most_lag = JP_MAX(last->most_lag, entry.oldest_millis - entry.start_millis);
        if (known->changes > 0)
            entry.oldest_millis = JP_MIN(entry.oldest_millis, known->oldest_millis);
        entry.changes += known->changes;
    }
    if (entry.changes > known->changes ||
        (entry.changes == known->changes && entry.generation > known->generation))
        *known = entry;
    return 0;
}

static void put_entry(struct survey *out, const struct survey_entry *entry)
{
    const struct minute minute = {entry->start_millis, entry->changes, entry->oldest_millis, 0};
    const struct slot slot = {.level = (int)entry->level,
                              .start_millis = entry->start_millis,
                              .changes = entry->changes,
                              .oldest_millis = entry->oldest_millis,
                              .generation = entry->generation};
    if (entry->level == A_MINUTE)
        jp_buffer_append(&out->minutes, &minute, sizeof(minute));
    else
        jp_buffer_append(&out->slots, &slot, sizeof(slot));
}

static int take_survey(struct source *source, int64_t from_millis, int64_t to_millis,
                       struct survey *out, struct jp_error *error)
{
    struct clickhouse_reader *reader = (struct clickhouse_reader *)source;
    out->oldest_millis = reader->oldest_millis = oldest_retained_millis(reader->retain_millis);
    reader->last_survey = (struct last_survey){.from_millis = from_millis};
    char range[128];
    (void)snprintf(range, sizeof(range),
                   "day >= %" PRId64 " AND start_millis >= %" PRId64 " AND start_millis < %" PRId64,
                   reader->oldest_millis / PARTITION_MILLIS, from_millis, to_millis);
    AUTO_SELECT struct select select = {.reader = reader};
    jp_buffer_printf(&select.sql,
                     "SELECT toInt64(%d), toInt64(now()), max(value), toInt64(0), toUInt64(0)"
                     " FROM marks WHERE name = '" MARK_COUNTED "'"
                     " UNION ALL SELECT level, start_millis, changes, oldest_millis, generation"
                     " FROM slots WHERE %s"
                     " UNION ALL SELECT %d, start_millis, changes, oldest_millis, 0"
                     " FROM minutes WHERE %s",
                     THE_STORE, range, A_MINUTE, range);
    struct surveying surveying = {
        .reader = reader,
        .entries = {.key_size = offsetof(struct survey_entry, changes),
                    .entry_size = sizeof(struct survey_entry)},
    };
    const int result = select_run(&select, note_surveyed, &surveying, error);
    out->is_incomplete = !surveying.is_counted;
    if (result == 0 && surveying.is_counted) {
        reader->last_survey.to_millis = to_millis;
        for (uint32_t i = 0; i < surveying.entries.count; i++)
            put_entry(out, jp_intern_entry(&surveying.entries, i));
    }
    jp_intern_free(&surveying.entries);
    return result;
}

/* A scan whose rows end in an identity: the bytes that their `fields` are made from. */
struct listing {
    struct scan scan;
    json_t *judged; /* By identity: the fields, or false if they are not selected. */
    rollup_visitor visit_rollup;
    raw_entry_visitor visit_entry;
    void *context;
    struct jp_buffer names;
};

static void listing_free(struct listing *listing)
{
    scan_free(&listing->scan);
    json_decref(listing->judged);
    jp_buffer_free(&listing->names);
}

#define AUTO_LISTING __attribute__((cleanup(listing_free)))

/* Lends the completed fields, or NULL if they are not selected. Each identity is parsed once. */
static int judge(struct listing *listing, struct wire_text identity,
                 json_t *(*parse)(struct wire_text identity), json_t **out, struct jp_error *error)
{
    json_t *known = json_object_getn(listing->judged, identity.data, identity.size);
    if (!known) {
        json_auto_t *fields = parse(identity);
        if (!fields)
            return jp_fail(error, -EIO, "cannot read the stored fields of a process");
        const json_t *summary;
        int result = scan_find_summary(&listing->scan, fields, &summary, error);
        if (result != 0)
            return result;
        result = selection_judge(listing->scan.rows.selection, fields, summary);
        if (json_object_size(listing->judged) == MAX_IDENTITIES)
            json_object_clear(listing->judged);
        known = result > 0 ? fields : json_false();
        if (result < 0 ||
            json_object_setn_nocheck(listing->judged, identity.data, identity.size, known) != 0)
            return fail_for_memory(error);
    }
    *out = json_is_object(known) ? known : NULL;
    return 0;
}

/* Reads the columns `type` and `kind`. False when memory runs out. */
static bool read_names(struct listing *listing, struct wire_row *row, const char **type,
                       const char **kind)
{
    struct jp_buffer *names = &listing->names;
    const struct wire_text first = wire_text(row);
    const struct wire_text second = wire_text(row);
    names->size = 0;
    jp_buffer_append(names, first.data, first.size);
    jp_buffer_append(names, "", 1);
    jp_buffer_append(names, second.data, second.size);
    if (names->failed)
        return false;
    *type = names->data;
    *kind = names->data + first.size + 1;
    return true;
}

static json_t *parse_json(struct wire_text identity)
{
    return json_loadb(identity.data, identity.size, 0, NULL);
}

#define ROLLUP_COLUMNS                                                                        \
    "level, start_millis, type, kind, content, narrowest, widest, first_millis, last_millis," \
    " records, digest, identity"

static int visit_rollup(void *context, struct wire_row *row, struct jp_error *error)
{
    struct listing *listing = context;
    struct rollup rollup = {.level = (int)wire_number(row)};
    rollup.start_millis = (int64_t)wire_number(row);
    if (!read_names(listing, row, &rollup.type, &rollup.kind))
        return fail_for_memory(error);
    rollup.content = wire_number(row);
    rollup.narrowest = (enum rollup_scope)wire_number(row);
    rollup.widest = (enum rollup_scope)wire_number(row);
    rollup.first_millis = (int64_t)wire_number(row);
    rollup.last_millis = (int64_t)wire_number(row);
    rollup.records = (int64_t)wire_number(row);
    rollup.digest = wire_number(row);
    const struct wire_text identity = wire_text(row);
    const int result = row->cut ? 0 : judge(listing, identity, parse_json, &rollup.fields, error);
    return rollup.fields ? listing->visit_rollup(listing->context, &rollup) : result;
}

static int list_some(struct listing *listing, const struct slot_request *slots, size_t count,
                     int scope, struct jp_error *error)
{
    struct select *rows = &listing->scan.rows;
    scan_free(&listing->scan);
    select_put(rows, "FROM rollups PREWHERE (0");
    for (int level = 0; level < ROLLUP_LEVELS; level++) {
        bool has_any = false;
        for (const struct slot_request *slot = slots; slot < slots + count; slot++) {
            if (slot->level != level || slot->only_sealed)
                continue;
            if (!has_any)
                jp_buffer_printf(&rows->sql, " OR level = %d AND (start_millis, generation) IN (",
                                 level);
            jp_buffer_printf(&rows->sql, "%s(%" PRId64 ",%" PRIu64 ")", has_any ? "," : "",
                             slot->start_millis, slot->generation);
            has_any = true;
        }
        select_put(rows, has_any ? ")" : "");
    }
    select_put(rows, ")");
    if (scope != ANY_SCOPE)
        jp_buffer_printf(&rows->sql, " AND widest >= %d AND narrowest <= %d", scope, scope);
    select_put_filters(rows, OF_ROLLUPS);
    return scan_run(&listing->scan, "SELECT " ROLLUP_COLUMNS,
                    "LIMIT 1 BY generation, content, narrowest", visit_rollup, listing, error);
}

static int list_rollups(struct source *source, const struct slot_request *slots, size_t count,
                        const struct selection *selection, int scope, rollup_visitor visit,
                        void *context, struct jp_error *error)
{
    AUTO_LISTING struct listing listing = {
        .scan.rows = {(struct clickhouse_reader *)source, selection, {0}},
        .judged = json_object(),
        .visit_rollup = visit,
        .context = context,
    };
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i += SLOTS_AT_ONCE)
        result = list_some(&listing, slots + i, JP_MIN(count - i, SLOTS_AT_ONCE), scope, error);
    return result;
}

/* Takes the columns `process`, `pending` and `fields`; it undoes put_fields() of rows.c. */
static json_t *parse_columns(struct wire_text identity)
{
    struct wire_row row = {identity.data, identity.data + identity.size, false};
    const struct wire_text uuid = wire_text(&row);
    json_auto_t *fields = json_pack("{ss%}", "processUuid", uuid.data, uuid.size);
    bool failed =
        wire_number(&row) && json_object_set(fields, JP_IDENTITY_PENDING, json_true()) != 0;
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    for (uint64_t count = wire_count(&row); count > 0 && !failed; count--) {
        const struct wire_text name = wire_text(&row);
        const struct wire_text value = wire_text(&row);
        key.size = 0;
        jp_buffer_append(&key, name.data, name.size);
        failed = key.failed || filter_set_value(key.data, fields,
                                                json_stringn_nocheck(value.data, value.size)) != 0;
    }
    return failed ? NULL : json_incref(fields);
}

/* Copies of a record have the same id, so it does not matter which of them a merge keeps. */
#define RECORD_ID "sipHash64(process, seq)"

static int visit_entry(void *context, struct wire_row *row, struct jp_error *error)
{
    struct listing *listing = context;
    struct raw_entry entry = {.id = (int64_t)wire_number(row)};
    if (!read_names(listing, row, &entry.type, &entry.kind))
        return fail_for_memory(error);
    entry.start_millis = (int64_t)wire_number(row);
    entry.seq = (int64_t)wire_number(row);
    const char *start = row->at;
    (void)wire_text(row);
    (void)wire_number(row);
    for (uint64_t texts = 2 * wire_count(row); texts > 0 && !row->cut; texts--)
        (void)wire_text(row);
    const struct wire_text identity = {start, (size_t)(row->at - start)};
    const int result = row->cut ? 0 : judge(listing, identity, parse_columns, &entry.fields, error);
    return entry.fields ? listing->visit_entry(listing->context, &entry) : result;
}

static int list_raw(struct source *source, const int64_t *minutes, size_t count,
                    raw_entry_visitor visit, void *context, struct jp_error *error)
{
    AUTO_LISTING struct listing listing = {
        .scan.rows = {(struct clickhouse_reader *)source, &(struct selection){0}, {0}},
        .judged = json_object(),
        .visit_entry = visit,
        .context = context,
    };
    struct select *rows = &listing.scan.rows;
    if (count == 0)
        return 0;
    select_put_records(rows, minutes[0], minutes[count - 1] + ROLLUP_MINUTE_MILLIS);
    select_put(rows, " AND (0");
    for (size_t first = 0, end = 1; end <= count; end++) {
        if (end < count && minutes[end] == minutes[end - 1] + ROLLUP_MINUTE_MILLIS)
            continue;
        jp_buffer_printf(&rows->sql, " OR start_millis >= %" PRId64 " AND start_millis < %" PRId64,
                         minutes[first], minutes[end - 1] + ROLLUP_MINUTE_MILLIS);
        first = end;
    }
    select_put(rows, ")");
    return scan_run(&listing.scan,
                    "SELECT " RECORD_ID
                    ", type, kind, start_millis, seq, process, toUInt64(pending), fields",
                    EACH_RECORD_ONCE, visit_entry, &listing, error);
}

struct raw_fetch {
    struct fetch fetch;
    const struct raw_entry *entries;
    raw_visitor visit;
    void *context;
};

static uint64_t entry_key(const struct fetch *fetch, size_t index)
{
    return (uint64_t)((const struct raw_fetch *)fetch)->entries[index].id;
}

static void put_names(struct select *select, const char *type, const char *kind)
{
    select_put_text(select, type);
    select_put(select, ",");
    select_put_text(select, kind);
}

static void ask_for_entries(const struct fetch *fetch, size_t first, size_t end,
                            struct select *select)
{
    const struct raw_entry *entries = ((const struct raw_fetch *)fetch)->entries;
    select_put(select, "SELECT " RECORD_ID ", " STORED_COLUMNS
                       " FROM records PREWHERE (type, kind, process, seq) IN [");
    int64_t earliest = INT64_MAX;
    int64_t latest = 0;
    for (size_t i = first; i < end; i++) {
        select_put(select, i > first ? ",(" : "(");
        put_names(select, entries[i].type, entries[i].kind);
        select_put(select, ",");
        select_put_text(select, jp_field_text(entries[i].fields, "processUuid"));
        jp_buffer_printf(&select->sql, ",%" PRId64 ")", entries[i].seq);
        earliest = JP_MIN(earliest, entries[i].start_millis);
        latest = JP_MAX(latest, entries[i].start_millis);
    }
    jp_buffer_printf(&select->sql,
                     "]::Array(Tuple(String, String, String, Int64))"
                     " AND start_millis BETWEEN %" PRId64 " AND %" PRId64,
                     earliest, latest);
}

static int visit_raw(const struct fetch *fetch, size_t index, struct wire_row *row,
                     struct jp_error *error)
{
    const struct raw_fetch *raw = (const struct raw_fetch *)fetch;
    struct jp_record record;
    int result = dictionary_unpack(fetch->reader, row, &record, error);
    if (result != 0)
        return result;
    result = raw->visit(raw->context, index, &record);
    jp_record_free(&record);
    return result;
}

static int read_raw(struct source *source, const struct raw_entry *entries, size_t count,
                    raw_visitor visit, void *context, struct jp_error *error)
{
    const struct raw_fetch raw = {
        {(struct clickhouse_reader *)source, count, 1024, STORED_SHAPE, entry_key, ask_for_entries,
         visit_raw},
        entries,
        visit,
        context,
    };
    return fetch_in_order(&raw.fetch, error);
}

/* Starts a row of `contents` or `rollups`. */
static void put_key(struct jp_buffer *out, int64_t oldest_millis, const struct rollup *rollup)
{
    wire_put_number(out, (uint64_t)(oldest_millis / PARTITION_MILLIS));
    wire_put_number(out, (uint64_t)rollup->level);
    wire_put_number(out, (uint64_t)rollup->start_millis);
    wire_put_text(out, rollup->type);
    wire_put_text(out, rollup->kind);
    wire_put_number(out, rollup->content);
}

static int send_contents(struct clickhouse_reader *reader, struct jp_error *error)
{
    const int result = wire_insert(reader->client,
                                   "INSERT INTO contents (day, level, start_millis, type, kind,"
                                   " content, totals, stacks) FORMAT RowBinary",
                                   &reader->unsent_contents, error);
    jp_buffer_free(&reader->unsent_contents);
    return result;
}

static int put_content(struct source *source, const struct rollup *rollup,
                       const struct rollup_content *content, struct jp_error *error)
{
    struct clickhouse_reader *reader = (struct clickhouse_reader *)source;
    struct jp_buffer *out = &reader->unsent_contents;
    put_key(out, rollup->oldest_millis, rollup);
    wire_put_bytes(out, content->totals.data, content->totals.size);
    wire_put_bytes(out, content->stacks.data, content->stacks.size);
    return out->size > MAX_UNSENT_BYTES ? send_contents(reader, error) : 0;
}

struct content_fetch {
    struct fetch fetch;
    const struct rollup *rollups;
    bool with_stacks;
    content_visitor visit;
    void *context;
};

static uint64_t content_key(const struct fetch *fetch, size_t index)
{
    return ((const struct content_fetch *)fetch)->rollups[index].content;
}

static void ask_for_contents(const struct fetch *fetch, size_t first, size_t end,
                             struct select *select)
{
    const struct content_fetch *contents = (const struct content_fetch *)fetch;
    jp_buffer_printf(&select->sql,
                     "SELECT content, totals, %s FROM contents"
                     " PREWHERE (level, type, kind, start_millis, content) IN [",
                     contents->with_stacks ? "stacks" : "''");
    for (size_t i = first; i < end; i++) {
        const struct rollup *rollup = &contents->rollups[i];
        jp_buffer_printf(&select->sql, "%s(%d,", i > first ? "," : "", rollup->level);
        put_names(select, rollup->type, rollup->kind);
        jp_buffer_printf(&select->sql, ",%" PRId64 ",%" PRIu64 ")", rollup->start_millis,
                         rollup->content);
    }
    /* The server parses a list that is cast like this in under half the time. */
    select_put(select, "]::Array(Tuple(Int64, String, String, Int64, UInt64))");
}

static int visit_content(const struct fetch *fetch, size_t index, struct wire_row *row,
                         struct jp_error *error)
{
    const struct content_fetch *contents = (const struct content_fetch *)fetch;
    const struct wire_text totals = wire_text(row);
    const struct wire_text stacks = wire_text(row);
    const struct rollup_content content = {{totals.data, totals.size}, {stacks.data, stacks.size}};
    return contents->visit(contents->context, index, &content);
}

static int read_contents(struct source *source, const struct rollup *rollups, size_t count,
                         bool with_stacks, content_visitor visit, void *context,
                         struct jp_error *error)
{
    struct clickhouse_reader *reader = (struct clickhouse_reader *)source;
    const struct content_fetch contents = {
        {reader, count, with_stacks ? 512 : 4096, "tt", content_key, ask_for_contents,
         visit_content},
        rollups,
        with_stacks,
        visit,
        context,
    };
    const int result = send_contents(reader, error);
    return result == 0 ? fetch_in_order(&contents.fetch, error) : result;
}

static void put_rollup(struct jp_buffer *out, const struct slot *slot, const struct rollup *rollup)
{
    JP_AUTO_FREE char *identity = json_dumps(rollup->fields, JSON_COMPACT | JSON_SORT_KEYS);
    out->failed |= !identity;
    put_key(out, slot->oldest_millis, rollup);
    wire_put_number(out, rollup->narrowest);
    wire_put_number(out, rollup->widest);
    wire_put_number(out, (uint64_t)rollup->first_millis);
    wire_put_number(out, (uint64_t)rollup->last_millis);
    wire_put_number(out, (uint64_t)rollup->records);
    wire_put_number(out, rollup->digest);
    wire_put_text(out, identity);
    wire_put_number(out, slot->generation);
    wire_put_byte(out, identity_is_pending(rollup->fields));
    wire_put_text(out, filter_value("service", rollup->fields, NULL));
    wire_put_text(out, filter_value("appId", rollup->fields, NULL));
    wire_put_text(out, filter_value("process", rollup->fields, NULL));
}

static int publish(struct source *source, const struct slot *slots, size_t slot_count,
                   const struct rollup *rollups, size_t rollup_count, struct jp_error *error)
{
    struct clickhouse_reader *reader = (struct clickhouse_reader *)source;
    JP_AUTO_BUFFER struct jp_buffer slot_rows = {0};
    JP_AUTO_BUFFER struct jp_buffer rollup_rows = {0};
    size_t next = 0;
    for (const struct slot *slot = slots; slot < slots + slot_count; slot++) {
        for (; next < rollup_count && rollups[next].level == slot->level &&
               rollups[next].start_millis == slot->start_millis;
             next++)
            put_rollup(&rollup_rows, slot, &rollups[next]);
        wire_put_number(&slot_rows, (uint64_t)(slot->oldest_millis / PARTITION_MILLIS));
        wire_put_number(&slot_rows, (uint64_t)slot->level);
        wire_put_number(&slot_rows, (uint64_t)slot->start_millis);
        wire_put_number(&slot_rows, slot->generation);
        wire_put_number(&slot_rows, (uint64_t)slot->changes);
        wire_put_number(&slot_rows, (uint64_t)slot->oldest_millis);
        wire_put_number(&slot_rows, (uint64_t)reader->last_survey.seconds);
    }
    int result = send_contents(reader, error);
    if (result == 0)
        result = wire_insert(reader->client,
                             "INSERT INTO rollups (day, " ROLLUP_COLUMNS
                             ", generation, pending, service, appId, process) FORMAT RowBinary",
                             &rollup_rows, error);
    if (result != 0)
        return result;
    return wire_insert(reader->client,
                       "INSERT INTO slots (day, level, start_millis, generation, changes,"
                       " oldest_millis, surveyed) FORMAT RowBinary",
                       &slot_rows, error);
}

static int find_peers(struct source *source, int *place, int *count, struct jp_error *error)
{
    const struct upkeep *upkeep = ((struct clickhouse_reader *)source)->upkeep;
    *place = upkeep->peers_before;
    *count = *place + 1 + upkeep->peers_after;
    return 0;
}

const struct rollup_store clickhouse_rollups = {
    .survey = take_survey,
    .list = list_rollups,
    .read = read_contents,
    .list_raw = list_raw,
    .read_raw = read_raw,
    .put = put_content,
    .publish = publish,
    .peers = find_peers,
};
