#include "control/services.h"

#include "control/probes.h"
#include "jvmpulse/clock.h"
#include "select/query_limits.h"

#include <errno.h>

/* What the index has of some services. Each object's keys are the names of services. */
struct census {
    json_t *wanted;
    json_t *live;      /* The number of live processes. Absent for a service that has no process. */
    json_t *listed;    /* The UUIDs of the first CONTROL_MAX_PROCESSES of those, in an array. */
    json_t *summaries; /* Of the listed processes, by UUID. */
};

static void census_free(struct census *census)
{
    json_decref(census->wanted);
    json_decref(census->live);
    json_decref(census->listed);
    json_decref(census->summaries);
}

static struct census census_create(void)
{
    return (struct census){json_object(), json_object(), json_object(), json_object()};
}

static int count_process(void *context, const struct process_row *row)
{
    struct census *census = context;
    const char *service = process_text(row, PROCESS_SERVICE);
    if (!json_object_get(census->wanted, service))
        return 0;
    const bool is_live = process_row_status(row, jp_epoch_millis()) == PROCESS_LIVE;
    const int64_t live = jp_field_integer(census->live, service) + is_live;
    if (json_object_set_new(census->live, service, json_integer(live)) != 0)
        return -ENOMEM;
    if (!is_live || live > CONTROL_MAX_PROCESSES)
        return 0;
    if (live == 1)
        json_object_set_new(census->listed, service, json_array());
    json_t *uuid = json_string(process_text(row, PROCESS_UUID));
    return json_array_append_new(json_object_get(census->listed, service), uuid) == 0 ? 0 : -ENOMEM;
}

static int keep_summary(void *summaries, json_t *summary)
{
    const char *uuid = jp_field_text(summary, "processUuid");
    return json_object_set(summaries, uuid, summary) == 0 ? 0 : -ENOMEM;
}

static int take_census(struct store *store, struct census *census, bool with_summaries,
                       struct jp_error *error)
{
    struct query_limits limits = {0};
    struct source *source = NULL;
    int result = store_open_source(store, &source, error);
    if (result == 0)
        result = source_find_processes(source, "service", census->wanted, &limits, count_process,
                                       census, error);
    const char *service;
    json_t *uuids;
    json_object_foreach (census->listed, service, uuids) {
        if (result == 0 && with_summaries)
            result = source->summaries(source, uuids, keep_summary, census->summaries, error);
    }
    store_close_source(store, source);
    return result == -ENOMEM ? jp_fail(error, result, "out of memory") : result;
}

int services_check_known(struct store *store, const json_t *services, struct jp_error *error)
{
    struct census census __attribute__((cleanup(census_free))) = census_create();
    for (size_t i = 0; i < json_array_size(services); i++)
        json_object_set(census.wanted, json_string_value(json_array_get(services, i)), json_true());
    const int result = take_census(store, &census, false, error);
    for (size_t i = 0; result == 0 && i < json_array_size(services); i++) {
        const char *service = json_string_value(json_array_get(services, i));
        if (!json_object_get(census.live, service))
            return jp_fail(error, -ENOENT, "no process of the service '%.200s' has reported here",
                           service);
    }
    return result;
}

static int add_rows(const struct census *census, const json_t *probe, json_t *rows)
{
    const char *service = jp_field_text(probe, "service");
    const int64_t live = jp_field_integer(census->live, service);
    const json_t *uuids = json_object_get(census->listed, service);
    for (size_t i = 0; i < JP_MAX(json_array_size(uuids), (size_t)1); i++) {
        const char *uuid = json_string_value(json_array_get(uuids, i));
        json_t *row = service_probe_describe(probe, json_object_get(census->summaries, uuid));
        json_object_set_new(row, "liveProcesses", json_integer(live));
        if (json_array_append_new(rows, row) != 0)
            return -ENOMEM;
    }
    return 0;
}

int services_expand_probes(struct store *store, json_t **probes, struct jp_error *error)
{
    struct census census __attribute__((cleanup(census_free))) = census_create();
    size_t i;
    json_t *probe;
    json_array_foreach (*probes, i, probe) {
        if (is_service_probe(probe))
            json_object_set(census.wanted, jp_field_text(probe, "service"), json_true());
    }
    if (json_object_size(census.wanted) == 0)
        return 0;
    const int result = take_census(store, &census, true, error);
    if (result != 0)
        return result;

    json_auto_t *unexpanded = *probes;
    *probes = json_array();
    json_array_foreach (unexpanded, i, probe) {
        if ((is_service_probe(probe) ? add_rows(&census, probe, *probes)
                                     : json_array_append(*probes, probe)) != 0)
            return jp_fail(error, -ENOMEM, "out of memory");
    }
    return 0;
}
