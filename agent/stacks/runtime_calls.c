#include "stacks/runtime_calls.h"

#include "jvm/call_sites.h"
#include "jvm/jvm.h"
#include "jvm/vm_structs.h"

bool runtime_calls_init(JNIEnv *jni)
{
    const uintptr_t *entry_return = vm_static("StubRoutines", "_call_stub_return_address");
    const int anchor = vm_offset("JavaThread", "_anchor");
    const char *own = jvm_own_thread(jni);
    struct runtime_layout *out = &runtime_layout;
    out->anchor_sp = vm_offset("JavaFrameAnchor", "_last_Java_sp");
    out->anchor_fp = vm_offset("JavaFrameAnchor", "_last_Java_fp");
    out->anchor_pc = vm_offset("JavaFrameAnchor", "_last_Java_pc");
    out->wrapper_anchor = vm_offset("JavaCallWrapper", "_anchor");
    out->bytecodes = vm_size("ConstMethod");
    if (!entry_return || anchor < 0 || !own || out->anchor_sp < 0 || out->anchor_fp < 0 ||
        out->anchor_pc < 0 || out->wrapper_anchor < 0 || out->bytecodes < 0 || !call_sites_init())
        return false;

    out->anchor_from_jni = (uintptr_t)own + anchor - (uintptr_t)jni;
    out->entry_return = *entry_return;
    out->release = jvm_version();
    out->ready = true;
    return true;
}
