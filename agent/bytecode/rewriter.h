/* Puts probes or advice into a class file: bytes in, bytes out. Needs no JVM, trusts no input. */
#pragma once

#include "bytecode/advice.h"
#include "bytecode/capture.h"

#define REWRITER_MAX_ID INT16_MAX

enum access_flag {
    ACCESS_STATIC = 0x0008,
    ACCESS_BRIDGE = 0x0040,
    ACCESS_NATIVE = 0x0100,
    ACCESS_ABSTRACT = 0x0400,
    ACCESS_SYNTHETIC = 0x1000,
};

/* In modified UTF-8, with slashes in the class's name. */
struct method_name {
    struct cursor class_name;
    struct cursor name;
    struct cursor descriptor;
};

struct capturer {
    /* Has the methods that capture_write() calls, and a `long enter()` in place of the probe's. */
    const char *counting_class;
    /* Is asked about every method, and adds to `out`, which starts empty. */
    void (*choose)(const struct method_name *method, uint32_t access, struct captures *out);
    void (*refused)(const struct method_name *method, const char *reason);
};

struct rewriter {
    /* Has the static methods `long enter()`, and `void returned` and `threw(long start, int id)`.
     */
    const char *probe_class;
    /* Is asked about every method. Returns the id for its probes, or -1 to leave it alone. */
    int (*choose)(void *context, const struct method_name *method, uint32_t access);
    /* Is told of each chosen method that stays as it was. `reason` is a literal. */
    void (*refused)(void *context, const struct method_name *method, const char *reason);
    void *context;
    const struct capturer *capturer; /* NULL if no arguments are wanted. */
};

/*
 * Returns the number of methods that got probes, or -EBADMSG or -ENOMEM. Only if that is positive
 * does `out` hold a class. A method that has probes already keeps them and gets no more. Kotlin's
 * resume loop always gets its hook, by which the calls of suspend functions are seen to end.
 */
int rewrite_class(const struct rewriter *rewriter, const void *bytes, size_t size,
                  struct jp_buffer *out);

struct adviser {
    /* Is asked about every method. Returns its hook and the class of that one's advice, or NULL. */
    const struct hook *(*choose)(const struct method_name *method, uint32_t access,
                                 const char **advice_class);
    void (*refused)(const struct method_name *method, const char *reason);
};

/* As rewrite_class(), for advice. A method that has probes gets its advice around them. */
int advise_class(const struct adviser *adviser, const void *bytes, size_t size,
                 struct jp_buffer *out);

struct renaming {
    const char *from;
    const char *to;
};

/* Copies a class, replacing whole names and descriptors. Returns 0, -EBADMSG or -ENOMEM. */
int rename_constants(const void *bytes, size_t size, const struct renaming *renamings, size_t count,
                     struct jp_buffer *out);
