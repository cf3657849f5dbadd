/* A control is the latest version of its row. An edit that loses to another's is made afresh. */
#include "controls.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"

#include <errno.h>
#include <string.h>

#define MAX_ATTEMPTS 50
#define SUMMARIES_AT_ONCE 256
/* A new control's position is the version that its editor saw, and then its index. */
#define INDEX_BITS 20

#define SELECT_ROWS "SELECT version, position, body FROM controls FINAL WHERE "
#define IS_SHARED "(process = '' AND type IN ('head', '" CONTROL_SERVICE_PROBE "') AND NOT removed)"
#define IN_ORDER " ORDER BY position, name, process FORMAT TSVRaw"

struct edit {
    struct control_set set;
    struct clickhouse_controls *store;
    json_t *summaries; /* JSON's null for a process that the store does not have. */
    json_t *positions; /* Of the controls that were loaded. */
    int64_t version;
    int result; /* Of looking up summaries. */
    struct jp_error error;
};

int clickhouse_controls_create(struct clickhouse *client, struct jp_error *error)
{
    /* Forced merges rid the table of a control's earlier rows long before its removal expires. */
    const struct clickhouse_statement statement = {
        .sql = "CREATE TABLE IF NOT EXISTS controls ("
               " process String, type String, name String, version UInt64, position UInt64,"
               " open Bool, removed Bool, body String, written DateTime DEFAULT now())"
               " ENGINE = ReplacingMergeTree(version) ORDER BY (process, type, name)"
               " TTL written + INTERVAL 30 DAY WHERE removed"
               " SETTINGS non_replicated_deduplication_window = 10000, index_granularity = 256,"
               " min_age_to_force_merge_seconds = 600, fsync_after_insert = 1,"
               " fsync_part_directory = 1 COMMENT 'jvmpulse controls 1'",
    };
    return clickhouse_run(client, &statement, error);
}

static void expect(struct control_set *set, const json_t *uuids)
{
    struct edit *self = (struct edit *)set;
    json_auto_t *missing = json_array();
    for (size_t i = 0; i < json_array_size(uuids) && self->result == 0; i++) {
        json_t *uuid = json_array_get(uuids, i);
        const char *key = json_string_value(uuid);
        if (key && !json_object_get(self->summaries, key) &&
            (json_array_append(missing, uuid) != 0 ||
             json_object_set(self->summaries, key, json_null()) != 0))
            self->result = jp_fail(&self->error, -ENOMEM, "out of memory");
        const size_t count = json_array_size(missing);
        if (self->result == 0 && count > 0 &&
            (count == SUMMARIES_AT_ONCE || i + 1 == json_array_size(uuids))) {
            self->result = self->store->load_summaries(self->store->context, missing,
                                                       self->summaries, &self->error);
            json_array_clear(missing);
        }
    }
}

static const json_t *find_summary(struct control_set *set, const char *process_uuid)
{
    struct edit *self = (struct edit *)set;
    json_auto_t *uuids = json_pack("[s]", process_uuid);
    if (!uuids)
        self->result = jp_fail(&self->error, -ENOMEM, "out of memory");
    expect(set, uuids);
    const json_t *summary = json_object_get(self->summaries, process_uuid);
    return json_is_null(summary) ? NULL : summary;
}

static bool take_row(struct edit *self, char *line)
{
    const int64_t version = strtoll(line, &line, 10);
    const int64_t position = strtoll(line, &line, 10);
    self->version = JP_MAX(self->version, version);
    const bool is_head = *jp_trim(line) == '\0';
    return is_head || (json_array_append_new(self->set.controls, json_loads(line, 0, NULL)) == 0 &&
                       json_array_append_new(self->positions, json_integer(position)) == 0);
}

/* One statement, so that the controls and the version belong together. */
static int load(struct edit *self, const char *process_uuid, struct jp_error *error)
{
    const struct clickhouse_value process[] = {{.name = "process", .value = process_uuid}, {0}};
    const struct clickhouse_statement statement = {
        .sql = process_uuid ? SELECT_ROWS
                   "(process = {process:String} AND open) OR " IS_SHARED IN_ORDER
                            : SELECT_ROWS "(process != '' AND NOT removed) OR " IS_SHARED IN_ORDER,
        .parameters = process_uuid ? process : NULL,
        .settings = control_log_read_settings,
    };
    JP_AUTO_BUFFER struct jp_buffer lines = {0};
    const int result = clickhouse_fetch(self->store->client, &statement, &lines, error);
    for (char *rest = lines.data; result == 0 && rest && *rest;)
        if (!take_row(self, jp_cut_line(&rest)))
            return jp_fail(error, -EIO, "a stored run or probe is damaged");
    return result;
}

static bool is_set(const json_t *control, const char *key)
{
    return json_is_true(json_object_get(control, key));
}

static bool is_run(const json_t *control)
{
    return strcmp(jp_field_text(control, "type"), "run") == 0;
}

static bool is_probe(const json_t *control)
{
    return strcmp(jp_field_text(control, "type"), "probe") == 0;
}

static void expect_those_in_use(struct control_set *set)
{
    json_auto_t *uuids = json_array();
    size_t i;
    json_t *control;
    json_array_foreach (set->controls, i, control) {
        if (is_set(control, "open") || is_probe(control))
            json_array_append(uuids, json_object_get(control, "processUuid"));
    }
    expect(set, uuids);
}

static void forget_old_runs(json_t *controls)
{
    const int64_t abandoned = jp_epoch_millis() - STORE_ABANDONED_RUN_MILLIS;
    json_auto_t *kept = json_object();
    for (size_t i = json_array_size(controls); i-- > 0 && json_object_size(kept) < STORE_KEPT_RUNS;)
        if (is_run(json_array_get(controls, i)))
            json_object_set(kept, jp_field_text(json_array_get(controls, i), "name"), json_true());
    size_t i;
    json_t *run;
    json_array_foreach (controls, i, run) {
        if (is_run(run) && is_set(run, "open") &&
            jp_field_integer(run, "createdMillis") > abandoned)
            json_object_set(kept, jp_field_text(run, "name"), json_true());
    }
    json_array_foreach (controls, i, run) {
        if (kept && is_run(run) && !json_object_get(kept, jp_field_text(run, "name")))
            json_object_set(run, "removed", json_true());
    }
}

static void forget_old_probes(struct control_set *set)
{
    size_t closed = 0;
    for (size_t i = json_array_size(set->controls); i-- > 0;) {
        json_t *probe = json_array_get(set->controls, i);
        if (!is_probe(probe) || is_set(probe, "removed"))
            continue;
        closed += !is_set(probe, "open");
        if ((!is_set(probe, "open") && closed > STORE_KEPT_FAILED_PROBES) ||
            !set->summary(set, jp_field_text(probe, "processUuid")))
            json_object_set(probe, "removed", json_true());
    }
}

static json_t *row_of(const struct edit *self, size_t index)
{
    const json_t *control = json_array_get(self->set.controls, index);
    const size_t loaded = json_array_size(self->positions);
    const json_int_t position = index < loaded
                                    ? json_integer_value(json_array_get(self->positions, index))
                                    : (self->version << INDEX_BITS) + (json_int_t)(index - loaded);
    const bool removed = is_set(control, "removed");
    JP_AUTO_FREE char *body = json_dumps(control, JSON_COMPACT);
    return json_pack("{ss ss ss sI sb sb ss}", "process", jp_field_text(control, "processUuid"),
                     "type", jp_field_text(control, "type"), "name", jp_field_text(control, "name"),
                     "position", position, "open", is_set(control, "open") && !removed, "removed",
                     removed, "body", body);
}

static int save(struct edit *self, const json_t *before, struct jp_error *error)
{
    json_auto_t *rows = json_array();
    json_auto_t *processes = json_object();
    size_t i;
    json_t *control;
    json_array_foreach (self->set.controls, i, control) {
        if (!json_equal(control, json_array_get(before, i)) &&
            (json_array_append_new(rows, row_of(self, i)) != 0 ||
             json_object_set(processes, jp_field_text(control, "processUuid"), json_true()) != 0))
            return jp_fail(error, -ENOMEM, "out of memory");
    }
    if (json_array_size(rows) == 0)
        return 0;
    struct control_change change = {.base = self->version, .rows = rows, .processes = processes};
    return control_log_commit(&self->store->log, self->store->client, &change, error);
}

static int attempt(struct edit *self, const char *process_uuid, struct control_editor *editor,
                   struct jp_error *error)
{
    json_array_clear(self->set.controls);
    json_array_clear(self->positions);
    int result = load(self, process_uuid, error);
    if (result != 0)
        return result;
    json_auto_t *before = json_deep_copy(self->set.controls);
    if (!before)
        return jp_fail(error, -ENOMEM, "out of memory");
    expect_those_in_use(&self->set);
    result = editor->edit(editor, &self->set, error);
    if (result == 0 && json_array_size(self->set.controls) > json_array_size(before)) {
        forget_old_runs(self->set.controls);
        forget_old_probes(&self->set);
    }
    if (self->result != 0) /* The editor took a process that it could not see for gone. */
        return jp_fail(error, -EIO, "%s", self->error.text);
    return result == 0 ? save(self, before, error) : result;
}

int clickhouse_controls_edit(struct clickhouse_controls *controls, const char *process_uuid,
                             struct control_editor *editor, struct jp_error *error)
{
    json_auto_t *loaded = json_array();
    json_auto_t *positions = json_array();
    json_auto_t *summaries = json_object();
    if (!loaded || !positions || !summaries)
        return jp_fail(error, -ENOMEM, "out of memory");
    struct edit edit = {.set = {loaded, find_summary, expect},
                        .store = controls,
                        .summaries = summaries,
                        .positions = positions};
    for (int i = 0; i < MAX_ATTEMPTS; i++) {
        const int result = attempt(&edit, process_uuid, editor, error);
        if (result != -EAGAIN)
            return result;
    }
    return jp_fail(error, -EIO, "other collectors keep changing these runs and probes; try again");
}
