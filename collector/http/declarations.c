/* The tables that the page builds its controls from. Answering does not touch the store. */
#include "jvmpulse/desired_state.h"
#include "query/kinds.h"
#include "reply.h"
#include "routes.h"
#include "select/selection.h"

#include <string.h>

static json_t *list_run_modes(void)
{
    json_auto_t *modes = json_array();
    for (const struct jp_run_mode *mode = jp_run_modes; mode->name; mode++) {
        json_t *row = json_pack("{ss ss ss ss?}", "name", mode->name, "title", mode->title,
                                "meaning", mode->meaning, "defaultRate", mode->default_rate);
        if (json_array_append_new(modes, row) != 0)
            return NULL;
    }
    return json_incref(modes);
}

static json_t *list_process_keys(void)
{
    json_auto_t *keys = json_array();
    bool per_sample;
    const char *key;
    for (size_t i = 0; (key = filter_key_name(i, &per_sample)); i++) {
        /* A run selects only some of a process's profiles. */
        if (per_sample || strcmp(key, "run") == 0)
            continue;
        if (json_array_append_new(keys, json_string(key)) != 0)
            return NULL;
    }
    return json_incref(keys);
}

enum MHD_Result declarations_answer(struct request *request)
{
    return reply_json(request, MHD_HTTP_OK,
                      json_pack("{so so so}", "kinds", kinds_declared(), "runModes",
                                list_run_modes(), "processKeys", list_process_keys()));
}
