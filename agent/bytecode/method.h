/* One method's Code attribute, and what its rewriting needs to know of the method. */
#pragma once

#include "bytecode/pool.h"

enum {
    FIRST_VERSION_WITH_FRAMES = 50,
    HANDLER_SIZE = 8, /* Of an entry in the exception table. */
};

struct captures;

struct method {
    struct pool *pool;
    uint32_t class_version;
    uint32_t this_class;
    uint32_t stack_map_name; /* The constant "StackMapTable". */
    bool is_static;
    bool is_constructor; /* And has a superclass to call. */
    struct cursor descriptor;
    bool is_untimed;
    const struct captures *captures; /* NULL for none. */
    const char *counting_class;
    uint32_t resumption; /* In Kotlin's resume loop, the offset of the call to report; else 0. */

    uint32_t max_stack;
    uint32_t max_locals; /* Hence the slot of the first added local. */
    struct cursor code;
    struct cursor handlers;
    struct cursor attributes; /* From their count on. */
    struct cursor stack_map;  /* Empty if there is none. */
};
