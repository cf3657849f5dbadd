/* The agent's settings, merged from the config file, the environment and the flag. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum cpu_engine { CPU_ENGINE_AUTO, CPU_ENGINE_PERF, CPU_ENGINE_CTIMER, CPU_ENGINE_ITIMER };
enum method_engine { METHOD_ENGINE_PROBES, METHOD_ENGINE_EVENTS };

struct string_list {
    char **items;
    size_t count;
};

/* A sampling period of 0 means off. */
struct options {
    int64_t interval_ns;
    int64_t cpu_ns;
    int64_t wall_ns;
    int64_t alloc_bytes;
    bool lock;
    bool live;
    enum cpu_engine cpu_engine;
    int64_t depth;
    int64_t memory_bytes;

    struct string_list methods;
    enum method_engine method_engine;
    int64_t method_window_ns;
};
