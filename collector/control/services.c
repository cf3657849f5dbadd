#include "control/services.h"

#include "control/probes.h"
#include "jvmpulse/clock.h"
#include "select/process.h"
#include "select/query_limits.h"

#include <errno.h>

/* What the index has of some services. The first three objects' keys are their names. */
struct census {
    json_t *wanted;
    json_t *live;      /* The number of live processes. Absent for a service that has no process. */
    json_t *listed;    /* The UUIDs of the first CONTROL_MAX_PROCESSES of those, in an array. */
    json_t *arrivals;  /* Of the listed processes, by UUID. A source's summaries may lack them. */
    json_t *summaries; /* Of the same. */
};

static void census_free(struct census *census)
{
    json_decref(census->wanted);
    json_decref(census->live);
    json_decref(census->listed);
    json_decref(census->arrivals);
    json_decref(census->summaries);
}

static struct census census_create(void)
{
    return (struct census){json_object(), json_object(), json_object(), json_object(),
                           json_object()};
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
    const char *uuid = process_text(row, PROCESS_UUID);
    json_t *arrivals =
        json_pack("{sI sI}", SUMMARY_FIRST_ARRIVAL, (json_int_t)row->first_arrival_millis,
                  SUMMARY_LAST_ARRIVAL, (json_int_t)row->last_arrival_millis);
    if (json_object_set_new(census->arrivals, uuid, arrivals) != 0 ||
        json_array_append_new(json_object_get(census->listed, service), json_string(uuid)) != 0)
        return -ENOMEM;
    return 0;
}

static int keep_summary(void *context, json_t *summary)
{
    struct census *census = context;
    const char *uuid = jp_field_text(summary, "processUuid");
    json_t *copy = json_copy(summary);
    if (json_object_set_new(census->summaries, uuid, copy) != 0 ||
        json_object_update_missing(copy, json_object_get(census->arrivals, uuid)) != 0)
        return -ENOMEM;
    return 0;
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
            result = source->summaries(source, uuids, keep_summary, census, error);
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
