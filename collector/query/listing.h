/* What lists of processes and of their groups share: their flags, search, order and paging. */
#pragma once

#include "query/query.h"

extern const struct query_flag listing_flag_search, listing_flag_status, listing_flag_cause,
    listing_flag_offset, listing_flag_limit;

/* The names that `--sort` takes for processes, in the order of this enum, and then a NULL. */
extern const char *const process_order_names[];
enum process_order {
    BY_SERVICE,
    BY_NAME,
    BY_STATUS,
    BY_CPU,
    BY_HEAP,
    BY_RSS,
    BY_GC,
    BY_COST,
    BY_WARNINGS,
    BY_FIRST,
    BY_LAST,
};

/* Parses KEY or -KEY, where `names` has the keys and then a NULL. */
int listing_parse_sort(const struct flag_use *use, const char *const *names);

struct listed_process {
    const struct process_row *row;
    enum process_status status;
};

typedef int (*listing_visitor)(void *context, const struct listed_process *process);
/* Visits the processes that pass the query's selection, search, statuses and causes. */
int listing_scan(const struct query *query, struct source *source, listing_visitor visit,
                 void *context, struct jp_error *error);

/* Keeps the first processes in an order, and little more. Set the first three fields. */
struct shortlist {
    enum process_order order;
    bool descends;
    size_t length;
    struct listed_process *items; /* It owns their rows. */
    size_t count;
    size_t capacity;
    bool is_full; /* The first `length` items are sorted, and others have been dropped. */
};

/* Returns 0, -ENOMEM or -E2BIG. */
int shortlist_offer(struct shortlist *list, const struct listed_process *process,
                    struct query_limits *limits);
/* Sorts it, and cuts it to its length. */
void shortlist_finish(struct shortlist *list);
void shortlist_free(struct shortlist *list);

/* How many items a page ends after: SIZE_MAX without a limit. */
size_t listing_page_end(const struct query *query);
/* Sets query->found, and query->cut if some of the `total` are not listed. */
void listing_note_page(struct query *query, size_t listed, size_t total, const char *what);
