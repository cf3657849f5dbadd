#include "select.h"

#include "select/query_limits.h"
#include "select/selection.h"

#include <inttypes.h>
#include <string.h>

#define TIMEOUT_EXCEEDED 159
#define MEMORY_LIMIT_EXCEEDED 241
#define REPLY_SLACK_SECONDS 10
#define SIZE_STEP ((size_t)256 << 10)

void select_free(struct select *select)
{
    jp_buffer_free(&select->sql);
    jp_buffer_free(&select->texts);
}

void select_put(struct select *select, const char *sql)
{
    jp_buffer_puts(&select->sql, sql);
}

static const char *after(const char *text)
{
    return text + strlen(text) + 1;
}

void select_put_text(struct select *select, const char *text)
{
    if (select->texts.failed)
        return;
    size_t number = 0;
    for (const char *name = select->texts.data;
         number < select->text_count && strcmp(after(name), text) != 0; name = after(after(name)))
        number++;
    if (number == select->text_count) {
        jp_buffer_printf(&select->texts, "t%zu", select->text_count++);
        jp_buffer_append(&select->texts, "", 1);
        jp_buffer_append(&select->texts, text, strlen(text) + 1);
    }
    jp_buffer_printf(&select->sql, "{t%zu:String}", number);
}

void select_put_list(struct select *select, const struct jp_buffer *list)
{
    select->sql.failed |= list->failed;
    jp_buffer_printf(&select->sql, "[%s]::Array(UInt64)", list->size > 0 ? list->data : "");
}

void list_number(struct jp_buffer *list, uint64_t number)
{
    jp_buffer_printf(list, "%s%" PRIu64, list->size > 0 ? "," : "", number);
}

void select_put_range(struct select *select)
{
    const struct selection *selection = select->selection;
    jp_buffer_printf(&select->sql,
                     "age_millis >= %" PRId64 " AND start_millis >= %" PRId64
                     " AND start_millis < %" PRId64,
                     select->reader->oldest_millis, JP_MAX(selection->from_millis, 0),
                     JP_MAX(selection->to_millis, 0));
    if (selection->type) {
        select_put(select, " AND type = ");
        select_put_text(select, selection->type);
    }
    if (selection->kind) {
        select_put(select, " AND kind = ");
        select_put_text(select, selection->kind);
    }
    size_t count = 0;
    const char *uuid;
    for (size_t at = 0; (uuid = selection_next_process(selection, &at)); count++) {
        select_put(select, count == 0 ? " AND process IN (" : ", ");
        select_put_text(select, uuid);
    }
    select_put(select, count > 0 ? ")" : "");
}

static int explain_limit(struct query_limits *limits, int result, struct jp_error *error)
{
    const int code = result == -EIO && limits ? clickhouse_last_code() : 0;
    if (code == TIMEOUT_EXCEEDED)
        jp_fail(error, 0,
                "the query is over the limit of %" PRId64 " ms in ClickHouse;"
                " use a filter or a shorter range, or raise --time-limit",
                limits->allowed_millis);
    else if (code == MEMORY_LIMIT_EXCEEDED)
        jp_fail(error, 0,
                "the query is over ClickHouse's memory limit; use a filter or a shorter range");
    else
        return result;
    limits->exceeded = true;
    limits->cause = *error;
    return -E2BIG;
}

int select_run(struct select *select, wire_visitor visit, void *context, struct jp_error *error)
{
    select_put(select, " FORMAT RowBinary");
    JP_AUTO_FREE struct clickhouse_value *parameters =
        calloc(select->text_count + 1, sizeof(*parameters));
    if (!parameters || select->sql.failed || select->texts.failed)
        return fail_for_memory(error);
    const char *name = select->texts.data;
    for (size_t i = 0; i < select->text_count; i++, name = after(after(name)))
        parameters[i] = (struct clickhouse_value){name, after(name), false};

    struct query_limits *limits = select->selection ? select->selection->limits : NULL;
    const int64_t millis =
        limits && limits->allowed_millis > 0 ? limits->allowed_millis : QUERY_DEFAULT_MILLIS;
    char seconds[32];
    (void)snprintf(seconds, sizeof(seconds), "%" PRId64 ".%03d", millis / 1000,
                   (int)(millis % 1000));
    /* A list of ids takes about 20 bytes for each, and a server's default is 256 KiB. */
    char size[32];
    (void)snprintf(size, sizeof(size), "%zu", (select->sql.size / SIZE_STEP + 1) * SIZE_STEP);
    const struct clickhouse_value settings[] = {
        {"max_query_size", size, false},
        {"max_execution_time", seconds, false},
        {"max_bytes_before_external_sort", "268435456", false},
        /* Answers depend on these, so the user's profile must not change them. */
        {"timeout_overflow_mode", "throw", false},
        {"do_not_merge_across_partitions_select_final", "0", false},
        {"join_algorithm", "parallel_hash", false},
        {"join_use_nulls", "0", false},
        {"any_join_distinct_right_table_keys", "0", false},
        {"query_plan_join_swap_table", "false", false},
        {0},
    };
    const struct clickhouse_statement statement = {
        .sql = select->sql.data,
        .parameters = parameters,
        .settings = settings,
        .cancelled = select->reader->cancelled,
        .timeout_seconds = (int)(millis / 1000) + REPLY_SLACK_SECONDS,
    };
    const int result = wire_select(select->reader->client, &statement, visit, context, error);
    return result == -EIO && clickhouse_was_unreachable() ? -EAGAIN
                                                          : explain_limit(limits, result, error);
}
