/*
 * A backtrace is a list of chunks, as BacktraceBuilder in javaClasses.cpp makes them. Each is an
 * Object[] for 32 frames, innermost first and without those of the exception's constructors:
 *
 *     { short[] methods, int[] bcis, Object[] classes, ..., next chunk, [hidden top frame] }
 */
#include "hotspot/backtrace.h"

#include "arch/arch.h"
#include "arch/memory.h"
#include "hotspot/heap.h"
#include "hotspot/java_stack.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

#define WORD sizeof(uintptr_t)
#define CHUNK_FRAMES 32
#define MAX_CHUNKS 32 /* The default of -XX:MaxJavaStackTraceDepth. */
#define FIRST_JDK_WITH_UNALIGNED_ELEMENTS 23

enum {
    CHUNK_METHODS,
    CHUNK_BCIS,
    CHUNK_CLASSES,
    SHORTEST_CHUNK = 5 /* It ends with the next chunk. Longer ones have one more element. */
};

static struct {
    uintptr_t field; /* 0 if unknown. */
    bool has_compact_headers;
    size_t reference_size;
    uintptr_t length;     /* In an array, as are the next two. */
    uintptr_t numbers;    /* The first short or int. */
    uintptr_t references; /* The first reference. */
} layout;

static uintptr_t word_aligned(uintptr_t offset)
{
    return (offset + WORD - 1) / WORD * WORD;
}

void backtrace_prepare(JNIEnv *jni)
{
    if (layout.field || !java_stack_is_cheap())
        return;
    layout.has_compact_headers = jvm_flag_is_on("UseCompactObjectHeaders");
    layout.reference_size = heap_references == REFERENCES_COMPRESSED ? sizeof(uint32_t) : WORD;
    layout.length = layout.has_compact_headers                     ? WORD
                    : jvm_flag_is_on("UseCompressedClassPointers") ? WORD + sizeof(uint32_t)
                                                                   : 2 * WORD;
    layout.numbers = layout.length + sizeof(jint);
    if (jvm_version() < FIRST_JDK_WITH_UNALIGNED_ELEMENTS)
        layout.numbers = word_aligned(layout.numbers);
    layout.references =
        layout.reference_size == WORD ? word_aligned(layout.numbers) : layout.numbers;

    jclass class = jvm_boot_class(jni, "java/lang/Throwable");
    layout.field = heap_field_offset(jvm_field(jni, class, "backtrace", "Ljava/lang/Object;"));
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uintptr_t element(uintptr_t array, size_t index)
{
    return heap_read_reference(array, layout.references + index * layout.reference_size);
}

/* The words that hold an array's first elements. They may include its length, and unused zeros. */
struct words {
    size_t count;
    uintptr_t values[CHUNK_FRAMES + 1];
};

static void copy_words(uintptr_t first, size_t size, struct words *out)
{
    out->count = (first % WORD + size + WORD - 1) / WORD;
    if (memory_copy(first - first % WORD, out->count * WORD, out->values))
        out->count = 0;
}

/* Cheaper than mix() for each word, whose multiplications would wait for each other. */
static uint64_t mix_words(uint64_t hash, const struct words *words)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < words->count; i++)
        sum = (sum << 23 | sum >> 41) + words->values[i] * UINT64_C(0xbf58476d1ce4e5b9);
    return mix(hash, sum);
}

/* Leaves only the words that are in use, and returns about how many frames they hold. */
static size_t copy_classes(uintptr_t first, struct words *out)
{
    copy_words(first, CHUNK_FRAMES * layout.reference_size, out);
    size_t used = 0;
    if (heap_references == REFERENCES_COLOURED)
        while (used < out->count && (out->values[used] = zgc_address_of(out->values[used])))
            used++;
    else if (out->count > 0 && out->values[out->count - 1])
        used = out->count;
    else
        while (used < out->count && out->values[used])
            used++;
    out->count = used;
    return JP_MIN(layout.reference_size == WORD ? used : 2 * used, CHUNK_FRAMES);
}

/* Returns the next chunk, or 0. */
static uintptr_t mix_chunk(uintptr_t chunk, uint64_t *hash)
{
    const uintptr_t methods = element(chunk, CHUNK_METHODS) + layout.numbers;
    const uintptr_t bcis = element(chunk, CHUNK_BCIS) + layout.numbers;
    const uintptr_t classes = element(chunk, CHUNK_CLASSES) + layout.references;
    struct words words[3];
    const size_t frames = copy_classes(classes, &words[0]);
    if (frames == 0)
        return 0;
    copy_words(methods, frames * sizeof(jshort), &words[1]);
    copy_words(bcis, frames * sizeof(jint), &words[2]);
    for (size_t i = 0; i < JP_COUNT(words); i++)
        *hash = mix_words(*hash, &words[i]);
    if (frames < CHUNK_FRAMES)
        return 0;
    const size_t length = memory_unsigned(chunk + layout.length, sizeof(jint));
    return element(chunk, length > SHORTEST_CHUNK ? length - 2 : SHORTEST_CHUNK - 1);
}

static uint64_t hash_class_name(JNIEnv *jni, jthrowable exception)
{
    char *signature = jvm_signature_of(jni, exception);
    uint64_t hash = 0;
    for (const char *at = signature; at && *at; at++)
        hash = mix(hash, (unsigned char)*at);
    jvm_free(signature);
    return hash;
}

struct backtrace backtrace_of(JNIEnv *jni, jthrowable exception)
{
    if (!layout.field || !java_stack_is_cheap()) {
        const uint64_t name = hash_class_name(jni, exception);
        return (struct backtrace){name, jp_monotonic_nanos(), 0, name};
    }

    const uintptr_t object = *(const volatile uintptr_t *)exception;
    const uintptr_t chunk = heap_read_reference(object, layout.field);
    const uint64_t class = layout.has_compact_headers
                               ? memory_word(object) >> COMPACT_KLASS_SHIFT
                               : memory_unsigned(object + WORD, sizeof(uint32_t));
    const uint64_t method =
        memory_unsigned(element(chunk, CHUNK_METHODS) + layout.numbers, sizeof(jshort));
    const uint64_t bci = memory_unsigned(element(chunk, CHUNK_BCIS) + layout.numbers, sizeof(jint));
    const uint64_t holder = element(element(chunk, CHUNK_CLASSES), 0);
    return (struct backtrace){mix(mix(mix(0, class), holder), method << 32 | bci), object, chunk,
                              class};
}

uint64_t backtrace_hash_stack(const struct backtrace *backtrace)
{
    uintptr_t chunk = backtrace->first_chunk;
    uint64_t hash = chunk ? 0 : (uintptr_t)__builtin_frame_address(0);
    for (int i = 0; chunk && i < MAX_CHUNKS; i++)
        chunk = mix_chunk(chunk, &hash);
    return mix(hash, backtrace->site);
}
