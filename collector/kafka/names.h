/*
 * The "pid@host" of the processes heard from lately, for their records that do not hold it. Any
 * thread may call these functions.
 */
#pragma once

#include <jansson.h>
#include <pthread.h>

/* Starts as {.lock = PTHREAD_MUTEX_INITIALIZER}. */
struct process_names {
    pthread_mutex_t lock;
    json_t *recent;
    json_t *older;
};

void process_names_note(struct process_names *names, const char *process_uuid, const char *name);
/* A new reference to the name, or NULL. */
json_t *process_names_find(struct process_names *names, const char *process_uuid);
void process_names_free(struct process_names *names);
