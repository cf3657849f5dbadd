/* The collector's certificate and key. */
#pragma once

#include "jvmpulse/buffer.h"

/* In GnuTLS's terms. */
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:%SERVER_PRECEDENCE"

struct jp_error;

/* Both are PEM. Starts as {0}. */
struct tls_identity {
    struct jp_buffer chain;
    struct jp_buffer key;
};

/*
 * Checks that the two can be used, and belong together. Returns 0 or a negative errno. An expired
 * certificate gets only a warning, since the clock may be what is wrong.
 */
int tls_identity_load(struct tls_identity *identity, const char *chain_file, const char *key_file,
                      struct jp_error *error);
void tls_identity_free(struct tls_identity *identity);
