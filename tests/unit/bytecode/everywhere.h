/* Advice for every method: it gets each operand that the method has, of "t", "1", "o", "r" and "x".
 */
#pragma once

#include "bytecode/rewriter.h"

#include <stdio.h>

static const struct hook *hook_everywhere(const struct method_name *method, uint32_t access,
                                          const char **advice_class)
{
    static char at_entry[3];
    static char at_exit[6];
    static const struct hook hook = {.enter = {"enter", at_entry}, .exit = {"exit", at_exit}};
    struct cursor descriptor = method->descriptor;
    const char *self = access & ACCESS_STATIC ? "" : "t";
    const char *first = capture_parameter_count(descriptor) ? "1" : "";
    cursor_take(&descriptor, descriptor.left - 1);
    (void)snprintf(at_entry, sizeof(at_entry), "%s%s",
                   cursor_is(method->name, "<init>") ? "" : self, first);
    (void)snprintf(at_exit, sizeof(at_exit), "%s%so%sx", self, first,
                   cursor_is(descriptor, "V") ? "" : "r");
    *advice_class = "jvmpulse/harness/Advised";
    return access & (ACCESS_NATIVE | ACCESS_ABSTRACT) ? NULL : &hook;
}
