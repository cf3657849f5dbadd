#include "hotspot/stack_chunks.h"

#include "hotspot/heap.h"
#include "hotspot/layout.h"
#include "jvm/jvm.h"

#include <stdatomic.h>

#define LOCAL_REFERENCES 8
/* The low bit of a Klass's layout helper is a flag, and the rest is the size of an object. */
#define LAYOUT_HELPER_FLAG 1U

static uintptr_t field_offset(JNIEnv *jni, jclass class, const char *name, const char *type)
{
    return heap_field_offset(jvm_field(jni, class, name, type));
}

/* A continuation has been frozen, so both classes are initialised, and this runs no Java code. */
static bool find_offsets(JNIEnv *jni, struct stack_chunk_layout *out)
{
    jclass continuation = jvm_boot_class(jni, CONTINUATION_CLASS);
    jclass chunk = jvm_boot_class(jni, CHUNK_CLASS);
    out->tail = field_offset(jni, continuation, "tail", "L" CHUNK_CLASS ";");
    out->parent = field_offset(jni, chunk, "parent", "L" CHUNK_CLASS ";");
    out->sp = field_offset(jni, chunk, "sp", "I");
    out->size = field_offset(jni, chunk, "size", "I");
    out->bottom = field_offset(jni, chunk, "bottom", "I");
    out->argsize = out->bottom ? 0 : field_offset(jni, chunk, "argsize", "I");
    const uintptr_t klass = heap_klass_of(chunk, CHUNK_CLASS);
    out->frames = vm_read(klass, vm.klass_layout_helper) & ~LAYOUT_HELPER_FLAG;
    return out->tail && out->parent && out->sp && out->size && (out->bottom || out->argsize) &&
           out->frames;
}

void stack_chunks_prepare(void)
{
    static _Atomic bool busy;
    static int tries_left = 3; /* A collection may move the class while it is read. */
    struct stack_chunk_layout *layout = &stack_chunk_layout;
    if (!layout->wanted || layout->ready || atomic_exchange(&busy, true))
        return;
    JNIEnv *jni = jvm_own_jni();
    if (jni && !layout->ready && tries_left > 0 && !(*jni)->ExceptionCheck(jni) &&
        (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
        tries_left--;
        layout->ready = find_offsets(jni, layout);
        (*jni)->PopLocalFrame(jni, NULL);
    }
    busy = false;
}
