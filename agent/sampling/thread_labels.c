#include "sampling/thread_labels.h"

#include "sampling/pool_tasks.h"
#include "sampling/thread_names.h"

#include <string.h>
#include <time.h>

static const struct thread_labeler *labeler;

void labels_of_thread_name(const char *name, struct label_set *labels)
{
    labels->size = 0;
    if (labeler->label_name(name, labels))
        return;
    char value[THREAD_NAME_SIZE];
    thread_name_without_ids(name, value);
    label_set_add(labels, &thread_label, value);
}

void labels_of_sleeper(const struct sleeper *sleeper, struct label_set *labels)
{
    labels->size = 0;
    labeler->label_sleeper(sleeper, labels);
}

/* Takes the sequence lock and reads the labels. Writers meet only if one renames another. */
static void begin_write(struct thread *thread, struct label_set *current)
{
    for (;;) {
        uint32_t version = thread->labels_version;
        thread_labels(thread, current);
        if (version % 2 == 0 &&
            atomic_compare_exchange_strong(&thread->labels_version, &version, version + 1))
            return;
        nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    }
}

static void end_write(struct thread *thread, const struct label_set *labels)
{
    /* Release: a reader that gets one of these words also sees that the version has moved. */
    for (size_t i = 0; i * sizeof(uint64_t) < label_set_footprint(labels); i++) {
        uint64_t word;
        memcpy(&word, (const char *)labels + i * sizeof(word), sizeof(word));
        atomic_store_explicit(&thread->labels[i], word, memory_order_release);
    }
    thread->labels_version++;
}

static bool has_key(const struct label *labels, size_t count, const struct label_key *key)
{
    for (size_t i = 0; i < count; i++)
        if (labels[i].key == key)
            return true;
    return false;
}

void thread_set_labels(struct thread *thread, const struct label *labels, size_t count)
{
    struct label_set former;
    struct label_set next = {0};
    struct label label;
    begin_write(thread, &former);
    for (size_t offset = 0; label_set_next(&former, &offset, &label);)
        if (!has_key(labels, count, label.key) || offset <= thread->name_label_bytes)
            label_set_add(&next, label.key, label.value);
    for (size_t i = 0; i < count; i++)
        if (labels[i].value)
            label_set_add(&next, labels[i].key, labels[i].value);
    end_write(thread, &next);
}

void thread_set_label(struct thread *thread, const struct label_key *key, const char *value)
{
    thread_set_labels(thread, &(struct label){key, value}, 1);
}

static void derive(const char *name, struct name_labels *out)
{
    struct label_set labels = {0};
    labels_of_thread_name(name, &labels);
    memcpy(out, &labels, sizeof(labels));
}

static void on_named(struct thread *thread, const struct name_labels *labels, bool is_new)
{
    struct label_set former;
    struct label_set next;
    memcpy(&next, labels, sizeof(next));
    begin_write(thread, &former);
    size_t context = is_new ? former.size : thread->name_label_bytes;
    thread->name_label_bytes = next.size;
    for (struct label label; label_set_next(&former, &context, &label);)
        label_set_add(&next, label.key, label.value);
    end_write(thread, &next);
}

/* Only a name that an integration knows can stand for a task. */
static void before_rename(JNIEnv *jni, struct thread *thread, const char *name)
{
    struct label_set former;
    struct label_set next = {0};
    thread_labels(thread, &former);
    labeler->label_name(name, &next);
    pool_tasks_note_change(jni, thread, &former, &next);
}

void thread_labels_init(const struct thread_labeler *new_labeler)
{
    labeler = new_labeler;
    threads_hook_names(&(struct thread_name_hooks){.fit = labeler->fit_name,
                                                   .before_rename = before_rename,
                                                   .derive = derive,
                                                   .named = on_named});
}
