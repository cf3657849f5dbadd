#include "query/exports.h"

#include "jvmpulse/pprof.h"
#include "select/selection.h"

#include <errno.h>
#include <string.h>

struct gathering {
    const struct selection *selection;
    json_t *processes;
    int64_t first_millis;
    int64_t last_millis;
};

static int gather_process(void *context, json_t *summary)
{
    struct gathering *seen = context;
    if (!selection_has_summary(seen->selection, summary))
        return 0;
    seen->first_millis = JP_MIN(seen->first_millis, jp_field_integer(summary, "firstMillis"));
    seen->last_millis = JP_MAX(seen->last_millis, jp_field_integer(summary, "lastMillis"));
    /* A report gets passed around, so it learns nothing of command lines and settings. */
    json_t *process = json_pack("{s:O*,s:O*}", "service", json_object_get(summary, "service"),
                                "host", json_object_get(summary, "host"));
    return json_array_append_new(seen->processes, process) == 0 ? 0 : -ENOMEM;
}

static int print_pprof(const struct exported_profile *profile, FILE *out)
{
    const struct jp_pprof_header header = {
        .kind = strcmp(profile->unit, "samples") == 0 ? NULL : profile->kind,
        .unit = profile->unit,
        .has_lines = profile->shows_lines,
        .start_millis = profile->start_millis,
        .end_millis = profile->end_millis,
    };
    JP_AUTO_BUFFER struct jp_buffer bytes = {0};
    const int result = jp_pprof_encode(profile->tree, &header, &bytes);
    if (result == 0)
        fwrite(bytes.data, 1, bytes.size, out);
    return result;
}

int export_profile(const struct query *query, struct source *source,
                   const struct jp_call_tree *tree, FILE *out, struct jp_error *error)
{
    const struct selection *selection = &query->stacks.selection;
    json_auto_t *processes = json_array();
    struct gathering seen = {selection, processes, INT64_MAX, 0};
    const int result = source->processes(source, selection, gather_process, &seen, error);
    if (result != 0)
        return result;
    const bool has_time = json_array_size(processes) > 0;
    const struct exported_profile profile = {
        .tree = tree,
        .kind = source->unit_unknown && !query->kind ? NULL : selection->kind,
        .unit = query_unit(query, source),
        .shows_lines = query->stacks.by_kind ? query->report_shows_lines : query->stacks.lines,
        .start_millis = has_time ? JP_MAX(seen.first_millis, selection->from_millis) : 0,
        .end_millis = has_time ? JP_MIN(seen.last_millis, selection->to_millis) : 0,
        .processes = processes,
    };
    if (query->format->id == FORMAT_HTML)
        return print_report(&profile, query->report_methods, out);
    return query->format->id == FORMAT_PPROF ? print_pprof(&profile, out)
                                             : print_speedscope(&profile, out);
}
