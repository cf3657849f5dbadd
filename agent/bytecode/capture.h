/* Code at a method's entry that hands its arguments to a counting class. */
#pragma once

#include "bytecode/method.h"

#define CAPTURE_MAX_ARGUMENT 255

/* The arguments to hand over, each once. Argument 0 stands for the call itself. */
struct captures {
    size_t count;
    struct capture {
        uint8_t argument;
        uint16_t id;
    } items[CAPTURE_MAX_ARGUMENT + 1];
};

/* The number of parameters in a method's descriptor, without `this`. */
uint32_t capture_parameter_count(struct cursor descriptor);

/* The type of an argument, from 1, and its slot. A failed cursor if there is no such argument. */
struct cursor capture_find(const struct method *method, uint32_t argument, uint32_t *slot);

/*
 * Appends the instruction that loads an argument, from 1. Returns the descriptor of the `count`
 * that takes it, or NULL if the method has no such argument.
 */
const char *capture_load(const struct method *method, uint32_t argument, struct jp_buffer *out);

/*
 * Appends calls of the static `void count(int id)` and `count(int id, T value)` of the class at
 * `owner`, where T is boolean, char, int, long, float, double or Object. They take three slots of
 * stack. Returns 0, or -EBADMSG if the method lacks one of the arguments.
 */
int capture_write(const struct method *method, const struct captures *captures, uint32_t owner,
                  struct jp_buffer *out);
