/* A thread as it was seen at one moment, kept until it is known what weight that should get. */
#pragma once

#include "hotspot/java_stack.h"
#include "sampling/labels.h"
#include "sampling/origin.h"

/* It owns its stack and labels. {0} is none. */
struct sighting {
    struct stack stack;
    const char *marker; /* A literal that stands in for an empty stack. */
    struct label_set *labels;
    struct origin origin;
};

static inline bool sighting_exists(const struct sighting *sighting)
{
    return sighting->stack.depth || sighting->marker;
}

/* Frees what `kept` has, and lets it take over `next`. */
static inline void sighting_replace(struct sighting *kept, struct sighting next)
{
    java_stack_free(&kept->stack);
    free(kept->labels);
    *kept = next;
}
