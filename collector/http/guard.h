/*
 * Keeps other web sites from using a visitor's browser against the collector.
 *
 * A site can send requests across origins, which Origin and Sec-Fetch-Site give away, or point its
 * own name at the collector's address, which Host gives away.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct guard {
    /* Names accepted in Host besides localhost and IP addresses, which no site can own. */
    const char *const *hosts;
    size_t host_count;
    bool loopback;
};

/* A header that is absent is NULL. */
struct guard_request {
    const char *host;
    const char *origin;
    const char *fetch_site;
    const char *fetch_mode;
    bool is_post;
};

enum guard_verdict {
    GUARD_PASS,
    GUARD_UNKNOWN_HOST,
    GUARD_OTHER_SITE,
};

enum guard_verdict guard_check(const struct guard *guard, const struct guard_request *request);
