/* A class file's constant pool. */
#pragma once

#include "bytecode/bytes.h"

enum constant_tag {
    CONSTANT_UTF8 = 1,
    CONSTANT_INTEGER = 3,
    CONSTANT_CLASS = 7,
    CONSTANT_FIELD = 9,
    CONSTANT_METHOD = 10,
    CONSTANT_NAME_AND_TYPE = 12,
};

struct pool {
    struct cursor bytes; /* The entries as they were read. */
    uint32_t *offsets;   /* Into `bytes`, by index. */
    uint32_t read_count;
    struct jp_buffer added;
    uint32_t count; /* With the added entries. */
};

/* `pool` starts as {0} and needs pool_free() in any case. Returns 0, -EBADMSG or -ENOMEM. */
int pool_read(struct cursor *in, struct pool *pool);
void pool_free(struct pool *pool);
void pool_write(const struct pool *pool, struct jp_buffer *out);

/* These see the entries that were read, and return a failed cursor for a wrong index or tag. */
struct cursor pool_text(const struct pool *pool, uint32_t index);
struct cursor pool_class_name(const struct pool *pool, uint32_t index);
struct cursor pool_method_name(const struct pool *pool, uint32_t index);
struct cursor pool_method_descriptor(const struct pool *pool, uint32_t index);
struct cursor pool_method_class(const struct pool *pool, uint32_t index);
/* These return 0 instead. */
uint32_t pool_integer(const struct pool *pool, uint32_t index);
uint32_t pool_field_owner(const struct pool *pool, uint32_t index);

/* These return the new entry's index, which is of use only while the pool has not overflowed. */
uint32_t pool_add_text(struct pool *pool, struct cursor text);
uint32_t pool_add_class(struct pool *pool, struct cursor name);
uint32_t pool_add_method(struct pool *pool, uint32_t owner, const char *name,
                         const char *descriptor);
bool pool_overflowed(const struct pool *pool);

/* Takes back what was added since `earlier` was copied from `pool`. */
void pool_roll_back(struct pool *pool, const struct pool *earlier);

/* Moves past one entry. Returns how many indexes it takes up, or 0 if its tag is unknown. */
uint32_t pool_skip_entry(struct cursor *in);
