#include "profilers/native/capture.h"

#include "arch/memory.h"
#include "hotspot/walker.h"
#include "jvmpulse/clock.h"
#include "profilers/native/blocks.h"
#include "profilers/native/regions.h"
#include "profilers/overhead_limit.h"
#include "profilers/sampler.h"
#include "stacks/native/libraries.h"
#include "support/chance.h"
#include "support/cost.h"

#include <sys/syscall.h>
#include <unistd.h>

/* So many are walked whatever the option `depth`, to tell whether the agent is among the callers.
 */
#define FEWEST_FRAMES 64
#define CROWDING_DOUBLINGS 16
#define FREES_OF_BUSY_CALLER 8
#define FREES_PER_DOUBLING 256
#define MOST_DOUBLINGS 8

struct capture capture;
static _Atomic uint64_t draws[1 << CALLER_BITS];

/* A return address, a place on a stack and a class of sizes tell most callers apart. */
static uint32_t caller_of(struct registers at, size_t size)
{
    const uint64_t parts[] = {at.pc, at.sp, (uint64_t)__builtin_clzl(size | 1)};
    return (uint32_t)(hash_bytes((const char *)parts, sizeof(parts)) >> (64 - CALLER_BITS));
}

void capture_tick(void)
{
    for (size_t i = 0; i < JP_COUNT(recent_frees); i++)
        recent_frees[i] = recent_frees[i] / 2;
}

double capture_fullness(enum held_table table)
{
    const double slots = table == HELD_BLOCKS ? blocks_fullness() : regions_fullness();
    return JP_MAX(slots, sites_fullness());
}

/* Doubles again and again as the tables fill, so that a burst fits until the next thinning. */
static uint64_t least_for_room(enum held_table table, uint64_t period)
{
    const double excess = (capture_fullness(table) - CAPTURE_CROWDED) / (1 - CAPTURE_CROWDED);
    const uint64_t least = capture.least_weight[table];
    return excess <= 0 ? least
                       : JP_MAX(least, period) << (int)(JP_MIN(excess, 1) * CROWDING_DOUBLINGS);
}

/*
 * Nearly all of the cost is for callers that soon free what they take. Only those are thinned to
 * save time, so a leak beside them keeps its samples.
 */
static uint64_t least_for_time(uint32_t caller, uint64_t period)
{
    const uint32_t frees = recent_frees[caller];
    const uint32_t doublings = capture.thins_by_itself ? frees / FREES_PER_DOUBLING : 0;
    const uint64_t factor = (uint64_t)overhead_limit_factor(JP_KIND_NATIVE)
                            << JP_MIN(doublings, MOST_DOUBLINGS);
    return frees >= FREES_OF_BUSY_CALLER && factor > 1 ? period * factor : 0;
}

static uint64_t thinned(enum held_table table, uint32_t caller, uint64_t weight)
{
    const uint64_t period = (uint64_t)samples_period(JP_KIND_NATIVE);
    const uint64_t for_room = least_for_room(table, period);
    const uint64_t for_time = least_for_time(caller, period);
    const uint64_t least = JP_MAX(for_room, for_time);
    return chance_thin(&draws[caller], weight, JP_MIN(least, HOLDING_MAX_WEIGHT));
}

static bool holds(const struct mapping *library, uintptr_t address)
{
    return address >= library->start && address < library->end;
}

/* What an allocator takes for itself it gives out again, through a hook. */
static bool is_applications(uintptr_t pc, bool is_region)
{
    struct mapping library;
    return !cost_is_own_thread() &&
           !(mapping_find(pc, &library) &&
             (holds(&library, (uintptr_t)&capture) || holds(&library, capture.in_allocator) ||
              (is_region && holds(&library, capture.in_jvm))));
}

static bool passes_through_agent(struct stack stack)
{
    struct mapping agent;
    if (!mapping_find((uintptr_t)&capture, &agent))
        return false;
    for (uint32_t i = 0; i < stack.depth; i++)
        if (stack.frames[i].type == FRAME_NATIVE && stack.frames[i].bci == agent.library)
            return true;
    return false;
}

/* False for the agent's own memory. */
static bool find_site(struct registers at, const char *leaf, uint32_t *site)
{
    struct thread *thread = thread_current();
    struct frame no_buffer[2] = {[1] = frame_marker("[unsampled]")};
    struct stack stack = {no_buffer + 1, 1};
    struct frame *buffer = sampler_take_buffer();
    const uint32_t depth = samples_depth();
    struct stack walked = {buffer, 0};
    struct origin origin = origin_unmarked(NULL);
    /* As in a handler: AsyncGetCallTrace must not be entered twice, and a blocked fault kills. */
    uint64_t former_mask = 0;
    if (buffer && syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){~MEMORY_FAULT_MASK},
                          &former_mask, sizeof(former_mask)) == 0) {
        if (walker_walk_call(thread, at, &walked, JP_MAX(depth, FEWEST_FRAMES) + 1)) {
            stack = walked;
            origin = origin_unmarked(thread);
        }
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &former_mask, NULL, sizeof(former_mask));
    }

    const bool is_own = passes_through_agent(stack);
    if (!is_own) {
        struct label_set labels;
        thread_labels(thread, &labels);
        stack = leaf ? stack_with_leaf(stack, leaf) : stack;
        stack_truncate(&stack, depth);
        *site = site_add(&(struct sample){.stack = stack, .labels = &labels, .origin = origin});
        holding_losses.stacks += *site == SITE_NO_ROOM;
    }
    if (buffer)
        sampler_return_buffer(buffer);
    return !is_own;
}

static struct holding take_sample(struct registers at, size_t size, uint64_t weight, uint64_t pages)
{
    const uint32_t caller = caller_of(at, size);
    if (!capture.is_on || !(weight = thinned(pages ? HELD_REGIONS : HELD_BLOCKS, caller, weight)) ||
        !is_applications(at.pc, pages > 0))
        return (struct holding){0};

    const int64_t begun = cost_callback_begin((uint64_t)jp_monotonic_nanos());
    uint32_t site = SITE_NO_ROOM;
    const bool is_kept = find_site(at, pages ? "[mmap]" : NULL, &site);
    overhead_limit_charge(JP_KIND_NATIVE, cost_callback_end(begun));
    if (!is_kept) {
        recent_frees[caller]++; /* Its walks are wasted too. */
        return (struct holding){0};
    }
    return (struct holding){site, caller, JP_MIN(weight / JP_MAX(pages, 1), HOLDING_MAX_WEIGHT)};
}

struct holding capture_block(struct registers at, size_t size, uint64_t weight)
{
    return take_sample(at, size, weight, 0);
}

struct holding capture_region(struct registers at, uint64_t pages)
{
    return take_sample(at, pages * MEMORY_PAGE, pages * MEMORY_PAGE, pages);
}
