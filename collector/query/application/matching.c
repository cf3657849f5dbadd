/*
 * Matching goes through a list of rules, the strictest first. A rule groups the stages that are
 * still unmatched by some of their names, and pairs those of each group if it can tell how.
 */
#include "query/application/matching.h"

#include "select/query_limits.h"

#include <ctype.h>
#include <errno.h>

/* Operators are compared each with each, so only in groups of up to this many stages. */
#define MAX_COMPARED 64
#define LEAST_SHARED_OPERATORS 0.5
/* A word with this many digits is a date or an id. One with fewer may number a step. */
#define DIGITS_OF_AN_ID 4

enum name {
    ID,          /* Only if both sides are of one application. */
    DESCRIPTION, /* As it is. */
    PATTERN,     /* The description without its dates and ids. */
    CALL_SITE,
    PLACE, /* The call site without its line. */
    OPERATORS,
    NAMES
};

#define BIT(name) (1U << (name))

struct item {
    uint32_t names[NAMES]; /* In `texts`; 0 if it is not known. */
    bool is_base;
    int64_t line;
    int64_t order;
    int64_t task_count;
    struct matrix_row *row; /* NULL if a filter has left it out. */
    struct item *partner;
    bool is_by_order;
};

struct matcher {
    struct jp_intern texts;
    struct jp_buffer items;
    struct jp_buffer scratch;
    bool is_one_application;
};

/* The two sides of a group, each by line and then in the order in which they ran. */
struct group {
    const struct matcher *matcher;
    struct item **own;
    size_t own_count;
    struct item **base;
    size_t base_count;
};

static uint32_t keep(struct matcher *matcher, const char *text, size_t size)
{
    return size > 0 ? jp_intern(&matcher->texts, text, size) : 0;
}

static uint32_t keep_scratch(struct matcher *matcher)
{
    const uint32_t text = keep(matcher, matcher->scratch.data, matcher->scratch.size);
    matcher->scratch.size = 0;
    return text;
}

static size_t count_alphanumeric(const char *text)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]))
        size++;
    return size;
}

static size_t count_digits(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += isdigit((unsigned char)text[i]) != 0;
    return count;
}

static bool is_calendar_word(const char *word, size_t size)
{
    static const char *const words[] = {
        "january",   "february",  "march",   "april",    "may",      "june",   "july",
        "august",    "september", "october", "november", "december", "monday", "tuesday",
        "wednesday", "thursday",  "friday",  "saturday", "sunday"};
    for (size_t i = 0; i < JP_COUNT(words); i++) {
        if ((size == 3 || size == strlen(words[i])) && strncasecmp(word, words[i], size) == 0)
            return true;
    }
    return false;
}

/* Such as 2026-01-31T09:00, events_20260131 or a UUID. Returns its size. */
static size_t put_compound(struct jp_buffer *out, const char *text, bool has_calendar_word)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || (text[size] && strchr("-/:._", text[size])))
        size++;
    const bool is_id = has_calendar_word || count_digits(text, size) >= DIGITS_OF_AN_ID;
    for (const char *word = text; word < text + size;) {
        const size_t length = count_alphanumeric(word);
        const bool is_hex = length >= 4 && strspn(word, "0123456789abcdef") >= length;
        if (is_id && (count_digits(word, length) > 0 || is_hex || is_calendar_word(word, length)))
            jp_buffer_puts(out, "#");
        else
            jp_buffer_append(out, word, JP_MAX(length, 1));
        word += JP_MAX(length, 1);
    }
    return size;
}

static uint32_t keep_pattern(struct matcher *matcher, const char *description)
{
    /* Structured Streaming describes each of its batches with this. */
    static const char batch[] = "batch = ";
    bool has_calendar_word = false;
    for (const char *at = description; *at; at += JP_MAX(count_alphanumeric(at), 1))
        has_calendar_word |= is_calendar_word(at, count_alphanumeric(at));
    for (const char *at = description; *at;) {
        if (strncmp(at, batch, strlen(batch)) == 0)
            at += strlen(batch) + count_alphanumeric(at + strlen(batch));
        else if (isalnum((unsigned char)*at))
            at += put_compound(&matcher->scratch, at, has_calendar_word);
        else
            jp_buffer_append(&matcher->scratch, at++, 1);
    }
    return keep_scratch(matcher);
}

static void set_description(struct matcher *matcher, struct item *item, const char *description)
{
    item->names[DESCRIPTION] = keep(matcher, description, strlen(description));
    item->names[PATTERN] = keep_pattern(matcher, description);
}

/* A call site is "count at Job.java:31". A script's folder may be made anew for each run. */
static void set_call_site(struct matcher *matcher, struct item *item, const char *site)
{
    const char *colon = strrchr(site, ':');
    const bool has_line = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
    const char *end = has_line ? colon : site + strlen(site);
    const char *file = strstr(site, " at ");
    file = file && file + strlen(" at ") <= end ? file + strlen(" at ") : site;
    const char *slash = memrchr(file, '/', (size_t)(end - file));
    const char *base_name = slash ? slash + 1 : file;
    item->line = has_line ? strtoll(colon + 1, NULL, 10) : 0;
    for (enum name name = CALL_SITE; name <= PLACE; name++) {
        jp_buffer_append(&matcher->scratch, site, (size_t)(file - site));
        jp_buffer_append(&matcher->scratch, base_name,
                         name == PLACE ? (size_t)(end - base_name) : strlen(base_name));
        item->names[name] = keep_scratch(matcher);
    }
}

/* Flink SQL numbers the nodes of all its jobs in one series, as in "Calc[12]". */
static void set_operator_name(struct matcher *matcher, struct item *item, const char *name)
{
    item->names[CALL_SITE] = keep(matcher, name, strlen(name));
    for (const char *at = name; *at; at++) {
        const size_t digits = *at == '[' ? strspn(at + 1, "0123456789") : 0;
        jp_buffer_append(&matcher->scratch, at, 1);
        if (digits > 0 && at[1 + digits] == ']') {
            item->line = strtoll(at + 1, NULL, 10);
            at += digits;
        }
    }
    item->names[PLACE] = keep_scratch(matcher);
}

static void add_item(struct matcher *matcher, const struct matrix *matrix, struct item item,
                     const char *name, const struct stage *stage)
{
    const struct stages *stages = matrix_stages(matrix);
    if (stage) {
        item.order = stage->id;
        item.task_count = stage->task_count;
        set_description(matcher, &item, stages_text(stages, stage->description));
        set_call_site(matcher, &item, stages_text(stages, stage->call_site));
        item.names[OPERATORS] = keep(matcher, stages_text(stages, stage->operators),
                                     jp_intern_key_size(&stages->texts, stage->operators));
    } else if (!matrix_has_stages(matrix)) {
        set_description(matcher, &item, item.row->job);
        set_operator_name(matcher, &item, name);
    }
    if (matcher->is_one_application && matrix_has_stages(matrix))
        item.names[ID] = keep(matcher, name, strlen(name));
    jp_buffer_append(&matcher->items, &item, sizeof(item));
}

/* Stages that a filter on labels has left without a row still take their place in the order. */
static int add_items(struct matcher *matcher, struct matrix *matrix, const char *key, bool is_base)
{
    const struct stages *stages = matrix_stages(matrix);
    JP_AUTO_FREE bool *has_row = calloc(stages->table.count + 1, sizeof(*has_row));
    if (!has_row)
        return -ENOMEM;
    for (struct matrix_row *row = matrix->rows; row < matrix->rows + matrix->row_count; row++) {
        const struct item item = {.is_base = is_base, .order = row - matrix->rows, .row = row};
        add_item(matcher, matrix, item, row->name, row->stage);
        if (row->stage)
            has_row[row->stage - stages_at(stages, 0)] = true;
    }
    for (uint32_t i = 0; matrix_has_stages(matrix) && i < stages->table.count; i++) {
        const struct stage *stage = stages_at(stages, i);
        if (!has_row[i] && stage->is_selected &&
            strcmp(stages_text(stages, stage->application), key) == 0)
            add_item(matcher, matrix, (struct item){.is_base = is_base},
                     stages_text(stages, stage->name), stage);
    }
    return matcher->items.failed || matcher->texts.failed || matcher->scratch.failed ? -ENOMEM : 0;
}

static void pair(struct item *own, struct item *base, bool is_by_order)
{
    own->partner = base;
    own->is_by_order = is_by_order;
    base->partner = own;
}

static void pair_in_order(const struct group *group)
{
    for (size_t i = 0; i < JP_MIN(group->own_count, group->base_count); i++)
        pair(group->own[i], group->base[i], group->own_count + group->base_count > 2);
}

static int compare_orders(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left;
    const struct item *b = *(struct item *const *)right;
    return a->line != b->line ? JP_COMPARE(a->line, b->line) : JP_COMPARE(a->order, b->order);
}

static int compare_task_counts(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left;
    const struct item *b = *(struct item *const *)right;
    return a->line == b->line && a->task_count != b->task_count
               ? JP_COMPARE(a->task_count, b->task_count)
               : compare_orders(left, right);
}

static void sort_sides(const struct group *group, int (*compare)(const void *, const void *))
{
    qsort(group->own, group->own_count, sizeof(struct item *), compare);
    qsort(group->base, group->base_count, sizeof(struct item *), compare);
}

/*
 * Lines that have moved keep their order. The two inputs of a join are submitted in either order,
 * so where both runs have the same numbers of tasks, those decide.
 */
static void pair_equal_numbers(const struct group *group)
{
    if (group->own_count != group->base_count)
        return;
    sort_sides(group, compare_task_counts);
    bool have_equal_tasks = true;
    for (size_t i = 0; i < group->own_count; i++)
        have_equal_tasks &= group->own[i]->task_count == group->base[i]->task_count;
    if (!have_equal_tasks)
        sort_sides(group, compare_orders);
    pair_in_order(group);
}

/* A loop that has moved, and has run another number of times. */
static void pair_single_lines(const struct group *group)
{
    if (group->own[0]->line == group->own[group->own_count - 1]->line &&
        group->base[0]->line == group->base[group->base_count - 1]->line)
        pair_in_order(group);
}

static bool has_operator(const char *operators, const char *name)
{
    for (; *operators; operators += strlen(operators) + 1) {
        if (strcmp(operators, name) == 0)
            return true;
    }
    return false;
}

/* Most stages have these. */
static bool is_plumbing(const char *name)
{
    return strcmp(name, "Exchange") == 0 || strcmp(name, "AQEShuffleRead") == 0 ||
           strcmp(name, "Project") == 0;
}

/* Of the operators of both, the share that the other has too. */
static double share_operators(const struct matcher *matcher, const struct item *a,
                              const struct item *b)
{
    const char *const lists[] = {jp_intern_entry(&matcher->texts, a->names[OPERATORS]),
                                 jp_intern_entry(&matcher->texts, b->names[OPERATORS])};
    size_t all = 0;
    size_t shared = 0;
    for (size_t i = 0; i < JP_COUNT(lists); i++) {
        size_t seen = 0;
        for (const char *name = lists[i]; *name && seen++ < MAX_COMPARED;
             name += strlen(name) + 1) {
            const bool counts = !is_plumbing(name);
            all += counts;
            shared += counts && has_operator(lists[1 - i], name);
        }
    }
    return all > 0 ? (double)shared / (double)all : 0;
}

/* NULL unless one of `others` shares enough, and more than any other. */
static struct item *find_closest(const struct matcher *matcher, const struct item *item,
                                 struct item *const *others, size_t count)
{
    struct item *closest = NULL;
    double most = 0;
    for (size_t i = 0; i < count; i++) {
        const double share = share_operators(matcher, item, others[i]);
        if (share >= most)
            closest = share > most ? others[i] : NULL;
        most = JP_MAX(most, share);
    }
    return most >= LEAST_SHARED_OPERATORS ? closest : NULL;
}

/* A plan that has changed, as when another kind of join is chosen. */
static void pair_similar_plans(const struct group *group)
{
    for (size_t i = 0; group->own_count + group->base_count <= MAX_COMPARED && i < group->own_count;
         i++) {
        struct item *own = group->own[i];
        struct item *base = find_closest(group->matcher, own, group->base, group->base_count);
        if (own && base && find_closest(group->matcher, base, group->own, group->own_count) == own)
            pair(own, base, false);
    }
}

static bool all_lack(struct item *const *items, size_t count, enum name name)
{
    while (count > 0 && items[count - 1]->names[name] == 0)
        count--;
    return count == 0;
}

static bool one_side_lacks(const struct group *group, enum name name)
{
    return all_lack(group->own, group->own_count, name) ||
           all_lack(group->base, group->base_count, name);
}

static void pair_without_driver(const struct group *group)
{
    if (!one_side_lacks(group, CALL_SITE) || group->own_count != group->base_count)
        return;
    for (size_t i = 0; i < group->own_count; i++)
        group->own[i]->line = group->base[i]->line = 0;
    sort_sides(group, compare_orders);
    pair_in_order(group);
}

static void pair_without_description(const struct group *group)
{
    if (one_side_lacks(group, DESCRIPTION))
        pair_equal_numbers(group);
}

static const struct rule {
    unsigned equal; /* The names that a group has in common. One of them must be known. */
    unsigned known; /* All of these must be. */
    void (*pair)(const struct group *group);
} rules[] = {
    {BIT(ID), 0, pair_in_order},
    {BIT(DESCRIPTION) | BIT(PLACE) | BIT(OPERATORS), 0, pair_equal_numbers},
    {BIT(DESCRIPTION) | BIT(CALL_SITE) | BIT(OPERATORS), BIT(CALL_SITE), pair_in_order},
    {BIT(PATTERN) | BIT(PLACE) | BIT(OPERATORS), 0, pair_equal_numbers},
    {BIT(PATTERN) | BIT(CALL_SITE) | BIT(OPERATORS), BIT(CALL_SITE), pair_in_order},
    {BIT(PATTERN) | BIT(PLACE) | BIT(OPERATORS), BIT(PLACE), pair_single_lines},
    {BIT(PATTERN) | BIT(OPERATORS), BIT(PATTERN) | BIT(OPERATORS), pair_equal_numbers},
    {BIT(PATTERN) | BIT(PLACE), BIT(OPERATORS), pair_similar_plans},
    {BIT(DESCRIPTION), 0, pair_without_driver},
    {BIT(PATTERN), 0, pair_without_driver},
    {BIT(PLACE) | BIT(OPERATORS), BIT(PLACE), pair_without_description},
};

static int compare_names(const struct rule *rule, const struct item *a, const struct item *b)
{
    for (size_t name = 0; name < NAMES; name++) {
        if (rule->equal & BIT(name) && a->names[name] != b->names[name])
            return JP_COMPARE(a->names[name], b->names[name]);
    }
    return 0;
}

static int compare_for_rule(const void *left, const void *right, void *rule)
{
    const struct item *a = *(struct item *const *)left;
    const struct item *b = *(struct item *const *)right;
    int order = compare_names(rule, a, b);
    if (order == 0)
        order = JP_COMPARE(a->is_base, b->is_base);
    return order != 0 ? order : compare_orders(left, right);
}

static bool is_eligible(const struct rule *rule, const struct item *item)
{
    unsigned known = 0;
    for (size_t name = 0; name < NAMES; name++)
        known |= item->names[name] != 0 ? BIT(name) : 0;
    return !item->partner && (known & rule->equal) != 0 && (known & rule->known) == rule->known;
}

/* `open` has room for every item. */
static int apply(const struct matcher *matcher, const struct rule *rule, struct item **open,
                 struct query_limits *limits)
{
    size_t count = 0;
    for (size_t i = 0; i < JP_LENGTH(matcher->items, struct item); i++) {
        if (is_eligible(rule, JP_ITEMS(matcher->items, struct item) + i))
            open[count++] = JP_ITEMS(matcher->items, struct item) + i;
    }
    qsort_r(open, count, sizeof(struct item *), compare_for_rule, (void *)rule);
    for (size_t start = 0, end = 0; start < count; start = end) {
        size_t own = 0;
        for (; end < count && compare_names(rule, open[start], open[end]) == 0; end++)
            own += !open[end]->is_base;
        if (own == 0 || own == end - start)
            continue;
        rule->pair(
            &(struct group){matcher, open + start, own, open + start + own, end - start - own});
        if (query_limits_check_time(limits) != 0)
            return -E2BIG;
    }
    return 0;
}

static bool agree(const struct item *item, enum name name)
{
    return item->names[name] != 0 && item->names[name] == item->partner->names[name];
}

static void note_match(const struct item *item)
{
    item->row->is_matched = true;
    if (item->is_base)
        return;
    item->row->counterpart = item->partner->row;
    item->row->evidence = agree(item, ID) << BY_ID | agree(item, PATTERN) << BY_DESCRIPTION |
                          agree(item, PLACE) << BY_CALL_SITE |
                          agree(item, OPERATORS) << BY_OPERATORS | item->is_by_order << BY_ORDER;
}

static void matcher_free(struct matcher *matcher)
{
    jp_intern_free(&matcher->texts);
    jp_buffer_free(&matcher->items);
    jp_buffer_free(&matcher->scratch);
}

int match_rows(struct matrix *matrix, struct matrix *base)
{
    JP_AUTO_BUFFER struct jp_buffer own_key = {0};
    JP_AUTO_BUFFER struct jp_buffer base_key = {0};
    const json_t *application = application_chosen(&matrix->choice);
    const char *key = application_key_of(&own_key, application);
    const char *other = application_key_of(&base_key, application_chosen(&base->choice));
    /* Without an appId, two runs of a service would seem to be one. */
    struct matcher matcher __attribute__((cleanup(matcher_free))) = {
        .is_one_application = strcmp(key, other) == 0 && *jp_field_text(application, "appId")};
    jp_intern(&matcher.texts, "", 0);
    int result =
        own_key.failed || base_key.failed ? -ENOMEM : add_items(&matcher, matrix, key, false);
    if (result == 0)
        result = add_items(&matcher, base, other, true);
    const size_t count = JP_LENGTH(matcher.items, struct item);
    JP_AUTO_FREE struct item **open = calloc(count + 1, sizeof(struct item *));
    if (!open)
        return -ENOMEM;
    for (size_t i = 0; result == 0 && i < JP_COUNT(rules); i++)
        result = apply(&matcher, &rules[i], open, matrix->choice.selection.limits);
    for (size_t i = 0; result == 0 && i < count; i++) {
        const struct item *item = JP_ITEMS(matcher.items, struct item) + i;
        if (item->partner && item->row)
            note_match(item);
    }
    return result;
}
