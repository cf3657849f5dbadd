/*
 * Patterns over `package.Class.method`. `*` matches any run of characters; `.` and `::` match a
 * dot, the `$` of a nested class, or the `$.` of a Scala object.
 *
 * A pattern may end in parameter types, as in `Dao.find(int, String[], ..)`. Each is a pattern for
 * one type, which may leave out the package and outer classes. `..` stands for all that follow.
 *
 * Patterns are in UTF-8, and names in the JVM's modified UTF-8.
 */
#pragma once

#include "bytecode/bytes.h"

#define PATTERN_MAX_LENGTH 1000

/*
 * Class names may have slashes or dots. Without a descriptor, tells whether some overload could
 * match. A pattern that is too long matches nothing.
 */
bool pattern_matches(const char *pattern, struct cursor class_name, struct cursor method_name,
                     const struct cursor *descriptor);

/* Whether any method of the class could match. */
bool pattern_may_match_class(const char *pattern, struct cursor class_name);

/* What to tell the author of a pattern that has matched nothing. A literal. */
const char *pattern_advice(const char *pattern);
