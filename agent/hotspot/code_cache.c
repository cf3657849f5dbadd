#include "hotspot/code_cache.h"

#include "hotspot/layout.h"
#include "jvm/jvm.h"
#include "jvmpulse/util.h"

#include <link.h>
#include <string.h>

/* The call stub's instructions lie this near to its return address. */
#define CALL_STUB_REACH 200

#define METHOD_ENTRY "method entry point"

static bool find_heaps(void)
{
    const uintptr_t list = memory_word(vm.code_heaps);
    const uintptr_t count = vm.code_heap ? 1 : vm_read(list, vm.array_length);
    const uintptr_t heaps = vm.code_heap ? vm.code_heap : vm_read(list, vm.array_data);
    if (count == 0 || count > CODE_HEAPS_MAX)
        return false;
    for (uintptr_t i = 0; i < count; i++) {
        const uintptr_t heap = memory_word(heaps + i * sizeof(heap));
        /* From here on, all that these lead to is read without the guard. */
        if (!memory_is_readable(vm_read(heap + vm.heap_memory.offset, vm.space_low)) ||
            !memory_is_readable(vm_read(heap + vm.heap_segment_map.offset, vm.space_low)))
            return false;
        code_cache.heaps[i] = heap;
    }
    return true;
}

static int find_segment(struct dl_phdr_info *library, size_t size, void *literal)
{
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        const uintptr_t begin = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)literal - begin < segment->p_memsz) {
            code_cache.literals_begin = begin;
            code_cache.literals_end = begin + segment->p_memsz;
            return 1;
        }
    }
    return 0;
}

/* A blob's name is followed only if it points among libjvm's string literals. */
static bool find_literals(void)
{
    void *const *const *types = jvm_symbol("gHotSpotVMTypes");
    return types && *types && dl_iterate_phdr(find_segment, **types);
}

static bool is_method_entry(uintptr_t codelet)
{
    char text[sizeof(METHOD_ENTRY) - 1];
    return memory_copy(vm_read(codelet, vm.codelet_description), sizeof(text), text) == 0 &&
           memcmp(text, METHOD_ENTRY, sizeof(text)) == 0;
}

/* The interpreter is a row of codelets, each with a header that has its size. */
static bool find_interpreter(void)
{
    const uintptr_t queue = memory_word(vm.interpreter);
    const uintptr_t begin = vm_read(queue, vm.queue_buffer);
    const uintptr_t end = begin + vm_read(queue, vm.queue_end);
    if (end <= begin || !code_cache_contains(begin) || !code_cache_contains(end - 1))
        return false;
    for (uintptr_t codelet = begin, size; codelet < end; codelet += size) {
        size = vm_read(codelet, vm.codelet_size);
        if (size == 0 || size > end - codelet)
            return false;
        if (code_cache.entry_count < METHOD_ENTRIES_MAX && is_method_entry(codelet)) {
            const struct code entry = {.begin = codelet, .end = codelet + size};
            code_cache.entries[code_cache.entry_count++] =
                (struct method_entry){entry.begin, interpreter_entry_link(&entry), entry.end};
        }
    }
    code_cache.interpreter = (struct code){.begin = begin, .end = end};
    return code_cache.entry_count > 0;
}

bool code_cache_init(void)
{
    code_cache.ready = find_heaps() && find_literals();
    code_cache.ready = code_cache.ready && find_interpreter() &&
                       code_cache_find(code_cache_call_stub_return()).kind == BLOB_STUB;
    if (code_cache.ready && !code_cache.call_stub_end) {
        code_cache.call_stub_begin = code_cache_call_stub_return() - CALL_STUB_REACH;
        code_cache.call_stub_end = code_cache_call_stub_return() + CALL_STUB_REACH;
    }
    return code_cache.ready;
}
