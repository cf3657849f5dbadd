#include "profilers/pressure/tripwire.h"

#include "jvmpulse/ascii.h"
#include "sampling/profiler.h"

struct tripwire tripwire = {.statm = -1};

int64_t tripwire_resident_pages(void)
{
    char text[32];
    const long size = syscall(SYS_pread64, tripwire.statm, text, sizeof(text), 0L);
    long at = 0;
    while (at < size && text[at++] != ' ')
        continue;
    uint64_t pages = 0;
    for (; at < size && jp_is_digit(text[at]); at++)
        pages = pages * 10 + (uint64_t)(text[at] - '0');
    return size > 0 ? (int64_t)pages : -1;
}

void tripwire_look(void)
{
    int64_t pages = tripwire.pages;
    if (!pages)
        return;
    int64_t due = tripwire.look_at_ns;
    const int64_t now = jp_monotonic_nanos();
    if (now >= due &&
        atomic_compare_exchange_strong(&tripwire.look_at_ns, &due, now + tripwire.spacing_ns) &&
        tripwire_resident_pages() >= pages &&
        atomic_compare_exchange_strong(&tripwire.pages, &pages, 0))
        bell_ring(&poll_bell);
}
