#include "query/listing.h"

#include "query/flags.h"
#include "select/process_exit.h"
#include "support/search.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define WITH_WARNINGS PROCESS_STATUSES

const char *const process_order_names[] = {"service", "name", "status",   "cpu",   "heap", "rss",
                                           "gc",      "cost", "warnings", "first", "last", NULL};

static int parse_status(const struct flag_use *use)
{
    const char *names[WITH_WARNINGS + 2] = {[WITH_WARNINGS] = "warnings"};
    memcpy((void *)names, (const void *)process_status_names, sizeof(process_status_names));
    const int index = parse_choice("status", use->value, names, use->error);
    if (index >= 0)
        use->query->listing.statuses |= 1U << index;
    return JP_MIN(index, 0);
}

static int parse_cause(const struct flag_use *use)
{
    const int index = parse_choice("cause", use->value, process_cause_names, use->error);
    if (index >= 0)
        use->query->listing.causes |= 1U << index;
    return JP_MIN(index, 0);
}

static int parse_offset(const struct flag_use *use)
{
    use->query->listing.offset = 0;
    if (strcmp(use->value, "0") == 0 || parse_count(use) == 0)
        return 0;
    return jp_fail(use->error, -EINVAL, "--offset takes a whole number from 0, not \"%.80s\"",
                   use->value);
}

int listing_parse_sort(const struct flag_use *use, const char *const *names)
{
    struct listing_request *request = &use->query->listing;
    request->descends = use->value[0] == '-';
    request->order = parse_choice("order", use->value + request->descends, names, use->error);
    return JP_MIN(request->order, 0);
}

const struct query_flag listing_flag_search = {
    "search", "WORDS", parse_search, .help = "only processes with each word in a name or label"};
const struct query_flag listing_flag_status = {
    "status", "STATUS", parse_status,
    .help = "live, vanished, stopped, exited or warnings; repeatable"};
const struct query_flag listing_flag_cause = {
    "cause", "CAUSE", parse_cause,
    .help = "why it ended, such as out_of_memory or memory_limit; repeatable"};
const struct query_flag listing_flag_offset = {
    "offset", "N", parse_offset, FIELD(uint32_t, listing.offset), .help = "leave out the first N"};
const struct query_flag listing_flag_limit = {"limit", "N", parse_count, FIELD(uint32_t, limit),
                                              .help = "list N at most"};

struct scan {
    const struct query *query;
    struct jp_buffer words; /* Each with its NUL. */
    struct jp_buffer names;
    listing_visitor visit;
    void *context;
};

static void put_name(struct jp_buffer *out, const char *first, const char *second)
{
    jp_buffer_puts(out, first);
    jp_buffer_puts(out, second);
    jp_buffer_puts(out, " ");
}

static void put_names(struct jp_buffer *out, const struct listed_process *process)
{
    const struct process_row *row = process->row;
    if (row->numbers[PROCESS_PID] > 0)
        jp_buffer_put_decimal(out, (uint64_t)row->numbers[PROCESS_PID]);
    else
        jp_buffer_printf(out, "%.8s", process_text(row, PROCESS_UUID));
    put_name(out, "@", process_text(row, PROCESS_HOST));
    put_name(out, "", process_status_names[process->status]);
    for (size_t i = PROCESS_SERVICE; i <= PROCESS_POD; i++) {
        if (row->texts[i])
            put_name(out, i == PROCESS_EXECUTOR ? "executor=" : "", row->texts[i]);
    }
    struct jp_labels labels = row->labels;
    for (struct jp_label label; jp_labels_next(&labels, &label);) {
        jp_buffer_puts(out, label.key);
        put_name(out, "=", label.value);
    }
}

/* Random digits hold most short words by chance, so only a long start of them counts. */
static bool starts_identifier(const struct process_row *row, const char *word)
{
    const size_t size = strlen(word);
    return size >= 8 && (strncasecmp(process_text(row, PROCESS_UUID), word, size) == 0 ||
                         strncasecmp(process_text(row, PROCESS_CONTAINER), word, size) == 0);
}

static bool has_words(struct scan *scan, const struct listed_process *process)
{
    scan->names.size = 0;
    put_names(&scan->names, process);
    for (size_t at = 0; at < scan->words.size && !scan->names.failed;) {
        const char *word = scan->words.data + at;
        if (!text_contains(scan->names.data, word) && !starts_identifier(process->row, word))
            return false;
        at += strlen(word) + 1;
    }
    return true;
}

static int visit_if_matching(void *context, const struct process_row *row)
{
    struct scan *scan = context;
    const struct listed_process process = {row, process_row_status(row, scan->query->now_millis)};
    const unsigned wanted = scan->query->listing.statuses;
    const unsigned own =
        1U << process.status | (row->texts[PROCESS_PROBLEMS] ? 1U << WITH_WARNINGS : 0);
    const unsigned causes = scan->query->listing.causes;
    if ((wanted && !(wanted & own)) ||
        (causes && !(causes & 1U << process_exit_cause(row, process.status))) ||
        (scan->words.size > 0 && !has_words(scan, &process)))
        return 0;
    return scan->names.failed ? -ENOMEM : scan->visit(scan->context, &process);
}

int listing_scan(const struct query *query, struct source *source, listing_visitor visit,
                 void *context, struct jp_error *error)
{
    struct scan scan = {.query = query, .visit = visit, .context = context};
    for (const char *at = query->search; at && *(at += strspn(at, " \t\r\n"));) {
        const size_t size = strcspn(at, " \t\r\n");
        jp_buffer_append(&scan.words, at, size);
        jp_buffer_append(&scan.words, "", 1);
        at += size;
    }
    const int result = scan.words.failed ? -ENOMEM
                                         : source->processes(source, &query->stacks.selection,
                                                             visit_if_matching, &scan, error);
    jp_buffer_free(&scan.words);
    jp_buffer_free(&scan.names);
    return result;
}

/* One that is not known is the least. */
static int compare_numbers(double a, double b)
{
    return isnan(a) || isnan(b) ? !isnan(a) - !isnan(b) : (a > b) - (a < b);
}

static double sort_number(const struct listed_process *process, enum process_order order)
{
    static const enum process_number plain[] = {
        [BY_NAME] = PROCESS_PID,        [BY_CPU] = PROCESS_CORES,
        [BY_HEAP] = PROCESS_HEAP_BYTES, [BY_RSS] = PROCESS_RSS_BYTES,
        [BY_GC] = PROCESS_PAUSE_MILLIS, [BY_WARNINGS] = PROCESS_PROBLEM_COUNT,
    };
    switch (order) {
    case BY_STATUS:
        return process->status;
    case BY_COST:
        return process_agent_cpu_share(process->row);
    case BY_SERVICE:
    case BY_FIRST:
        return (double)process->row->first_millis;
    case BY_LAST:
        return (double)process->row->last_millis;
    default:
        return process->row->numbers[plain[order]];
    }
}

static int compare_texts(const struct listed_process *a, const struct listed_process *b,
                         enum process_text text)
{
    return strcmp(process_text(a->row, text), process_text(b->row, text));
}

/* No two processes are equal, so that pages neither overlap nor leave any out. */
static int compare_processes(const void *left, const void *right, void *context)
{
    const struct listed_process *a = left;
    const struct listed_process *b = right;
    const struct shortlist *list = context;
    int order = list->order == BY_SERVICE ? compare_texts(a, b, PROCESS_SERVICE) : 0;
    if (order == 0)
        order = compare_numbers(sort_number(a, list->order), sort_number(b, list->order));
    if (order == 0 && list->order == BY_NAME)
        order = compare_texts(a, b, PROCESS_HOST);
    if (order != 0)
        return (order > 0) == list->descends ? -1 : 1;
    order = compare_numbers(sort_number(b, BY_FIRST), sort_number(a, BY_FIRST));
    return order != 0 ? order : compare_texts(a, b, PROCESS_UUID);
}

static void cut(struct shortlist *list, size_t length)
{
    while (list->count > length)
        free((void *)list->items[--list->count].row);
}

void shortlist_finish(struct shortlist *list)
{
    if (list->count > 1)
        qsort_r(list->items, list->count, sizeof(*list->items), compare_processes, list);
    list->is_full = list->count >= list->length;
    cut(list, list->length);
}

int shortlist_offer(struct shortlist *list, const struct listed_process *process,
                    struct query_limits *limits)
{
    if (list->length == 0 ||
        (list->is_full && compare_processes(process, &list->items[list->length - 1], list) > 0))
        return 0;
    if (list->count / 2 >= list->length)
        shortlist_finish(list);
    if (list->count == list->capacity) {
        const size_t capacity = 2 * list->capacity + 2;
        struct listed_process *items = reallocarray(list->items, capacity, sizeof(*items));
        if (!items)
            return -ENOMEM;
        list->items = items;
        list->capacity = capacity;
    }
    size_t size;
    const struct process_row *copy = process_row_copy(process->row, &size);
    if (!copy)
        return -ENOMEM;
    list->items[list->count++] = (struct listed_process){copy, process->status};
    return query_limits_hold(limits, size);
}

void shortlist_free(struct shortlist *list)
{
    cut(list, 0);
    free(list->items);
}

size_t listing_page_end(const struct query *query)
{
    return query->limit > 0 ? (size_t)query->listing.offset + query->limit : SIZE_MAX;
}

void listing_note_page(struct query *query, size_t listed, size_t total, const char *what)
{
    query->found = listed > 0;
    if (listed < total)
        jp_fail(&query->cut, 0, "listed %zu of %zu %s", listed, total, what);
}
