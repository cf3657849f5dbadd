#include "profilers/native/countdown.h"

#include "jvmpulse/util.h"

struct countdown countdown;

/* Independent of each other, unlike those of chance.h. */
static uint64_t draw_below(uint64_t limit)
{
    uint64_t bits = ++countdown.draws * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 29) * UINT64_C(0x94d049bb133111eb);
    return (bits >> 32) * limit >> 32;
}

/* The distance to the next point from a place that was chosen without regard to the points. */
static uint64_t first_gap(uint64_t period)
{
    const uint64_t a = draw_below(period);
    const uint64_t b = draw_below(period);
    return 1 + (draw_below(2) ? a / 2 : period / 2 + JP_MIN(a, b));
}

uint64_t countdown_weigh(size_t size)
{
    const uint64_t period = countdown.period;
    const uint64_t longest = period + period / 2;
    uint64_t left = thread_word(countdown.offset) + size;
    if (left == 0 || left > longest) /* The thread is new, or the period is. */
        left = first_gap(period);

    /* One that is sure to be chosen has its own size as its weight, and leaves the count alone. */
    if (size >= longest) {
        thread_word_set(countdown.offset, left);
        return size;
    }
    uint64_t weight = 0;
    for (; left <= size; weight += period)
        left += period / 2 + 1 + draw_below(period);
    thread_word_set(countdown.offset, left - size);
    return weight;
}
