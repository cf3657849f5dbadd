#include "controls.h"

#include "jvmpulse/clock.h"
#include "processes.h"

#include <errno.h>

struct transaction {
    struct control_set set;
    struct connection *connection;
    json_t *summaries;
};

static const json_t *find_summary(struct control_set *set, const char *process_uuid)
{
    struct transaction *self = (struct transaction *)set;
    if (!json_object_get(self->summaries, process_uuid))
        json_object_set_new(self->summaries, process_uuid,
                            processes_read_summary(self->connection, process_uuid));
    return json_object_get(self->summaries, process_uuid);
}

static json_t *load(struct connection *connection, const char *process_uuid)
{
    json_t *controls = json_array();
    AUTO_RESET sqlite3_stmt *row =
        process_uuid
            ? connection_query(connection,
                               "SELECT body FROM controls WHERE process IN (?1, '')"
                               " AND (open OR type = '" CONTROL_SERVICE_PROBE "') ORDER BY id",
                               "t", process_uuid)
            : connection_query(connection, "SELECT body FROM controls ORDER BY id", "");
    while (connection_step(connection, row)) {
        json_t *control = json_loads((const char *)sqlite3_column_text(row, 0), 0, NULL);
        if (json_array_append_new(controls, control) != 0)
            connection_fail(connection, -EIO, "a stored run or probe is damaged");
    }
    return controls;
}

static void save(struct connection *connection, const json_t *control)
{
    const char *process = jp_field_text(control, "processUuid");
    const char *type = jp_field_text(control, "type");
    const char *name = jp_field_text(control, "name");
    if (json_is_true(json_object_get(control, "removed"))) {
        connection_run(connection,
                       "DELETE FROM controls WHERE process = ?1 AND type = ?2 AND name = ?3", "ttt",
                       process, type, name);
        return;
    }
    JP_AUTO_FREE char *body = json_dumps(control, JSON_COMPACT);
    connection_run(connection,
                   "INSERT OR REPLACE INTO controls VALUES ("
                   " (SELECT id FROM controls WHERE process = ?1 AND type = ?2 AND name = ?3),"
                   " ?1, ?2, ?3, ?4, ?5, ?6)",
                   "tttiit", process, type, name,
                   (int64_t)json_is_true(json_object_get(control, "open")),
                   jp_field_integer(control, "createdMillis"), body);
}

static void forget_old(struct connection *connection)
{
    connection_run(connection,
                   "DELETE FROM controls WHERE type = 'run' AND name NOT IN ("
                   " SELECT name FROM controls WHERE type = 'run' AND open AND created_millis > ?2"
                   " UNION SELECT * FROM (SELECT name FROM controls WHERE type = 'run'"
                   "  GROUP BY name ORDER BY max(id) DESC LIMIT ?1))",
                   "ii", (int64_t)STORE_KEPT_RUNS, jp_epoch_millis() - STORE_ABANDONED_RUN_MILLIS);
    connection_run(connection,
                   "DELETE FROM controls WHERE type = 'probe' AND ("
                   " process NOT IN (SELECT uuid FROM processes) OR id IN (SELECT id FROM controls"
                   "  WHERE type = 'probe' AND NOT open ORDER BY id DESC LIMIT -1 OFFSET ?1))",
                   "i", (int64_t)STORE_KEPT_FAILED_PROBES);
}

void controls_edit(struct connection *connection, const char *process_uuid,
                   struct control_editor *editor)
{
    connection_execute(connection, "BEGIN IMMEDIATE");
    json_auto_t *controls = load(connection, process_uuid);
    json_auto_t *before = json_deep_copy(controls);
    json_auto_t *summaries = json_object();
    connection_check_memory(connection, before && summaries);

    struct transaction transaction = {{controls, find_summary, NULL}, connection, summaries};
    struct jp_error error;
    const int result = connection->result == 0 ? editor->edit(editor, &transaction.set, &error) : 0;
    if (result != 0)
        connection_fail(connection, result, error.text);

    for (size_t i = 0; i < json_array_size(controls); i++)
        if (!json_equal(json_array_get(controls, i), json_array_get(before, i)))
            save(connection, json_array_get(controls, i));
    if (json_array_size(controls) > json_array_size(before))
        forget_old(connection);
    connection_execute(connection, "COMMIT");
}
