#include "ship/collector.h"

#include "jvm/identity.h"
#include "jvmpulse/text.h"
#include "jvmpulse/tokens.h"
#include "ship/http.h"

#include <string.h>

struct collector {
    struct destination destination;
    char *url;
    /* Each may be NULL. */
    char *token_file;
    char *token_variable;
    char *ca_file;
    struct http_client *client;
};

static collector_reply_handler *reply_handler;

void collector_set_reply_handler(collector_reply_handler *handler)
{
    reply_handler = handler;
}

static bool prepare(struct destination *destination, struct attempt *attempt)
{
    char asks_for_state[128];
    (void)snprintf(asks_for_state, sizeof(asks_for_state),
                   JP_ORDERS_HEADER ": " JP_ORDERS_VERSION " %s", identity_uuid());
    const char *const headers[] = {"Content-Type: application/x-ndjson", "Content-Encoding: gzip",
                                   asks_for_state, NULL};
    struct collector *collector = (struct collector *)destination;
    collector->client = http_open(collector->url, headers, collector->ca_file, attempt);
    return collector->client != NULL;
}

/* Only a fault of the batch itself is final. A wrong route or token can still be put right. */
static enum delivery classify_status(long status)
{
    if (status >= 200 && status < 300)
        return DELIVERY_DONE;
    if (status == 413)
        return DELIVERY_TOO_LARGE;
    return status == 400 || status == 415 || status == 422 ? DELIVERY_REFUSED : DELIVERY_RETRY;
}

/* The file is read for every batch, so that its token can be replaced while the JVM runs. */
static bool present_token(struct collector *collector, struct jp_tokens *tokens,
                          struct attempt *attempt)
{
    const char *path = collector->token_file;
    if (!path && !collector->token_variable)
        return true;
    const bool found =
        path ? jp_tokens_read(path, tokens) : jp_tokens_parse(collector->token_variable, tokens);
    if (found && http_use_token(collector->client, tokens->items[0]))
        return true;
    /* After a name with "token" in it and a colon, the log would mask the cause as a secret. */
    attempt_explain(attempt, "cannot take a token from %.200s (%s)",
                    path ? path : JP_TOKEN_VARIABLE, found ? "out of memory" : tokens->problem);
    return false;
}

/* A gateway's error may quote the request. */
static void hide_token(char *text, const char *token)
{
    while (token && (text = strstr(text, token))) {
        memset(text, '*', strlen(token));
        text += strlen(token);
    }
}

static enum delivery post(struct destination *destination, const struct batch *batch,
                          struct attempt *attempt)
{
    struct collector *collector = (struct collector *)destination;
    struct http_reply reply;
    JP_AUTO_TOKENS struct jp_tokens tokens = {0};
    if (!present_token(collector, &tokens, attempt) ||
        !http_post(collector->client, batch->body, batch->size, &reply, attempt))
        return DELIVERY_RETRY;

    hide_token(reply.body, tokens.items[0]);
    if (reply.status == 200)
        reply_handler(reply.body, reply.size);
    else if (reply.status / 100 == 3)
        attempt_explain(attempt, "HTTP %ld, and redirects are not followed", reply.status);
    else if (reply.body[0] == '{') /* The collector's own words, not a proxy's page. */
        attempt_explain(attempt, "HTTP %ld %.255s", reply.status, jp_trim(reply.body));
    else
        attempt_explain(attempt, "HTTP %ld", reply.status);
    return classify_status(reply.status);
}

static void destroy(struct destination *destination)
{
    struct collector *collector = (struct collector *)destination;
    http_close(collector->client);
    free(collector->url);
    free(collector->token_file);
    free(collector->token_variable);
    free(collector->ca_file);
    free(destination->address);
    free(collector);
}

static bool copy_if_set(const char *text, char **out)
{
    return !text || !*text || (*out = strdup(text)) != NULL;
}

struct destination *collector_destination(const char *base_url, const char *token_file,
                                          const char *ca_file)
{
    struct collector *collector = malloc(sizeof(*collector));
    if (!collector)
        return NULL;
    *collector = (struct collector){
        {"collector", http_without_password(base_url), prepare, post, .destroy = destroy},
        .url = http_join(base_url, "/v1/records"),
    };
    if (collector->url && collector->destination.address &&
        copy_if_set(token_file, &collector->token_file) &&
        copy_if_set(getenv(JP_TOKEN_VARIABLE), &collector->token_variable) &&
        copy_if_set(ca_file, &collector->ca_file))
        return &collector->destination;
    destroy(&collector->destination);
    return NULL;
}
