#include "hotspot/libjvm_data.h"

#include "arch/memory.h"
#include "jvm/jvm.h"
#include "jvmpulse/util.h"

#include <link.h>

#define LOWEST_ADDRESS ((uintptr_t)1 << 16)
#define HIGHEST_ADDRESS ((uintptr_t)1 << 52)

static int find_libjvm(struct dl_phdr_info *library, size_t size, void *argument)
{
    struct libjvm_ranges *libjvm = argument;
    libjvm->image = (struct address_range){UINTPTR_MAX, 0};
    libjvm->code = libjvm->bss = (struct address_range){0};
    const uintptr_t known_function = (uintptr_t)(*jvm_vm())->GetEnv;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &library->dlpi_phdr[i];
        if (header->p_type != PT_LOAD)
            continue;
        const uintptr_t begin = library->dlpi_addr + header->p_vaddr;
        const struct address_range segment = {begin, begin + header->p_memsz};
        libjvm->image.begin = JP_MIN(libjvm->image.begin, segment.begin);
        libjvm->image.end = JP_MAX(libjvm->image.end, segment.end);
        if (range_holds(segment, known_function))
            libjvm->code = segment;
        if (header->p_memsz - header->p_filesz > libjvm->bss.end - libjvm->bss.begin)
            libjvm->bss = (struct address_range){begin + header->p_filesz, segment.end};
    }
    return libjvm->code.end != 0;
}

bool libjvm_locate(struct libjvm_ranges *out)
{
    return dl_iterate_phdr(find_libjvm, out) != 0;
}

bool libjvm_may_have_allocated(const struct libjvm_ranges *libjvm, uintptr_t address)
{
    return address % sizeof(uintptr_t) == 0 && address >= LOWEST_ADDRESS &&
           address < HIGHEST_ADDRESS && !range_holds(libjvm->image, address);
}

uintptr_t libjvm_scan(const struct libjvm_ranges *libjvm, uintptr_t origin,
                      bool (*take)(void *context, uintptr_t word), void *context)
{
    const size_t word = sizeof(uintptr_t);
    const struct address_range bss = libjvm->bss;
    if (!origin)
        origin = bss.begin + (bss.end - bss.begin) / 2;
    origin -= origin % word;
    memory_guard_check(false);
    for (size_t step = 0; step < bss.end - bss.begin; step += word) {
        const uintptr_t places[] = {origin + step, origin - step - word};
        for (size_t i = 0; i < JP_COUNT(places); i++)
            if (range_holds(bss, places[i]) && range_holds(bss, places[i] + word - 1) &&
                take(context, *(const volatile uintptr_t *)places[i]))
                return places[i];
    }
    return 0;
}
