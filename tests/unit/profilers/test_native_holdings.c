/* The tables of the native profile, with threads that add and take while another thins and reads.
 */
#include "jvmpulse/util.h"
#include "profilers/native/blocks.h"
#include "profilers/native/regions.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define PAGE ((uintptr_t)4096)
#define SLOTS 1024
#define PIECES 2048
#define WRITERS 4
#define ROUNDS 20000
#define MOST_FRAMES 50

static const struct label_set no_labels;
static _Atomic int writers_left;
static _Atomic int wrong_sites;

/* A stack of `depth` frames, each of which has that number. */
static struct holding holding_of(uint32_t depth, uint64_t weight)
{
    struct frame frames[MOST_FRAMES];
    for (uint32_t i = 0; i < depth; i++)
        frames[i] = (struct frame){.id = depth};
    const struct sample sample = {.stack = {frames, depth}, .labels = &no_labels};
    return (struct holding){.site = site_add(&sample), .weight = weight};
}

static uint64_t add_up(uint32_t site, uint64_t bytes, void *total)
{
    struct frame frames[MOST_FRAMES];
    struct label_set labels;
    struct sample sample;
    site_read(site, &labels, frames, &sample);
    for (uint32_t i = 0; i < sample.stack.depth; i++)
        wrong_sites += frames[i].id != sample.stack.depth;
    *(uint64_t *)total += bytes;
    return bytes;
}

static uint64_t held_bytes(void)
{
    uint64_t total = 0;
    blocks_visit(add_up, &total);
    regions_visit(add_up, &total);
    return total;
}

static uint64_t keep_some(uint32_t site, uint64_t bytes, void *count)
{
    return ++*(uint64_t *)count % 3 ? bytes + bytes / 2 : 0;
}

static void assert_empty(void)
{
    assert_int_equal(held_bytes(), 0);
    assert_int_equal(wrong_sites, 0);
    assert_true(sites_fullness() == 0 && blocks_fullness() == 0 && regions_fullness() == 0);
    for (size_t i = 0; i < JP_COUNT(block_filter); i++)
        assert_int_equal(block_filter[i], 0);
}

static void a_region_keeps_what_is_left_of_it(void **state)
{
    const uintptr_t start = 100 * PAGE;
    region_add(start, 10 * PAGE - 1, holding_of(3, PAGE));
    assert_int_equal(held_bytes(), 10 * PAGE);
    regions_cut(start + 4 * PAGE, 1);
    assert_int_equal(held_bytes(), 9 * PAGE);
    regions_cut(start - PAGE, 2 * PAGE);
    regions_cut(start + 10 * PAGE, PAGE);
    regions_cut(start + 3 * PAGE, 3 * PAGE);
    assert_int_equal(held_bytes(), 6 * PAGE);
    assert_int_equal(region_copy(start + 4 * PAGE).weight, 0);
    regions_cut(start, 10 * PAGE);
    assert_empty();
}

static void a_region_with_too_many_holes_keeps_its_largest_part(void **state)
{
    const uintptr_t start = 100 * PAGE;
    region_add(start, 100000 * PAGE, holding_of(3, PAGE));
    for (uintptr_t hole = 1; hole < 4000; hole += 2)
        regions_cut(start + hole * PAGE, PAGE);
    assert_int_equal(held_bytes(), (96000 + REGION_SLOTS - 1) * PAGE);
    assert_int_equal(atomic_exchange(&holding_losses.samples, 0), 2000 - (REGION_SLOTS - 1));
    regions_cut(start, 100000 * PAGE);
    assert_empty();
}

static void what_finds_no_room_is_counted(void **state)
{
    const uintptr_t count = (uintptr_t)4 * SLOTS;
    for (uintptr_t i = 1; i <= count; i++)
        block_add(16 * i, holding_of(1 + i % MOST_FRAMES, 1));
    assert_int_equal(held_bytes(), SLOTS);
    assert_int_equal(atomic_exchange(&holding_losses.samples, 0), count - SLOTS);
    for (uintptr_t i = 1; i <= count; i++)
        holding_note_freed(block_take(16 * i));
    assert_empty();
}

static void *write_and_take(void *base)
{
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const uintptr_t address = (uintptr_t)base + 8 * PAGE * (round % 8);
        block_add(address, holding_of(1 + round % MOST_FRAMES, 1));
        region_add(address, 3 * PAGE, holding_of(1 + round * 7 % MOST_FRAMES, 1));
        regions_cut(address + PAGE, PAGE);
        holding_note_freed(block_take(address));
        regions_cut(address, 3 * PAGE);
    }
    writers_left--;
    return NULL;
}

static void no_reference_is_lost_among_threads(void **state)
{
    pthread_t threads[WRITERS];
    writers_left = WRITERS;
    for (uintptr_t i = 0; i < WRITERS; i++) {
        void *base = (void *)((i + 1) << 30);
        assert_int_equal(pthread_create(&threads[i], NULL, write_and_take, base), 0);
    }
    for (uint64_t count = 0; writers_left > 0; held_bytes()) {
        blocks_visit(keep_some, &count);
        regions_visit(keep_some, &count);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(holding_losses.samples, 0);
    assert_empty();
}

int main(void)
{
    static uint64_t slots[SLOTS * BLOCK_SLOT_BYTES / sizeof(uint64_t)];
    static uint64_t pieces[PIECES * (SITE_PIECE_BYTES / sizeof(uint64_t))];
    blocks_init(slots, SLOTS);
    sites_init(pieces, PIECES);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_region_keeps_what_is_left_of_it),
        cmocka_unit_test(a_region_with_too_many_holes_keeps_its_largest_part),
        cmocka_unit_test(what_finds_no_room_is_counted),
        cmocka_unit_test(no_reference_is_lost_among_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
