/*
 * A slot is built a scope at a time. Each pass sorts its inputs into groups, one for each rollup.
 * The sum of the inputs' digests tells which raw records a group covers. If the slot has a rollup
 * of just those already, from another scope or from its last build, that content serves again. So a
 * late batch costs only the rollups that it is in, and a service of one process only one.
 *
 * A build adds nothing to an earlier one. It depends on its inputs alone, so it can be interrupted,
 * repeated, or run by two collectors at once.
 */
#include "rollup/build.h"

#include "rollup/cluster_records.h"
#include "rollup/figures.h"
#include "rollup/list.h"
#include "rollup/profile_merge.h"
#include "rollup/slow_calls.h"
#include "select/process.h"
#include "select/query_limits.h"
#include "support/random_id.h"

#include <errno.h>

/* There is a rollup for each process, so these decide what a store can hold. */
#define PROCESS_NODES 4000
#define SHARED_NODES 16000
#define PROCESS_CALLS ((struct slow_list){.slowest = 20, .of_each_name = 3, .most = 100})
#define SHARED_CALLS ((struct slow_list){.slowest = 50, .of_each_name = 5, .most = 300})
/* Marks the fields of a level's rollup. Queries take each process's latest, so none is merged. */
#define LEVEL_FIELD "level"

struct build {
    struct source *source;
    struct jp_error *error;
    const struct survey *survey;
    int level;
    struct rollup_list old;     /* The slots' last build. */
    struct rollup_list made;    /* This one. */
    struct jp_intern old_index; /* Of struct coverage. */
    struct jp_intern made_index;
};

/* Which records a rollup covers, and where it is in a list. */
struct coverage {
    int64_t start_millis;
    uint64_t digest; /* A record has one type and kind, so this tells those apart too. */
    int64_t records;
    size_t index_plus_one;
};

#define COVERAGE_TABLE                                                         \
    ((struct jp_intern){.key_size = offsetof(struct coverage, index_plus_one), \
                        .entry_size = sizeof(struct coverage)})

struct input {
    uint32_t group;
    struct rollup rollup; /* Borrows from a list. A raw record is described as one too. */
    struct raw_entry raw;
};

/* One scope of a build. */
struct pass {
    struct build *build;
    enum rollup_scope scope;
    bool reads_raw;
    struct jp_buffer inputs;
    struct jp_intern keys;     /* Numbers the groups. */
    struct rollup_list groups; /* The rollup of each. */
    struct jp_buffer key;
    const json_t *keyed_fields; /* Those that `fields` and `fields_key` were made from. */
    json_t *fields;
    char *fields_key;

    /* While inputs are read: the group that is being merged, in one of two ways. */
    uint32_t group;
    struct profile_merge *profile;
    json_t *figures;
    struct slow_list calls; /* If it has room, it gives `figures` their one record. */
};

static int make_name(uint64_t *name, struct jp_error *error)
{
    const int64_t id = random_id(error);
    *name = (uint64_t)JP_MAX(id, 0);
    return (int)JP_MIN(id, 0);
}

static bool is_profile(const struct rollup *rollup)
{
    return strcmp(rollup->type, "Profile") == 0;
}

/* NULL when memory runs out. Valid until the next call. */
static struct coverage *find_coverage(struct jp_intern *index, const struct rollup *rollup)
{
    const struct coverage key = {rollup->start_millis, rollup->digest, rollup->records, 0};
    const uint32_t number = jp_intern(index, &key, index->key_size);
    return index->failed ? NULL : jp_intern_entry(index, number);
}

/* What the processes of a scope have in common. One whose identity is pending belongs with none. */
static json_t *shared_fields(json_t *fields, enum rollup_scope scope)
{
    if (scope == SCOPE_PROCESS || identity_is_pending(fields) ||
        json_object_get(fields, LEVEL_FIELD))
        return json_incref(fields);
    return json_pack("{sO* sO*}", "service",
                     scope < SCOPE_FLEET ? json_object_get(fields, "service") : NULL, "appId",
                     scope < SCOPE_SERVICE ? json_object_get(fields, "appId") : NULL);
}

static int add_input(struct pass *pass, struct input input)
{
    const struct rollup *part = &input.rollup;
    if (part->fields != pass->keyed_fields) {
        json_decref(pass->fields);
        free(pass->fields_key);
        pass->keyed_fields = part->fields;
        pass->fields = shared_fields(part->fields, pass->scope);
        pass->fields_key = json_dumps(pass->fields, JSON_COMPACT | JSON_SORT_KEYS);
    }
    if (!pass->fields_key)
        return -ENOMEM;
    const int64_t span = slot_span(pass->build->level);
    struct rollup fresh = *part;
    fresh.level = pass->build->level;
    fresh.start_millis = part->start_millis / span * span;
    fresh.narrowest = fresh.widest = pass->scope;
    fresh.fields = pass->fields;
    fresh.records = 0;
    fresh.digest = fresh.content = 0;
    fresh.is_sealed = false;

    pass->key.size = 0;
    jp_buffer_append(&pass->key, &fresh.start_millis, sizeof(fresh.start_millis));
    jp_labels_put(&pass->key, part->type, part->kind);
    jp_buffer_puts(&pass->key, pass->fields_key);
    input.group = pass->key.failed ? 0 : jp_intern(&pass->keys, pass->key.data, pass->key.size);
    jp_buffer_append(&pass->inputs, &input, sizeof(input));
    if (pass->key.failed || pass->keys.failed || pass->inputs.failed ||
        (input.group == rollup_list_count(&pass->groups) &&
         rollup_list_add(&pass->groups, &fresh) != 0))
        return -ENOMEM;
    struct rollup *group = rollup_list_at(&pass->groups, input.group);
    group->first_millis = JP_MIN(group->first_millis, part->first_millis);
    group->last_millis = JP_MAX(group->last_millis, part->last_millis);
    group->records += part->records;
    group->digest += part->digest;
    return 0;
}

static int mark_as_level(struct rollup *rollup)
{
    json_t *fields = json_copy(rollup->fields);
    json_decref(rollup->fields);
    rollup->fields = fields;
    return json_object_set(fields, LEVEL_FIELD, json_true()) == 0 ? 0 : -ENOMEM;
}

static int add_made(struct build *build, const struct rollup *rollup)
{
    struct coverage *coverage = find_coverage(&build->made_index, rollup);
    if (!coverage || rollup_list_add(&build->made, rollup) != 0)
        return -ENOMEM;
    coverage->index_plus_one = rollup_list_count(&build->made);
    return 0;
}

/* Gives the group the content of a rollup that covers the same records, if there is one. */
static int reuse_content(struct build *build, struct rollup *group)
{
    const struct coverage *in_made = find_coverage(&build->made_index, group);
    const struct coverage *in_old = find_coverage(&build->old_index, group);
    if (!in_made || !in_old)
        return -ENOMEM;
    if (in_made->index_plus_one > 0) {
        struct rollup *same = rollup_list_at(&build->made, in_made->index_plus_one - 1);
        if (same->narrowest == group->narrowest + 1) {
            json_decref(same->fields);
            same->fields = json_incref(group->fields);
            same->narrowest = group->narrowest;
            group->content = same->content;
        } else if (same->widest + 1 == group->widest) {
            same->widest = group->widest;
            group->content = same->content;
        }
        return 0;
    }
    if (in_old->index_plus_one == 0)
        return 0;
    const struct rollup *same = rollup_list_at(&build->old, in_old->index_plus_one - 1);
    group->content = same->content;
    const int result = json_object_get(same->fields, LEVEL_FIELD) ? mark_as_level(group) : 0;
    return result == 0 ? add_made(build, group) : result;
}

static int put_content(struct build *build, struct rollup *group,
                       const struct rollup_content *content)
{
    const int64_t end = group->start_millis + slot_span(group->level);
    group->oldest_millis = survey_sum(build->survey, group->start_millis, end).oldest_millis;
    int result = make_name(&group->content, build->error);
    if (result == 0)
        result = build->source->rollups->put(build->source, group, content, build->error);
    return result == 0 ? add_made(build, group) : result;
}

static int write_figures(struct pass *pass, const struct rollup *group, struct jp_buffer *out)
{
    if (pass->calls.most == 0)
        return figures_write(pass->figures, group->type, out);
    json_auto_t *record = NULL;
    const int result = slow_list_to_record(&pass->calls, &record);
    json_auto_t *times = json_pack("{sI sI}", "startMillis", (json_int_t)group->first_millis,
                                   "epochMillis", (json_int_t)group->last_millis);
    if (result != 0 || json_object_update(record, times) != 0 ||
        json_object_set(pass->figures, "", record) != 0)
        return -ENOMEM;
    return figures_write(pass->figures, group->type, out);
}

/* Stores the group that is being merged, which may have had no input, and starts on the next. */
static int finish_group(struct pass *pass)
{
    struct build *build = pass->build;
    struct rollup *group = rollup_list_at(&pass->groups, pass->group++);
    if (group->content != 0 || (!pass->profile && !pass->figures))
        return 0;
    JP_AUTO_BUFFER struct jp_buffer totals = {0};
    JP_AUTO_BUFFER struct jp_buffer stacks = {0};
    const struct stored_profile *profile =
        pass->profile ? profile_merge_finish(pass->profile) : NULL;
    int result = -ENOMEM;
    if (profile || pass->figures)
        result = profile ? stored_profile_write(profile, &totals, &stacks)
                         : write_figures(pass, group, &totals);
    if (result == 0 && profile && profile->header.is_level)
        result = mark_as_level(group);
    profile_merge_destroy(pass->profile);
    json_decref(pass->figures);
    slow_list_free(&pass->calls);
    pass->profile = NULL;
    pass->figures = NULL;
    const struct rollup_content content = {{totals.data, totals.size}, {stacks.data, stacks.size}};
    return result == 0 ? put_content(build, group, &content) : result;
}

static const struct input *input_at(const struct pass *pass, size_t index)
{
    return JP_ITEMS(pass->inputs, struct input) + index;
}

/* Makes the group of this input the one that is being merged. */
static int begin_input(struct pass *pass, const struct input *input)
{
    int result = 0;
    while (result == 0 && pass->group < input->group)
        result = finish_group(pass);
    if (result != 0 || pass->profile || pass->figures)
        return result;
    if (is_profile(&input->rollup))
        pass->profile =
            profile_merge_create(pass->scope == SCOPE_PROCESS ? PROCESS_NODES : SHARED_NODES);
    else
        pass->figures = json_object();
    if (strcmp(input->rollup.type, SLOW_CALLS_TYPE) == 0)
        pass->calls = pass->scope == SCOPE_PROCESS ? PROCESS_CALLS : SHARED_CALLS;
    return pass->profile || pass->figures ? 0 : -ENOMEM;
}

static int merge_record(void *context, size_t index, const struct jp_record *record)
{
    struct pass *pass = context;
    const int result = begin_input(pass, input_at(pass, index));
    if (result != 0)
        return result;
    if (pass->profile)
        return profile_merge_add_record(pass->profile, record, pass->build->error);
    if (pass->calls.most > 0)
        return slow_list_add(&pass->calls, record->json, false);
    /* An older collector has stored the types that it did not know without checking them. */
    struct jp_error ignored;
    return jp_record_validate(record, &ignored) == -EINVAL ? 0 : figures_add(pass->figures, record);
}

static int merge_calls(struct pass *pass, const struct rollup_content *content)
{
    json_auto_t *records = NULL;
    const int result = figures_read(content, &records, pass->build->error);
    return result == 0 ? slow_list_add(&pass->calls, json_array_get(records, 0), true) : result;
}

static int merge_content(void *context, size_t index, const struct rollup_content *content)
{
    struct pass *pass = context;
    const struct input *input = input_at(pass, index);
    struct rollup *group = rollup_list_at(&pass->groups, input->group);
    if (input->rollup.records == group->records)
        return put_content(pass->build, group, content);
    int result = begin_input(pass, input);
    if (result != 0)
        return result;
    if (pass->calls.most > 0)
        return merge_calls(pass, content);
    if (pass->figures)
        return figures_add_content(pass->figures, input->rollup.type, content, pass->build->error);
    AUTO_STORED_PROFILE struct stored_profile profile;
    result = stored_profile_read(&input->rollup, content, &profile, pass->build->error);
    return result == 0 ? profile_merge_add_rollup(pass->profile, &profile) : result;
}

/* The order within a group decides a frame's type, and where a large merge is pruned early. */
static int compare_inputs(const void *left, const void *right)
{
    const struct input *a = left;
    const struct input *b = right;
    if (a->group != b->group)
        return JP_COMPARE(a->group, b->group);
    return a->rollup.first_millis != b->rollup.first_millis
               ? JP_COMPARE(a->rollup.first_millis, b->rollup.first_millis)
               : JP_COMPARE(a->rollup.digest, b->rollup.digest);
}

static int read_inputs(struct pass *pass)
{
    struct source *source = pass->build->source;
    const size_t count = JP_LENGTH(pass->inputs, struct input);
    JP_AUTO_BUFFER struct jp_buffer wanted = {0};
    for (size_t i = 0; i < count; i++) {
        if (pass->reads_raw)
            jp_buffer_append(&wanted, &input_at(pass, i)->raw, sizeof(struct raw_entry));
        else
            jp_buffer_append(&wanted, &input_at(pass, i)->rollup, sizeof(struct rollup));
    }
    if (wanted.failed || count == 0)
        return wanted.failed ? -ENOMEM : 0;
    if (pass->reads_raw)
        return source->rollups->read_raw(source, JP_ITEMS(wanted, struct raw_entry), count,
                                         merge_record, pass, pass->build->error);
    return source->rollups->read(source, JP_ITEMS(wanted, struct rollup), count, true,
                                 merge_content, pass, pass->build->error);
}

/* Makes the rollups of the inputs that were added, and frees the pass. Passes on a failure. */
static int run_pass(struct pass *pass, int result)
{
    const size_t group_count = rollup_list_count(&pass->groups);
    for (size_t i = 0; result == 0 && i < group_count; i++)
        result = reuse_content(pass->build, rollup_list_at(&pass->groups, i));
    size_t kept = 0;
    for (size_t i = 0; result == 0 && i < JP_LENGTH(pass->inputs, struct input); i++) {
        if (rollup_list_at(&pass->groups, input_at(pass, i)->group)->content == 0)
            JP_ITEMS(pass->inputs, struct input)[kept++] = *input_at(pass, i);
    }
    pass->inputs.size = kept * sizeof(struct input);
    JP_SORT(pass->inputs, struct input, compare_inputs);
    if (result == 0)
        result = read_inputs(pass);
    while (result == 0 && pass->group < group_count)
        result = finish_group(pass);

    jp_buffer_free(&pass->inputs);
    jp_intern_free(&pass->keys);
    rollup_list_free(&pass->groups);
    jp_buffer_free(&pass->key);
    json_decref(pass->fields);
    free(pass->fields_key);
    profile_merge_destroy(pass->profile);
    json_decref(pass->figures);
    slow_list_free(&pass->calls);
    return result;
}

/* Merges those of the listed rollups that serve the scope `from`. */
static int merge_rollups(struct build *build, const struct rollup_list *list,
                         enum rollup_scope from, enum rollup_scope scope)
{
    struct pass pass = {.build = build, .scope = scope};
    int result = 0;
    for (size_t i = 0; result == 0 && i < rollup_list_count(list); i++) {
        const struct rollup *rollup = rollup_list_at(list, i);
        const bool has_scope = scope == SCOPE_PROCESS || !is_cluster_type(rollup->type);
        if (has_scope && rollup->narrowest <= from && from <= rollup->widest)
            result = add_input(&pass, (struct input){.rollup = *rollup});
    }
    return run_pass(&pass, result);
}

/* FNV-1a of the process, and then the finaliser of SplitMix64, so that sums do not collide. */
static uint64_t digest_record(const struct raw_entry *entry)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (const char *at = jp_field_text(entry->fields, "processUuid"); at && *at; at++)
        hash = (hash ^ (uint8_t)*at) * UINT64_C(0x100000001b3);
    hash += (uint64_t)entry->seq * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    hash = (hash ^ hash >> 27) * UINT64_C(0x94d049bb133111eb);
    return hash ^ hash >> 31;
}

struct raw_listing {
    struct pass pass;
    struct rollup_list records; /* Keeps what the inputs borrow. */
};

static int add_raw_input(void *context, const struct raw_entry *entry)
{
    struct raw_listing *listing = context;
    const struct rollup described = {.start_millis = entry->start_millis,
                                     .type = entry->type,
                                     .kind = entry->kind,
                                     .fields = entry->fields,
                                     .first_millis = entry->start_millis,
                                     .last_millis = entry->start_millis,
                                     .records = 1,
                                     .digest = digest_record(entry)};
    if (!is_profile(&described) && !figures_roll_up(entry->type))
        return 0;
    if (rollup_list_add(&listing->records, &described) != 0)
        return -ENOMEM;
    struct input input = {
        .rollup = *rollup_list_at(&listing->records, rollup_list_count(&listing->records) - 1),
        .raw = *entry};
    input.raw.type = input.rollup.type;
    input.raw.kind = input.rollup.kind;
    return add_input(&listing->pass, input);
}

/* The processes' rollups come from raw records, and each wider scope's from the one before. */
static int build_minutes(struct build *build, const struct slot *slots, size_t count)
{
    JP_AUTO_FREE int64_t *minutes = calloc(count, sizeof(*minutes));
    if (!minutes)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        minutes[i] = slots[i].start_millis;
    struct raw_listing listing = {.pass = {.build = build, .reads_raw = true}};
    int result = build->source->rollups->list_raw(build->source, minutes, count, add_raw_input,
                                                  &listing, build->error);
    result = run_pass(&listing.pass, result);
    rollup_list_free(&listing.records);
    for (enum rollup_scope scope = SCOPE_APPLICATION; result == 0 && scope <= SCOPE_FLEET; scope++)
        result = merge_rollups(build, &build->made, scope - 1, scope);
    return result;
}

/* Lists the rollups that the slots of `level` within these have now. */
static int list_within(struct build *build, const struct slot *slots, size_t count, int level,
                       struct rollup_list *out)
{
    JP_AUTO_BUFFER struct jp_buffer requests = {0};
    for (const struct slot *slot = slots; slot < slots + count; slot++) {
        const int64_t end = slot->start_millis + slot_span(slot->level);
        for (int64_t start = slot->start_millis; start < end; start += slot_span(level)) {
            const struct slot *built = survey_slot(build->survey, level, start);
            if (built)
                jp_buffer_append(&requests,
                                 &(struct slot_request){level, start, built->generation, false},
                                 sizeof(struct slot_request));
        }
    }
    const struct selection everything = {
        .from_millis = INT64_MIN, .to_millis = INT64_MAX, .limits = &(struct query_limits){0}};
    return rollup_list_fetch(out, build->source, &requests, &everything, ANY_SCOPE, build->error);
}

/* The widest scope comes first, so that a content that serves several has its larger size. */
static int build_longer(struct build *build, const struct slot *slots, size_t count)
{
    AUTO_ROLLUP_LIST struct rollup_list parts = {0};
    int result = list_within(build, slots, count, build->level - 1, &parts);
    for (int scope = SCOPE_FLEET; result == 0 && scope >= SCOPE_PROCESS; scope--)
        result = merge_rollups(build, &parts, (enum rollup_scope)scope, (enum rollup_scope)scope);
    return result;
}

static int index_old(struct build *build)
{
    for (size_t i = 0; i < rollup_list_count(&build->old); i++) {
        const struct rollup *rollup = rollup_list_at(&build->old, i);
        struct coverage *coverage = find_coverage(&build->old_index, rollup);
        if (!coverage)
            return -ENOMEM;
        coverage->index_plus_one = rollup->is_sealed ? coverage->index_plus_one : i + 1;
    }
    return 0;
}

static int compare_starts(const void *left, const void *right)
{
    const struct rollup *a = left;
    const struct rollup *b = right;
    return JP_COMPARE(a->start_millis, b->start_millis);
}

static int publish(struct build *build, struct slot *slots, size_t count)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < rollup_list_count(&build->old); i++) {
        if (rollup_list_at(&build->old, i)->is_sealed)
            result = rollup_list_add(&build->made, rollup_list_at(&build->old, i));
    }
    for (struct slot *slot = slots; result == 0 && slot < slots + count; slot++) {
        const struct slot *built = survey_slot(build->survey, slot->level, slot->start_millis);
        slot->has_sealed = built && built->has_sealed;
        result = make_name(&slot->generation, build->error);
    }
    if (result != 0)
        return result;
    JP_SORT(build->made.items, struct rollup, compare_starts);
    return build->source->rollups->publish(build->source, slots, count,
                                           JP_ITEMS(build->made.items, struct rollup),
                                           rollup_list_count(&build->made), build->error);
}

int build_slots(struct source *source, const struct survey *survey, struct slot *slots,
                size_t count, struct jp_error *error)
{
    struct build build = {.source = source,
                          .error = error,
                          .survey = survey,
                          .level = slots->level,
                          .old_index = COVERAGE_TABLE,
                          .made_index = COVERAGE_TABLE};
    int result = list_within(&build, slots, count, build.level, &build.old);
    if (result == 0)
        result = index_old(&build);
    if (result == 0)
        result = build.level == 0 ? build_minutes(&build, slots, count)
                                  : build_longer(&build, slots, count);
    if (result == 0)
        result = publish(&build, slots, count);
    rollup_list_free(&build.old);
    rollup_list_free(&build.made);
    jp_intern_free(&build.old_index);
    jp_intern_free(&build.made_index);
    return result == -ENOMEM ? jp_fail(error, result, "out of memory") : result;
}
