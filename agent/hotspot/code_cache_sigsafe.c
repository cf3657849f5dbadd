/*
 * The JVM changes the code cache meanwhile, but never unmaps any of it. So each address is checked
 * against the heap's bounds, and a race can give a wrong answer but no fault.
 */
#include "hotspot/code_cache.h"

#include "hotspot/layout.h"

#include <string.h>

#define FREE_SEGMENT 0xff
/* No field that the walker reads lies further from the start of a blob's block. */
#define BLOB_HEADER_MAX 512

struct code_cache code_cache;

struct space {
    uintptr_t low;
    uintptr_t high;
};

static struct space space_at(uintptr_t heap, struct vm_field which)
{
    return (struct space){vm_read_mapped(heap + which.offset, vm.space_low),
                          vm_read_mapped(heap + which.offset, vm.space_high)};
}

static uintptr_t heap_of(uintptr_t pc)
{
    for (int i = 0; code_cache.ready && i < CODE_HEAPS_MAX && code_cache.heaps[i]; i++) {
        const struct space memory = space_at(code_cache.heaps[i], vm.heap_memory);
        if (pc >= memory.low && pc < memory.high)
            return code_cache.heaps[i];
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
    const struct space map = space_at(heap, vm.heap_segment_map);
    const uintptr_t shift = vm_read_mapped(heap, vm.heap_segment_shift);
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
    if (strcmp(name, "nmethod") == 0)
        return BLOB_METHOD;
    if (strcmp(name, "native nmethod") == 0)
        return BLOB_NATIVE_METHOD;
    if (strcmp(name, "vtable chunks") == 0 || strcmp(name, "InlineCacheBuffer") == 0 ||
        strcmp(name, "I2C/C2I adapters") == 0 || strcmp(name, "MethodHandles adapters") == 0)
        return BLOB_DISPATCH;
    return BLOB_STUB;
}

struct blob code_cache_find(uintptr_t pc)
{
    if (pc >= code_cache.interpreter.begin && pc < code_cache.interpreter.end)
        return (struct blob){BLOB_INTERPRETER, "Interpreter", 0, code_cache.interpreter};
    const struct blob none = {.kind = BLOB_NONE};
    const uintptr_t heap = heap_of(pc);
    if (!heap)
        return none;
    const struct space memory = space_at(heap, vm.heap_memory);
    const uintptr_t block = block_of(heap, memory, pc);
    if (!block || block + BLOB_HEADER_MAX > memory.high || !vm_read_mapped(block, vm.block_used))
        return none;

    const uintptr_t header = block + vm.block_size;
    struct code code = {.end = header + vm_read_mapped(header, vm.blob_size)};
    code.begin = vm_has(vm.blob_code_begin) ? vm_read_mapped(header, vm.blob_code_begin)
                                            : header + vm_read_mapped(header, vm.blob_code_offset);
    if (code.end > memory.high || code.begin < header || pc < code.begin || pc >= code.end)
        return none;
    /* Both are negative where they are not known. The first has 16 bits from JDK 23 on. */
    const int16_t prologue = (int16_t)vm_read_mapped(header, vm.blob_frame_complete);
    const int32_t words = (int32_t)vm_read_mapped(header, vm.blob_frame_words);
    code.frame_complete = prologue >= 0 ? code.begin + prologue : 0;
    code.frame_bytes = words > 0 ? words * sizeof(uintptr_t) : 0;

    const uintptr_t text = vm_read_mapped(header, vm.blob_name);
    const bool is_literal = text >= code_cache.literals_begin && text < code_cache.literals_end;
    const char *name = is_literal ? (const char *)text : "stub";
    return (struct blob){kind_of(name), name, header, code};
}

uintptr_t code_cache_entry_link(uintptr_t pc)
{
    for (int i = 0; i < code_cache.entry_count; i++)
        if (pc >= code_cache.entries[i].begin && pc < code_cache.entries[i].end)
            return code_cache.entries[i].link;
    return 0;
}

uintptr_t code_cache_call_stub_return(void)
{
    return *(const uintptr_t *)vm.call_stub_return;
}

bool code_cache_in_call_stub(uintptr_t pc)
{
    return pc >= code_cache.call_stub_begin && pc < code_cache.call_stub_end;
}

struct blob code_cache_callee(uintptr_t pc)
{
    const struct blob caller = code_cache_find(pc);
    return caller.kind == BLOB_NONE ? caller : code_cache_find(call_target(&caller.code, pc));
}
