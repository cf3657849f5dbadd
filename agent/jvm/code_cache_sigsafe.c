/*
 * The JVM changes the code cache meanwhile, but never unmaps any of it. So each address is checked
 * against the heap's bounds, and a race can give a wrong answer but no fault.
 */
#include "jvm/code_cache.h"

#include <string.h>

#define FREE_SEGMENT 0xff
#define BLOB_HEADER_MAX 128

struct code_layout code_layout;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `type` is a type. */
#define FIELD(type, base, offset) (*(const volatile type *)((base) + code_layout.offset))

struct space {
    uintptr_t low;
    uintptr_t high;
};

static struct space space_at(uintptr_t address)
{
    return (struct space){FIELD(uintptr_t, address, space_low),
                          FIELD(uintptr_t, address, space_high)};
}

static uintptr_t heap_of(uintptr_t pc)
{
    for (int i = 0; code_layout.ready && i < CODE_HEAPS_MAX && code_layout.heaps[i]; i++) {
        const struct space memory = space_at(code_layout.heaps[i] + code_layout.heap_memory);
        if (pc >= memory.low && pc < memory.high)
            return code_layout.heaps[i];
    }
    return 0;
}

bool code_cache_contains(uintptr_t pc)
{
    return heap_of(pc) != 0;
}

/* Each segment's byte says how far to step back towards the start of its block. */
static uintptr_t block_of(uintptr_t heap, struct space memory, uintptr_t pc)
{
    const struct space map = space_at(heap + code_layout.heap_segments);
    const int shift = FIELD(int, heap, heap_segment_shift);
    uintptr_t segment = (pc - memory.low) >> shift;
    if (segment >= map.high - map.low)
        return 0;
    for (uint8_t step; (step = ((const volatile uint8_t *)map.low)[segment]); segment -= step)
        if (step == FREE_SEGMENT || step > segment)
            return 0;
    return memory.low + (segment << shift);
}

static enum blob_kind kind_of(const char *name)
{
    if (strcmp(name, "nmethod") == 0 || strcmp(name, "native nmethod") == 0)
        return BLOB_METHOD;
    if (strcmp(name, "Interpreter") == 0)
        return BLOB_INTERPRETER;
    if (strcmp(name, "vtable chunks") == 0 || strcmp(name, "InlineCacheBuffer") == 0 ||
        strcmp(name, "I2C/C2I adapters") == 0 || strcmp(name, "MethodHandles adapters") == 0)
        return BLOB_DISPATCH;
    return BLOB_STUB;
}

struct blob code_cache_find(uintptr_t pc)
{
    const struct blob none = {.kind = BLOB_NONE};
    const uintptr_t heap = heap_of(pc);
    if (!heap)
        return none;
    const struct space memory = space_at(heap + code_layout.heap_memory);
    const uintptr_t block = block_of(heap, memory, pc);
    if (!block || block + BLOB_HEADER_MAX > memory.high || !FIELD(uint8_t, block, block_used))
        return none;

    struct blob blob = {.begin = block + code_layout.block_size};
    blob.end = blob.begin + FIELD(uint32_t, blob.begin, blob_size);
    blob.code = code_layout.blob_code_begin >= 0
                    ? FIELD(uintptr_t, blob.begin, blob_code_begin)
                    : blob.begin + FIELD(uint32_t, blob.begin, blob_code_offset);
    if (blob.end > memory.high || blob.code < blob.begin || pc < blob.code || pc >= blob.end)
        return none;

    const uintptr_t name = FIELD(uintptr_t, blob.begin, blob_name);
    const bool is_literal = name >= code_layout.literals_begin && name < code_layout.literals_end;
    blob.name = is_literal ? (const char *)name : "stub";
    blob.kind = kind_of(blob.name);
    /* An int before JDK 23 and a short since; the low half serves for both. */
    const int16_t prologue = FIELD(int16_t, blob.begin, blob_frame_complete);
    blob.frame_complete = prologue >= 0 ? blob.code + prologue : 0;
    blob.frame_bytes = FIELD(uint32_t, blob.begin, blob_frame_words) * sizeof(uintptr_t);
    return blob;
}

jmethodID method_id(uintptr_t method)
{
    if (!method)
        return NULL;
    const uintptr_t constant = FIELD(uintptr_t, method, method_const);
    const uintptr_t class = FIELD(uintptr_t, FIELD(uintptr_t, constant, const_pool), pool_class);
    /* The array begins with its length. */
    const uintptr_t *ids = (const uintptr_t *)FIELD(uintptr_t, class, class_method_ids);
    const uint16_t number = FIELD(uint16_t, constant, const_number);
    return ids && number < ids[0] ? (jmethodID)ids[number + 1] : NULL;
}

jmethodID code_cache_method(const struct blob *blob)
{
    return method_id(FIELD(uintptr_t, blob->begin, nmethod_method));
}
