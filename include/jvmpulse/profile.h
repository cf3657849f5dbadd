/*
 * Weighted, labelled stacks, and their encoding in a Profile record.
 *
 * Encoding 1 adds these fields to the record:
 *   encoding    1
 *   frames      array of frame names
 *   frameTypes  string with one jp_frame_type letter for each frame
 *   labelSets   array of objects with string values
 *   nodes       the stacks as a prefix tree: a string of space-separated decimals, three for each
 *               node: its own number less its parent's, its frame's index, and its line (0 if
 *               unknown). Nodes count from 1; 0 is the root, which has no frame.
 *   samples     a string of decimals, four for each sample: leaf node, label set index, weight,
 *               and the number of observations behind that weight
 */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

#define JP_PROFILE_ENCODING 1
#define JP_PROFILE_ROOT 0
/* What queries call the stack of a sample that is at the root. */
#define JP_NO_STACK_FRAME "[no_stack]"

enum jp_frame_type {
    JP_FRAME_JAVA = 'j',
    JP_FRAME_NATIVE = 'n',
    JP_FRAME_JVM = 'v',
    JP_FRAME_KERNEL = 'k',
    JP_FRAME_CLASS = 'c',  /* The leaf of a lock or allocation stack. */
    JP_FRAME_MARKER = 'm', /* Bracketed, such as [truncated]. */
};

struct jp_label {
    const char *key;
    const char *value;
};

struct jp_profile;

struct jp_profile *jp_profile_create(void);
void jp_profile_destroy(struct jp_profile *profile);

/*
 * Each returns the index of an equal entry, adding one if there is none. Text is copied, and may
 * be any bytes. When memory runs out they return 0 and jp_profile_encode() fails.
 */
uint32_t jp_profile_frame(struct jp_profile *profile, const char *name, enum jp_frame_type type);
uint32_t jp_profile_node(struct jp_profile *profile, uint32_t parent, uint32_t frame,
                         uint32_t line);
uint32_t jp_profile_label_set(struct jp_profile *profile, const struct jp_label *labels,
                              size_t count);

/* Adds to the sample with this leaf node and label set. */
void jp_profile_add(struct jp_profile *profile, uint32_t node, uint32_t label_set, uint64_t weight,
                    uint64_t count);

/* Sets the fields above on `record`. Returns 0 or -ENOMEM. */
int jp_profile_encode(const struct jp_profile *profile, json_t *record);
