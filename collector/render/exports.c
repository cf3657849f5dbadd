#include "render/exports.h"

#include "jvmpulse/formats/pprof.h"
#include "query/profile.h"
#include "render/json_writer.h"
#include "render/methods.h"
#include "web/assets.h"

#include <errno.h>
#include <string.h>

/* Speedscope knows its files by this text. Nothing fetches it. */
#define SPEEDSCOPE_SCHEMA "https://www.speedscope.app/file-format-schema.json"

int export_pprof(const void *result, FILE *out, struct jp_error *error)
{
    const struct profile *profile = result;
    const struct jp_pprof_header header = {
        .kind = strcmp(profile->unit, "samples") == 0 ? NULL : profile->kind,
        .unit = profile->unit,
        .has_lines = profile->shows_lines,
        .start_millis = profile->start_millis,
        .end_millis = profile->end_millis,
    };
    JP_AUTO_BUFFER struct jp_buffer bytes = {0};
    const int status = jp_pprof_encode(&profile->tree, &header, &bytes);
    if (status == 0)
        fwrite(bytes.data, 1, bytes.size, out);
    return status;
}

/* `type` is "O" where a frame opens, and "C" where it closes. */
static void write_event(struct json_writer *json, const char *type, uint32_t frame, uint64_t at)
{
    jw_object(json, NULL);
    jw_string(json, "type", type);
    jw_unsigned(json, "frame", frame);
    jw_unsigned(json, "at", at);
    jw_end_object(json);
}

/* Returns the position of the last event. */
static uint64_t write_events(struct json_writer *json, const struct jp_call_tree *tree)
{
    uint64_t at = 0;
    jw_array(json, "events");
    for (struct jp_call_walk walk = {0}; jp_call_tree_step(tree, &walk) && !ferror(json->out);) {
        if (walk.node == JP_CALL_ROOT)
            continue;
        if (walk.leaving)
            at = jp_add_capped(at, jp_call_tree_own_value(tree, walk.node));
        write_event(json, walk.leaving ? "C" : "O", jp_call_tree_node(tree, walk.node)->frame, at);
    }
    const uint64_t trimmed = jp_call_tree_own_value(tree, JP_CALL_ROOT);
    if (trimmed > 0) {
        write_event(json, "O", tree->names.count, at);
        at = jp_add_capped(at, trimmed);
        write_event(json, "C", tree->names.count, at);
    }
    jw_end_array(json);
    return at;
}

/* One more frame follows the tree's, for the weight that was trimmed from the root. */
static void write_shared_frames(struct json_writer *json, const struct jp_call_tree *tree)
{
    jw_object(json, "shared");
    jw_array(json, "frames");
    for (uint32_t frame = 0; frame <= tree->names.count; frame++) {
        jw_object(json, NULL);
        jw_string(json, "name",
                  frame < tree->names.count ? jp_call_tree_name(tree, frame) : JP_TRIMMED_FRAME);
        jw_end_object(json);
    }
    jw_end_array(json);
    jw_end_object(json);
}

/* Speedscope's "evented" form, which grows with the tree's nodes and not with its stacks' depth. */
int export_speedscope(const void *result, FILE *out, struct jp_error *error)
{
    const struct profile *profile = result;
    const bool knows_unit =
        strcmp(profile->unit, "nanoseconds") == 0 || strcmp(profile->unit, "bytes") == 0;
    struct json_writer json = {.out = out};
    jw_object(&json, NULL);
    jw_string(&json, "$schema", SPEEDSCOPE_SCHEMA);
    jw_string(&json, "exporter", "jvmpulse@" JP_VERSION);
    write_shared_frames(&json, &profile->tree);
    jw_array(&json, "profiles");
    jw_object(&json, NULL);
    jw_string(&json, "type", "evented");
    jw_string(&json, "name", profile->kind ? profile->kind : "profile");
    jw_string(&json, "unit", knows_unit ? profile->unit : "none");
    jw_unsigned(&json, "startValue", 0);
    const uint64_t end = write_events(&json, &profile->tree);
    jw_unsigned(&json, "endValue", end);
    jw_end_object(&json);
    jw_end_array(&json);
    jw_end_object(&json);
    jw_finish(&json);
    return 0;
}

static const char report_head[] =
    "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'none'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta name=\"color-scheme\" content=\"light dark\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<title>jvmpulse report</title>\n";

static void write_report_tree(struct json_writer *json, const struct jp_call_tree *tree)
{
    jw_array(json, "frames");
    for (uint32_t frame = 0; frame < tree->names.count; frame++)
        jw_string(json, NULL, jp_call_tree_name(tree, frame));
    jw_end_array(json);

    jw_array(json, "nodes");
    uint32_t depth = 0;
    for (struct jp_call_walk walk = {0}; jp_call_tree_step(tree, &walk) && !ferror(json->out);) {
        if (walk.node == JP_CALL_ROOT)
            continue;
        if (walk.leaving) {
            depth--;
            continue;
        }
        jw_unsigned(json, NULL, depth++);
        jw_unsigned(json, NULL, jp_call_tree_node(tree, walk.node)->frame);
        jw_unsigned(json, NULL, jp_call_tree_own_value(tree, walk.node));
    }
    jw_end_array(json);
}

/* web/src/report/data.ts describes the data. */
static int write_report_data(const struct profile *profile, FILE *out)
{
    const struct jp_call_tree *tree = &profile->tree;
    struct json_writer json = {.out = out, .in_html = true};
    jw_object(&json, NULL);
    jw_string(&json, "kind", profile->kind ? profile->kind : "");
    jw_string(&json, "unit", profile->unit);
    jw_signed(&json, "startMillis", profile->start_millis);
    jw_signed(&json, "endMillis", profile->end_millis);
    jw_string(&json, "frameTypes", tree->types.data ? tree->types.data : "");
    jw_bool(&json, "showsLines", profile->shows_lines);
    write_methods(&json, "methods", profile->methods);
    write_methods(&json, "endpoints", profile->endpoints);
    int result = jw_value(&json, "processes", profile->processes);
    if (result == 0)
        result = jw_value(&json, "kinds", profile->kinds);
    write_report_tree(&json, tree);
    jw_end_object(&json);
    return result;
}

static void print_asset(FILE *out, const char *element, const char *path)
{
    const struct web_asset *asset = web_asset_find(path);
    fprintf(out, "<%s>", element);
    fwrite(asset->bytes, 1, asset->size, out);
    fprintf(out, "</%s>\n", element);
}

/* One HTML file with its script, styles and data. */
int export_html(const void *result, FILE *out, struct jp_error *error)
{
    fputs(report_head, out);
    print_asset(out, "style", "/report.css");
    fputs("</head>\n<body>\n<noscript>This report needs JavaScript.</noscript>\n"
          "<script type=\"application/json\" id=\"data\">",
          out);
    const int status = write_report_data(result, out);
    fputs("</script>\n", out);
    print_asset(out, "script", "/report.js");
    fputs("</body>\n</html>\n", out);
    return status;
}
