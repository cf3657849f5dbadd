/* How often each counted argument has had each value in this method window. */
#pragma once

#include "bytecode/rewriter.h"

/* One argument of the overloads of one name in one class. Never freed. */
struct argument {
    const char *class_name; /* With dots. */
    const char *method_name;
    uint32_t number;
};

/* Call once, first. Names and values take at most `bytes`. */
void argument_counts_init(int64_t bytes);

/* Any thread. The argument's id, which it keeps for good, or -1 if there is no room for it. */
int argument_counts_id(const struct method_name *method, uint32_t number);

/* Any thread. NULL if nothing has that id. */
struct argument *argument_counts_find(int id);

/* Any thread. Counts one call. `text` is modified UTF-8, or NULL if the value gave none. */
void argument_counts_add(struct argument *argument, const char *text);

/* For the thread that drains: starts afresh, and reports the rows of the window that ended. */
void argument_counts_take(void (*report)(void *context, const struct argument *argument,
                                         const char *metric_name, int64_t calls),
                          void *context);
