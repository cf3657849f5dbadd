/* Which arguments are counted: the `arguments` options in force, and what they have matched. */
#pragma once

#include "bytecode/rewriter.h"
#include "settings/options.h"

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
