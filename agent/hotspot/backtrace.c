/*
 * A backtrace is a list of chunks, as BacktraceBuilder in javaClasses.cpp makes them. Each is an
 * Object[] for 32 frames, innermost first and without those of the exception's constructors:
 *
 *     { short[] methods, int[] bcis, Object[] classes, ..., next chunk, [hidden top frame] }
 */
#include "hotspot/backtrace.h"

#include "arch/memory.h"
#include "hotspot/heap.h"
#include "hotspot/java_stack.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

#define WORD sizeof(uintptr_t)
#define CHUNK_FRAMES 32
#define MAX_CHUNKS 32 /* The default of -XX:MaxJavaStackTraceDepth. */
#define COMPACT_KLASS_SHIFT 42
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

/* Takes whole words, so it may include the array's length and some unused elements, which are 0. */
static uint64_t mix_bytes(uint64_t hash, uintptr_t first, size_t size)
{
    for (uintptr_t at = first - first % WORD; at < first + size; at += WORD)
        hash = mix(hash, memory_word(at));
    return hash;
}

static uintptr_t element(uintptr_t array, size_t index)
{
    return heap_read_reference(array, layout.references + index * layout.reference_size);
}

/* Returns the next chunk, or 0. */
static uintptr_t mix_chunk(uintptr_t chunk, bool is_first, struct backtrace_hashes *hashes)
{
    const uintptr_t methods = element(chunk, CHUNK_METHODS) + layout.numbers;
    const uintptr_t bcis = element(chunk, CHUNK_BCIS) + layout.numbers;
    const uintptr_t classes = element(chunk, CHUNK_CLASSES) + layout.references;
    if (is_first) {
        hashes->site = mix(hashes->site, memory_unsigned(classes, layout.reference_size));
        hashes->site = mix(hashes->site, memory_unsigned(methods, sizeof(jshort)) << 32 |
                                             memory_unsigned(bcis, sizeof(jint)));
    }
    /* A word at a time, be it one reference or two. Reading it as a root drops ZGC's colours. */
    const uintptr_t end = classes + CHUNK_FRAMES * layout.reference_size;
    uintptr_t at = classes - classes % WORD;
    for (uintptr_t word; at < end && (word = heap_read_root(at)); at += WORD)
        hashes->stack = mix(hashes->stack, word);
    const size_t used = (JP_MAX(JP_MIN(at, end), classes) - classes) / layout.reference_size;
    hashes->stack = mix_bytes(hashes->stack, methods, used * sizeof(jshort));
    hashes->stack = mix_bytes(hashes->stack, bcis, used * sizeof(jint));
    if (used < CHUNK_FRAMES)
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

struct backtrace_hashes backtrace_hash(JNIEnv *jni, jthrowable exception)
{
    struct backtrace_hashes hashes = {0};
    uintptr_t chunk = 0;
    if (layout.field && java_stack_is_cheap()) {
        hashes.object = *(const volatile uintptr_t *)exception;
        hashes.site = mix(0, layout.has_compact_headers
                                 ? memory_word(hashes.object) >> COMPACT_KLASS_SHIFT
                                 : memory_unsigned(hashes.object + WORD, sizeof(uint32_t)));
        chunk = heap_read_reference(hashes.object, layout.field);
    } else {
        hashes.object = (uint64_t)jp_monotonic_nanos();
        hashes.site = hash_class_name(jni, exception);
    }
    if (!chunk)
        hashes.stack = (uintptr_t)__builtin_frame_address(0);
    for (int i = 0; chunk && i < MAX_CHUNKS; i++)
        chunk = mix_chunk(chunk, i == 0, &hashes);
    hashes.stack = mix(hashes.stack, hashes.site);
    return hashes;
}
