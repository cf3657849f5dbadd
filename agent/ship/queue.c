#include "ship/queue.h"

static void add_to_totals(struct queue *queue, const struct batch *batch)
{
    queue->bytes += batch_bytes(batch);
    queue->records += batch->records;
}

static void take_from_totals(struct queue *queue, const struct batch *batch)
{
    queue->bytes -= batch_bytes(batch);
    queue->records -= batch->records;
}

static void insert(struct queue *queue, struct batch *prev, struct batch *batch, struct batch *next)
{
    add_to_totals(queue, batch);
    batch->prev = prev;
    batch->next = next;
    *(prev ? &prev->next : &queue->head) = batch;
    *(next ? &next->prev : &queue->tail) = batch;
}

struct batch *queue_take(struct queue *queue, struct batch *batch)
{
    take_from_totals(queue, batch);
    *(batch->prev ? &batch->prev->next : &queue->head) = batch->next;
    *(batch->next ? &batch->next->prev : &queue->tail) = batch->prev;
    return batch;
}

static void drop_profiles(struct queue *queue, struct batch *batch)
{
    take_from_totals(queue, batch);
    batch_drop_profiles(batch);
    add_to_totals(queue, batch);
    if (batch->records == 0)
        batch_destroy(queue_take(queue, batch));
}

static void enforce_limit(struct queue *queue)
{
    struct batch *next;
    for (struct batch *batch = queue->head; batch && queue->bytes > queue->limit; batch = next) {
        next = batch->next;
        drop_profiles(queue, batch);
    }
    while (queue->head && queue->bytes > queue->limit) {
        struct batch *oldest = queue->head;
        if (oldest->introduces_process && oldest->next)
            oldest = oldest->next;
        batch_drop(queue_take(queue, oldest));
    }
}

void queue_push(struct queue *queue, struct batch *batch)
{
    insert(queue, queue->tail, batch, NULL);
    /* What can never fit must not push out everything else first. */
    if (batch_bytes(batch) > queue->limit)
        drop_profiles(queue, batch);
    enforce_limit(queue);
}

void queue_put_back(struct queue *queue, struct batch *batch)
{
    struct batch *next = queue->head;
    while (next && next->id < batch->id)
        next = next->next;
    insert(queue, next ? next->prev : queue->tail, batch, next);
    enforce_limit(queue);
}

struct batch *queue_pop(struct queue *queue)
{
    return queue->head ? queue_take(queue, queue->head) : NULL;
}
