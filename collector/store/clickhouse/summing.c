#include "summing.h"

#include "reader.h"
#include "select/stacks.h"

#include <inttypes.h>
#include <string.h>

void summing_list(struct jp_buffer *list, uint64_t number)
{
    jp_buffer_printf(list, "%s%" PRIu64, list->size > 0 ? "," : "", number);
}

static void put_seen_records(struct select *select, const struct summing *summing)
{
    select_put_records(select);
    if (summing->writers.size > 0)
        jp_buffer_printf(&select->sql,
                         " AND arrival <= transform(writer, [%s]::Array(UInt64),"
                         " [%s]::Array(UInt64), toUInt64(0))",
                         summing->writers.data, summing->arrivals.data);
}

/* Each window of `live` describes the same objects again, so only a process's latest counts. */
static void put_if_latest(struct select *select, const struct summing *summing)
{
    jp_buffer_printf(&select->sql,
                     " AND (kind != 'live' OR encoding > %d OR (process, seq) IN (SELECT process,"
                     " max(seq) FROM records WHERE kind = 'live' AND encoding <= %d AND ",
                     JP_PROFILE_ENCODING, JP_PROFILE_ENCODING);
    put_seen_records(select, summing);
    select_put(select, " GROUP BY process))");
}

void summing_put_seen(struct select *select, const struct summing *summing)
{
    const char *kind = select->selection->kind;
    select_put(select, "type = 'Profile' AND ");
    put_seen_records(select, summing);
    if (!kind || strcmp(kind, "live") == 0)
        put_if_latest(select, summing);
    if (summing->only)
        jp_buffer_printf(&select->sql, " AND %s", summing->only);
    if (summing->only_without_outline) {
        select_put(select, " AND " WITHOUT_OUTLINE_BEGIN);
        put_seen_records(select, summing);
        select_put(select, WITHOUT_OUTLINE_END);
    }
}

void summing_put_dictionary(struct select *select, const struct summing *summing,
                            enum dictionary_sort sort)
{
    jp_buffer_printf(
        &select->sql,
        "(SELECT id, content FROM dictionary WHERE scope IN (%s) AND hour BETWEEN %" PRId64
        " AND %" PRId64 " AND sort = %d)",
        summing->scopes.data, summing->first_hour, summing->last_hour, (int)sort);
}

/* The names of the frames above a sample's stack, as query/stacks.c gives them; a NUL ends each. */
static void put_roots(struct select *select, const struct stack_query *query)
{
    select_put(select, "concat('', ''");
    if (query->by_kind)
        select_put(select, ", '[', multiIf(kind = 'wall', if(label_set['state'] = 'RUNNABLE',"
                           " 'wall/on_cpu', 'wall/off_cpu'), length(kind) < 62, kind, 'other'),"
                           " ']\\0'");
    for (const char *const *key = query->sum_by; key && *key; key++) {
        select_put(select, ", ");
        select_put_value(select, *key);
        select_put(select, ", '\\0'");
    }
    if (query->by) {
        select_put(select, ", '[', ");
        select_put_text(select, query->by);
        select_put(select, ", '=', ");
        select_put_value(select, query->by);
        select_put(select, ", ']\\0'");
    }
    select_put(select, ")");
}

void summing_put_label_sets(struct select *select, const struct summing *summing, const char *ids)
{
    static const char *const states[] = {
        [STATES_ALL] = "1",
        [STATES_ON_CPU] = "label_set['state'] = 'RUNNABLE'",
        [STATES_OFF_CPU] = "label_set['state'] != 'RUNNABLE'",
        [STATES_BUSY] = "label_set['state'] IN ('RUNNABLE', 'BLOCKED')",
    };
    const struct stack_query *query = summing->query;
    select_put(select, "(");
    select_put_with(select);
    const char *amounts = query->use_samples ? "counts" : "weights";
    if (stacks_tests_labels(query) || query->by || query->sum_by || query->by_kind) {
        select_put(select, "SELECT ");
        put_roots(select, query);
        jp_buffer_printf(&select->sql,
                         " AS roots, ids, amounts FROM records FINAL ARRAY JOIN label_sets AS"
                         " label_set, %s AS ids, %s AS amounts PREWHERE ",
                         ids, amounts);
    } else {
        jp_buffer_printf(&select->sql,
                         "SELECT '' AS roots, arrayFlatten(%s) AS ids, arrayFlatten(%s) AS amounts"
                         " FROM records FINAL PREWHERE ",
                         ids, amounts);
    }
    summing_put_seen(select, summing);
    jp_buffer_printf(&select->sql, " WHERE %s", states[query->states]);
    select_put_filters(select, true);
    select_put(select, ")");
}

void summing_put_stacks(struct select *select, const struct summing *summing)
{
    const struct stack_query *query = summing->query;
    const bool has_roots = query->by || query->by_kind;
    const char *keys = has_roots ? "roots, stack" : "stack";
    jp_buffer_printf(&select->sql, "(SELECT %s AS roots, total, stack, ",
                     has_roots ? "sums.roots" : "''");
    if (query->depth > 0)
        jp_buffer_printf(&select->sql, "right(content, %" PRIu64 ")",
                         (uint64_t)query->depth * ID_BYTES);
    else
        select_put(select, "content");
    select_put(select, " AS path FROM ");
    summing_put_dictionary(select, summing, DICTIONARY_STACK);
    /* Each sum comes once, however often the dictionary holds its stack, or if it lacks it. */
    jp_buffer_printf(
        &select->sql,
        " AS spelled RIGHT ANY JOIN (SELECT %s, " CAPPED_SUM("amount") " AS total FROM ", keys);
    summing_put_label_sets(select, summing, "stacks");
    jp_buffer_printf(&select->sql, " ARRAY JOIN ids AS stack, amounts AS amount GROUP BY %s", keys);
    select_put(select, ") AS sums ON spelled.id = sums.stack)");
}

int summing_decode(const struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put_with(&select);
    select_put(&select, "SELECT body, first_known FROM records FINAL PREWHERE ");
    summing_put_seen(&select, summing);
    struct stack_merge merge = {.query = summing->query, .tree = summing->tree, .error = error};
    return stacks_finish(&merge,
                         clickhouse_read_records(&select, stacks_add_record, &merge, error));
}
