#include "hotspot/stub_names.h"

#include "hotspot/code_cache.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "support/cost.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define STUBS_MAX 1024

static struct stub {
    uintptr_t begin;
    uintptr_t size;
    char name[64];
} stubs[STUBS_MAX];
static _Atomic uint32_t stub_count;
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

/* Adapters and dispatch stubs come in thousands, and their blob's name says enough. */
static void JNICALL on_generated(jvmtiEnv *env, const char *name, const void *address, jint size)
{
    if (strstr(name, "adapters") || strstr(name, "table stub"))
        return;
    const int64_t begun = cost_callback_begin((uint64_t)jp_monotonic_nanos());
    if (strcmp(name, "call_stub") == 0) {
        code_cache.call_stub_begin = (uintptr_t)address;
        code_cache.call_stub_end = (uintptr_t)address + (uintptr_t)size;
    }
    pthread_mutex_lock(&adding);
    if (stub_count < STUBS_MAX) {
        struct stub *stub = &stubs[stub_count];
        *stub = (struct stub){.begin = (uintptr_t)address, .size = (uintptr_t)size};
        snprintf(stub->name, sizeof(stub->name), "%s", name);
        stub_count++;
    }
    pthread_mutex_unlock(&adding);
    cost_callback_end(begun);
}

void stub_names_load(void)
{
    if (!jvm_was_attached())
        jvm_enable(
            jvm_listen_shared(NULL, &(jvmtiEventCallbacks){.DynamicCodeGenerated = on_generated}),
            JVMTI_EVENT_DYNAMIC_CODE_GENERATED, true);
}

const char *stub_name(uintptr_t pc)
{
    const struct stub *best = NULL;
    const uint32_t count = stub_count;
    for (const struct stub *stub = stubs; stub < stubs + count; stub++)
        if (pc - stub->begin < stub->size && (!best || stub->size < best->size))
            best = stub;
    if (best)
        return best->name;
    const struct blob blob = code_cache_find(pc);
    return blob.kind == BLOB_STUB || blob.kind == BLOB_DISPATCH ? blob.name : "stub";
}
