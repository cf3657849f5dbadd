/* Replies, each with the security headers. Every function returns what a handler should. */
#pragma once

#include "jvmpulse/util.h"
#include "request.h"

#include <jansson.h>

/* Takes over `response`; NULL closes the connection. */
enum MHD_Result reply_send(struct request *request, unsigned status, const char *content_type,
                           struct MHD_Response *response);

/* Copies the bytes. */
enum MHD_Result reply_bytes(struct request *request, unsigned status, const char *content_type,
                            const void *bytes, size_t size);

/* Takes over `value`. */
enum MHD_Result reply_json(struct request *request, unsigned status, json_t *value);

/* {"error": message}. The message may quote any bytes that the client sent. */
enum MHD_Result reply_error(struct request *request, unsigned status, const char *format, ...)
    JP_PRINTF(3, 4);
