/* Type annotations inside code, which name their targets by offset. */
#pragma once

#include "bytecode/instructions.h"

/*
 * Writes the body of a Runtime(In)VisibleTypeAnnotations attribute for the moved code. False if it
 * makes no sense; a JVM never reads it, so that is no reason to refuse the method.
 */
bool annotations_move(const struct layout *layout, struct cursor in, struct jp_buffer *out);
