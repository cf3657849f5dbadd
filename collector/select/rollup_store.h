/*
 * What a store keeps of rollups. It keeps and selects them, and never looks inside one: the files
 * in rollup/ decide what is built and what a query reads. docs/rollups.md describes the whole.
 *
 * Time is cut into slots, at several resolutions. A record belongs to the slots that hold its
 * start_millis. A one-minute slot is built from its raw records, and a longer one from the rollups
 * of the slots inside it: those are its inputs. All rollups of a slot are replaced at once.
 */
#pragma once

#include "jvmpulse/formats/record.h"

struct selection;
struct source;

/* Each span divides the next, and slots start at multiples of their span since 1970 UTC. */
#define ROLLUP_LEVELS 5
#define ROLLUP_MINUTE_MILLIS INT64_C(60000)
struct rollup_level {
    const char *name; /* As users see it, such as "10m". */
    int64_t span_millis;
};
extern const struct rollup_level rollup_levels[ROLLUP_LEVELS];

/* Which processes a rollup merges. Each scope is a partition of all the slot's records. */
enum rollup_scope {
    SCOPE_PROCESS,     /* The records of a process that describe it alike. */
    SCOPE_APPLICATION, /* The same service and appId. */
    SCOPE_SERVICE,
    SCOPE_FLEET,
};

/* A minute in which raw records start. */
struct minute {
    int64_t start_millis;
    /*
     * Grows, by about the number of records, with each batch that adds one to the minute, and never
     * falls. A reader that sees it grown can also see those records.
     */
    int64_t changes;
    /* The least of their ages' starts, which retention tests. */
    int64_t oldest_millis;
    int64_t bytes; /* Of the raw records that are left, if the survey `has_bytes`. */
};

/* A slot that has been built. It is current while `changes` is the sum of its minutes'. */
struct slot {
    int level;
    int64_t start_millis;
    int64_t changes;
    int64_t oldest_millis; /* The least of its minutes'. The slot goes once that is too old. */
    uint64_t generation;   /* Names this build of it. Random, and from 1 to INT64_MAX. */
    bool has_sealed;       /* Whether any of its rollups is sealed. */
    int64_t bytes;         /* Of its rollups, if the survey `has_bytes`. publish() ignores it. */
};

/*
 * A rollup without its content.
 *
 * To make room, a store may seal a current slot: in one step it marks all the slot's rollups as
 * sealed, and removes the raw records and the rollups of the shorter slots inside it. Those slots
 * and their minutes stay, with their `changes`. A sealed rollup is then the only copy of what it
 * holds, so each later build of the slot keeps it, beside the rollups of records that came late.
 * The store must go on treating the records that it removed as duplicates.
 */
struct rollup {
    int level;
    int64_t start_millis;  /* Of its slot. */
    int64_t oldest_millis; /* Of its slot too, for put() alone. */
    const char *type;
    const char *kind; /* "" but for a Profile. */
    /* It serves the scopes from one to the other: a service of one process needs one rollup. */
    enum rollup_scope narrowest;
    enum rollup_scope widest;
    /*
     * The fields that selection_judge() reads, as far as its records have them in common. Rollups
     * may share the object, so a visitor may keep a reference but must not change it.
     */
    json_t *fields;
    int64_t first_millis; /* The earliest and the latest start_millis of its records. */
    int64_t last_millis;
    int64_t records;
    uint64_t digest;  /* The sum of its records' digests, so equal records give equal digests. */
    uint64_t content; /* Names its content within the slot. Random, and from 1 to INT64_MAX. */
    bool is_sealed;
};

/* The bytes of a rollup. Most queries need only the first part. */
struct rollup_content {
    struct jp_span totals;
    struct jp_span stacks; /* Empty where it was not asked for. */
};

/* The field in which a record that stands for several says so. */
#define ROLLUP_FIELD "rollup"

#define ROLLUP_DAMAGED "a stored rollup is damaged"

/* A raw record without its content. */
struct raw_entry {
    const char *type;
    const char *kind; /* "" but for a Profile. */
    json_t *fields; /* As in a rollup. Records that describe their process alike should share it. */
    int64_t start_millis;
    int64_t seq;
    int64_t id; /* For the store's own use in read_raw(). */
};

/* Asks for the rollups of a slot, as it was built in that generation or later. */
struct slot_request {
    int level;
    int64_t start_millis;
    uint64_t generation;
    bool only_sealed;
};

#define ANY_SCOPE (-1)

/* A visitor borrows its arguments. A result other than 0 ends the call, which returns it. */
typedef int (*rollup_visitor)(void *context, const struct rollup *rollup);
typedef int (*content_visitor)(void *context, size_t index, const struct rollup_content *content);
typedef int (*raw_entry_visitor)(void *context, const struct raw_entry *entry);
typedef int (*raw_visitor)(void *context, size_t index, const struct jp_record *record);

/* Starts as zeros. The buffers are in any order. */
struct survey {
    struct jp_buffer minutes; /* Of struct minute. */
    struct jp_buffer slots;   /* Of struct slot, at most one for each level and start. */
    /* Retention hides what is older, so a slot whose oldest_millis is lower is not to be used. */
    int64_t oldest_millis;
    /* The store has yet to count the minutes of an older version's records. It lists nothing. */
    bool is_incomplete;
    bool has_bytes; /* Optional. The minutes and the slots say about how much disk they take. */
};

/*
 * Each returns 0 or a negative errno, with the cause in `error`. The arrays can have hundreds of
 * thousands of entries. A visitor may call put(), but none of the others.
 */
struct rollup_store {
    /* Lists the minutes and the slots that start in [from, to). It reads the slots first. */
    int (*survey)(struct source *source, int64_t from_millis, int64_t to_millis, struct survey *out,
                  struct jp_error *error);
    /*
     * Visits, in any order, the rollups of those slots that serve the scope, have the selection's
     * type and kind, and pass selection_judge(), which also completes their fields. The selection's
     * times do not count. No slot changes or is sealed halfway through the call.
     */
    int (*list)(struct source *source, const struct slot_request *slots, size_t count,
                const struct selection *selection, int scope, rollup_visitor visit, void *context,
                struct jp_error *error);
    /*
     * Visits the contents of listed rollups in the array's order. A content outlasts its
     * replacement by some minutes. One that a limit has removed since it was listed is left out.
     */
    int (*read)(struct source *source, const struct rollup *rollups, size_t count, bool with_stacks,
                content_visitor visit, void *context, struct jp_error *error);

    /* The rest is for the compactor. */

    /*
     * Visits, in any order and once each, the raw records of these minutes, which are in ascending
     * order. identity_complete() has been applied to their fields.
     */
    int (*list_raw)(struct source *source, const int64_t *minutes, size_t count,
                    raw_entry_visitor visit, void *context, struct jp_error *error);
    /* Visits listed records in the array's order, and leaves out those that are gone. */
    int (*read_raw)(struct source *source, const struct raw_entry *entries, size_t count,
                    raw_visitor visit, void *context, struct jp_error *error);
    /*
     * Stores a rollup's content, which read() finds from then on. It need not be durable before
     * publish(). If no published rollup comes to name it, the store removes it in time.
     */
    int (*put)(struct source *source, const struct rollup *rollup,
               const struct rollup_content *content, struct jp_error *error);
    /*
     * Makes these the rollups of their slots, each slot all at once. The rollups are in the order
     * of their slots. Of two builds of one slot, the one with more `changes` wins. A store must not
     * seal anything between the survey that a build starts from and this call.
     */
    int (*publish)(struct source *source, const struct slot *slots, size_t slot_count,
                   const struct rollup *rollups, size_t rollup_count, struct jp_error *error);
    /*
     * Optional, where collectors share a store: how many are compacting, and this one's place among
     * them, from 0. It only divides the work, and may be out of date.
     */
    int (*peers)(struct source *source, int *place, int *count, struct jp_error *error);
};
