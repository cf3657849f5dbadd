/* A parsed query, and the tables of commands and flags that define what can be asked. */
#pragma once

#include "jvmpulse/buffer.h"
#include "query/profile_formats.h"
#include "query/query.h"
#include "select/query_limits.h"

#define QUERY_MAX_FILTERS 256

/* What `methods --by` takes besides the keys of filters. */
#define BY_OVERLOAD "overload"

enum command_bit {
    FOR_PROCESSES = 1 << 0,
    FOR_RECORDS = 1 << 1,
    FOR_METHODS = 1 << 2,
    FOR_PROFILE = 1 << 3,
    FOR_DIFF = 1 << 4,
    FOR_TIMELINE = 1 << 5,
    FOR_LABELS = 1 << 6,
    FOR_APPLICATION = 1 << 7,
    FOR_TREES = FOR_PROFILE | FOR_DIFF,
    FOR_SAMPLES = FOR_TREES | FOR_TIMELINE | FOR_LABELS | FOR_APPLICATION,
    FOR_ALL = FOR_PROCESSES | FOR_RECORDS | FOR_METHODS | FOR_SAMPLES,
};

enum format_id {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_JSON_LINES,
    FORMAT_CSV,
    FORMAT_TOP,
    FORMAT_COLLAPSED,
    FORMAT_TREE,
    FORMAT_FRAMES,
    FORMAT_STACKS,
    FORMAT_STACKS_JSON,
    FORMAT_HTML,
    FORMAT_PPROF,
    FORMAT_SPEEDSCOPE,
};

struct query_format {
    const char *name;
    const char *content_type;
    enum format_id id;
    unsigned commands;
    const char *file_name; /* Of an export, which a collector serves as a download; else NULL. */
};

struct query_command {
    const char *name;
    enum command_bit bit;
    const char *record_type; /* What it reads; NULL for every type. */
    /* Sets query->found. A result of -ENOMEM needs no text. */
    int (*run)(struct query *query, struct source *source, FILE *out, struct jp_error *error);
};

struct query_flag {
    const char *name;
    const char *placeholder; /* NULL for a switch. */
    unsigned commands;
    /* `value` lives as long as the query. */
    int (*parse)(struct query *query, char *value, struct jp_error *error);
    const char *help;
};

struct profile_kind {
    const char *name;
    const char *unit;
    const char *when_empty;
};

struct query {
    const struct query_command *command;
    const struct query_format *format;
    const struct profile_kind *kind; /* NULL unless it was given. */
    struct stack_query stacks;       /* Its selection serves every command. */
    double trim_percent;
    double min_width_percent;
    bool reverse;
    struct jp_buffer focus; /* Frame names from the root down, each followed by a NUL. */
    struct frame_choice frames;
    struct selection baseline;      /* For diff. */
    struct source *baseline_source; /* Borrowed; NULL to read the query's source twice. */
    bool per_total;                 /* For methods: one row for the whole range. */
    bool report_shows_lines;        /* For html, which always holds lines: they show at first. */
    const char *report_methods;     /* Borrowed. For html: the JSON of a methods query, or NULL. */
    const char *application_by;     /* "stage", "operator", or NULL for whichever the data has. */
    int64_t now_millis;
    struct filter filters[QUERY_MAX_FILTERS];
    struct filter baseline_filters[QUERY_MAX_FILTERS];
    struct jp_buffer values; /* The text that the fields above point into. */
    struct query_limits limits;
    bool found;
    struct jp_error notice;
};

/* Each ends with an entry whose name is NULL. A command's first format is its default. */
extern const struct query_flag query_flags[];
extern const struct query_format query_formats[];
extern const struct profile_kind profile_kinds[];

/* These return NULL if there is none. */
const struct query_command *query_command_find(const char *name);
const struct query_flag *query_flag_find(const struct query_command *command, const char *name);

/* RFC 3339, epoch milliseconds, or an age such as "15m". Returns 0 or -EINVAL. */
int parse_moment(const char *text, int64_t now_millis, int64_t *epoch_millis);

int run_processes(struct query *query, struct source *source, FILE *out, struct jp_error *error);
int run_methods(struct query *query, struct source *source, FILE *out, struct jp_error *error);
int run_profile(struct query *query, struct source *source, FILE *out, struct jp_error *error);
int run_diff(struct query *query, struct source *source, FILE *out, struct jp_error *error);
int run_timeline(struct query *query, struct source *source, FILE *out, struct jp_error *error);
int run_application(struct query *query, struct source *source, FILE *out, struct jp_error *error);
int run_labels(struct query *query, struct source *source, FILE *out, struct jp_error *error);

/* "nanoseconds", "bytes", "samples" or, once the source has read collapsed stacks, "count". */
const char *query_unit(const struct query *query, const struct source *source);

/* Sets query->notice to the reason why nothing was found, unless the command has given one. */
int explain_empty(struct query *query, struct source *source, struct jp_error *error);
