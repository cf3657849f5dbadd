/* Preloaded, it moves the wall clock by the seconds that the link $STEP_CLOCK points to. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    const int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    const char *link = result == 0 && clock_id == CLOCK_REALTIME ? getenv("STEP_CLOCK") : NULL;
    char seconds[32] = "";
    if (link && readlink(link, seconds, sizeof(seconds) - 1) > 0)
        tp->tv_sec += strtol(seconds, NULL, 10);
    return result;
}
