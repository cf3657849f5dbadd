/* Which methods are timed: the patterns in force, and every method that a pattern ever matched. */
#pragma once

#include "bytecode/rewriter.h"
#include "calls/tally.h"
#include "settings/options.h"

#include <jansson.h>

/* The overloads of one name in one class, whichever loaders define it. Never freed. */
struct method_family {
    const char *class_name; /* With dots. */
    const char *name;
    struct durations window; /* For the thread that drains. */
};

struct timed_method {
    struct method_family *family;
    const char *descriptor;
    bool is_in_jdk;
};

/* Call once, first. The names of methods take at most `bytes`. */
void selection_init(int64_t bytes);

/* Gives up as many of those bytes, or as are left, and returns their number. */
int64_t selection_cede(int64_t bytes);

/* Puts a copy of the patterns in force, and tells whether they differ from those before. */
bool selection_set_patterns(const struct string_list *patterns);

/* Call when no class holds probes for the patterns before. */
void selection_forget_previous(void);

/* The functions below are for any thread. Class names have slashes. */

/* Whether a method of the class could match: now, or also under the patterns before. */
bool selection_wants_class(struct cursor class_name, bool or_wanted_before);

enum selection_change {
    SELECTION_STARTED,  /* Concerns the patterns in force, */
    SELECTION_REPLACED, /* those just added or removed, */
    SELECTION_ENDED,    /* or both. */
};

/* Whether such a pattern matches the method or, without its name, could match any of the class. */
bool selection_affects(enum selection_change change, struct cursor class_name,
                       const struct cursor *method_name);

/* Whether the class is one that no pattern may touch. */
bool selection_is_off_limits(struct cursor class_name);

/* Whether the method is one that is neither timed nor has its arguments counted. */
bool selection_is_left_out(const struct method_name *method, uint32_t access);

/* Appends the class's name with dots, a NUL and the method's name. */
void selection_put_key(struct jp_buffer *key, const struct method_name *method);

/* The method's id, which it keeps for good, or -1 if probes are not to time it. */
int selection_choose(const struct method_name *method, uint32_t access);

/*
 * While `on`, events take all methods but Kotlin's suspend functions, whose resumptions they cannot
 * tell from calls.
 */
void selection_share_with_events(bool on);
int selection_choose_for_events(const struct method_name *method, uint32_t access);

/* Names a chosen method that cannot be timed, in the log and the status. */
void selection_refuse(const struct method_name *method, const char *reason);

/* Ids run from 0 to the count. */
uint32_t selection_count(void);
const struct timed_method *selection_method(uint32_t id);

/* Warns of patterns that have matched nothing for a minute, or at all if `final`. */
void selection_warn_unmatched(bool final);

/* AgentStatus's `patterns` and `untimed`. */
json_t *selection_describe(void);
json_t *selection_describe_refusals(void);
