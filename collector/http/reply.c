#include "reply.h"

#include "connections.h"
#include "jvmpulse/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define RETRY_AFTER_SECONDS "5"

static const char *const common_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
     "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

static bool add_headers(const struct request *request, unsigned status, const char *content_type,
                        struct MHD_Response *response)
{
    bool added = MHD_add_response_header(response, "Content-Type", content_type);
    for (size_t i = 0; i < JP_COUNT(common_headers); i++)
        added &= MHD_add_response_header(response, common_headers[i][0], common_headers[i][1]);
    if (!connection_is_served(request->connection))
        added &= MHD_add_response_header(response, "Connection", "close");
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE || status == MHD_HTTP_TOO_MANY_REQUESTS)
        added &= MHD_add_response_header(response, "Retry-After", RETRY_AFTER_SECONDS);
    if (status == MHD_HTTP_UNAUTHORIZED)
        added &= MHD_add_response_header(response, "WWW-Authenticate", "Bearer realm=\"jvmpulse\"");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        added &= MHD_add_response_header(response, "Allow", request->allowed_methods);
    return added;
}

enum MHD_Result reply_send(struct request *request, unsigned status, const char *content_type,
                           struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    enum MHD_Result result = MHD_NO;
    if (add_headers(request, status, content_type, response)) {
        metrics_count_reply(&request->service->metrics, request->route, status);
        result = MHD_queue_response(request->connection, status, response);
    }
    MHD_destroy_response(response);
    return result;
}

enum MHD_Result reply_bytes(struct request *request, unsigned status, const char *content_type,
                            const void *bytes, size_t size)
{
    return reply_send(request, status, content_type,
                      MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_MUST_COPY));
}

enum MHD_Result reply_json(struct request *request, unsigned status, json_t *value)
{
    JP_AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    if (!text)
        return MHD_NO;
    const size_t size = strlen(text);
    text[size] = '\n';
    return reply_bytes(request, status, "application/json", text, size + 1);
}

enum MHD_Result reply_error(struct request *request, unsigned status, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    return reply_json(request, status, json_pack("{so}", "error", jp_json_cstring(message)));
}
