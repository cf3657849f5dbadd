/* Adds the probes to one method's code. */
#pragma once

#include "bytecode/method.h"

/* What suspend functions and the resume loop call. */
#define SUSPEND_CALL_CLASS "java/lang/JvmpulseSuspendCall"

/* Constants that every rewritten method of a class shares. */
struct probe_constants {
    uint32_t enter;
    uint32_t returned;
    uint32_t threw;
    uint32_t throwable;
};

/*
 * Writes the body of a Code attribute with probes. Returns 0, -EBADMSG, -ENOMEM, -E2BIG if the
 * method would pass a limit of the format, or -ERANGE if a jump would no longer reach.
 */
int instrument_method(const struct method *method, const struct probe_constants *constants,
                      uint32_t id, struct jp_buffer *out);
