#include "files/file_source.h"

#include "files/line_reader.h"
#include "jvmpulse/text.h"
#include "select/process.h"
#include "select/query_limits.h"
#include "select/selection.h"
#include "select/stacks.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>

#define MAX_WARNINGS 10
/* What the limits hold for each kind and label key that has been met. */
#define NAME_BYTES 512
#define MAX_HELD_BYTES ((size_t)32 << 20)

struct record_id {
    int64_t process;
    int64_t seq;
};

struct file_scan {
    struct file_source *files;
    const struct selection *selection; /* NULL to gather only the summaries. */
    record_visitor visit;
    void *context;
    const struct stack_merge *merge; /* NULL where collapsed stacks cannot answer the query. */
    struct jp_error *error;
};

struct held_record {
    struct jp_record record;
    size_t bytes;
};

/* A summary keeps some of its process's records, so the largest so far stands for its size. */
static int charge_summary(struct file_source *files, size_t process, const struct jp_record *record)
{
    if (files->charges.size == process * sizeof(size_t))
        jp_buffer_append(&files->charges, &(size_t){0}, sizeof(size_t));
    if (files->charges.failed)
        return -ENOMEM;
    size_t *charged = (size_t *)files->charges.data + process;
    if (record->kind || record->footprint <= *charged)
        return 0;
    const size_t more = record->footprint - *charged;
    *charged = record->footprint;
    return query_limits_hold(files->limits, more);
}

/* Returns 1 for a record that has not come before, 0 for a repeat, or a negative errno. */
static int remember(struct file_source *files, const struct jp_record *record)
{
    const char *uuid = record->process_uuid;
    const struct record_id id = {jp_intern(&files->processes, uuid, strlen(uuid)), record->seq};
    const uint32_t known = files->seen.count;
    jp_intern(&files->seen, &id, sizeof(id));
    if (files->processes.failed || files->seen.failed)
        return -ENOMEM;
    if (files->seen.count == known)
        return 0;
    const int result = charge_summary(files, (size_t)id.process, record);
    if (result != 0)
        return result;
    if (!json_object_get(files->summaries, uuid) &&
        json_object_set_new(files->summaries, uuid, json_object()) != 0)
        return -ENOMEM;
    return process_summary_add(json_object_get(files->summaries, uuid), record) == 0 ? 1 : -ENOMEM;
}

static int skip_line(const struct file_scan *scan, struct line_reader *reader, const char *path)
{
    if (reader->unterminated)
        reader->cut_off = true;
    else if (++scan->files->bad_lines <= MAX_WARNINGS)
        print_message("%s: line %zu: %s", path, reader->number, scan->error->text);
    return 0;
}

/* Of every profile, selected or not: a name that is only outside the selection is no mistake. */
static int note_names(struct file_source *files, const struct jp_record *record)
{
    const size_t before = json_object_size(files->kinds) + json_object_size(files->label_keys);
    if (source_note_kind(files->kinds, record) != 0 ||
        source_note_label_keys(files->label_keys, record) != 0)
        return -ENOMEM;
    const size_t after = json_object_size(files->kinds) + json_object_size(files->label_keys);
    return query_limits_hold(files->limits, (after - before) * NAME_BYTES);
}

static int visit_selected(void *context, const struct jp_record *record)
{
    const struct file_scan *scan = context;
    const int result = source_note_kind(scan->files->selected_kinds, record);
    return result == 0 && scan->visit ? scan->visit(scan->context, record) : result;
}

static const json_t *summary_of(const struct file_scan *scan, const struct jp_record *record)
{
    return json_object_get(scan->files->summaries, record->process_uuid);
}

static bool must_wait(const struct file_scan *scan, const struct jp_record *record)
{
    return selection_needs_more(scan->selection, record->json, summary_of(scan, record));
}

static int visit_now(const struct file_scan *scan, const struct jp_record *record)
{
    return selection_visit(scan->selection, record, summary_of(scan, record), visit_selected,
                           (void *)scan);
}

/*
 * Visits and lets go of the records of one process that need not wait any longer; for a NULL
 * `uuid`, of all. After a failure, which it returns, it only lets go.
 */
static int release_held(const struct file_scan *scan, const char *uuid, int result)
{
    struct file_source *files = scan->files;
    struct held_record *entries = (void *)files->held.data;
    size_t kept = 0;
    for (size_t i = 0; i < files->held.size / sizeof(*entries); i++) {
        struct jp_record *record = &entries[i].record;
        if (uuid && (strcmp(uuid, record->process_uuid) != 0 || must_wait(scan, record))) {
            entries[kept++] = entries[i];
            continue;
        }
        if (result == 0)
            result = visit_now(scan, record);
        files->held_bytes -= entries[i].bytes;
        jp_record_free(record);
    }
    files->held.size = kept * sizeof(*entries);
    return result;
}

/* Keeps a reference to the record, whose line has `bytes`. */
static int hold(const struct file_scan *scan, const struct jp_record *record, size_t bytes)
{
    struct file_source *files = scan->files;
    if (!jp_buffer_reserve(&files->held, sizeof(struct held_record)))
        return -ENOMEM;
    /* Parsed, an agent's records take less than eight times their text. */
    const struct held_record entry = {jp_record_share(record),
                                      JP_MAX(bytes, record->footprint / 8)};
    jp_buffer_append(&files->held, &entry, sizeof(entry));
    files->held_bytes += entry.bytes;
    return files->held_bytes > MAX_HELD_BYTES ? release_held(scan, NULL, 0) : 0;
}

/* How many of the facts that a record may wait for are in its process's summary. */
static int count_late_facts(const struct file_scan *scan, const struct jp_record *record)
{
    const json_t *summary = summary_of(scan, record);
    return identity_is_known(summary) + (process_agent_version(summary) != NULL);
}

/* Adds the record to its process's summary. If it is wanted, visits it now or once it can. */
static int take_record(const struct file_scan *scan, const struct jp_record *record, size_t bytes,
                       bool wanted)
{
    const int facts = count_late_facts(scan, record);
    int result = remember(scan->files, record);
    if (result <= 0)
        return result;
    result =
        count_late_facts(scan, record) > facts ? release_held(scan, record->process_uuid, 0) : 0;
    if (result != 0 || !wanted)
        return result;
    return must_wait(scan, record) ? hold(scan, record, bytes) : visit_now(scan, record);
}

static int read_record(const struct file_scan *scan, struct line_reader *reader, const char *path)
{
    struct jp_record record __attribute__((cleanup(jp_record_free))) = {0};
    int result = line_reader_parse(reader, &record, scan->error);
    if (result == -ENODATA)
        return 0;
    const bool wanted =
        result == 0 && scan->selection && selection_may_have(scan->selection, &record);
    if (wanted)
        result = jp_record_validate(&record, scan->error);
    if (result != 0)
        return result == -ENOMEM ? result : skip_line(scan, reader, path);
    if (query_limits_check_time(scan->files->limits) != 0)
        return -E2BIG;
    result = record.kind ? note_names(scan->files, &record) : 0;
    return result == 0 ? take_record(scan, &record, reader->size, wanted) : result;
}

/* The reader ends lines at LF only, since a CR may stand within a JSON record. */
static int add_collapsed_lines(const struct file_scan *scan, struct line_reader *reader)
{
    for (char *rest = reader->line;; reader->number++) {
        char *line = jp_trim(jp_cut_line(&rest));
        /* The value at the end of a line that was cut may have lost digits. */
        const bool is_cut = !rest && reader->cut_off && reader->unterminated;
        const int result =
            *line && *line != '#' && !is_cut ? stacks_add_collapsed(scan->merge, line) : 0;
        if (result != 0 || !rest)
            return result;
    }
}

static int read_collapsed(const struct file_scan *scan, struct line_reader *reader)
{
    if (!scan->merge || scan->merge->query->sum_by)
        return jp_fail(scan->error, -EINVAL,
                       "not a JSON record; only profile and diff read collapsed stacks");
    const struct stack_query *query = scan->merge->query;
    if (query->selection.profiles == PROFILES_OF_CALLS)
        return jp_fail(scan->error, -EINVAL, "collapsed stacks tell nothing of requests and calls");
    if (query->selection.filter_count > 0 || query->selection.from_millis != INT64_MIN ||
        query->selection.to_millis != INT64_MAX || query->states == STATES_ON_CPU ||
        query->states == STATES_OFF_CPU)
        return jp_fail(scan->error, -EINVAL,
                       "collapsed stacks have no labels or times for --where, --state, "
                       "--from or --to");
    if (memchr(reader->line, '\0', reader->size))
        return jp_fail(scan->error, -EINVAL, "not UTF-8 text, so neither records nor stacks");
    scan->files->source.unit_unknown = true;
    return add_collapsed_lines(scan, reader);
}

static bool starts_a_record(const char *line)
{
    return line[0] == '{' && strchr("\"}", line[1 + strspn(line + 1, " \t")]);
}

static int read_lines(const struct file_scan *scan, struct line_reader *reader, const char *path)
{
    int result = line_reader_next(reader, scan->error);
    const bool is_recording = result > 0 && starts_a_record(reader->line);
    for (; result > 0; result = line_reader_next(reader, scan->error)) {
        result = is_recording ? read_record(scan, reader, path) : read_collapsed(scan, reader);
        if (result != 0)
            break;
    }
    return result;
}

static int read_file(const struct file_scan *scan, const char *path)
{
    struct line_reader reader;
    int result = line_reader_open(&reader, path, scan->error);
    if (result != 0)
        return result;
    result = read_lines(scan, &reader, path);
    if (result != 0) {
        const struct jp_error cause = *scan->error;
        jp_fail(scan->error, result, "%s: line %zu: %s", path, reader.number, cause.text);
    } else if (reader.cut_off) {
        line_reader_warn_of_cut(path);
    }
    line_reader_close(&reader);
    return result;
}

static int read_files(const struct file_scan *scan)
{
    struct file_source *files = scan->files;
    *scan->error = (struct jp_error){0};
    files->scanned = true;
    if (scan->selection)
        files->limits = scan->selection->limits;
    int result = 0;
    for (size_t i = 0; i < files->path_count && result == 0; i++)
        result = read_file(scan, files->paths[i]);
    result = release_held(scan, NULL, result);
    if (result == 0 && files->source.unit_unknown && files->seen.count > 0)
        return jp_fail(scan->error, -EINVAL,
                       "recordings and collapsed stacks cannot be merged: their units may differ");
    return result;
}

static int scan_records(struct source *source, const struct selection *selection,
                        record_visitor visit, void *context, struct jp_error *error)
{
    return read_files(
        &(struct file_scan){(struct file_source *)source, selection, visit, context, NULL, error});
}

static int scan_stacks(struct source *source, const struct stack_query *query,
                       struct jp_call_tree *tree, struct jp_error *error)
{
    struct stack_merge merge = {.query = query, .tree = tree, .error = error};
    const struct file_scan scan = {
        (struct file_source *)source, &query->selection, stacks_add_record, &merge, &merge, error};
    return stacks_finish(&merge, read_files(&scan));
}

static int scan_processes(struct source *source, const struct selection *selection,
                          process_visitor visit, void *context, struct jp_error *error)
{
    struct file_source *files = (struct file_source *)source;
    if (!files->scanned)
        files->limits = selection->limits;
    int result = files->scanned ? 0 : scan_records(source, NULL, NULL, NULL, error);
    const char *uuid;
    json_t *summary;
    json_object_foreach (files->summaries, uuid, summary) {
        if (result == 0)
            result = selection_visit_summary(selection, summary, visit, context);
    }
    return result;
}

static int read_summaries(struct source *source, const json_t *uuids, summary_visitor visit,
                          void *context, struct jp_error *error)
{
    const struct file_source *files = (struct file_source *)source;
    int result = 0;
    for (size_t i = 0; i < json_array_size(uuids) && result == 0; i++) {
        json_t *summary =
            json_object_get(files->summaries, json_string_value(json_array_get(uuids, i)));
        result = summary ? visit(context, summary) : 0;
    }
    return result;
}

/* Copies what the query's scan has met, or makes that scan if the query had none. */
static int copy_names(struct source *source, const struct selection *selection, json_t *met,
                      json_t *out, struct jp_error *error)
{
    const struct file_source *files = (struct file_source *)source;
    const int result = files->scanned ? 0 : scan_records(source, selection, NULL, NULL, error);
    return result == 0 && json_object_update(out, met) != 0 ? -ENOMEM : result;
}

static int list_kinds(struct source *source, const struct selection *selection, json_t *kinds,
                      struct jp_error *error)
{
    const struct file_source *files = (struct file_source *)source;
    const bool selects_all = !selection->kind && selection->filter_count == 0 &&
                             selection->from_millis == INT64_MIN &&
                             selection->to_millis == INT64_MAX;
    return copy_names(source, selection, selects_all ? files->kinds : files->selected_kinds, kinds,
                      error);
}

static int list_label_keys(struct source *source, const struct selection *selection,
                           const char *wanted, json_t *keys, struct jp_error *error)
{
    return copy_names(source, selection, ((struct file_source *)source)->label_keys, keys, error);
}

void file_source_init(struct file_source *files, const char *const *paths, size_t count)
{
    *files = (struct file_source){
        .source = {.processes = scan_processes,
                   .summaries = read_summaries,
                   .records = scan_records,
                   .outlines = scan_records,
                   .stacks = scan_stacks,
                   .kinds = list_kinds,
                   .label_keys = list_label_keys,
                   .reads_once = true},
        .paths = paths,
        .path_count = count,
        .summaries = json_object(),
        .selected_kinds = json_object(),
        .kinds = json_object(),
        .label_keys = json_object(),
        .seen = {.key_size = sizeof(struct record_id), .entry_size = sizeof(struct record_id)},
    };
}

void file_source_free(struct file_source *files)
{
    json_decref(files->summaries);
    json_decref(files->selected_kinds);
    json_decref(files->kinds);
    json_decref(files->label_keys);
    jp_intern_free(&files->processes);
    jp_intern_free(&files->seen);
    jp_buffer_free(&files->charges);
    jp_buffer_free(&files->held);
}
