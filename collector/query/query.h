/*
 * The query engine: parameters become a request, and a request over a source gives a typed result.
 * The files in render/ write the results, and each ends with the declaration of its query.
 */
#pragma once

#include "jvmpulse/buffer.h"
#include "rollup/record_reading.h"
#include "rollup/stack_reading.h"
#include "select/query_limits.h"
#include "select/source.h"

#define QUERY_MAX_FILTERS 256
#define QUERY_IMPLIED_FILTERS 3 /* See calls.h. */
#define NO_BOUND (-1)

struct query;

/* One use of a flag, for its parser. */
struct flag_use {
    struct query *query;
    const char *name;
    char *value; /* It lives as long as the query. */
    void *field; /* In the query; see struct query_flag. */
    struct jp_error *error;
};

struct query_flag {
    const char *name;
    const char *placeholder; /* NULL for a switch. */
    int (*parse)(const struct flag_use *use);
    size_t field; /* For a parser that serves several flags: the offset of what it sets. */
    const char *help;
    /* In place of `help`, for a text that lists what a table declares. */
    void (*put_help)(struct jp_buffer *out);
};

/* Writes a query's result, and reads nothing else. Returns as run() does, below. */
typedef int query_renderer(const void *result, FILE *out, struct jp_error *error);

/*
 * A collector does not know by what URL it is asked. So a line that suggests a command starts as
 * COMMAND_START "NAME " COMMAND_SOURCE, and the command line puts its own sources there.
 */
#define COMMAND_START "  jvmpulse "
#define COMMAND_SOURCE "SOURCE"

#define CONTENT_TEXT "text/plain; charset=utf-8"
#define CONTENT_JSON "application/json"

struct query_format {
    const char *name;
    const char *content_type;
    query_renderer *render;
    int view;              /* What the result must hold, for a query whose header lists views. */
    const char *file_name; /* Of an export, which a collector serves as a download; else NULL. */
    bool is_binary;
};

/* The declaration of a query. Its command, help, HTTP route and metric all come from here. */
struct query_type {
    const char *name;
    const char *summary;
    const char *record_type; /* What it reads; NULL for every type. */
    bool reads_collapsed;    /* It also reads collapsed-stack files. */
    bool has_baseline;       /* It takes a second source. */
    bool has_no_time_limit;
    bool prints_commands; /* Its text suggests commands; see COMMAND_SOURCE. */

    /* The macros below make these lists, and end each with a NULL or an entry with no name. */
    const struct query_flag *const *flags;
    /* Optional, for a query that reads no profiles: the keys of samples that it takes. */
    const char *const *keys;
    const struct query_format *formats; /* The first is the default. */
    const char *const *examples;        /* Arguments, for the help. */

    /* Optional. Checks the flags against each other, and fills in defaults. */
    int (*prepare)(struct query *query, struct jp_error *error);
    /*
     * Fills `result`, which starts as zeros, and sets query->found. The result may borrow from the
     * query and the source. Returns 0 or a negative errno; -ENOMEM needs no text.
     */
    int (*run)(struct query *query, struct source *source, void *result, struct jp_error *error);
    size_t result_size;
    /* Optional. Frees what the result holds, whether or not run() succeeded. */
    void (*free_result)(void *result);
    /* Optional. Sets query->notice where processes were selected, and still nothing was found. */
    int (*explain_empty)(struct query *query, struct source *source, struct jp_error *error);
};

#define FLAGS(...) ((const struct query_flag *const[]){__VA_ARGS__, NULL})
#define FORMATS(...) ((const struct query_format[]){__VA_ARGS__, {0}})
#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define EXAMPLES(...) ((const char *const[]){__VA_ARGS__, NULL})

enum frame_order {
    ORDER_DEFAULT,
    ORDER_SELF,
    ORDER_TOTAL,
    ORDER_NAME,
    ORDER_CHANGE,
};

/* What a diff scales its baseline by. */
enum scaling {
    SCALE_TOTAL,
    SCALE_TIME,
    SCALE_NONE,
};

/* For lists of processes and of their groups (see listing.h), and of labels. */
struct listing_request {
    int order; /* Among the query's own names for `--sort`. */
    bool descends;
    uint32_t offset;
    unsigned statuses; /* A bit for each name that `--status` takes; 0 for any. */
    unsigned causes;   /* The same for `--cause`. */
    bool is_brief;
    uint32_t members;
    const char *key; /* For labels: the only one to list, or NULL. */
};

/*
 * A request and its outcome. To use another query's result, a query copies its own struct, changes
 * the request, and calls the other's run function: the copy's selection shares the same limits.
 */
struct query {
    const struct query_type *const *catalog;
    const struct query_type *type;
    const struct query_format *format;

    int view;                  /* The format's. */
    const char *kind;          /* NULL unless it was given. */
    struct stack_query stacks; /* Its selection serves every query. */
    double trim_percent;
    double min_width_percent;
    bool reverse;
    bool has_state;         /* --state was given. */
    struct jp_buffer focus; /* Frame names from the root down, each followed by a NUL. */
    struct jp_buffer own;   /* Prefixes of the user's own frames, likewise. */
    const char *search;     /* NULL for every frame. */
    enum frame_order order;
    uint32_t limit; /* 0 for none. */
    struct listing_request listing;
    struct selection baseline;
    struct source *baseline_source; /* Borrowed; NULL to read the query's source twice. */
    bool base_is_previous;          /* The baseline is the application before the selected one. */
    enum scaling scaling;
    bool per_total; /* One row for the whole range, and not for each minute. */
    bool with_histograms;
    int64_t slower_than_nanos; /* Both as they were given, or NO_BOUND. */
    int64_t faster_than_nanos;
    int64_t now_millis;

    struct filter filters[QUERY_MAX_FILTERS + QUERY_IMPLIED_FILTERS];
    struct filter baseline_filters[QUERY_MAX_FILTERS + QUERY_IMPLIED_FILTERS];
    struct jp_buffer values; /* The text that the fields above point into. */
    struct query_limits limits;

    /* What the sources have said of their kinds and label keys; see names.h. */
    json_t *met_kinds;
    json_t *met_keys;
    int64_t name_search_millis; /* The limit of the search for them. */

    void *result;
    bool found;
    struct met_calls met_calls;
    struct reading reading;
    struct jp_error notice;
    /* Set by run() if the result has only some of what there is. */
    struct jp_error cut;
};

/* A flag without its dashes, or an HTTP query parameter. A switch may have a NULL value. */
struct query_parameter {
    const char *name;
    const char *value;
};

enum query_caller {
    QUERY_FROM_TERMINAL,
    QUERY_FROM_HTTP, /* Formats default to JSON where there is one. */
};

/* The position of a query in a list that ends with a NULL; or -1. */
int query_index(const struct query_type *const *catalog, const char *name);
/* NULL if there is none. */
const struct query_flag *query_flag_find(const struct query_type *type, const char *name);

/*
 * `name` is that of a query in `catalog`. The parameters are copied. Returns 0, -ENOENT for another
 * name, -EINVAL for a wrong parameter, or -ENOMEM.
 */
int query_parse(const struct query_type *const *catalog, const char *name,
                const struct query_parameter *parameters, size_t count, enum query_caller caller,
                struct query **out, struct jp_error *error);
void query_destroy(struct query *query);

/* Passes on the result of a step. An exceeded limit or a lack of memory gets its text here. */
int query_outcome(const struct query *query, int result, struct jp_error *error);

/* Whether the keys that label samples apply, beside those that label processes. */
bool query_type_reads_samples(const struct query_type *type);
/* Whether it takes this key of samples. */
bool query_type_takes_key(const struct query_type *type, const char *key);
/* A prepare() for a query over one kind: the one that was given, or else the default. */
int query_prepare_kind(struct query *query, struct jp_error *error);

/*
 * An object's keys and then a NULL, in an array that the caller frees. They are in the order of
 * their names, unless `compare`, which gets pointers to two keys, is given. NULL without memory.
 */
const char **sorted_keys(json_t *object, int (*compare)(const void *, const void *, void *object));
