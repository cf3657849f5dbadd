/*
 * Patterns over `package.Class.method`. `*` matches any run of characters; `.` and `::` match a
 * dot, the `$` of a nested class, or the `$.` of a Scala object.
 */
#pragma once

#include "bytecode/bytes.h"

#define PATTERN_MAX_LENGTH 1000

/* Class names may have slashes or dots. A pattern that is too long matches nothing. */
bool pattern_matches(const char *pattern, struct cursor class_name, struct cursor method_name);

/* Whether any method of the class could match. */
bool pattern_may_match_class(const char *pattern, struct cursor class_name);
