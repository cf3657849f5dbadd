#include "sampling/labels.h"

#include <stdlib.h>
#include <string.h>

struct label_set *label_set_clone(const struct label_set *set)
{
    void *copy = set->size ? malloc(label_set_footprint(set)) : NULL;
    return copy ? memcpy(copy, set, label_set_footprint(set)) : NULL;
}
