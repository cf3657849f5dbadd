/* Reading one record. Types and fields that this version does not know are kept. */
#pragma once

#include "jvmpulse/formats/block_json.h"
#include "jvmpulse/formats/json.h"

/* How much a record may hold. docs/collector.md states these limits to users. */
#define JP_RECORD_MAX_BYTES ((size_t)64 << 20)
#define JP_MAX_NESTING 64
#define JP_MAX_VALUES 1000000
#define JP_MAX_CONTAINERS 250000 /* Arrays and objects, which cost several times a number. */
#define JP_MAX_LABELS 256
/* Key and value together. A process's label can be as long as the agent's config file. */
#define JP_MAX_PROCESS_LABEL_BYTES ((size_t)1 << 20)
#define JP_MAX_SAMPLE_LABEL_BYTES ((size_t)64 << 10)
/* A class's and a method's name have 128 KiB together at most. */
#define JP_MAX_FRAME_BYTES ((size_t)1 << 20)
#define JP_MAX_STACK_DEPTH 32768

/* The field that marks a record whose process had yet to learn its appId or service. */
#define JP_IDENTITY_PENDING "identityPending"

#define JP_AUTO_RECORD __attribute__((cleanup(jp_record_free)))

/* The strings point into `json`. */
struct jp_record {
    json_t *json; /* Of a Profile, without its bulk fields; see jp_record_to_json(). */
    const char *type;
    const char *process_uuid;
    const char *kind; /* Of a Profile; otherwise NULL. */
    /* Of a Profile; otherwise NULL. It has only its header until jp_record_decode(). */
    const struct jp_block *block;
    int64_t seq;
    int64_t epoch_millis;
    int64_t start_millis; /* What time ranges test: startMillis, or else epochMillis. */
    bool is_rollup;       /* It stands for many; see jp_record_from_rollup(). */
    size_t footprint;     /* About how many bytes it takes, with its block. */
};

/*
 * Parses one line and checks its common fields. Returns 0, -EINVAL, -E2BIG past one of the limits
 * above, or -ENOMEM. After success, call jp_record_free().
 */
int jp_record_parse(const char *line, size_t size, struct jp_record *out, struct jp_error *error);
/* The same without those limits, for a line that a store took, perhaps under wider ones. */
int jp_record_parse_stored(const char *line, size_t size, struct jp_record *out,
                           struct jp_error *error);
/*
 * A record of these fields, which are not checked. A Profile takes over the content of a whole
 * block; another type has none. Returns 0 or -ENOMEM.
 */
int jp_record_from_rollup(json_t *json, struct jp_block *block, struct jp_record *out);
/* Checks the content of the types that queries compute with, so that a stored record reads back. */
int jp_record_validate(const struct jp_record *record, struct jp_error *error);
/* Another reference to the same record, for the same thread. Each is to be freed. */
struct jp_record jp_record_share(const struct jp_record *record);
void jp_record_free(struct jp_record *record);

/*
 * Makes sure that a Profile's block has those columns. Returns 0, -EINVAL, -ENOMEM, or -ENOTSUP for
 * a newer encoding; or the failure of its decoder.
 */
int jp_record_decode(const struct jp_record *record, enum jp_columns columns,
                     struct jp_error *error);

/*
 * For a store that keeps the bulk fields in a form of its own. This is the line of a Profile with
 * null in place of each. It is empty for any other record, and for a newer encoding.
 */
struct jp_span jp_record_fields(const struct jp_record *record);

struct jp_block_decoder {
    /* Fills a block that has its header and its label sets. */
    int (*decode)(struct jp_block_decoder *decoder, enum jp_columns columns, struct jp_block *block,
                  struct jp_error *error);
    void (*free)(struct jp_block_decoder *decoder);
};
/* Completes a record that was parsed from such a line. The record comes to own the decoder. */
void jp_record_set_decoder(struct jp_record *record, struct jp_block_decoder *decoder);

/* Sets `out` to a new reference to the whole record. Returns 0, -EINVAL or -ENOMEM. */
int jp_record_to_json(const struct jp_record *record, json_t **out, struct jp_error *error);

/* Each returns 0, or -E2BIG with an error that names the limit. */
int jp_limit_depth(size_t depth, struct jp_error *error);
int jp_limit_frame(size_t bytes, struct jp_error *error);
