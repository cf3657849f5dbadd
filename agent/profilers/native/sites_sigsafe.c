#include "profilers/native/sites.h"

#include "jvmpulse/util.h"

#define RECENT_SITES 2048
#define DISTRUSTED_STACKS 256

struct piece {
    _Atomic uint32_t next;  /* In its site, or in the list of spare ones. 0 ends both. */
    _Atomic uint32_t users; /* 0 but in a site's first piece. */
    char bytes[SITE_PIECE_BYTES - 2 * sizeof(uint32_t)];
};

/* A site's first bytes. The labels and the frames follow. */
struct heading {
    uint64_t hash;
    uint64_t stack_hash;
    uint32_t endpoint;
    uint32_t depth;
    size_t label_bytes;
};

struct cursor {
    uint32_t piece;
    size_t offset;
};

static struct piece *pieces;
static uint32_t capacity;
static _Atomic uint32_t touched;
static _Atomic uint32_t in_use;
/* The first spare piece, below a count of changes that tells a stale head from the present one. */
static _Atomic uint64_t spare;
static _Atomic uint16_t recent[RECENT_SITES];
static _Atomic uint64_t distrusted[DISTRUSTED_STACKS];

void sites_init(void *memory, uint32_t count)
{
    pieces = memory;
    capacity = count;
    touched = 1;
}

static uint64_t next_head(uint64_t head, uint32_t piece)
{
    return ((head >> 32) + 1) << 32 | piece;
}

static uint32_t take_piece(void)
{
    for (uint64_t head = spare; (uint32_t)head;)
        if (atomic_compare_exchange_weak(&spare, &head,
                                         next_head(head, pieces[(uint32_t)head].next)))
            return (uint32_t)head;
    for (uint32_t fresh = touched; fresh < capacity;)
        if (atomic_compare_exchange_weak(&touched, &fresh, fresh + 1))
            return fresh;
    return 0;
}

static void return_chain(uint32_t first)
{
    uint32_t last = first;
    uint32_t count = 1;
    for (; pieces[last].next; count++)
        last = pieces[last].next;
    in_use -= count;
    uint64_t head = spare;
    do
        pieces[last].next = (uint32_t)head;
    while (!atomic_compare_exchange_weak(&spare, &head, next_head(head, first)));
}

static uint32_t take_chain(size_t bytes)
{
    uint32_t first = 0;
    for (size_t room = 0; room < bytes; room += sizeof(pieces->bytes)) {
        const uint32_t piece = take_piece();
        if (!piece) {
            if (first)
                return_chain(first);
            return 0;
        }
        in_use++;
        pieces[piece].next = first;
        first = piece;
    }
    return first;
}

/* Returns the next run of at most `*size` bytes, sets `*size` to its length, and moves past it. */
static char *advance(struct cursor *at, size_t *size)
{
    if (at->offset == sizeof(pieces->bytes))
        *at = (struct cursor){pieces[at->piece].next, 0};
    *size = JP_MIN(*size, sizeof(pieces->bytes) - at->offset);
    at->offset += *size;
    return pieces[at->piece].bytes + at->offset - *size;
}

static void write_bytes(struct cursor *at, const void *from, size_t size)
{
    for (size_t done = 0, run; (run = size - done); done += run) {
        char *to = advance(at, &run);
        memcpy(to, (const char *)from + done, run);
    }
}

static void read_bytes(struct cursor *at, void *to, size_t size)
{
    for (size_t done = 0, run; (run = size - done); done += run) {
        const char *from = advance(at, &run);
        memcpy((char *)to + done, from, run);
    }
}

static struct heading heading_of(uint32_t site)
{
    struct heading heading;
    memcpy(&heading, pieces[site].bytes, sizeof(heading));
    return heading;
}

bool site_acquire(uint32_t site)
{
    for (uint32_t users = site ? pieces[site].users : 0; users;)
        if (atomic_compare_exchange_weak(&pieces[site].users, &users, users + 1))
            return true;
    return site == SITE_NO_ROOM;
}

void site_release(uint32_t site)
{
    if (site != SITE_NO_ROOM && --pieces[site].users == 0)
        return_chain(site);
}

uint32_t site_add(const struct sample *sample)
{
    const size_t stack_bytes = sample->stack.depth * sizeof(struct frame);
    struct heading heading = {.stack_hash =
                                  hash_bytes((const char *)sample->stack.frames, stack_bytes) | 1,
                              .endpoint = sample->origin.endpoint,
                              .depth = sample->stack.depth,
                              .label_bytes = sample->labels->size};
    const uint64_t parts[] = {heading.stack_hash, label_set_hash(sample->labels), heading.endpoint};
    heading.hash = hash_bytes((const char *)parts, sizeof(parts));

    _Atomic uint16_t *known = &recent[(heading.hash >> 32) % RECENT_SITES];
    uint32_t site = *known;
    if (site != SITE_NO_ROOM && site_acquire(site)) {
        if (heading_of(site).hash == heading.hash)
            return site;
        site_release(site);
    }

    site = take_chain(sizeof(heading) + heading.label_bytes + stack_bytes);
    if (site == SITE_NO_ROOM)
        return site;
    struct cursor at = {site, 0};
    write_bytes(&at, &heading, sizeof(heading));
    write_bytes(&at, sample->labels->bytes, heading.label_bytes);
    write_bytes(&at, sample->stack.frames, stack_bytes);
    pieces[site].users = 1;
    *known = (uint16_t)site;
    return site;
}

void site_read(uint32_t site, struct label_set *labels, struct frame *frames, struct sample *sample)
{
    const struct heading heading = heading_of(site);
    struct cursor at = {site, sizeof(heading)};
    labels->size = heading.label_bytes;
    read_bytes(&at, labels->bytes, heading.label_bytes);
    read_bytes(&at, frames, heading.depth * sizeof(*frames));
    *sample = (struct sample){.stack = {frames, heading.depth},
                              .marker = "[table_full]",
                              .labels = labels,
                              .origin.endpoint = heading.endpoint};
}

static _Atomic uint64_t *place_of(uint64_t stack_hash)
{
    return &distrusted[(stack_hash >> 32) % DISTRUSTED_STACKS];
}

void site_distrust(uint32_t site)
{
    const uint64_t hash = heading_of(site).stack_hash;
    if (site != SITE_NO_ROOM)
        *place_of(hash) = hash;
}

bool site_is_trusted(uint32_t site)
{
    const uint64_t hash = heading_of(site).stack_hash;
    return site == SITE_NO_ROOM || *place_of(hash) != hash;
}

double sites_fullness(void)
{
    return (double)in_use / capacity;
}

uint32_t sites_touched(void)
{
    return touched;
}
