/* POST through libcurl, which is loaded on first use so that the JVM starts without it. */
#pragma once

#include "jvmpulse/desired_state.h"
#include "ship/destination.h"

/* One URL and its kept-alive connection. Used by one thread; lives as long as the process. */
struct http_client;

struct http_reply {
    long status;
    char body[JP_DESIRED_STATE_MAX_BYTES]; /* Its beginning, and a NUL. */
    size_t size;
};

/*
 * `headers` ends with NULL. A server's certificate and name are verified against `ca_file`, or the
 * system's authorities if that is NULL. On failure returns NULL and sets the attempt's reason.
 */
struct http_client *http_open(const char *url, const char *const *headers, const char *ca_file,
                              struct attempt *attempt);

/* Sends the bearer token with every later request. False when memory runs out. */
bool http_use_token(struct http_client *client, const char *token);

/* Follows no redirect. If no reply came, returns false and sets the attempt's reason. */
bool http_post(struct http_client *client, const void *body, size_t size, struct http_reply *reply,
               struct attempt *attempt);

/* The caller frees these two. NULL when memory runs out. */
char *http_join(const char *base_url, const char *path);
char *http_without_password(const char *url);

/* Accepts NULL. */
void http_close(struct http_client *client);
