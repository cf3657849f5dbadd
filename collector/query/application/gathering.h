/* Reads what a selection has of applications: sums of its samples, and the records of its stages.
 */
#pragma once

#include "jvmpulse/model/call_tree.h"
#include "jvmpulse/model/kind.h"
#include "query/application/stages.h"
#include "query/query.h"

/* Room for a query's filters, and for those that narrow it to some applications. */
#define APPLICATION_MAX_FILTERS (QUERY_MAX_FILTERS + QUERY_IMPLIED_FILTERS + 32)

/*
 * The keys that samples are summed by. Each is a level of a tree, so those with the most values
 * come last: a stage then takes one node on each executor.
 */
enum sum_label {
    LABEL_KIND, /* As stacks_group_node() names it, such as "[wall/on_cpu]". */
    LABEL_APP_ID,
    LABEL_SERVICE,
    LABEL_JOB,
    LABEL_OPERATOR,
    LABEL_THREAD,
    LABEL_WAIT,
    LABEL_QUERY,
    LABEL_STAGE,
    LABEL_SUBTASK,
    LABEL_EXECUTOR,
    SUM_LABELS
};

struct sample_sum {
    const char *labels[SUM_LABELS]; /* "" where the samples have none. */
    uint64_t value;
};

/* Starts as zeros. */
struct gathering {
    struct jp_call_tree sums; /* A level for each label. */
    struct stages stages;
    json_t *identities; /* By key, the appId and service of each application that has stages. */
    /* Only from gather_once() with `leaf_kind`: by appId, service and stage, the innermost frames.
     */
    struct jp_call_tree leaves;
};

/* From a store. It replaces what has been gathered. */
int gather(struct gathering *gathering, struct source *source, const struct selection *selection,
           struct reading *reading, struct jp_error *error);
/*
 * From a store, for the stages of one application whose SparkStage lies outside the selection, as
 * it does for a filter on an executor. `whole` selects all of the application.
 */
int gather_names(struct gathering *gathering, struct source *source, const struct selection *whole,
                 const char *application, struct jp_error *error);

struct gathering_request {
    const struct selection *selection;
    struct gathering *out;
};

/*
 * Sees the records of that scan, whether they are selected or not: see visit_if_selected(). It is
 * not yet known which application will be chosen.
 */
struct scan_listener {
    record_visitor visit;
    void *context;
};

/* Does both for one or two selections, in the one scan that files allow. `leaf_kind` may be NULL.
 */
int gather_once(struct source *source, const struct gathering_request *requests, size_t count,
                const char *leaf_kind, struct scan_listener listener, struct jp_error *error);
void gathering_free(struct gathering *gathering);

/* The sums in turn. Start with `*position` at 0. False after the last. */
bool gathering_next_sum(const struct gathering *gathering, uint32_t *position,
                        struct sample_sum *out);
/* In jp_kinds; or JP_KIND_COUNT for a level, or a kind that is not declared. */
size_t sum_kind(const struct sample_sum *sum);
/* `application` has an appId and a service. */
bool sum_belongs_to(const struct sample_sum *sum, const json_t *application);

/*
 * Processes that have no appId belong together by service. So an application's key is appId=ID or
 * service=NAME, as its filter is. Overwrites `key`, and returns "" when memory runs out.
 */
const char *application_key(struct jp_buffer *key, const char *app_id, const char *service);
const char *application_key_of(struct jp_buffer *key, const json_t *fields);

/* The selection, for records other than profiles and for the index of processes. */
struct selection select_records(const struct selection *selection, const char *type,
                                struct filter filters[APPLICATION_MAX_FILTERS]);
