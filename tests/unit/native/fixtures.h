/* Loads private copies of the libraries that are built from fixture.c. */
#pragma once

#include "jvmpulse/buffer.h"
#include "stacks/native/native.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

struct fixture {
    char path[64];
    void *handle;
    void (*run)(void (*callback)(void));
};

void fixture_read(const char *kind, struct jp_buffer *out);
/* Replaces what is in the file. */
void fixture_write(const char *kind, const char *path);

/* The unwinder is not told. */
struct fixture fixture_load(const char *kind);
void fixture_unload(struct fixture *fixture);

struct frame frame_at(uintptr_t pc);
const char *name_of(struct frame frame);
