/* Makes a method call static Java methods, its advice, as it starts and as it ends. */
#pragma once

#include "bytecode/method.h"

/*
 * A public static method of the advice class. Each letter of `operands` is one of its parameters:
 *
 *     t       `this`
 *     1 to 9  that argument, as it was at the entry
 *     o, l    at the exit: the Object, or the long, that the entry's advice returned
 *     r       at the exit: the result, which is null or 0 if the method threw
 *     x       at the exit: what the method threw, or null
 *
 * Every reference is passed as Object, and every primitive as it is. Advice returns void, except at
 * an entry whose exit asks for `o` or `l`.
 */
struct advice {
    const char *method; /* NULL for none. */
    const char *operands;
};

/*
 * What advice throws is caught, and the method goes on as if it had returned null or 0. A
 * constructor's entry cannot have `t`, and its exit is seen only if it returns.
 */
struct hook {
    const char *class_name; /* With slashes. Its subclasses' overrides are not hooked. */
    const char *method;
    const char *descriptor; /* Or the start of one: "(" stands for all overloads. */
    struct advice enter;
    struct advice exit;
    bool is_optional; /* Some versions of the class have no such method. */
};

/* Has `static void failed(Throwable)`, which is told what advice threw. */
#define ADVICE_FAILURE_CLASS "java/lang/JvmpulseMember"

/*
 * Writes the body of a Code attribute. Returns as instrument_method() does, or -EINVAL if the
 * method lacks an operand.
 */
int advise_method(const struct method *method, const struct hook *hook, const char *advice_class,
                  struct jp_buffer *out);
