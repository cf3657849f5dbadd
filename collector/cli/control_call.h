/* What the commands record, runs and probe share: their arguments, and the processes they mean. */
#pragma once

#include "query/query.h"

#include <getopt.h>

#define CONTROL_MAX_FILTERS 32

/* Text that was not given is NULL. */
struct control_call {
    const char *url;
    const char *pattern;
    const char *mode;
    const char *rate;
    const char *duration;
    const char *stop;
    bool wait;
    bool off;
    bool json;
    struct query_parameter filters[CONTROL_MAX_FILTERS];
    size_t filter_count;
};

enum control_flag {
    FLAG_WHERE = 256,
    FLAG_MODE,
    FLAG_RATE,
    FLAG_DURATION,
    FLAG_STOP,
    FLAG_WAIT,
    FLAG_OFF,
    FLAG_FORMAT,
    FLAG_HELP = 'h',
};

struct control_command {
    const char *help;
    const struct option *flags;
    bool takes_pattern;
    /* Returns 0 or a negative errno, which is -EINVAL for a wrong call. */
    int (*run)(const struct control_call *call, struct jp_error *error);
};

/* Returns the exit code. */
int control_command_main(const struct control_command *command, int argc, char **argv);

/* The uuids of the live processes that pass the filters. Fails if there are none of either. */
int control_call_processes(const struct control_call *call, json_t **out, struct jp_error *error);
