#include "hotspot/unmounted.h"

#include "hotspot/heap.h"
#include "hotspot/java_frames.h"
#include "hotspot/stack_chunks.h"
#include "hotspot/walker.h"
#include "jvm/jvm.h"
#include "jvmpulse/util.h"

#include <errno.h>
#include <string.h>

#define TRIES 3
#define ADDRESS_BITS 48
#define CHUNK_HAS_BITMAP 0x10
#define LOCAL_REFERENCES 8

/* VirtualThread's constants for a thread that is on no carrier. No release has them all. */
static struct {
    const char *constant;
    const char *state;
    jint value; /* 0 if this release lacks it. */
} states[] = {
    {"PARKED", "WAITING", 0},    {"TIMED_PARKED", "TIMED_WAITING", 0},
    {"WAIT", "WAITING", 0},      {"TIMED_WAIT", "TIMED_WAITING", 0},
    {"BLOCKED", "BLOCKED", 0},   {"RUNNABLE", "RUNNABLE", 0},
    {"UNPARKED", "RUNNABLE", 0}, {"UNBLOCKED", "RUNNABLE", 0},
    {"YIELDED", "RUNNABLE", 0},
};

static jclass thread_class;
static jfieldID id_field, state_field, continuation_field, tail_field, parent_field;

/* Through JVMTI, since to ask JNI for a missing field would make an exception. */
static void find_states(JNIEnv *jni)
{
    jvmtiEnv *env = jvm_env();
    jint count = 0;
    jfieldID *fields = NULL;
    if ((*env)->GetClassFields(env, thread_class, &count, &fields))
        return;
    for (jint i = 0; i < count; i++) {
        char *name = NULL;
        (*env)->GetFieldName(env, thread_class, fields[i], &name, NULL, NULL);
        for (size_t j = 0; name && j < JP_COUNT(states); j++) {
            if (strcmp(name, states[j].constant) != 0)
                continue;
            jfieldID field = (*jni)->GetStaticFieldID(jni, thread_class, name, "I");
            if (!jvm_clear_exception(jni))
                states[j].value = (*jni)->GetStaticIntField(jni, thread_class, field);
        }
        jvm_free(name);
    }
    jvm_free(fields);
}

static bool find_fields(JNIEnv *jni)
{
    thread_class = (*jni)->NewGlobalRef(jni, jvm_boot_class(jni, "java/lang/VirtualThread"));
    if (thread_class)
        find_states(jni);
    id_field = jvm_thread_field(jni, "tid", "J");
    state_field = jvm_field(jni, thread_class, "state", "I");
    continuation_field = jvm_field(jni, thread_class, "cont", "L" CONTINUATION_CLASS ";");
    tail_field =
        jvm_field(jni, jvm_boot_class(jni, CONTINUATION_CLASS), "tail", "L" CHUNK_CLASS ";");
    parent_field = jvm_field(jni, jvm_boot_class(jni, CHUNK_CLASS), "parent", "L" CHUNK_CLASS ";");
    return states[0].value && id_field && state_field && continuation_field && tail_field &&
           parent_field;
}

int unmounted_prepare(JNIEnv *jni)
{
    static _Atomic bool begun;
    static _Atomic int result = -EAGAIN;
    if (!walker.uses_tables)
        return -ENOTSUP;
    if (!begun && (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
        if (!atomic_exchange(&begun, true))
            result = find_fields(jni) ? 0 : -ENOTSUP;
        (*jni)->PopLocalFrame(jni, NULL);
    }
    jvm_clear_exception(jni);
    stack_chunk_layout.wanted = true;
    stack_chunks_prepare();
    return result;
}

static const char *state_of(JNIEnv *jni, jobject thread)
{
    const jint value = (*jni)->GetIntField(jni, thread, state_field);
    for (size_t i = 0; value && i < JP_COUNT(states); i++)
        if (states[i].value == value)
            return states[i].state;
    return NULL;
}

/* A local reference is the address of the object's address. */
static bool open_chunk(jobject reference, struct stack_chunk *chunk)
{
    return stack_chunk_layout.ready && stack_chunk_open(memory_word((uintptr_t)reference), chunk);
}

/* Returns the number of slots, or 0. */
static size_t copy_top(const struct stack_chunk *chunk, int32_t slots[UNMOUNTED_SLOTS])
{
    const size_t bytes = chunk->sp < chunk->frames.high ? chunk->frames.high - chunk->sp : 0;
    const size_t count = JP_MIN(bytes / sizeof(*slots), UNMOUNTED_SLOTS);
    return memory_copy(chunk->sp, count * sizeof(*slots), slots) == 0 ? count : 0;
}

static bool walk_chunks(JNIEnv *jni, jobject tail, struct java_walk *walk)
{
    bool sound = true;
    jobject reference = (*jni)->NewLocalRef(jni, tail);
    for (int i = 0; reference && sound && i < STACK_CHUNKS_MAX; i++) {
        struct stack_chunk chunk;
        sound = open_chunk(reference, &chunk) && java_walk_chunk(walk, &chunk);
        jobject parent = walk->stack.depth < walk->capacity
                             ? (*jni)->GetObjectField(jni, reference, parent_field)
                             : NULL;
        sound = sound && memory_word((uintptr_t)reference) == chunk.object;
        (*jni)->DeleteLocalRef(jni, reference);
        reference = parent;
    }
    (*jni)->DeleteLocalRef(jni, reference);
    return sound;
}

/*
 * Nothing holds the thread still, and it may freeze other frames into the same chunk. So the walk
 * counts only if its innermost frames are the same afterwards, to the bit.
 */
static bool try_walk(JNIEnv *jni, jobject continuation, struct unmounted *unmounted,
                     struct java_walk *walk)
{
    const uint32_t first = walk->stack.depth;
    struct stack_chunk chunk;
    int32_t again[UNMOUNTED_SLOTS];
    jobject tail = (*jni)->GetObjectField(jni, continuation, tail_field);
    const size_t count = open_chunk(tail, &chunk) ? copy_top(&chunk, unmounted->slots) : 0;
    const bool is_whole =
        count && walk_chunks(jni, tail, walk) && java_walk_reached_entry(walk, first) &&
        open_chunk((*jni)->GetObjectField(jni, continuation, tail_field), &chunk) &&
        copy_top(&chunk, again) == count &&
        !memcmp(again, unmounted->slots, count * sizeof(*again));
    unmounted->slot_count = is_whole ? count : 0;
    return is_whole;
}

bool unmounted_read(JNIEnv *jni, jobject thread, struct unmounted *unmounted, struct stack *stack,
                    uint32_t capacity)
{
    if (!thread || !(*jni)->IsInstanceOf(jni, thread, thread_class))
        return false;
    const char *state = unmounted->state = state_of(jni, thread);
    if (!state)
        return false;
    unmounted->java_id = (*jni)->GetLongField(jni, thread, id_field);
    jobject continuation = (*jni)->GetObjectField(jni, thread, continuation_field);
    walker.walks++;
    for (int i = 0; continuation && state && i < TRIES; i++) {
        struct java_walk walk = {.stack = *stack, .capacity = capacity, .at_anchor = true};
        const bool is_whole = try_walk(jni, continuation, unmounted, &walk);
        unmounted->state = state;
        state = state_of(jni, thread);
        if (is_whole && state) {
            *stack = walk.stack;
            return true;
        }
    }
    /* It was unmounted when it was looked at, so its time is counted nowhere else. */
    walker.broken_walks++;
    unmounted->slot_count = 0;
    stack->frames[stack->depth++] = frame_marker("[frozen]");
    return true;
}

/*
 * The JVM adds two bytes to a StackChunk, `flags` and `lockStackSize`, and no table has them.
 * Fields are laid out by falling size, so they follow the header, one long and four ints.
 */
static uintptr_t chunk_flags_offset(void)
{
    static _Atomic uintptr_t offset;
    if (!offset)
        offset = sizeof(jlong) + 4 * sizeof(jint) +
                 (jvm_flag_is_on("UseCompactObjectHeaders")      ? 8
                  : jvm_flag_is_on("UseCompressedClassPointers") ? 12
                                                                 : 16);
    return offset;
}

/* The lock stack is at the start of the youngest chunk. A collection compresses or colours it. */
size_t unmounted_locks(JNIEnv *jni, jobject thread, uintptr_t objects[LOCK_STACK_CAPACITY])
{
    if (!thread || !(*jni)->IsInstanceOf(jni, thread, thread_class) || !state_of(jni, thread))
        return 0;
    jobject continuation = (*jni)->GetObjectField(jni, thread, continuation_field);
    jobject tail = continuation ? (*jni)->GetObjectField(jni, continuation, tail_field) : NULL;
    struct stack_chunk chunk;
    size_t count = 0;
    if (open_chunk(tail, &chunk)) {
        const uintptr_t flags = chunk.object + chunk_flags_offset();
        const bool is_compressed = heap_references == REFERENCES_COMPRESSED &&
                                   (memory_unsigned(flags, 1) & CHUNK_HAS_BITMAP);
        const size_t size = memory_unsigned(flags + 1, 1);
        for (; size <= LOCK_STACK_CAPACITY && count < size; count++) {
            const uintptr_t slot = chunk.frames.low + count * sizeof(uintptr_t);
            const uintptr_t word = memory_word(slot);
            objects[count] =
                is_compressed || word >> ADDRESS_BITS ? heap_read_reference(slot, 0) : word;
        }
    }
    (*jni)->DeleteLocalRef(jni, tail);
    (*jni)->DeleteLocalRef(jni, continuation);
    return count;
}
