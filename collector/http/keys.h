/* The collector's tokens, and the sessions that read tokens sign. Read-only once loaded. */
#pragma once

#include "jvmpulse/tokens.h"

#define KEYS_SESSION_SECONDS 43200 /* 12 hours */
#define KEYS_SESSION_SIZE 96

struct jp_error;

/* Starts as {0}, which lets everyone do everything. */
struct keys {
    struct jp_tokens agents;
    struct jp_tokens readers;
};

/* Each includes those before it. */
enum right {
    RIGHT_NONE,
    RIGHT_POST,
    RIGHT_READ,
};

/* Either file may be NULL. Return 0 or a negative errno. */
int keys_load(struct keys *keys, const char *agent_file, const char *reader_file,
              struct jp_error *error);
/* Loads the read tokens from `path`, which is first made with a random one if it is missing. */
int keys_load_own_reader(struct keys *keys, const char *path, struct jp_error *error);
void keys_free(struct keys *keys);

bool keys_are_required(const struct keys *keys);

/* Takes the same time however much of a token is right. */
enum right keys_judge_token(const struct keys *keys, const char *token);

/*
 * A session is its version and its end, in seconds since 1970, with their HMAC under a read token.
 * So it holds on each collector that has that token, and for only as long as it has.
 */
bool keys_make_session(const char *read_token, int64_t end, char out[KEYS_SESSION_SIZE]);
bool keys_accept_session(const struct keys *keys, const char *session, int64_t now);
