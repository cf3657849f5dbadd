#include "jvm/thread_renames.h"

#include "jvm/jvm.h"
#include "jvm/threads.h"

#include <string.h>

enum {
    FIRST_JDK_TO_POLL = 19,
    POLL_MS = 100,
    THREADS_PER_POLL = 64, /* Bounds the cost, however many threads there are. */
    CONFIRM_MS = 5,
};

/*
 * A thread that renames itself sets the field just before it tells the agent, and must still bear
 * its old name then, to settle the accounts of its task. So a difference is given time to go away.
 */
static struct {
    struct thread *thread;
    uint32_t name_version;
} suspects[THREADS_PER_POLL];
static int suspect_count;
static jfieldID name_field;

static bool find_name_field(JNIEnv *jni)
{
    jclass class = jvm_boot_class(jni, "java/lang/Thread");
    name_field = class ? (*jni)->GetFieldID(jni, class, "name", "Ljava/lang/String;") : NULL;
    jvm_clear_exception(jni);
    (*jni)->DeleteLocalRef(jni, class);
    return name_field != NULL;
}

/* Not GetThreadInfo, which holds up all virtual threads on JDK 21. */
static bool has_new_name(JNIEnv *jni, struct thread *thread, char name[THREAD_NAME_SIZE])
{
    jthread java = thread_borrow(thread);
    if (!java)
        return false;
    jstring string = (*jni)->GetObjectField(jni, java, name_field);
    thread_return(jni, thread, java);
    const char *text = string ? (*jni)->GetStringUTFChars(jni, string, NULL) : NULL;
    char known[THREAD_NAME_SIZE];
    if (text) {
        thread_name_fit(text, name);
        thread_name(thread, known);
        (*jni)->ReleaseStringUTFChars(jni, string, text);
    } else {
        jvm_clear_exception(jni);
    }
    (*jni)->DeleteLocalRef(jni, string);
    return text && strcmp(name, known) != 0;
}

static void find_suspects(JNIEnv *jni)
{
    static uint32_t cursor;
    const uint32_t slots = thread_registry.slots_used;
    for (uint32_t visited = 0, checked = 0; visited < slots && checked < THREADS_PER_POLL;
         visited++) {
        cursor = (cursor + 1) % slots;
        struct thread *thread = &thread_registry.slots[cursor];
        if (!thread->jni)
            continue;
        checked++;
        const uint32_t version = thread->name_version;
        char name[THREAD_NAME_SIZE];
        if (has_new_name(jni, thread, name)) {
            suspects[suspect_count].thread = thread;
            suspects[suspect_count++].name_version = version;
        }
    }
}

static void rename_suspects(JNIEnv *jni)
{
    for (int i = 0; i < suspect_count; i++) {
        char name[THREAD_NAME_SIZE];
        if (has_new_name(jni, suspects[i].thread, name))
            threads_rename_if_unchanged(suspects[i].thread, suspects[i].name_version, name);
    }
    suspect_count = 0;
}

int64_t thread_renames_poll(JNIEnv *jni)
{
    if (jvm_version() < FIRST_JDK_TO_POLL || (!name_field && !find_name_field(jni)))
        return INT64_MAX;
    if (suspect_count > 0)
        rename_suspects(jni);
    else
        find_suspects(jni);
    return suspect_count > 0 ? CONFIRM_MS : POLL_MS;
}
