#include "stacks/export.h"

#include "arch/memory.h"
#include "hotspot/method_names.h"
#include "hotspot/stub_names.h"
#include "jvm/class_names.h"
#include "jvm/task_names.h"
#include "jvm/thread_labels.h"
#include "jvmpulse/util.h"
#include "stacks/native/native.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct exporter {
    JNIEnv *jni;
    const struct table_half *half;
    struct jp_block *profile;
    uint32_t *exported; /* The profile's node for each of the table's; 0 if no sample needs it. */
};

static uint32_t export_frame(const struct exporter *out, struct frame frame, uint32_t *line)
{
    char text[TABLE_MAX_TEXT + 1];
    char name[CLASS_NAME_SIZE];
    switch (frame.type) {
    case FRAME_JAVA:
    case FRAME_METHOD_ID: {
        const char *method = method_name(out->jni, frame, line);
        return jp_block_add_frame(out->profile, method,
                                  method[0] == '[' ? JP_FRAME_MARKER : JP_FRAME_JAVA);
    }
    case FRAME_NATIVE:
    case FRAME_KERNEL: {
        enum jp_frame_type type;
        const char *function = native_name(frame, &type);
        return jp_block_add_frame(out->profile, function, type);
    }
    case FRAME_STUB:
        return jp_block_add_frame(out->profile, stub_name(frame.id), JP_FRAME_JVM);
    case NODE_CLASS:
        table_text(out->half, (uint32_t)frame.id, text);
        class_name(text, name);
        return jp_block_add_frame(out->profile, name, JP_FRAME_CLASS);
    default:
        return jp_block_add_frame(out->profile, (const char *)frame.id, JP_FRAME_MARKER);
    }
}

static uint32_t export_labels(const struct exporter *out, const union node *node)
{
    const struct frame sample = node->key;
    const struct frame above = out->half->nodes[node->parent].key;
    char thread[TABLE_MAX_TEXT + 1];
    char stage[sizeof("4294967295")];
    char task[sizeof("4294967295")] = "[other]";
    struct jp_label labels[THREAD_LABELS_MAX + 2] = {
        {"thread", SPARK_POOL_NAME}, {"stage", stage}, {"task", task}};
    size_t count = 3;
    const struct frame owner = out->half->nodes[sample.bci].key;
    if (owner.type == NODE_TASK) {
        snprintf(stage, sizeof stage, "%u", (uint32_t)owner.id);
        if ((uint32_t)owner.bci != TABLE_OTHER_TASKS)
            snprintf(task, sizeof task, "%u", (uint32_t)owner.bci);
    } else {
        table_text(out->half, (uint32_t)sample.bci, thread);
        count = thread_labels(thread, labels);
    }
    if (sample.id)
        labels[count++] = (struct jp_label){"state", (const char *)sample.id};
    if (above.type == NODE_WAIT)
        labels[count++] = (struct jp_label){"wait", (const char *)above.id};
    return jp_block_add_labels(out->profile, labels, count);
}

/* Leaves out the beginnings of stacks for whose ends there was no room. */
static void mark_needed(const struct exporter *out, uint32_t used)
{
    const union node *nodes = out->half->nodes;
    for (uint32_t i = 1; i < used; i++) {
        if (nodes[i].key.type != NODE_SAMPLE)
            continue;
        for (uint32_t at = nodes[i].parent; at && !out->exported[at]; at = nodes[at].parent)
            out->exported[at] = 1;
        i++;
    }
}

static void announce_native_frames(const struct exporter *out, uint32_t used)
{
    native_names_begin();
    for (uint32_t i = 1; i < used; i++) {
        const struct frame *frame = &out->half->nodes[i].key;
        if (out->exported[i] && (frame->type == FRAME_NATIVE || frame->type == FRAME_KERNEL))
            native_names_want(*frame);
    }
}

static bool is_unnamed_kernel(struct frame frame)
{
    enum jp_frame_type type;
    return frame.type == FRAME_KERNEL &&
           strcmp(native_name(frame, &type), NATIVE_UNNAMED_KERNEL) == 0;
}

/* A run of kernel frames without names says no more than one of them. */
static uint32_t export_node(const struct exporter *out, const union node *node)
{
    const uint32_t parent = out->exported[node->parent];
    if (node->key.type == NODE_WAIT)
        return parent;
    if (parent && is_unnamed_kernel(node->key) &&
        is_unnamed_kernel(out->half->nodes[node->parent].key))
        return parent;
    uint32_t line = 0;
    const uint32_t frame = export_frame(out, node->key, &line);
    return jp_block_add_node(out->profile, parent, frame, line);
}

static uint64_t export_overflow(const struct exporter *out)
{
    const uint64_t weight = out->half->overflow_weight;
    if (weight) {
        const uint32_t frame = jp_block_add_frame(out->profile, "[table_full]", JP_FRAME_MARKER);
        jp_block_add_sample(
            out->profile,
            (struct jp_sample){jp_block_add_node(out->profile, JP_BLOCK_ROOT, frame, 0),
                               jp_block_add_labels(out->profile, NULL, 0), weight,
                               out->half->overflow_count});
    }
    return weight;
}

int64_t export_samples(JNIEnv *jni, const struct table_half *half, struct jp_block *profile)
{
    const uint32_t used = half->used;
    JP_AUTO_FREE uint32_t *exported = calloc(used, sizeof(*exported));
    if (!exported)
        return -ENOMEM;
    const struct exporter out = {jni, half, profile, exported};
    memory_guard_check(false);
    mark_needed(&out, used);
    announce_native_frames(&out, used);

    uint64_t total = export_overflow(&out);
    for (uint32_t i = 1; i < used; i++) {
        const union node *node = &half->nodes[i];
        if (node->key.type == NODE_SAMPLE) {
            const union node *totals = &half->nodes[++i];
            if (totals->weight)
                jp_block_add_sample(profile, (struct jp_sample){exported[node->parent],
                                                                export_labels(&out, node),
                                                                totals->weight, totals->count});
            total += totals->weight;
        } else if (exported[i]) {
            exported[i] = export_node(&out, node);
        }
    }
    return (int64_t)total;
}
