/* The flags of `jvmpulse serve`. */
#pragma once

#include "http/address.h"
#include "kafka/settings.h"
#include "store/store.h"

#define MAX_ALLOWED_HOSTS 64

struct serve_settings {
    struct address listen;
    const char *data;
    bool has_data;
    const char *store;
    const char *store_password_file;
    const char *store_ca_file;
    struct store_limits limits;
    bool has_max_size;
    const char *token_file;
    const char *read_token_file;
    const char *tls_cert;
    const char *tls_key;
    struct kafka_settings kafka;
    bool allow_anonymous;
    bool wants_help;
    struct address allowed_hosts[MAX_ALLOWED_HOSTS];
    size_t allowed_host_count;
};

extern const char serve_help[];

/* Starts from the defaults. Text in `settings` points into `argv`. Returns 0 or -EINVAL. */
int serve_flags_parse(int argc, char **argv, struct serve_settings *settings,
                      struct jp_error *error);

bool serve_has_tokens(const struct serve_settings *settings);
