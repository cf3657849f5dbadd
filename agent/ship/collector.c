/* The destination that posts to a jvmpulse collector. */
#include "jvm/identity.h"
#include "jvmpulse/text.h"
#include "remote/orders.h"
#include "ship/destination.h"
#include "ship/http.h"

#include <string.h>

struct collector {
    struct destination destination;
    char *url;
    struct http_client *client;
};

static bool prepare(struct destination *destination, struct attempt *attempt)
{
    char asks_for_orders[128];
    (void)snprintf(asks_for_orders, sizeof(asks_for_orders),
                   JP_ORDERS_HEADER ": " JP_ORDERS_VERSION " %s", identity_uuid());
    const char *const headers[] = {"Content-Type: application/x-ndjson", "Content-Encoding: gzip",
                                   asks_for_orders, NULL};
    struct collector *collector = (struct collector *)destination;
    collector->client = http_open(collector->url, headers, attempt);
    return collector->client != NULL;
}

/* Only a fault of the batch itself is final. A wrong route or password can still be put right. */
static enum delivery judge(long status)
{
    if (status >= 200 && status < 300)
        return DELIVERY_DONE;
    if (status == 413)
        return DELIVERY_TOO_LARGE;
    return status == 400 || status == 415 || status == 422 ? DELIVERY_REFUSED : DELIVERY_RETRY;
}

static enum delivery post(struct destination *destination, const struct batch *batch,
                          struct attempt *attempt)
{
    struct collector *collector = (struct collector *)destination;
    struct http_reply reply;
    if (!http_post(collector->client, batch->body, batch->size, &reply, attempt))
        return DELIVERY_RETRY;

    if (reply.status == 200)
        orders_receive(reply.body, reply.size);
    else if (reply.status / 100 == 3)
        attempt_explain(attempt, "HTTP %ld, and redirects are not followed", reply.status);
    else if (reply.body[0] == '{') /* The collector's own words, not a proxy's page. */
        attempt_explain(attempt, "HTTP %ld %.255s", reply.status, jp_trim(reply.body));
    else
        attempt_explain(attempt, "HTTP %ld", reply.status);
    return judge(reply.status);
}

static void destroy(struct destination *destination)
{
    struct collector *collector = (struct collector *)destination;
    http_close(collector->client);
    free(collector->url);
    free(destination->address);
    free(collector);
}

struct destination *collector_destination(const char *base_url)
{
    size_t length = strlen(base_url);
    while (length > 0 && base_url[length - 1] == '/')
        length--;
    struct jp_buffer url = {0};
    jp_buffer_append(&url, base_url, length);
    jp_buffer_puts(&url, "/v1/records");

    const char *after_scheme = strstr(base_url, "//") + 2;
    const char *at = strrchr(base_url, '@');
    struct jp_buffer address = {0};
    jp_buffer_append(&address, base_url, (size_t)(after_scheme - base_url));
    jp_buffer_puts(&address, at ? at + 1 : after_scheme);

    struct collector *collector = url.failed || address.failed ? NULL : malloc(sizeof(*collector));
    if (!collector) {
        jp_buffer_free(&url);
        jp_buffer_free(&address);
        return NULL;
    }
    *collector =
        (struct collector){{"collector", address.data, prepare, post, destroy}, url.data, NULL};
    return &collector->destination;
}
