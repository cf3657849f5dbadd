/* The agent's options, merged from the config file, the environment and the flag. */
#pragma once

#include "jvmpulse/desired_state.h"

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum cpu_engine {
    CPU_ENGINE_AUTO,
    CPU_ENGINE_PERF,
    CPU_ENGINE_CTIMER,
    CPU_ENGINE_ITIMER
};
enum walker_kind {
    WALKER_AUTO,
    WALKER_VM,
    WALKER_AGCT
};
enum method_engine {
    METHOD_ENGINE_PROBES,
    METHOD_ENGINE_EVENTS
};
enum live_mode {
    LIVE_OFF,
    LIVE_ON,
    LIVE_AUTO
};
enum control_level {
    CONTROL_OFF,
    CONTROL_SAMPLING,
    CONTROL_ALL
};

struct string_list {
    char **items;
    size_t count;
};

/* In place of a number, for an option that may leave it to the agent. */
#define OPTION_AUTO (-1)

/* A sampling period of 0 means off. */
struct options {
    /* Text that was not given is NULL. */
    char *config;
    char *collector;
    char *otlp;
    char *token_file;
    char *ca_file;
    char *file;
    char *spool;
    char *pyroscope;
    char *pyroscope_tenant;
    bool pyroscope_sample_labels;
    bool export_endpoints;
    char *service;
    json_t *labels; /* An object of strings, or NULL. */
    int64_t flush_timeout_ns;
    int64_t disk_bytes;
    bool strict;
    enum control_level control;

    int64_t interval_ns;
    int64_t cpu_ns;
    int64_t wall_ns;
    int64_t alloc_bytes;
    int64_t native_bytes; /* Or OPTION_AUTO. */
    bool peers;
    bool lock;
    bool exceptions;
    bool pauses;
    enum live_mode live;
    bool endpoints;
    bool spark; /* The hooks in Spark, of the driver and of executors. */
    enum cpu_engine cpu_engine;
    enum walker_kind walker;
    bool exact_positions;
    int64_t depth;
    int64_t memory_bytes;
    int64_t budget; /* In hundredths of a percent; 0 for off. */

    struct string_list methods;
    struct string_list arguments; /* Each is PATTERN:N. */
    enum method_engine method_engine;
    int64_t method_window_ns;

    uint64_t given; /* See options_was_given(). */

    /* These are no options. Only a snapshot with remote overrides has them; see snapshot.h. */
    const struct options *local; /* The snapshot that the overrides were put on. */
    char run[JP_RUN_ID_SIZE];    /* The collector's run, whose id the profiles carry, or empty. */
};

/*
 * Fills `out` from the defaults, the config file, `environment` and `flag` (which may be NULL), in
 * rising precedence. Each bad option is ignored with one status_warn(). Returns their number.
 */
int options_load(const char *flag, char *const *environment, struct options *out);

/*
 * Fills `out` with a copy of `base` and, on top of it, `overrides` (as in the flag; may be NULL)
 * and any config file that they name. Values of a repeatable option replace those of `base`, and an
 * empty one clears them. Logs each bad option, and returns their number.
 */
int options_override(const struct options *base, const char *overrides, struct options *out);
/* Whether a running agent may go from one to the other. Logs each option that forbids it. */
bool options_may_change(const struct options *from, const struct options *to);
/* Adds to `methods`. The pattern is taken as it is. False if there is no room. */
bool options_add_method(struct options *options, const char *pattern);
void options_free(struct options *options);

/* Whether the user or a remote override set the option of this name, even if to its default. */
bool options_was_given(const struct options *options, const char *name);

/* Reads PATTERN:N. Returns the pattern's length, or 0 if the text has another form. */
size_t options_split_argument(const char *text, uint32_t *number);

/* An object with every option that has a value, as a user would write it, with secrets masked. */
json_t *options_describe(const struct options *options);
