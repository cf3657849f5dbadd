/* Counts the values of the arguments that the option `arguments` names. */
#pragma once

#include "bytecode/rewriter.h"
#include "settings/options.h"

#define ARGUMENT_CLASS "java/lang/JvmpulseArguments"

/* How often each counted argument has had each value in this method window. */

/* One argument of the overloads of one name in one class. Never freed. */
struct argument {
    const char *class_name; /* With dots. */
    const char *method_name;
    uint32_t number;
};

/* Call once, first. Names and values take at most `bytes`. */
void argument_counts_init(int64_t bytes);

/* Any thread. NULL if nothing has that id. */
struct argument *argument_counts_find(int id);

/* Any thread. Counts one call. `text` is modified UTF-8, or NULL if the value gave none. */
void argument_counts_add(struct argument *argument, const char *text);

/* For the thread that drains: starts afresh, and reports the rows of the window that ended. */
void argument_counts_take(void (*report)(void *context, const struct argument *argument,
                                         const char *metric_name, int64_t calls),
                          void *context);

/* Which arguments are counted: the `arguments` options in force, and what they have matched. */

/* Puts a copy of the options in force, and tells whether they differ from those before. */
bool argument_patterns_set(const struct string_list *options);
bool argument_patterns_exist(void);

/* Whether the class must be rewritten for a change, until that is said to be applied. */
bool argument_patterns_changed_for(struct cursor class_name);
void argument_patterns_applied(void);

/* Warns of options that have found no argument for a minute, or at all if `final`. */
void argument_patterns_warn_unmatched(bool final);

/* Appends to AgentStatus's `patterns`. */
void argument_patterns_describe(json_t *patterns);

/* Any thread. Whether a method of the class could match: now, or also under the options before. */
bool argument_patterns_want_class(struct cursor class_name, bool or_wanted_before);

/* Chooses by the options in force, on any thread. */
extern const struct capturer argument_capturer;
