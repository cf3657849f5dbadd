#include "hooks/advised_loads.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"

#include <pthread.h>
#include <stdatomic.h>

static struct load {
    const char *name;
    jweak loader; /* NULL for the boot loader. */
    uint32_t sets;
} loads[64];

static atomic_size_t count;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void forget(JNIEnv *jni, size_t index)
{
    if (loads[index].loader)
        (*jni)->DeleteWeakGlobalRef(jni, loads[index].loader);
    loads[index] = loads[--count];
}

bool advised_loads_add(JNIEnv *jni, jobject loader, const char *name, uint32_t sets)
{
    pthread_mutex_lock(&mutex);
    for (size_t i = count; i-- > 0;)
        if (loads[i].loader && (*jni)->IsSameObject(jni, loads[i].loader, NULL))
            forget(jni, i);
    const bool has_room = count < JP_COUNT(loads);
    jweak weak = has_room && loader ? (*jni)->NewWeakGlobalRef(jni, loader) : NULL;
    const bool added = !jvm_clear_exception(jni) && has_room && (weak || !loader);
    if (added)
        loads[count++] = (struct load){name, weak, sets};
    pthread_mutex_unlock(&mutex);
    return added;
}

uint32_t advised_loads_take(JNIEnv *jni, jclass class, struct cursor name)
{
    jobject loader = NULL;
    (*jvm_env())->GetClassLoader(jvm_env(), class, &loader);
    uint32_t sets = 0;
    pthread_mutex_lock(&mutex);
    for (size_t i = count; i-- > 0;) {
        if (cursor_is(name, loads[i].name) && !loader == !loads[i].loader &&
            (*jni)->IsSameObject(jni, loads[i].loader, loader)) {
            sets = loads[i].sets;
            forget(jni, i);
        }
    }
    pthread_mutex_unlock(&mutex);
    (*jni)->DeleteLocalRef(jni, loader);
    return sets;
}

bool advised_loads_exist(void)
{
    return count > 0;
}
