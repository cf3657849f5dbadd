/*
 * ClickHouse sums the samples by stack id. Each distinct stack then comes once, as its frames' ids,
 * and each frame's name comes once.
 *
 * Which samples count, and under which frames of `by` they go, is decided by select/stacks.h:
 *
 *   1. ClickHouse lists the series; see reader.h. Those that pass are chosen.
 *   2. If the query reads labels, ClickHouse lists the distinct values of just those keys in the
 *      chosen series, with a hash as the id of each such label set. Those that pass are chosen.
 *   3. Chosen series that get the same frames above their stacks form a group, and so do chosen
 *      label sets. The statement that sums gets the chosen ids and the number of each one's group,
 *      and returns the two numbers with each sum, in the column `grp`.
 *   4. One member of each of the two groups gives the sum's node, as a decoded record would.
 */
#include "stacks.h"

#include "dictionary.h"
#include "reader.h"
#include "schema.h"
#include "select/query_limits.h"
#include "select/stacks.h"
#include "select/widths.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>

#define ID_BYTES sizeof(uint64_t)
#define CAPPED_SUM(column) "toUInt64(least(sum(toUInt128(" column ")), 9223372036854775807))"
#define UNSET UINT32_MAX
/* About what the limits hold for the fields of a series, and for an id in lists and statements. */
#define FIELDS_BYTES 2048
#define LISTED_BYTES 128

/* The dictionary lacks an entry, as on a replica that is behind. */
#define DICTIONARY_GAP (-ENODATA)
/* Stems cannot give the answer. */
#define NEEDS_STACKS (-ESTALE)

/* The chosen series, or the chosen label sets. */
struct choice {
    struct jp_buffer ids;    /* A list for SQL. */
    struct jp_buffer groups; /* Another, with the number of each id's group. */
    struct jp_intern keys;   /* Numbers the groups, by stacks_put_group(). */
};

/* The series that a query takes. It serves all attempts. */
struct plan {
    struct scan scan;
    const struct stack_query *query;
    struct choice series;
    json_t *members; /* For each group, the fields of its first series. */
    json_t *kinds;   /* As source.kinds gives them. */
    /*
     * Of a level, only a process's latest record counts. `latest` has [id, seq, fields] by kind and
     * processUuid, and the two lists hold its series and seqs once all have been seen.
     */
    json_t *latest;
    struct jp_buffer level_ids;
    struct jp_buffer level_seqs;
};

struct frame {
    uint64_t id;
    uint32_t content; /* A number in `contents`, plus 1. */
    uint32_t in_tree;
};

/* One attempt at a query. */
struct summing {
    const struct plan *plan;
    const struct stack_query *query;
    struct jp_call_tree *tree;

    /*
     * What find_extent() saw. Later statements keep to it: a record that arrived since may need
     * dictionary entries that they have not read.
     */
    struct jp_buffer writers;
    struct jp_buffer arrivals;
    struct jp_buffer scopes;
    int64_t first_hour;
    int64_t last_hour;
    bool has_undecoded;
    bool may_overflow; /* A plain sum of weights or counts could. */
    const char *only;  /* NULL, or a further condition for the rows that statements read. */
    bool only_without_outline;

    struct jp_intern label_keys; /* Those that the query reads. */
    struct choice label_sets;
    struct jp_intern label_members; /* For each group, the pairs of its first label set. */

    struct jp_intern frames;
    struct jp_intern contents;

    /* Stacks come nearly sorted, so most of each is the same as in the one before. */
    uint32_t base;
    struct jp_buffer path;
    struct jp_buffer nodes;
};

/* Returns 1 if the id is the first of its group, and else 0 or a negative errno. */
static int choose(struct choice *choice, const struct stack_query *query, uint64_t id,
                  const json_t *fields, struct jp_labels labels)
{
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    stacks_put_group(query, fields, labels, &key);
    const uint32_t count = choice->keys.count;
    list_number(&choice->ids, id);
    list_number(&choice->groups,
                jp_intern(&choice->keys, key.failed ? "" : key.data, key.failed ? 0 : key.size));
    if (key.failed || choice->keys.failed)
        return -ENOMEM;
    const bool is_first = choice->keys.count > count;
    const size_t group_bytes = key.size + labels.size + (fields ? FIELDS_BYTES : 0);
    const int result =
        query_limits_hold(query->selection.limits, LISTED_BYTES + (is_first ? group_bytes : 0));
    return result == 0 ? is_first : result;
}

static void choice_free(struct choice *choice)
{
    jp_buffer_free(&choice->ids);
    jp_buffer_free(&choice->groups);
    jp_intern_free(&choice->keys);
}

static int choose_series(struct plan *plan, uint64_t id, json_t *fields)
{
    const int result = choose(&plan->series, plan->query, id, fields, (struct jp_labels){0});
    if (result <= 0)
        return result;
    return json_array_append(plan->members, fields) == 0 ? 0 : -ENOMEM;
}

static int keep_if_latest(struct plan *plan, const struct series *series)
{
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    const char *kind = jp_field_text(series->fields, "kind");
    jp_buffer_printf(&key, "%zu %s%s", strlen(kind), kind,
                     jp_field_text(series->fields, "processUuid"));
    if (key.failed)
        return -ENOMEM;
    const json_t *former = json_object_get(plan->latest, key.data);
    if (former && json_integer_value(json_array_get(former, 1)) > series->last_seq)
        return 0;
    const size_t bytes = former ? 0 : FIELDS_BYTES + key.size;
    json_t *entry =
        json_pack("[IIO]", (json_int_t)series->id, (json_int_t)series->last_seq, series->fields);
    if (json_object_set_new(plan->latest, key.data, entry) != 0)
        return -ENOMEM;
    return query_limits_hold(plan->query->selection.limits, bytes);
}

static int note_series(void *context, const struct series *series, struct jp_error *error)
{
    struct plan *plan = context;
    const int result = scan_note_kind(&plan->scan, series, plan->kinds, error);
    if (result != 0)
        return result;
    const json_t *kind = json_object_get(plan->kinds, jp_field_text(series->fields, "kind"));
    /* Records in a newer encoding are all fetched, to be counted as skipped. */
    if (json_is_true(json_object_get(kind, "level")) && series->encoding <= JP_PROFILE_ENCODING)
        return keep_if_latest(plan, series);
    return choose_series(plan, series->id, series->fields);
}

static int make_plan(struct plan *plan, struct jp_error *error)
{
    int result = scan_load_summaries(&plan->scan, error);
    if (result == 0)
        result = scan_series(&plan->scan, note_series, plan, error);
    const char *key;
    json_t *entry;
    json_object_foreach (plan->latest, key, entry) {
        const uint64_t id = (uint64_t)json_integer_value(json_array_get(entry, 0));
        list_number(&plan->level_ids, id);
        list_number(&plan->level_seqs, (uint64_t)json_integer_value(json_array_get(entry, 1)));
        if (result == 0)
            result = choose_series(plan, id, json_array_get(entry, 2));
    }
    return result;
}

static void plan_free(struct plan *plan)
{
    scan_free(&plan->scan);
    choice_free(&plan->series);
    json_decref(plan->members);
    json_decref(plan->kinds);
    json_decref(plan->latest);
    jp_buffer_free(&plan->level_ids);
    jp_buffer_free(&plan->level_seqs);
}

static struct select summing_select(const struct summing *summing)
{
    return scan_select(&summing->plan->scan);
}

/* Ends "transform(VALUE": the entry of `to` where `from` has the value, or else `otherwise`. */
static void put_mapping(struct select *select, const struct jp_buffer *from,
                        const struct jp_buffer *to, const char *otherwise)
{
    select_put(select, ", ");
    select_put_list(select, from);
    select_put(select, ", ");
    select_put_list(select, to);
    jp_buffer_printf(&select->sql, ", toUInt64(%s))", otherwise);
}

static void put_chosen_records(struct select *select, const struct summing *summing)
{
    const struct plan *plan = summing->plan;
    select_put_range(select);
    select_put(select, " AND " SERIES_ID " IN ");
    select_put_list(select, &plan->series.ids);
    if (json_object_size(plan->latest) > 0) {
        select_put(select, " AND seq = transform(" SERIES_ID);
        put_mapping(select, &plan->level_ids, &plan->level_seqs, "seq");
    }
    if (summing->writers.size > 0) {
        select_put(select, " AND arrival <= transform(writer");
        put_mapping(select, &summing->writers, &summing->arrivals, "0");
    }
}

/* The condition for the rows of `records` that count. */
static void put_seen(struct select *select, const struct summing *summing)
{
    put_chosen_records(select, summing);
    if (summing->only)
        jp_buffer_printf(&select->sql, " AND %s", summing->only);
    if (summing->only_without_outline) {
        select_put(select, " AND " WITHOUT_OUTLINE_BEGIN);
        put_chosen_records(select, summing);
        select_put(select, WITHOUT_OUTLINE_END);
    }
}

static void list_array(struct jp_buffer *list, struct wire_row *row)
{
    list->size = 0;
    for (uint64_t count = wire_count(row); count > 0 && !row->cut; count--)
        list_number(list, wire_number(row));
}

static int note_extent(void *context, struct wire_row *row, struct jp_error *error)
{
    struct summing *summing = context;
    list_array(&summing->writers, row);
    list_array(&summing->arrivals, row);
    list_array(&summing->scopes, row);
    summing->first_hour = (int64_t)wire_number(row) / SCHEMA_HOUR_MILLIS;
    summing->last_hour = (int64_t)wire_number(row) / SCHEMA_HOUR_MILLIS;
    summing->has_undecoded = wire_number(row) > 0;
    summing->may_overflow = wire_number(row) == INT64_MAX;
    const bool failed =
        summing->writers.failed || summing->arrivals.failed || summing->scopes.failed;
    return failed ? fail_for_memory(error) : 0;
}

static int find_extent(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put(&select, "SELECT maxMap([writer], [arrival]), groupUniqArray(scope),"
                        " min(age_millis), max(age_millis), countIf(empty(outline)), " CAPPED_SUM(
                            "magnitude") " FROM records WHERE ");
    put_seen(&select, summing);
    return select_run(&select, note_extent, summing, error);
}

/* Fetches the rows of put_seen(), and adds them to the tree. */
static int decode_records(const struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put(&select, "SELECT body FROM records FINAL PREWHERE ");
    put_seen(&select, summing);
    struct stack_merge merge = {.query = summing->query, .tree = summing->tree, .error = error};
    return stacks_finish(
        &merge, scan_read_records(&summing->plan->scan, &select, stacks_add_record, &merge, error));
}

/* The values that `label_set` has for the keys that the query reads, with commas between them. */
static void put_label_values(struct select *select, const struct summing *summing)
{
    for (uint32_t i = 0; i < summing->label_keys.count; i++) {
        select_put(select, i > 0 ? ", label_set[" : "label_set[");
        select_put_text(select, jp_intern_entry(&summing->label_keys, i));
        select_put(select, "]");
    }
}

static void put_label_set_id(struct select *select, const struct summing *summing)
{
    select_put(select, "cityHash64(");
    put_label_values(select, summing);
    select_put(select, ")");
}

static int note_label_set(void *context, struct wire_row *row, struct jp_error *error)
{
    struct summing *summing = context;
    const uint64_t id = wire_number(row);
    JP_AUTO_BUFFER struct jp_buffer pairs = {0};
    for (uint32_t i = 0; i < summing->label_keys.count; i++) {
        const char *key = jp_intern_entry(&summing->label_keys, i);
        const struct wire_text value = wire_text(row);
        jp_buffer_append(&pairs, key, strlen(key) + 1);
        jp_buffer_append(&pairs, value.data, strnlen(value.data, value.size));
        jp_buffer_append(&pairs, "", 1);
    }
    if (row->cut)
        return 0;
    if (pairs.failed)
        return -ENOMEM;
    const struct jp_labels labels = jp_labels_in(&pairs);
    if (!stacks_has_label_set(summing->query, labels))
        return 0;
    const int result = choose(&summing->label_sets, summing->query, id, NULL, labels);
    /* Label sets of different groups differ, so this one's number is that of its group. */
    if (result > 0)
        jp_intern(&summing->label_members, labels.pairs, labels.size);
    return summing->label_members.failed ? -ENOMEM : JP_MIN(result, 0);
}

static int choose_label_sets(struct summing *summing, struct jp_error *error)
{
    stacks_list_label_keys(summing->query, &summing->label_keys);
    if (summing->label_keys.failed || summing->label_keys.count == 0)
        return summing->label_keys.failed ? -ENOMEM : 0;
    AUTO_SELECT struct select select = summing_select(summing);
    select_put(&select, "SELECT DISTINCT ");
    put_label_set_id(&select, summing);
    select_put(&select, ", ");
    put_label_values(&select, summing);
    select_put(&select, " FROM records ARRAY JOIN label_sets AS label_set PREWHERE ");
    put_seen(&select, summing);
    return select_run(&select, note_label_set, summing, error);
}

/* The column `grp`: the group of the series in its upper half, and of the label set in its lower.
 */
static void put_group(struct select *select, const struct summing *summing)
{
    const struct choice *series = &summing->plan->series;
    select_put(select, "toUInt64(0)");
    if (series->keys.count > 1) {
        select_put(select, " + 4294967296 * transform(" SERIES_ID);
        put_mapping(select, &series->ids, &series->groups, "0");
    }
    if (summing->label_sets.keys.count > 1) {
        select_put(select, " + transform(");
        put_label_set_id(select, summing);
        put_mapping(select, &summing->label_sets.ids, &summing->label_sets.groups, "0");
    }
    select_put(select, " AS grp");
}

/* The node from which the stacks of a group grow. */
static uint32_t find_group_node(const struct summing *summing, uint64_t group)
{
    const struct jp_intern *members = &summing->label_members;
    const uint32_t number = (uint32_t)group;
    struct jp_labels labels = {0};
    if (number < members->count)
        labels = (struct jp_labels){jp_intern_entry(members, number),
                                    jp_intern_key_size(members, number)};
    return stacks_group_node(summing->query, json_array_get(summing->plan->members, group >> 32),
                             labels, summing->tree);
}

/*
 * A subquery with a row for each chosen label set of each record, or for each record if labels do
 * not matter. It has `grp`, the array `amounts`, and the array `ids` from the column of that name.
 */
static void put_samples(struct select *select, const struct summing *summing, const char *ids)
{
    const char *amounts = summing->query->use_samples ? "counts" : "weights";
    const bool reads_labels = summing->label_keys.count > 0;
    select_put(select, "(SELECT ");
    put_group(select, summing);
    if (reads_labels)
        jp_buffer_printf(&select->sql,
                         ", ids, amounts FROM records FINAL ARRAY JOIN label_sets AS label_set,"
                         " %s AS ids, %s AS amounts PREWHERE ",
                         ids, amounts);
    else
        jp_buffer_printf(&select->sql,
                         ", arrayFlatten(%s) AS ids, arrayFlatten(%s) AS amounts"
                         " FROM records FINAL PREWHERE ",
                         ids, amounts);
    put_seen(select, summing);
    if (reads_labels) {
        select_put(select, " WHERE ");
        put_label_set_id(select, summing);
        select_put(select, " IN ");
        select_put_list(select, &summing->label_sets.ids);
    }
    select_put(select, ")");
}

/* A subquery with the columns `id` and `content`. */
static void put_dictionary(struct select *select, const struct summing *summing,
                           enum dictionary_sort sort)
{
    jp_buffer_printf(
        &select->sql,
        "(SELECT id, content FROM dictionary WHERE scope IN (%s) AND hour BETWEEN %" PRId64
        " AND %" PRId64 " AND sort = %d)",
        summing->scopes.data, summing->first_hour, summing->last_hour, (int)sort);
}

static int note_frame(void *context, struct wire_row *row, struct jp_error *error)
{
    struct summing *summing = context;
    const uint64_t id = wire_number(row);
    const struct wire_text content = wire_text(row);
    if (row->cut || content.size == 0)
        return 0;
    const uint32_t number = jp_intern(&summing->frames, &id, sizeof(id));
    const uint32_t text = jp_intern(&summing->contents, content.data, content.size);
    if (summing->frames.failed || summing->contents.failed)
        return fail_for_memory(error);
    *(struct frame *)jp_intern_entry(&summing->frames, number) =
        (struct frame){id, text + 1, UNSET};
    return query_limits_hold(summing->query->selection.limits,
                             content.size + 2 * sizeof(struct frame));
}

/* Reads the names of all frames in the query's part of the dictionary. */
static int load_frames(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put(&select, "SELECT DISTINCT id, content FROM ");
    put_dictionary(&select, summing, DICTIONARY_FRAME);
    return select_run(&select, note_frame, summing, error);
}

/* The tree's frame. Returns 0, -ENOMEM or DICTIONARY_GAP. */
static int find_frame(struct summing *summing, uint64_t id, uint32_t *out, struct jp_error *error)
{
    const uint32_t number = jp_intern(&summing->frames, &id, sizeof(id));
    if (summing->frames.failed)
        return fail_for_memory(error);
    struct frame *frame = jp_intern_entry(&summing->frames, number);
    if (frame->content == 0)
        return DICTIONARY_GAP;
    if (frame->in_tree == UNSET) {
        const char *content = jp_intern_entry(&summing->contents, frame->content - 1);
        frame->in_tree =
            jp_call_tree_frame(summing->tree, content + 1, (enum jp_frame_type) * content);
    }
    *out = frame->in_tree;
    return 0;
}

static uint32_t add_no_stack(struct jp_call_tree *tree, uint32_t parent)
{
    return jp_call_tree_child(tree, parent,
                              jp_call_tree_frame(tree, JP_NO_STACK_FRAME, JP_FRAME_MARKER));
}

/* Moves `node` from the stack's base to its leaf. */
static int follow_path(struct summing *summing, struct wire_text path, uint32_t *node,
                       struct jp_error *error)
{
    const size_t depth = path.size / ID_BYTES;
    const size_t most = *node == summing->base ? JP_MIN(depth, summing->path.size / ID_BYTES) : 0;
    size_t shared = 0;
    while (shared < most && memcmp(path.data + shared * ID_BYTES,
                                   summing->path.data + shared * ID_BYTES, ID_BYTES) == 0)
        shared++;
    summing->base = *node;
    summing->path.size = 0;
    jp_buffer_append(&summing->path, path.data, path.size);
    summing->nodes.size = shared * sizeof(*node);
    if (shared > 0)
        *node = ((const uint32_t *)summing->nodes.data)[shared - 1];
    for (size_t at = shared; at < depth; at++) {
        uint32_t frame = 0;
        struct wire_row id = {path.data + at * ID_BYTES, path.data + path.size, false};
        const int result = find_frame(summing, wire_number(&id), &frame, error);
        if (result != 0)
            return result;
        *node = jp_call_tree_child(summing->tree, *node, frame);
        jp_buffer_append(&summing->nodes, node, sizeof(*node));
    }
    return summing->path.failed || summing->nodes.failed ? fail_for_memory(error) : 0;
}

static int add_sum(void *context, struct wire_row *row, struct jp_error *error)
{
    struct summing *summing = context;
    const uint64_t group = wire_number(row);
    const uint64_t value = wire_number(row);
    const bool has_stack = wire_number(row) != 0;
    const struct wire_text path = wire_text(row);
    if (row->cut)
        return 0;
    uint32_t node = find_group_node(summing, group);
    int result = 0;
    if (has_stack)
        result = path.size > 0 ? follow_path(summing, path, &node, error) : DICTIONARY_GAP;
    else if (!summing->query->sum_by)
        node = add_no_stack(summing->tree, node);
    if (result != 0)
        return result;
    if (jp_call_tree_failed(summing->tree))
        return fail_for_memory(error);
    jp_call_tree_add(summing->tree, node, value);
    return query_limits_check_tree(summing->query->selection.limits, summing->tree);
}

static int sum_labels(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put(&select, "SELECT grp, " CAPPED_SUM("amount") ", toUInt64(0), '' FROM ");
    put_samples(&select, summing, "stacks");
    select_put(&select, " ARRAY JOIN amounts AS amount GROUP BY grp");
    return select_run(&select, add_sum, summing, error);
}

static int sum_stacks(struct summing *summing, struct jp_error *error)
{
    const struct stack_query *query = summing->query;
    const bool has_groups = query->by || query->by_kind;
    const char *keys = has_groups ? "grp, stack" : "stack";
    AUTO_SELECT struct select select = summing_select(summing);
    jp_buffer_printf(&select.sql, "SELECT %s, total, toUInt64(stack != 0), ",
                     has_groups ? "grp" : "toUInt64(0)");
    if (query->depth > 0)
        jp_buffer_printf(&select.sql, "right(content, %" PRIu64 ") FROM ",
                         (uint64_t)query->depth * ID_BYTES);
    else
        select_put(&select, "content FROM ");
    put_dictionary(&select, summing, DICTIONARY_STACK);
    /* Each sum comes once, however often the dictionary holds its stack, or if it lacks it. */
    jp_buffer_printf(
        &select.sql,
        " AS spelled RIGHT ANY JOIN (SELECT %s, " CAPPED_SUM("amount") " AS total FROM ", keys);
    put_samples(&select, summing, "stacks");
    jp_buffer_printf(&select.sql, " ARRAY JOIN ids AS stack, amounts AS amount GROUP BY %s", keys);
    select_put(&select, ") AS sums ON spelled.id = sums.stack");
    return select_run(&select, add_sum, summing, error);
}

/*
 * Summing a flame graph from stems; see stems.h.
 *
 * ClickHouse sums the samples by stem, and each sum goes to its stem's node. That is exact for all
 * that the graph shows, unless a stack goes on from a node that is shown. The records that have
 * such a stem are then taken out again, and decoded. They are few, since a path that is wide enough
 * to be shown soon ceases to be cut.
 */

/* Of the stems or records that one statement lists. */
#define LIST_BYTES ((size_t)128 << 10)
#define KEY_BYTES ((size_t)4 << 10)
#define KEY_OVERHEAD_BYTES 24

struct branch {
    uint64_t id;
    uint64_t parent;
    uint64_t frame;
    /* The node of the group for which the branch was last used, and its own node under that. */
    uint32_t base;
    uint32_t node;
};

/* A stem from which stacks go on. */
struct stub {
    uint64_t id;
    uint32_t node;
    uint64_t value; /* Of its samples in the records that have not been decoded. */
};

#define STUB_KEY_BYTES (offsetof(struct stub, node) + sizeof(uint32_t))

struct stem_sum {
    struct summing *summing;
    struct jp_intern branches;
    struct jp_intern stubs;
    struct jp_buffer climbed; /* Scratch space, for the numbers of branches. */
    struct jp_intern records; /* The keys, as SQL, of those that are or will be decoded. */
    struct widths widths;
    bool takes_back;
};

static int note_branch(void *context, struct wire_row *row, struct jp_error *error)
{
    struct stem_sum *sum = context;
    const uint64_t id = wire_number(row);
    const struct wire_text content = wire_text(row);
    if (row->cut)
        return 0;
    const uint32_t count = sum->branches.count;
    const uint32_t number = jp_intern(&sum->branches, &id, sizeof(id));
    if (sum->branches.failed)
        return fail_for_memory(error);
    struct branch *branch = jp_intern_entry(&sum->branches, number);
    struct wire_row ids = {content.data, content.data + content.size, false};
    branch->parent = wire_number(&ids);
    branch->frame = wire_number(&ids);
    const size_t bytes = sizeof(*branch) + sizeof(struct stub);
    return number < count ? 0 : query_limits_hold(sum->summing->query->selection.limits, bytes);
}

static int load_branches(struct stem_sum *sum, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(sum->summing);
    select_put(&select, "SELECT id, content FROM ");
    put_dictionary(&select, sum->summing, DICTIONARY_BRANCH);
    return select_run(&select, note_branch, sum, error);
}

/* Lists the branches from a path up to the nearest that has a node, and gives that node. */
static int climb(struct stem_sum *sum, uint64_t id, uint32_t base, uint32_t *node)
{
    *node = base;
    sum->climbed.size = 0;
    for (uint32_t steps = 0; id != DICTIONARY_NO_STACK; steps++) {
        uint32_t number;
        if (steps == sum->branches.count ||
            !jp_intern_find(&sum->branches, &id, sizeof(id), &number))
            return DICTIONARY_GAP;
        const struct branch *branch = jp_intern_entry(&sum->branches, number);
        if (branch->node != 0 && branch->base == base) {
            *node = branch->node;
            break;
        }
        jp_buffer_append(&sum->climbed, &number, sizeof(number));
        id = branch->parent;
    }
    return 0;
}

static int find_node(struct stem_sum *sum, uint64_t stem, uint32_t base, uint32_t *node,
                     struct jp_error *error)
{
    struct jp_call_tree *tree = sum->summing->tree;
    if (stem == DICTIONARY_NO_STACK) {
        *node = add_no_stack(tree, base);
        return 0;
    }
    int result = climb(sum, stem & ~STEM_GOES_ON, base, node);
    const uint32_t *numbers = (const uint32_t *)sum->climbed.data;
    for (size_t i = sum->climbed.size / sizeof(*numbers); result == 0 && i-- > 0;) {
        struct branch *branch = jp_intern_entry(&sum->branches, numbers[i]);
        uint32_t frame = 0;
        result = find_frame(sum->summing, branch->frame, &frame, error);
        branch->base = base;
        branch->node = *node = jp_call_tree_child(tree, *node, frame);
    }
    return result;
}

static void count_stub(struct stem_sum *sum, uint64_t stem, uint32_t node, uint64_t value)
{
    const struct stub key = {.id = stem, .node = node};
    const uint32_t number = jp_intern(&sum->stubs, &key, STUB_KEY_BYTES);
    if (!sum->stubs.failed)
        ((struct stub *)jp_intern_entry(&sum->stubs, number))->value +=
            sum->takes_back ? -value : value;
}

static int note_stem(void *context, struct wire_row *row, struct jp_error *error)
{
    struct stem_sum *sum = context;
    struct jp_call_tree *tree = sum->summing->tree;
    const uint64_t group = wire_number(row);
    const uint64_t stem = wire_number(row);
    const uint64_t value = wire_number(row);
    if (row->cut)
        return 0;
    const uint32_t base = find_group_node(sum->summing, group);
    uint32_t node = 0;
    const int result = find_node(sum, stem, base, &node, error);
    if (result != 0)
        return result;
    if (stem & STEM_GOES_ON)
        count_stub(sum, stem, node, value);
    if (sum->stubs.failed || sum->climbed.failed || jp_call_tree_failed(tree))
        return fail_for_memory(error);
    if (!sum->takes_back)
        jp_call_tree_add(tree, node, value);
    else if (value <= jp_call_tree_node(tree, node)->self)
        jp_call_tree_node(tree, node)->self -= value;
    else
        return NEEDS_STACKS;
    return query_limits_check_tree(sum->summing->query->selection.limits, tree);
}

static int sum_stems(struct stem_sum *sum, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(sum->summing);
    const bool has_groups = sum->summing->query->by;
    jp_buffer_printf(&select.sql, "SELECT %s, stem, sum(amount) FROM ",
                     has_groups ? "grp" : "toUInt64(0)");
    put_samples(&select, sum->summing, "stems");
    jp_buffer_printf(&select.sql, " ARRAY JOIN ids AS stem, amounts AS amount GROUP BY %s",
                     has_groups ? "grp, stem ORDER BY grp" : "stem");
    /* Splitting the hash table pays only with far more keys than there are stems. */
    select_put(&select, " SETTINGS group_by_two_level_threshold = 1000000");
    return select_run(&select, note_stem, sum, error);
}

static int note_record(void *context, struct wire_row *row, struct jp_error *error)
{
    struct stem_sum *sum = context;
    const struct wire_text key = wire_text(row);
    if (row->cut)
        return 0;
    if (key.size > KEY_BYTES)
        return NEEDS_STACKS;
    const uint32_t count = sum->records.count;
    jp_intern(&sum->records, key.data, key.size);
    if (sum->records.failed)
        return fail_for_memory(error);
    const size_t bytes = sum->records.count > count ? key.size + KEY_OVERHEAD_BYTES : 0;
    return query_limits_hold(sum->summing->query->selection.limits, bytes);
}

static bool hides_weight(const struct stem_sum *sum, const struct stub *stub)
{
    return stub->value > 0 && widths_of(&sum->widths, stub->node) != NARROW;
}

/* Looks for the stems that hide weight, from `*next` on, as many as fit in one statement. */
static int find_records(struct stem_sum *sum, uint32_t *next, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer stems = {0};
    for (; *next < sum->stubs.count && stems.size < LIST_BYTES; ++*next) {
        const struct stub *stub = jp_intern_entry(&sum->stubs, *next);
        if (hides_weight(sum, stub))
            list_number(&stems, stub->id);
    }
    if (stems.failed || stems.size == 0)
        return stems.failed ? fail_for_memory(error) : 0;
    AUTO_SELECT struct select select = summing_select(sum->summing);
    select_put(&select, "SELECT concat('(unhex(''', hex(process), '''), ', toString(seq), ')')"
                        " FROM records PREWHERE ");
    put_seen(&select, sum->summing);
    jp_buffer_printf(&select.sql, " WHERE arrayExists(stem -> stem IN (%s), arrayFlatten(stems))",
                     stems.data);
    return select_run(&select, note_record, sum, error);
}

/* Puts whole stacks in the place of stems, for as many records from `*next` on as fit. */
static int replace_records(struct stem_sum *sum, uint32_t *next, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer condition = {0};
    for (; *next < sum->records.count && condition.size < LIST_BYTES; ++*next) {
        jp_buffer_puts(&condition, condition.size == 0 ? "(process, seq) IN [" : ",");
        jp_buffer_puts(&condition, jp_intern_entry(&sum->records, *next));
    }
    jp_buffer_puts(&condition, "]");
    if (condition.failed)
        return fail_for_memory(error);
    sum->takes_back = true;
    sum->summing->only = condition.data;
    int result = sum_stems(sum, error);
    if (result == 0)
        result = decode_records(sum->summing, error);
    sum->summing->only = NULL;
    return result;
}

static int take_round(struct stem_sum *sum, struct jp_error *error)
{
    uint32_t first_new = sum->records.count;
    int result = 0;
    for (uint32_t next = 0; result == 0 && next < sum->stubs.count;)
        result = find_records(sum, &next, error);
    while (result == 0 && first_new < sum->records.count)
        result = replace_records(sum, &first_new, error);
    /* Some record has been removed or superseded between the statements. */
    for (uint32_t i = 0; result == 0 && i < sum->stubs.count; i++)
        result = hides_weight(sum, jp_intern_entry(&sum->stubs, i)) ? NEEDS_STACKS : 0;
    return result;
}

static int refine(struct stem_sum *sum, struct jp_error *error)
{
    for (bool is_first = true;; is_first = false) {
        const uint64_t total = sum->widths.total;
        int result = widths_update(&sum->widths, sum->summing->tree, sum->summing->query);
        if (result < 0)
            return fail_for_memory(error);
        if (sum->widths.total == INT64_MAX || (!is_first && sum->widths.total != total))
            return NEEDS_STACKS;
        if (result == 0 || (result = take_round(sum, error)) != 0)
            return result;
    }
}

/* As exactly as `min_width_percent` asks. May return DICTIONARY_GAP or NEEDS_STACKS. */
static int sum_by_stems(struct summing *summing, struct jp_error *error)
{
    struct stem_sum sum = {
        .summing = summing,
        .branches = {.key_size = ID_BYTES, .entry_size = sizeof(struct branch)},
        .stubs = {.key_size = STUB_KEY_BYTES, .entry_size = sizeof(struct stub)},
    };
    int result = summing->may_overflow ? NEEDS_STACKS : load_branches(&sum, error);
    if (result == 0)
        result = sum_stems(&sum, error);
    if (result == 0)
        result = refine(&sum, error);
    jp_intern_free(&sum.branches);
    jp_intern_free(&sum.stubs);
    jp_intern_free(&sum.records);
    jp_buffer_free(&sum.climbed);
    free(sum.widths.of_node);
    return result;
}

/* Each is slower than the one before, and answers where that cannot. */
enum method {
    STEMS,
    SUMMED,
    DECODED
};

static int read_stacks(struct summing *summing, enum method method, struct jp_error *error)
{
    if (method == DECODED)
        return decode_records(summing, error);
    int result = find_extent(summing, error);
    if (result != 0 || summing->writers.size == 0)
        return result;
    if (summing->has_undecoded) {
        summing->only_without_outline = true;
        result = decode_records(summing, error);
        summing->only_without_outline = false;
    }
    if (result == 0)
        result = choose_label_sets(summing, error);
    if (result != 0 || (summing->label_keys.count > 0 && summing->label_sets.keys.count == 0))
        return result;
    if (summing->query->sum_by)
        return sum_labels(summing, error);
    result = load_frames(summing, error);
    if (result != 0)
        return result;
    return method == STEMS ? sum_by_stems(summing, error) : sum_stacks(summing, error);
}

static int attempt(const struct plan *plan, enum method method, struct jp_call_tree *tree,
                   struct jp_error *error)
{
    struct summing summing = {
        .plan = plan,
        .query = plan->query,
        .tree = tree,
        .frames = {.key_size = ID_BYTES, .entry_size = sizeof(struct frame)},
    };
    const int result = read_stacks(&summing, method, error);
    jp_buffer_free(&summing.writers);
    jp_buffer_free(&summing.arrivals);
    jp_buffer_free(&summing.scopes);
    jp_intern_free(&summing.label_keys);
    choice_free(&summing.label_sets);
    jp_intern_free(&summing.label_members);
    jp_intern_free(&summing.frames);
    jp_intern_free(&summing.contents);
    jp_buffer_free(&summing.path);
    jp_buffer_free(&summing.nodes);
    return result;
}

static int try_methods(const struct plan *plan, struct jp_call_tree *tree, struct jp_error *error)
{
    const struct stack_query *query = plan->query;
    const bool suits_stems = query->min_width_percent > 0 && !query->by_kind && query->depth == 0;
    enum method method = suits_stems ? STEMS : SUMMED;
    /* Stack ids leave lines out, which would make far more of them distinct. */
    if (query->lines && !query->sum_by)
        method = DECODED;
    const size_t skipped = query->selection.limits->skipped;
    for (;;) {
        const int result = attempt(plan, method, tree, error);
        if (method == DECODED || (result != DICTIONARY_GAP && result != NEEDS_STACKS))
            return result;
        method = method == STEMS && result == NEEDS_STACKS ? SUMMED : DECODED;
        query->selection.limits->skipped = skipped;
        jp_call_tree_free(tree);
        if (jp_call_tree_init(tree) != 0)
            return fail_for_memory(error);
    }
}

int clickhouse_read_stacks(struct source *source, const struct stack_query *query,
                           struct jp_call_tree *tree, struct jp_error *error)
{
    struct selection profiles = query->selection;
    profiles.type = "Profile";
    struct plan plan = {
        .scan = {(struct clickhouse_reader *)source, &profiles, NULL},
        .query = query,
        .members = json_array(),
        .kinds = json_object(),
        .latest = json_object(),
    };
    int result = make_plan(&plan, error);
    if (result == 0 && json_array_size(plan.members) > 0)
        result = try_methods(&plan, tree, error);
    plan_free(&plan);
    return result == -ENOMEM ? fail_for_memory(error) : result;
}
