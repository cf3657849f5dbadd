#include "store/resolutions.h"
#include "reply.h"
#include "routes.h"

static json_t *known(int64_t value)
{
    return value < 0 ? NULL : json_integer(value);
}

enum MHD_Result resolutions_answer(struct request *request)
{
    struct resolutions resolutions;
    struct jp_error error;
    if (resolutions_survey(request->service->store, &resolutions, &error) != 0)
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error.text);
    json_auto_t *rows = json_array();
    for (size_t i = 0; i < JP_COUNT(resolutions.items); i++) {
        const struct reach *item = &resolutions.items[i];
        json_t *row = json_pack("{ss sI so? so*}", "name", item->name, "spanMillis",
                                (json_int_t)item->span_millis, "fromMillis",
                                known(item->from_millis), "bytes", known(item->bytes));
        if (json_array_append_new(rows, row) != 0)
            return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "out of memory");
    }
    return reply_json(request, MHD_HTTP_OK, json_incref(rows));
}
