/* One pass over the rollups and the raw records of a plan. Every reading is made of these. */
#pragma once

#include "rollup/plan.h"
#include "rollup/profile.h"
#include "rollup/reading.h"
#include "select/stacks.h"

/* A result over time has fewer slots than this, unless they are days. */
#define SWEEP_MAX_STEPS 400

struct sweep {
    struct plan plan;
    struct reading *reading;
    /* Reads a gap's raw records. */
    int (*read_gap)(struct source *source, const struct selection *selection, record_visitor visit,
                    void *context, struct jp_error *error);
    record_visitor visit;
    void *context;
    const struct rollup *batch; /* Those that are being read. */
    content_visitor judge; /* Optional, where no profiles are read. It fills a struct verdicts. */

    const struct stack_query *query; /* Of a reading of profiles: it says which labels are read. */
    bool skips_judging;              /* Rollups are visited whatever labels they have lost. */
    bool rounds_durations;           /* Those with coarse durations do not give way. */

    /* Of a reading of stacks. */
    struct stack_merge *merge;
    struct cuts *cuts; /* NULL where only totals are summed. */
};

/* Which of a plan's rollups give way to their inputs. */
struct verdicts {
    struct sweep *sweep;
    bool *must;
    bool *thin;
    size_t thin_count;
};

/* The widest scope whose rollups have every key of processes that is tested or read. */
struct plan sweep_make_plan(struct source *source, const struct selection *selection,
                            const char *by, struct jp_error *error);
/* The scope, or a narrower one if its rollups lack the key, which may be NULL. */
enum rollup_scope sweep_narrow_scope(enum rollup_scope scope, const char *key);

/*
 * Plans, visits all that is planned, and frees the plan. `visit` gets each rollup's content, with
 * the sweep as its context. Returns 0 or a negative errno, as does each function below with an int.
 */
int sweep_run(struct sweep *sweep, int64_t few, content_visitor visit);

/* The steps of that, for a reading that plans in its own way. */

/* Whether raw records alone are to be read, and nothing is to be said of any that are gone. */
bool sweep_needs_no_plan(const struct source *source, const struct selection *selection);
/* Plans with the longest slots that the reading can use, or with none if `few` records suffice. */
int sweep_choose_slots(struct sweep *sweep, int64_t few);
/* Runs the plan, once any rollups that cannot answer have given way. */
int sweep_settle_and_visit(struct sweep *sweep, content_visitor visit);
/* Visits the rollups and the plan's gaps, oldest first. */
int sweep_visit_all(struct sweep *sweep, struct rollup_list *rollups, content_visitor visit);

/* For a content_visitor. */

int sweep_read_profile(struct sweep *sweep, size_t index, const struct rollup_content *content,
                       struct stored_profile *out);
/* Whether the rollup's totals, or else its stacks, have lost a label that the query reads. */
bool sweep_lacks_label(const struct sweep *sweep, const struct stored_profile *profile,
                       bool of_totals);
/* For a rollup that no finer data can replace. Returns whether the query's filters can judge it. */
bool sweep_note_lost_labels(struct sweep *sweep, const struct stored_profile *profile);
/* Hands the sweep's visitor a record with these fields, which it completes, and this block. */
int sweep_visit_fields(struct sweep *sweep, const struct rollup *rollup, json_t *fields,
                       struct jp_block *block);
/* Takes the block. A level is its latest record, so it has that one's time. */
int sweep_visit_block(struct sweep *sweep, const struct rollup *rollup,
                      const struct profile_header *header, struct jp_block *block);
/* A whole content_visitor, for a reading that needs no stacks. */
int sweep_visit_totals(void *context, size_t index, const struct rollup_content *content);
