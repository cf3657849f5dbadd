#include "hotspot/monitors.h"

#include "hotspot/heap.h"
#include "hotspot/layout.h"
#include "hotspot/methods.h"
#include "jvm/jvm.h"

#define FIRST_RELEASE_WITH_WEAK_HANDLE 16

const char *monitors_init(void)
{
    static bool is_resolved;
    const char *lacking = is_resolved ? NULL : layout_resolve(LAYOUT_MONITORS);
    is_resolved = !lacking;
    return lacking;
}

static uintptr_t klass_of(uintptr_t object)
{
    const uintptr_t field = object + sizeof(uintptr_t);
    uintptr_t narrow;
    if (jvm_flag_is_on("UseCompactObjectHeaders"))
        narrow = memory_word(object) >> COMPACT_KLASS_SHIFT;
    else if (jvm_flag_is_on("UseCompressedClassPointers"))
        narrow = memory_unsigned(field, sizeof(uint32_t));
    else
        return memory_word(field);
    return *(const uintptr_t *)vm.narrow_klass_base +
           (narrow << *(const int *)vm.narrow_klass_shift);
}

bool monitor_class(uintptr_t monitor, size_t capacity, char *name)
{
    uintptr_t object = vm_read(monitor, vm.monitor_object);
    if (vm.release >= FIRST_RELEASE_WITH_WEAK_HANDLE)
        object = heap_read_root(object);
    return object && symbol_read(vm_read(klass_of(object), vm.klass_name), capacity, name);
}
