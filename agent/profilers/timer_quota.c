#include "profilers/timer_quota.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/*
 * Reading the count takes too long to do for each thread. One reading grants a small part of the
 * room for a short time, since other agents may be taking from the same room meanwhile.
 */
#define PARTS_OF_ROOM 32
#define MOST_GRANTED 256
#define GRANT_NS (100 * JP_NANOS_PER_MILLI)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t granted;
static bool is_full;
static int64_t expiry;

/* What is left of half the limit, from the line "SigQ: used/limit". */
static int64_t read_room(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return INT64_MAX;
    uint64_t used = 0;
    uint64_t limit = 0;
    char line[128];
    while (!limit && fgets(line, sizeof(line), status)) {
        char *rest = line;
        if (strncmp(line, "SigQ:", strlen("SigQ:")) == 0)
            used = strtoumax(line + strlen("SigQ:"), &rest, 10);
        if (rest != line && *rest == '/')
            limit = strtoumax(rest + 1, NULL, 10);
    }
    (void)fclose(status);
    return limit ? (int64_t)(limit / 2 - JP_MIN(used, limit / 2)) : INT64_MAX;
}

bool timer_quota_take(void)
{
    pthread_mutex_lock(&lock);
    const int64_t now = jp_monotonic_nanos();
    if (now >= expiry || (granted == 0 && !is_full)) {
        const int64_t room = read_room();
        is_full = room == 0;
        granted = is_full ? 0 : JP_MIN(room / PARTS_OF_ROOM + 1, MOST_GRANTED);
        expiry = now + GRANT_NS;
    }
    const bool is_taken = granted > 0;
    granted -= is_taken;
    pthread_mutex_unlock(&lock);
    return is_taken;
}

void timer_quota_return(void)
{
    pthread_mutex_lock(&lock);
    granted += granted < MOST_GRANTED;
    is_full = false;
    pthread_mutex_unlock(&lock);
}
