/* Finds the plan's operators in the Java source that whole-stage code generation makes of them. */
#pragma once

#include <stddef.h>

#define GENERATED_OPERATORS_SIZE 384

/*
 * Writes names such as "Sort, SortMergeJoin, Project", each once, in the order in which a row first
 * meets their code; or "" if there is none. They come from a fixed list, never from the source.
 */
void generated_code_operators(const char *source, char out[GENERATED_OPERATORS_SIZE]);
