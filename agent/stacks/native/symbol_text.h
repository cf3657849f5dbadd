/* How functions and libraries are written in a profile. */
#pragma once

#include "jvmpulse/buffer.h"

/* Appends the symbol demangled, without parameters, version or the compiler's suffixes. */
void symbol_text_function(const char *symbol, struct jp_buffer *out);

/* Appends the file's base name without the numbers and UUIDs that make temporary files unique. */
void symbol_text_library(const char *path, struct jp_buffer *out);
