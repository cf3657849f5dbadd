/* The private folder that the JVMs of one run write their records to. */
#pragma once

#include "jvmpulse/formats/record.h"

struct recording {
    char *folder;
    char **paths; /* Set by recording_list(). */
    size_t count;
};

/*
 * Makes the folder, and sets the environment so that every JVM started from here on loads the agent
 * and writes there. `options` may be NULL. Whatever the result, call recording_close().
 */
int recording_open(struct recording *recording, const char *agent, const char *options,
                   struct jp_error *error);
/* Finds the files that were written. */
int recording_list(struct recording *recording, struct jp_error *error);
/* Removes the folder with its files, unless told to keep it. */
void recording_close(struct recording *recording, bool keep);
