/* One method's Code attribute, and its rewriting. */
#pragma once

#include "bytecode/capture.h"
#include "bytecode/pool.h"

/* What suspend functions and the resume loop call. */
#define SUSPEND_CALL_CLASS "java/lang/JvmpulseSuspendCall"

/* Constants that every rewritten method of a class shares. */
struct probe_constants {
    uint32_t enter;
    uint32_t returned;
    uint32_t threw;
    uint32_t throwable;
    uint32_t stack_map_name;
};

struct method {
    struct pool *pool;
    uint32_t class_version;
    uint32_t this_class;
    bool is_static;
    bool is_constructor; /* And has a superclass to call. */
    struct cursor descriptor;
    bool is_untimed;
    const struct captures *captures; /* NULL for none. */
    const char *counting_class;
    uint32_t resumption; /* In Kotlin's resume loop, the offset of the call to report; else 0. */

    uint32_t max_stack;
    uint32_t max_locals; /* Hence the slot of the added local for the call under way. */
    struct cursor code;
    struct cursor handlers;
    struct cursor attributes; /* From their count on. */
    struct cursor stack_map;  /* Empty if there is none. */
};

/* Fills the fields from `max_stack` on. Returns 0 or -EBADMSG. */
int method_read_code(struct method *method, struct cursor attribute);

/*
 * Writes the body of a Code attribute with probes. Returns 0, -EBADMSG, -ENOMEM, -E2BIG if the
 * method would pass a limit of the format, or -ERANGE if a jump would no longer reach.
 */
int method_write_code(const struct method *method, const struct probe_constants *constants,
                      uint32_t id, struct jp_buffer *out);
