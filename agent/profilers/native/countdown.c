#include "profilers/native/countdown.h"

#include "jvmpulse/clock.h"

#include <pthread.h>

/* glibc has the values of the first 32 keys within so many bytes of a thread's descriptor. */
#define DESCRIPTOR_BYTES 1536

static bool is_value_of(pthread_key_t key, uintptr_t offset)
{
    for (uintptr_t mark = (uintptr_t)&countdown; mark < (uintptr_t)&countdown + 2; mark++)
        if (pthread_setspecific(key, (void *)mark) != 0 || thread_word(offset) != mark)
            return false;
    return true;
}

bool countdown_init(void)
{
    pthread_key_t key;
    if (countdown.offset || pthread_key_create(&key, NULL) != 0)
        return countdown.offset;
    for (uintptr_t offset = 0; !countdown.offset && offset < DESCRIPTOR_BYTES;
         offset += sizeof(uintptr_t))
        if (is_value_of(key, offset))
            countdown.offset = offset;
    pthread_setspecific(key, NULL);
    if (!countdown.offset)
        pthread_key_delete(key);
    countdown.draws = (uint64_t)jp_monotonic_nanos();
    return countdown.offset;
}
