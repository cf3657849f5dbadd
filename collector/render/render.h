/* Results to bytes. A renderer reads nothing but its query's result. */
#pragma once

#include "query/run.h"

struct json_writer;
struct methods;

/* See struct query_format. Each name starts with that of the result which it takes. */
typedef int renderer(const void *result, FILE *out, struct jp_error *error);

renderer render_processes_table, render_processes_json;
renderer render_profile_top, render_profile_frames, render_profile_collapsed, render_profile_tree,
    render_profile_stacks, render_profile_stacks_json;
renderer render_profile_html, render_profile_pprof, render_profile_speedscope;
renderer render_timeline_table, render_timeline_json;
renderer render_kinds_table, render_kinds_json;
renderer render_labels_table, render_labels_json;
renderer render_application_table, render_application_json;
renderer render_methods_table, render_methods_json, render_methods_csv;
renderer render_records_lines;

/* The array of the methods query's JSON, as part of another document. NULL gives an empty one. */
void write_methods(struct json_writer *json, const char *key, const struct methods *methods);

/* Writes query->result in the query's format, within its time limit. Returns as query_run() does.
 */
int render_result(struct query *query, FILE *out, struct jp_error *error);
/* Runs the query, writes its result and sets its notice. */
int render_query(struct query *query, struct source *source, FILE *out, struct jp_error *error);
