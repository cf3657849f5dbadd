#include "profilers/native/blocks.h"

struct bucket {
    _Atomic uint64_t addresses[BLOCKS_PER_BUCKET];
    _Atomic struct holding holdings[BLOCKS_PER_BUCKET];
};

_Atomic uint8_t block_filter[1 << BLOCK_HASH_BITS];
static struct bucket *buckets;
static uint32_t bucket_count;
static _Atomic uint32_t held;

void blocks_init(void *memory, uint32_t slots)
{
    buckets = memory;
    bucket_count = slots / BLOCKS_PER_BUCKET;
}

static struct bucket *bucket_of(uintptr_t address)
{
    return &buckets[block_hash(address) * bucket_count >> BLOCK_HASH_BITS];
}

static struct slot slot_of(struct bucket *bucket, int index)
{
    return (struct slot){&bucket->addresses[index], &bucket->holdings[index]};
}

void block_add(uintptr_t address, struct holding holding)
{
    struct bucket *bucket = bucket_of(address);
    for (int i = 0; i < BLOCKS_PER_BUCKET; i++) {
        if (slot_claim(slot_of(bucket, i), holding)) {
            held++;
            block_filter[block_hash(address)]++;
            bucket->addresses[i] = address;
            return;
        }
    }
    holding_losses.samples++;
    site_release(holding.site);
}

struct holding block_take(uintptr_t address)
{
    if (address <= SLOT_BUSY || !block_may_be_held(address))
        return (struct holding){0};
    struct bucket *bucket = bucket_of(address);
    for (int i = 0; i < BLOCKS_PER_BUCKET; i++) {
        if (bucket->addresses[i] != address)
            continue;
        const struct holding holding = slot_take(slot_of(bucket, i), address);
        if (holding.weight) {
            block_filter[block_hash(address)]--;
            held--;
            return holding;
        }
    }
    return (struct holding){0};
}

void blocks_visit(holding_visitor *visit, void *context)
{
    for (struct bucket *bucket = buckets; bucket < buckets + bucket_count; bucket++) {
        for (int i = 0; i < BLOCKS_PER_BUCKET; i++) {
            const uintptr_t address = bucket->addresses[i];
            if (address > SLOT_BUSY && !slot_visit(slot_of(bucket, i), address, 1, visit, context))
                site_release(block_take(address).site);
        }
    }
}

double blocks_fullness(void)
{
    return 2.0 * held / (bucket_count * BLOCKS_PER_BUCKET);
}
