#include "hotspot/stack_chunks.h"

#include "hotspot/heap.h"

#define WORD sizeof(uintptr_t)
/* Where a ContinuationEntry has its Continuation. No release exports this offset. */
#define ENTRY_CONTINUATION (2 * WORD)

struct stack_chunk_layout stack_chunk_layout;

static uintptr_t words_at(uintptr_t object, uintptr_t field)
{
    return WORD * memory_unsigned(object + field, sizeof(jint));
}

bool stack_chunk_open(uintptr_t object, struct stack_chunk *chunk)
{
    const struct stack_chunk_layout *layout = &stack_chunk_layout;
    if (!object)
        return false;
    const uintptr_t start = object + layout->frames;
    const uintptr_t size = words_at(object, layout->size);
    const uintptr_t bottom = layout->bottom ? words_at(object, layout->bottom)
                                            : size - words_at(object, layout->argsize);
    *chunk = (struct stack_chunk){
        .object = object,
        .sp = start + words_at(object, layout->sp),
        .frames = {start, start + bottom, .may_vanish = true},
    };
    return bottom <= size;
}

bool stack_chunk_of_entry(uintptr_t entry, struct stack_chunk *chunk)
{
    if (!stack_chunk_layout.ready) {
        stack_chunk_layout.wanted = true;
        return false;
    }
    const uintptr_t continuation = memory_word(entry + ENTRY_CONTINUATION);
    return stack_chunk_open(heap_read_reference(continuation, stack_chunk_layout.tail), chunk);
}

bool stack_chunk_to_parent(struct stack_chunk *chunk)
{
    return stack_chunk_open(heap_read_reference(chunk->object, stack_chunk_layout.parent), chunk);
}
