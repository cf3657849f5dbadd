/* The parts of a store's URL. client.h gives its form. */
#pragma once

#include "jvmpulse/record.h"

struct clickhouse_address {
    char *endpoint; /* The HTTP URL. */
    char *shown;
    char *database;
    char *user; /* NULL, like the password, if there are no credentials. */
    char *password;
};

/* Returns 0, -EINVAL or -ENOMEM. Free `out` in every case. Errors quote no part of the URL. */
int clickhouse_address_parse(const char *url, struct clickhouse_address *out,
                             struct jp_error *error);
void clickhouse_address_free(struct clickhouse_address *address);
