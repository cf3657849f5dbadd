#include "select.h"

#include "select/durations.h"
#include "select/query_limits.h"
#include "select/selection.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define TIMEOUT_EXCEEDED 159
#define MEMORY_LIMIT_EXCEEDED 241
#define REPLY_SLACK_SECONDS 10
#define SIZE_STEP ((size_t)256 << 10)

void select_free(struct select *select)
{
    jp_buffer_free(&select->sql);
}

void select_put(struct select *select, const char *sql)
{
    jp_buffer_puts(&select->sql, sql);
}

void select_put_text(struct select *select, const char *text)
{
    select_put(select, "'");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if ((isascii(*at) && isalnum(*at)) || *at == '-')
            jp_buffer_append(&select->sql, at, 1);
        else
            jp_buffer_printf(&select->sql, "\\x%02X", *at);
    }
    select_put(select, "'");
}

/*
 * Partitions and parts are found by age, which a record's start says nothing of. But a survey tells
 * how far apart the two are, and then a short range costs the same in a store of any size. A record
 * is no older than its row of `minutes` says, and is of the same day.
 */
void select_put_records(struct select *select, int64_t from_millis, int64_t to_millis)
{
    const struct last_survey *survey = &select->reader->last_survey;
    const int64_t from = JP_MAX(from_millis, 0);
    const int64_t to = JP_MAX(to_millis, 0);
    jp_buffer_printf(&select->sql,
                     "FROM records PREWHERE age_millis >= %" PRId64 " AND start_millis >= %" PRId64
                     " AND start_millis < %" PRId64,
                     select->reader->oldest_millis, from, to);
    int64_t latest;
    if (from < survey->from_millis || to > survey->to_millis ||
        __builtin_add_overflow(to, survey->most_lag + PARTITION_MILLIS, &latest))
        return;
    jp_buffer_printf(&select->sql, " AND age_millis >= %" PRId64 " AND age_millis < %" PRId64,
                     from - ROLLUP_MINUTE_MILLIS + survey->least_lag,
                     latest - latest % PARTITION_MILLIS);
}

static bool is_alike(const struct filter *one, const struct filter *other)
{
    return one->excludes == other->excludes && strcmp(one->key, other->key) == 0;
}

/* One condition for the filter at `first` and those like it, unless an earlier one has made it. */
static void put_filter(struct select *select, size_t first, enum filtered_table table)
{
    const struct filter *filters = select->selection->filters;
    const char *key = filters[first].key;
    const bool is_process = strcmp(key, "process") == 0;
    const bool in_rollups = is_process || strcmp(key, "service") == 0 || strcmp(key, "appId") == 0;
    if (filters[first].per_sample || strcmp(key, FILTER_KEY_AGENT) == 0 ||
        (table == OF_ROLLUPS && !in_rollups))
        return;
    for (size_t i = 0; i < first; i++) {
        if (is_alike(&filters[i], &filters[first]))
            return;
    }
    select_put(select, is_process ? " AND (" : " AND (pending OR ");
    if (is_process || table == OF_ROLLUPS) {
        select_put(select, key);
    } else {
        select_put(select, "fields[");
        select_put_text(select, key);
        select_put(select, "]");
    }
    select_put(select, filters[first].excludes ? " NOT IN (" : " IN (");
    for (size_t i = first; i < select->selection->filter_count; i++) {
        if (!is_alike(&filters[i], &filters[first]))
            continue;
        select_put(select, i > first ? ", " : "");
        select_put_text(select, filters[i].value);
    }
    select_put(select, "))");
}

void select_put_filters(struct select *select, enum filtered_table table)
{
    const struct selection *selection = select->selection;
    if (selection->type) {
        select_put(select, " AND type = ");
        select_put_text(select, selection->type);
    }
    if (selection->kind) {
        select_put(select, " AND kind IN (");
        select_put_text(select, selection->kind);
        select_put(select, ", concat('" JP_CALLS_PREFIX "', ");
        select_put_text(select, selection->kind);
        select_put(select, "))");
    }
    if (selection->profiles != PROFILES_ALL)
        jp_buffer_printf(&select->sql, " AND kind %sLIKE '" JP_CALLS_PREFIX "%%'",
                         selection->profiles == PROFILES_PLAIN ? "NOT " : "");
    for (size_t i = 0; i < selection->filter_count; i++)
        put_filter(select, i, table);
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
    const int prepared = select->reader->prepare(select->reader->store, error);
    if (prepared != 0)
        return prepared == -EIO ? -EAGAIN : prepared;
    select_put(select, " FORMAT RowBinary");
    if (select->sql.failed)
        return fail_for_memory(error);
    struct query_limits *limits = select->selection ? select->selection->limits : NULL;
    const int64_t millis =
        limits && limits->allowed_millis > 0 ? limits->allowed_millis : QUERY_DEFAULT_MILLIS;
    char seconds[32];
    (void)snprintf(seconds, sizeof(seconds), "%" PRId64 ".%03d", millis / 1000,
                   (int)(millis % 1000));
    /* A server's default is 256 KiB. */
    char size[32];
    (void)snprintf(size, sizeof(size), "%zu", (select->sql.size / SIZE_STEP + 1) * SIZE_STEP);
    const struct clickhouse_value settings[] = {
        {"max_query_size", size, false},
        {"max_execution_time", seconds, false},
        {"max_bytes_before_external_sort", "268435456", false},
        /* Answers depend on these, so the user's profile must not change them. */
        {"timeout_overflow_mode", "throw", false},
        {"use_query_cache", "0", false},
        {"do_not_merge_across_partitions_select_final", "0", false},
        {0},
    };
    const struct clickhouse_statement statement = {
        .sql = select->sql.data,
        .settings = settings,
        .cancelled = &select->reader->store->reads_cancelled,
        .abandoned = limits ? &limits->abandoned : NULL,
        .timeout_seconds = (int)(millis / 1000) + REPLY_SLACK_SECONDS,
    };
    const int result = wire_select(select->reader->client, &statement, visit, context, error);
    if (result != -EIO || !clickhouse_was_unreachable())
        return explain_limit(limits, result, error);
    select->reader->note_unreachable(select->reader->store);
    return -EAGAIN;
}
