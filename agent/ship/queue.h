/* Batches that wait for one destination, oldest first. The caller locks. */
#pragma once

#include "ship/batch.h"

/* Starts as {.limit = ...}. */
struct queue {
    size_t limit;
    size_t bytes;
    size_t records;
    struct batch *head;
    struct batch *tail;
};

/*
 * Both take over the batch. Past the limit the queue drops, and counts, the oldest profiles, then
 * the oldest batches, and last of all the one that introduces the process.
 */
void queue_push(struct queue *queue, struct batch *batch);
void queue_put_back(struct queue *queue, struct batch *batch); /* In the order of the ids. */

/* NULL if the queue is empty. */
struct batch *queue_pop(struct queue *queue);
/* Removes a batch that is in the queue, and returns it. */
struct batch *queue_take(struct queue *queue, struct batch *batch);
