/* A stored outline (see sketch.h), translated into one query's call tree as far as it is used. */
#pragma once

#include "connection.h"
#include "select/stacks.h"

struct outline {
    int64_t id;
    struct outline *next;
    const struct stack_merge *merge;
    struct jp_buffer characters;
    struct jp_buffer texts;
    struct jp_buffer nodes;
    size_t text_count;
    size_t node_count; /* With the root. */
    uint32_t *places;  /* For each node, the tree's; 0 until it is known. */
    uint32_t *path;    /* Scratch space. */
    /*
     * The caller's, with zeros for each node. Unlike the tree they fit the processor's cache, so
     * what is done for each sample is done here.
     */
    uint64_t *sums;
    uint8_t *widths;
};

/* NULL after a failure, which sticks to the connection. */
struct outline *outline_load(struct connection *connection, int64_t id,
                             const struct stack_merge *merge);
/* Frees those that follow it too. */
void outline_free(struct outline *outline);
size_t outline_bytes(const struct outline *outline);

/* Each takes a number below its count. When memory runs out, the tree has failed. */
uint32_t outline_place(struct outline *outline, uint32_t node);
uint32_t outline_frame(struct outline *outline, uint32_t text);
/* Whether the query takes the samples with this label set. A failure sticks to the connection. */
bool outline_has_label_set(struct outline *outline, struct connection *connection, uint32_t text);
