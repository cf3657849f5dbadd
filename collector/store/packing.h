/*
 * Packs Profile records densely and exactly, for any store.
 *
 * Most stacks occur once, but nearly every call in them has been seen before. So records share a
 * dictionary of calls, and a node of a record only says which of its parent's known callees it is:
 * nearly always the first. packed_format.h gives the bytes.
 *
 * A dictionary only grows, by numbered parts, each of which comes with the record that first needs
 * it. One packer writes it, and names it at random, so collectors that share a store need not agree
 * on anything. It holds records of one hour of age, and a store removes it with the last of them.
 *
 * Each struct here belongs to one thread at a time. Functions return 0 or a negative errno.
 */
#pragma once

#include "jvmpulse/formats/record.h"

#define PACKING_HOUR_MILLIS INT64_C(3600000)
/* How large a dictionary may grow in memory. A packer or unpacker holds four times that at most. */
#define PACKING_DICTIONARY_BYTES ((size_t)16 << 20)

struct packer;
struct unpacker;
struct call_dictionary;

/* The spans last until the packer's next call. */
struct packed_profile {
    /* All but the stacks: the other fields as JSON, a NUL, and the totals. Not compressed. */
    struct jp_span head;
    struct jp_span stacks; /* Compressed. */
    int64_t dictionary;    /* From 1 to INT64_MAX. */
    uint32_t parts;        /* The stacks need this many of its parts, 1 or more. */
    struct jp_span part;   /* Unless empty, the new part whose number is `parts` - 1. Compressed. */
};

/* NULL when memory runs out. */
struct packer *packer_create(size_t dictionary_bytes);
void packer_free(struct packer *packer);
/*
 * Returns -ENOTSUP for a record that is to be stored as its line: one that is no Profile, has a
 * newer encoding, or does not list its frames once each in the order in which its nodes use them.
 *
 * Later records may need the part. So it must be stored before any of them is, even if its own
 * record is not; or else packer_forget() must be called before they are packed.
 */
int packer_pack(struct packer *packer, const struct jp_record *record, int64_t age_millis,
                struct packed_profile *out, struct jp_error *error);
/* Packs no more with this dictionary, or with 0, with any that it has. */
void packer_forget(struct packer *packer, int64_t dictionary);

/* Keeps the dictionaries that were used last. NULL when memory runs out. */
struct unpacker *unpacker_create(void);
void unpacker_free(struct unpacker *unpacker);
/* Finds it, or starts it without parts. Valid until the next call. NULL when memory runs out. */
struct call_dictionary *unpacker_dictionary(struct unpacker *unpacker, int64_t id);

/* The number of the part that is to be added next. */
uint32_t call_dictionary_parts(const struct call_dictionary *dictionary);
/* Returns -EIO for damaged bytes, as all that follows does. */
int call_dictionary_add(struct call_dictionary *dictionary, struct jp_span part,
                        struct jp_error *error);

/*
 * Makes a record that jp_record_decode() decodes on demand, even after the unpacker has gone. The
 * dictionary must have the record's parts, and may have more. With NULL in its place, `stacks` is
 * ignored and the record is an outline: it has one sample for each label set, at the root.
 */
int unpack_profile(struct jp_span head, struct jp_span stacks, struct call_dictionary *dictionary,
                   struct jp_record *out, struct jp_error *error);
