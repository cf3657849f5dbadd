#include "control/controls.h"
#include "bounds.h"
#include "jvmpulse/text.h"
#include "reply.h"
#include "routes.h"

#include <errno.h>
#include <string.h>

#define JSON_TYPE "application/json"

static enum MHD_Result answer(struct request *request, enum control_action action, json_t *body)
{
    json_auto_t *reply = NULL;
    struct jp_error error;
    const int result = controls_perform(request->service->store, action, body, &reply, &error);
    if (result == 0)
        return reply_json(request, MHD_HTTP_OK, json_incref(reply));
    if (result == -EINVAL)
        return reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", error.text);
    return reply_error(request,
                       result == -ENOENT ? MHD_HTTP_NOT_FOUND : MHD_HTTP_SERVICE_UNAVAILABLE, "%s",
                       error.text);
}

static enum MHD_Result answer_body(struct request *request, enum control_action action)
{
    const char *type = request_header(request, "Content-Type");
    if (!type || strcspn(type, "; ") != strlen(JSON_TYPE) ||
        strncasecmp(type, JSON_TYPE, strlen(JSON_TYPE)) != 0)
        return reply_error(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                           "the Content-Type must be " JSON_TYPE);
    if (request->body.size > HTTP_MAX_CONTROL_BYTES)
        return reply_error(request, MHD_HTTP_CONTENT_TOO_LARGE,
                           "the body is over the limit of %zu KiB", HTTP_MAX_CONTROL_BYTES / 1024);
    json_error_t cause;
    json_auto_t *body =
        json_loadb(request->body.data ? request->body.data : "", request->body.size, 0, &cause);
    if (!json_is_object(body))
        return reply_error(request, MHD_HTTP_BAD_REQUEST, "the body must be a JSON object%s%s",
                           body ? "" : ": ", body ? "" : cause.text);
    return answer(request, action, body);
}

enum MHD_Result controls_list_runs(struct request *request)
{
    return answer(request, CONTROL_LIST_RUNS, NULL);
}

enum MHD_Result controls_start_run(struct request *request)
{
    return answer_body(request, CONTROL_START_RUN);
}

enum MHD_Result controls_stop_run(struct request *request)
{
    const char *id = request->path + strlen("/v1/runs/");
    json_auto_t *body = json_pack("{so}", "id", jp_json_text(id, strcspn(id, "/")));
    return answer(request, CONTROL_STOP_RUN, body);
}

enum MHD_Result controls_list_probes(struct request *request)
{
    return answer(request, CONTROL_LIST_PROBES, NULL);
}

enum MHD_Result controls_switch_probe(struct request *request)
{
    return answer_body(request, CONTROL_SWITCH_PROBE);
}
