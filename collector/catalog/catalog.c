#include "catalog/catalog.h"

#include "query/application.h"
#include "query/flags.h"
#include "query/kinds.h"
#include "query/labels.h"
#include "query/methods.h"
#include "query/processes.h"
#include "query/profile.h"
#include "query/records.h"
#include "query/timeline.h"
#include "render/render.h"

#define FLAGS(...) ((const struct query_flag *const[]){__VA_ARGS__, NULL})
#define FORMATS(...) ((const struct query_format[]){__VA_ARGS__, {0}})
#define EXAMPLES(...) ((const char *const[]){__VA_ARGS__, NULL})

#define COMMON_FLAGS &flag_format, &flag_where, &flag_from, &flag_to
#define TREE_FLAGS                                                                               \
    &flag_by, &flag_state, &flag_depth, &flag_trim, &flag_min_width, &flag_reverse, &flag_focus, \
        &flag_search

#define TEXT "text/plain; charset=utf-8"
#define JSON "application/json"

const struct query_type query_catalog[] = {
    {
        .name = "processes",
        .summary = "list the JVMs that have reported",
        .flags = FLAGS(COMMON_FLAGS, &flag_time_limit),
        .formats = FORMATS({"table", TEXT, render_processes_table, .view = PROCESSES_BRIEF},
                           {"json", JSON, render_processes_json, .view = PROCESSES_WHOLE}),
        .examples = EXAMPLES("http://127.0.0.1:4747 --from 15m", "jvmpulse-*.jsonl --format json"),
        .run = processes_run,
        .result_size = sizeof(struct processes),
        .free_result = processes_free,
    },
    {
        .name = "profile",
        .summary = "show where CPU time, wall time, lock waits or allocations go",
        .record_type = "Profile",
        .reads_collapsed = true,
        .flags = FLAGS(&flag_kind, COMMON_FLAGS, TREE_FLAGS, &profile_flag_sort, &flag_limit,
                       &flag_lines, &flag_value, &flag_time_limit),
        .formats =
            FORMATS({"top", TEXT, render_profile_top, .view = VIEW_FRAMES},
                    {"collapsed", TEXT, render_profile_collapsed, .view = VIEW_STACKS},
                    {"tree", JSON, render_profile_tree, .view = VIEW_TREE},
                    {"frames", JSON, render_profile_frames, .view = VIEW_FRAMES},
                    {"stacks", TEXT, render_profile_stacks, .view = VIEW_TOP_STACKS},
                    {"stacks-json", JSON, render_profile_stacks_json, .view = VIEW_TOP_STACKS},
                    {"html", "text/html; charset=utf-8", render_profile_html, .view = VIEW_REPORT,
                     .file_name = "jvmpulse.html"},
                    {"pprof", "application/octet-stream", render_profile_pprof, .view = VIEW_EXPORT,
                     .file_name = "jvmpulse.pb.gz", .is_binary = true},
                    {"speedscope", JSON, render_profile_speedscope, .view = VIEW_EXPORT,
                     .file_name = "jvmpulse.speedscope.json"}),
        .examples =
            EXAMPLES("http://127.0.0.1:4747 --where service=checkout --from 15m | head -20",
                     "run.jsonl --kind wall --state off_cpu --by thread",
                     "run.jsonl --kind alloc --format collapsed --output alloc.txt",
                     "run.jsonl --format html --output report.html",
                     "run.jsonl --lines --format pprof --output cpu.pb.gz",
                     "run.jsonl --search hashmap --sort total --limit 10",
                     "run.jsonl --reverse --focus java.util.HashMap.resize --format collapsed",
                     "http://127.0.0.1:4747 --kind wall --format stacks --depth 5"),
        .prepare = profile_prepare,
        .run = profile_run,
        .result_size = sizeof(struct profile),
        .free_result = profile_free,
    },
    {
        .name = "diff",
        .summary = "compare a profile with a baseline",
        .record_type = "Profile",
        .reads_collapsed = true,
        .has_baseline = true,
        .flags = FLAGS(&flag_kind, COMMON_FLAGS, &flag_base_where, &flag_base_from, &flag_base_to,
                       TREE_FLAGS, &diff_flag_sort, &flag_limit, &flag_lines, &flag_value,
                       &flag_time_limit),
        .formats = FORMATS({"top", TEXT, render_profile_top, .view = VIEW_FRAMES},
                           {"tree", JSON, render_profile_tree, .view = VIEW_TREE},
                           {"frames", JSON, render_profile_frames, .view = VIEW_FRAMES}),
        .examples = EXAMPLES("after.jsonl before.jsonl --limit 20",
                             "http://127.0.0.1:4747 --from 15m --base-from 2h --base-to 1h",
                             "http://127.0.0.1:4747 --where executor=7 --base-where 'executor!=7'"),
        .prepare = profile_prepare,
        .run = diff_run,
        .result_size = sizeof(struct profile),
        .free_result = profile_free,
    },
    {
        .name = "timeline",
        .summary = "show a profile's total over time",
        .record_type = "Profile",
        .flags = FLAGS(&flag_kind, COMMON_FLAGS, &flag_state, &flag_value, &flag_time_limit),
        .formats = FORMATS({"table", TEXT, .render = render_timeline_table},
                           {"json", JSON, .render = render_timeline_json}),
        .examples =
            EXAMPLES("http://127.0.0.1:4747 --kind alloc --where service=checkout --from 6h"),
        .prepare = query_prepare_kind,
        .run = timeline_run,
        .result_size = sizeof(struct timeline),
    },
    {
        .name = "kinds",
        .summary = "list the kinds of profile, with those that newer agents have sent",
        .flags = FLAGS(COMMON_FLAGS, &flag_time_limit),
        .formats = FORMATS({"table", TEXT, .render = render_kinds_table},
                           {"json", JSON, .render = render_kinds_json}),
        .examples = EXAMPLES("http://127.0.0.1:4747 --where service=checkout"),
        .run = kinds_run,
        .result_size = sizeof(struct kinds),
        .free_result = kinds_free,
    },
    {
        .name = "labels",
        .summary = "list the keys and values that profiles can be filtered by",
        .record_type = "Profile",
        .flags = FLAGS(&labels_flag_kind, COMMON_FLAGS, &flag_state, &flag_time_limit),
        .formats = FORMATS({"table", TEXT, .render = render_labels_table},
                           {"json", JSON, .render = render_labels_json}),
        .examples = EXAMPLES("http://127.0.0.1:4747 --where service=checkout --from 15m"),
        .prepare = labels_prepare,
        .run = labels_run,
        .result_size = sizeof(struct label_values),
        .free_result = labels_free,
    },
    {
        .name = "application",
        .summary = "rank a Spark job's stages or a Flink job's operators",
        .record_type = "Profile",
        .flags = FLAGS(&application_flag_kind, COMMON_FLAGS, &application_flag_by,
                       &application_flag_limit, &flag_time_limit),
        .formats = FORMATS({"table", TEXT, .render = render_application_table},
                           {"json", JSON, .render = render_application_json}),
        .examples = EXAMPLES("http://127.0.0.1:4747 --where appId=app-20260131090000-0007",
                             "executor-*.jsonl --kind alloc --limit 10"),
        .run = application_run,
        .result_size = sizeof(struct matrix),
        .free_result = application_free,
        .explain_empty = application_explain_empty,
    },
    {
        .name = "methods",
        .summary = "show the durations of timed methods, by minute",
        .record_type = "MethodLatency",
        .flags = FLAGS(COMMON_FLAGS, &methods_flag_by, &methods_flag_per, &flag_time_limit),
        .formats = FORMATS({"table", TEXT, .render = render_methods_table},
                           {"json", JSON, .render = render_methods_json},
                           {"csv", "text/csv; charset=utf-8", .render = render_methods_csv}),
        .examples = EXAMPLES("http://127.0.0.1:4747 --where service=checkout --from 1h",
                             "run.jsonl --per total --format csv --output methods.csv",
                             "http://127.0.0.1:4747 --per total --by host"),
        .run = methods_run,
        .result_size = sizeof(struct methods),
        .free_result = methods_free,
        .explain_empty = methods_explain_empty,
    },
    {
        .name = "records",
        .summary = "print records as JSON lines",
        .has_no_time_limit = true, /* It takes no memory, and is how a store is exported. */
        .flags = FLAGS(&records_flag_type, COMMON_FLAGS),
        .formats = FORMATS({"jsonl", "application/x-ndjson", .render = render_records_lines}),
        .examples = EXAMPLES("http://127.0.0.1:4747 --type CpuAndMemory --where service=checkout",
                             "run.jsonl.gz --type AgentStatus"),
        .run = records_run,
        .result_size = sizeof(struct records),
        .explain_empty = records_explain_empty,
    },
    {0},
};

_Static_assert(JP_COUNT(query_catalog) - 1 <= CATALOG_MAX_QUERIES, "raise CATALOG_MAX_QUERIES");
