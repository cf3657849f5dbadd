#include "hotspot/heap.h"

#include "hotspot/layout.h"
#include "hotspot/methods.h"
#include "jvm/jvm.h"

#include <string.h>

void heap_init(void)
{
    if (jvm_flag_is_on("UseCompressedOops"))
        heap_references = REFERENCES_COMPRESSED;
    else if (jvm_has_generational_zgc())
        heap_references = REFERENCES_COLOURED;
}

uintptr_t heap_klass_of(jclass class, const char *name)
{
    const uintptr_t mirror = memory_word((uintptr_t) class);
    const uintptr_t offset = memory_unsigned(vm.mirror_klass_offset, sizeof(int));
    const uintptr_t klass = mirror ? memory_word(mirror + offset) : 0;
    char text[256];
    return symbol_read(vm_read(klass, vm.klass_name), sizeof(text), text) && !strcmp(text, name)
               ? klass
               : 0;
}
