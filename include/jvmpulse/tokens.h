/* Bearer tokens, and the files that hold them. No message from here quotes a token. */
#pragma once

#include "jvmpulse/buffer.h"

#define JP_TOKEN_VARIABLE "JVMPULSE_TOKEN"
#define JP_TOKEN_MIN_LENGTH 16
#define JP_TOKEN_MAX_LENGTH 4096
#define JP_TOKENS_MAX 64

/* Starts as {0}. */
struct jp_tokens {
    const char *items[JP_TOKENS_MAX];
    size_t count;
    struct jp_buffer text; /* What the items point into. */
    char problem[128];     /* Set on failure. */
};

#define JP_AUTO_TOKENS __attribute__((cleanup(jp_tokens_free)))

/*
 * Both take one token a line, and pass over a BOM, white space, blank lines and comments. They
 * return true if there is at least one token and all are valid. Free `out` either way.
 */
bool jp_tokens_parse(const char *text, struct jp_tokens *out);
bool jp_tokens_read(const char *path, struct jp_tokens *out);
void jp_tokens_free(struct jp_tokens *tokens);
