#include "ship/endpoint.h"

#include <string.h>

enum {
    SHORTEST_SECRET = 4
};

struct endpoint {
    struct destination destination;
    struct endpoint_settings settings; /* Only `classify_reply` is still valid. */
    char *url;
    char *ca_file;
    char **headers;
    struct http_client *client;
};

static bool prepare(struct destination *destination, struct attempt *attempt)
{
    struct endpoint *endpoint = (struct endpoint *)destination;
    endpoint->client = http_open(endpoint->url, (const char *const *)endpoint->headers,
                                 endpoint->ca_file, attempt);
    return endpoint->client != NULL;
}

/* A gateway's error may quote the request. The length stays, so a binary reply can still be read.
 */
static void hide_value(struct http_reply *reply, const char *header)
{
    const char *word = header + strcspn(header, " ");
    while (*word) {
        word += strspn(word, " ");
        const size_t length = strcspn(word, " ");
        char *at = reply->body;
        while (length >= SHORTEST_SECRET &&
               (at = memmem(at, reply->size - (size_t)(at - reply->body), word, length))) {
            memset(at, '*', length);
            at += length;
        }
        word += length;
    }
}

static enum delivery post(struct destination *destination, const struct batch *batch,
                          struct attempt *attempt)
{
    struct endpoint *endpoint = (struct endpoint *)destination;
    struct http_reply reply;
    if (!http_post(endpoint->client, batch->body, batch->size, &reply, attempt))
        return DELIVERY_RETRY;
    for (char **header = endpoint->headers; *header; header++)
        hide_value(&reply, *header);
    attempt_explain(attempt, "HTTP %ld%s", reply.status,
                    reply.status / 100 == 3 ? ", and redirects are not followed" : "");
    /* Metrics keep their order, since backends refuse points that come after newer ones. */
    attempt->others_may_pass = batch->profiles > 0;
    return endpoint->settings.classify_reply(&reply, batch, attempt);
}

static void destroy(struct destination *destination)
{
    struct endpoint *endpoint = (struct endpoint *)destination;
    http_close(endpoint->client);
    for (char **header = endpoint->headers; header && *header; header++)
        free(*header);
    free(endpoint->headers);
    free(endpoint->ca_file);
    free(endpoint->url);
    free(destination->address);
    free(destination->audience);
    free(endpoint);
}

static bool copy_headers(const char *const *headers, struct endpoint *endpoint)
{
    size_t count = 0;
    while (headers[count])
        count++;
    endpoint->headers = calloc(count + 1, sizeof(char *));
    for (size_t i = 0; endpoint->headers && i < count; i++) {
        endpoint->headers[i] = strdup(headers[i]);
        if (!endpoint->headers[i])
            return false;
    }
    return endpoint->headers != NULL;
}

static char *describe_audience(const struct endpoint_settings *settings)
{
    const char *user = strstr(settings->base_url, "//") + 2;
    struct jp_buffer text = {0};
    jp_buffer_printf(&text, " %.*s", strchr(user, '@') ? (int)strcspn(user, ":@") : 0, user);
    for (const char *const *header = settings->headers; *header; header++)
        jp_buffer_printf(&text, "\n%s", *header);
    if (text.failed)
        jp_buffer_free(&text);
    return text.data;
}

struct destination *endpoint_destination(const struct endpoint_settings *settings)
{
    struct endpoint *endpoint = malloc(sizeof(*endpoint));
    if (!endpoint)
        return NULL;
    *endpoint = (struct endpoint){
        .destination = {settings->kind, NULL, prepare, post, destroy, describe_audience(settings)},
        .settings = {.classify_reply = settings->classify_reply},
        .url = http_join(settings->base_url, settings->path),
        .ca_file = settings->ca_file ? strdup(settings->ca_file) : NULL,
    };
    struct destination *destination = &endpoint->destination;
    if (endpoint->url)
        destination->address = http_without_password(endpoint->url);
    /* A query's values are no part of where it goes. */
    if (destination->address)
        *strchrnul(destination->address, '?') = '\0';
    if (destination->address && destination->audience &&
        (endpoint->ca_file || !settings->ca_file) && copy_headers(settings->headers, endpoint))
        return destination;
    destroy(destination);
    return NULL;
}
