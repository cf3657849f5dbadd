/* Finding what a user typed. */
#pragma once

#include <stdbool.h>

/* In any letter case: of every script where the system has the locale C.UTF-8, and else of ASCII.
 */
bool text_contains(const char *text, const char *part);
