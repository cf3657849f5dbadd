/* What all targets share: libFuzzer's interface, and ways to take an input apart. */
#pragma once

#include "jvmpulse/buffer.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

/* A property that must hold for every input. The stack trace names the line. */
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

struct input {
    const uint8_t *bytes;
    size_t size;
};

/* Cuts off what comes before the separator, and returns it as a string for the caller to free. */
char *input_take(struct input *input, char separator);

/* The path of a file in memory that holds these bytes, until the next call. */
const char *input_file(const void *bytes, size_t size);

/*
 * Appends the text as a careless editor on Windows saves it: with a byte-order mark, CRLF, blank
 * lines and stray spaces. False for bytes that such a change would give another meaning.
 */
bool input_untidy(struct input text, struct jp_buffer *out);

/* Mutates the bytes from `start` to `end`, and keeps those around them. Returns the new size. */
size_t mutate_range(uint8_t *bytes, size_t size, size_t capacity, size_t start, size_t end);

/* The same from `start` on, but most often changes one value within one line of JSON. */
size_t mutate_json_lines(uint8_t *bytes, size_t size, size_t capacity, size_t start, unsigned seed);
