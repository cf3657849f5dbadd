/* The flags that queries share. A flag that only one query takes is beside its declaration. */
#pragma once

#include "query/query.h"

#include <stddef.h>

extern const struct query_flag flag_format, flag_where, flag_from, flag_to, flag_time_limit;
extern const struct query_flag flag_base_where, flag_base_from, flag_base_to;
extern const struct query_flag flag_resolution, flag_kind, flag_state, flag_value;
extern const struct query_flag flag_by, flag_depth, flag_trim, flag_min_width, flag_reverse,
    flag_focus, flag_search, flag_limit, flag_lines;

#define COMMON_FLAGS &flag_format, &flag_where, &flag_from, &flag_to

/* A flag's `field`. It does not compile unless the member has the type that the parser sets. */
#define FIELD(type, member) \
    _Generic(&((struct query *)0)->member, __typeof__(type) * : offsetof(struct query, member))

/* Parsers for a query's own flags. */
int parse_kind(const struct flag_use *use);
int parse_by(const struct flag_use *use);
int parse_search(const struct flag_use *use);
int parse_switch(const struct flag_use *use); /* Sets a bool. */
int parse_count(const struct flag_use *use);  /* Sets a uint32_t. */

/* The index of `value`, in any letter case, among `names`, which end with NULL; or -EINVAL. */
int parse_choice(const char *what, const char *value, const char *const *names,
                 struct jp_error *error);

/* Lists the declared kinds as "cpu, wall or lock". `first_note` follows the first. */
void put_kind_names(struct jp_buffer *out, const char *first_note, bool with_levels);
