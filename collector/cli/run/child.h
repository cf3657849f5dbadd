/* Runs the user's command as if nothing stood between it and its caller. */
#pragma once

#include <stdbool.h>

/*
 * Waits for the command, passing signals on to it. Returns its exit code as a shell would give it.
 * `started` is false, after a message, if it could not be run. The signals stay blocked afterwards,
 * so that a second Ctrl-C costs neither the report nor the cleaning up.
 */
int child_run(char **command, bool *started);
