#include "jvmpulse/profile.h"

#include "jvmpulse/intern.h"
#include "jvmpulse/profile_decode.h"
#include "jvmpulse/text.h"

#include <errno.h>
#include <string.h>

#define SAMPLE_KEY_SIZE offsetof(struct jp_profile_sample, weight)

struct jp_profile {
    struct jp_intern frames;     /* The type's letter, then the name. */
    struct jp_intern label_sets; /* Keys and values in turn, each with its NUL. */
    struct jp_intern nodes;      /* Entry n is node n + 1. */
    struct jp_intern samples;
    struct jp_buffer key; /* Scratch space. */
};

struct jp_profile *jp_profile_create(void)
{
    struct jp_profile *profile = calloc(1, sizeof(*profile));
    if (!profile)
        return NULL;
    profile->nodes.key_size = profile->nodes.entry_size = sizeof(struct jp_profile_node);
    profile->samples.key_size = SAMPLE_KEY_SIZE;
    profile->samples.entry_size = sizeof(struct jp_profile_sample);
    return profile;
}

void jp_profile_destroy(struct jp_profile *profile)
{
    if (!profile)
        return;
    jp_intern_free(&profile->frames);
    jp_intern_free(&profile->label_sets);
    jp_intern_free(&profile->nodes);
    jp_intern_free(&profile->samples);
    jp_buffer_free(&profile->key);
    free(profile);
}

static uint32_t intern_key(struct jp_profile *profile, struct jp_intern *table)
{
    const size_t size = profile->key.size;
    profile->key.size = 0;
    return profile->key.failed ? 0 : jp_intern(table, size > 0 ? profile->key.data : "", size);
}

uint32_t jp_profile_frame(struct jp_profile *profile, const char *name, enum jp_frame_type type)
{
    const char letter = (char)type;
    jp_buffer_append(&profile->key, &letter, 1);
    jp_buffer_puts(&profile->key, name);
    return intern_key(profile, &profile->frames);
}

uint32_t jp_profile_node(struct jp_profile *profile, uint32_t parent, uint32_t frame, uint32_t line)
{
    const struct jp_profile_node node = {parent, frame, line};
    const uint32_t number = jp_intern(&profile->nodes, &node, sizeof(node));
    return profile->nodes.failed ? 0 : number + 1;
}

uint32_t jp_profile_label_set(struct jp_profile *profile, const struct jp_label *labels,
                              size_t count)
{
    for (size_t i = 0; i < count; i++) {
        jp_buffer_append(&profile->key, labels[i].key, strlen(labels[i].key) + 1);
        jp_buffer_append(&profile->key, labels[i].value, strlen(labels[i].value) + 1);
    }
    return intern_key(profile, &profile->label_sets);
}

void jp_profile_add(struct jp_profile *profile, uint32_t node, uint32_t label_set, uint64_t weight,
                    uint64_t count)
{
    const struct jp_profile_sample key = {.node = node, .label_set = label_set};
    const uint32_t number = jp_intern(&profile->samples, &key, SAMPLE_KEY_SIZE);
    if (profile->samples.failed)
        return;
    struct jp_profile_sample *sample = jp_intern_entry(&profile->samples, number);
    sample->weight = jp_add_capped(sample->weight, weight);
    sample->count = jp_add_capped(sample->count, count);
}

static json_t *ascii_string(const struct jp_buffer *text)
{
    return text->failed ? NULL : json_stringn_nocheck(text->data ? text->data : "", text->size);
}

static void put_numbers(struct jp_buffer *text, const uint64_t *numbers, size_t count)
{
    char characters[4 * 21]; /* No entry has more numbers, nor a number more than 20 digits. */
    size_t first = sizeof(characters);
    while (count > 0) {
        uint64_t rest = numbers[--count];
        do
            characters[--first] = (char)('0' + rest % 10);
        while ((rest /= 10) > 0);
        characters[--first] = ' ';
    }
    first += text->size == 0;
    jp_buffer_append(text, characters + first, sizeof(characters) - first);
}

static json_t *encode_frames(const struct jp_intern *frames)
{
    json_auto_t *names = json_array();
    for (uint32_t i = 0; i < frames->count; i++) {
        const char *entry = jp_intern_entry(frames, i);
        if (json_array_append_new(names, jp_json_cstring(entry + 1)) != 0)
            return NULL;
    }
    return json_incref(names);
}

static json_t *encode_frame_types(const struct jp_intern *frames)
{
    JP_AUTO_BUFFER struct jp_buffer letters = {0};
    for (uint32_t i = 0; i < frames->count; i++)
        jp_buffer_append(&letters, jp_intern_entry(frames, i), 1);
    return ascii_string(&letters);
}

static json_t *encode_label_set(const char *pairs, size_t size)
{
    json_auto_t *set = json_object();
    for (const char *key = pairs; key < pairs + size;) {
        const char *value = key + strlen(key) + 1;
        json_auto_t *name = jp_json_cstring(key);
        if (json_object_set_new(set, json_string_value(name), jp_json_cstring(value)) != 0)
            return NULL;
        key = value + strlen(value) + 1;
    }
    return json_incref(set);
}

static json_t *encode_label_sets(const struct jp_intern *table)
{
    json_auto_t *sets = json_array();
    for (uint32_t i = 0; i < table->count; i++) {
        json_t *set = encode_label_set(jp_intern_entry(table, i), jp_intern_key_size(table, i));
        if (json_array_append_new(sets, set) != 0)
            return NULL;
    }
    return json_incref(sets);
}

static json_t *encode_nodes(const struct jp_intern *nodes)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    for (uint32_t i = 0; i < nodes->count; i++) {
        const struct jp_profile_node *node = jp_intern_entry(nodes, i);
        const uint64_t fields[] = {i + 1 - node->parent, node->frame, node->line};
        put_numbers(&text, fields, JP_COUNT(fields));
    }
    return ascii_string(&text);
}

static json_t *encode_samples(const struct jp_intern *samples)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    for (uint32_t i = 0; i < samples->count; i++) {
        const struct jp_profile_sample *sample = jp_intern_entry(samples, i);
        const uint64_t fields[] = {sample->node, sample->label_set, sample->weight, sample->count};
        put_numbers(&text, fields, JP_COUNT(fields));
    }
    return ascii_string(&text);
}

int jp_profile_encode(const struct jp_profile *profile, json_t *record)
{
    const bool failed =
        profile->key.failed || profile->frames.failed || profile->label_sets.failed ||
        profile->nodes.failed || profile->samples.failed ||
        json_object_set_new(record, "encoding", json_integer(JP_PROFILE_ENCODING)) ||
        json_object_set_new(record, "frames", encode_frames(&profile->frames)) ||
        json_object_set_new(record, "frameTypes", encode_frame_types(&profile->frames)) ||
        json_object_set_new(record, "labelSets", encode_label_sets(&profile->label_sets)) ||
        json_object_set_new(record, "nodes", encode_nodes(&profile->nodes)) ||
        json_object_set_new(record, "samples", encode_samples(&profile->samples));
    return failed ? -ENOMEM : 0;
}
