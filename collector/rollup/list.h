/* Rollups that a store has listed, kept for later. */
#pragma once

#include "select/source.h"

/* Starts as zeros. */
struct rollup_list {
    struct jp_buffer items; /* Of struct rollup. Each has a reference to its fields. */
    json_t *names;          /* Holds the texts that they point to. */
};

#define AUTO_ROLLUP_LIST __attribute__((cleanup(rollup_list_free)))

/* A rollup_visitor. Returns 0 or -ENOMEM. */
int rollup_list_add(void *list, const struct rollup *rollup);
/* Puts a copy in the place of an entry. Returns 0 or -ENOMEM. */
int rollup_list_replace(struct rollup_list *list, size_t index, const struct rollup *rollup);
void rollup_list_free(struct rollup_list *list);

/* Adds what the store lists for these requests, which are a buffer of struct slot_request. */
int rollup_list_fetch(struct rollup_list *list, struct source *source,
                      const struct jp_buffer *requests, const struct selection *selection,
                      int scope, struct jp_error *error);

static inline size_t rollup_list_count(const struct rollup_list *list)
{
    return JP_LENGTH(list->items, struct rollup);
}

static inline struct rollup *rollup_list_at(const struct rollup_list *list, size_t index)
{
    return JP_ITEMS(list->items, struct rollup) + index;
}
