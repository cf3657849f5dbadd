/* One HTML file with its script, styles and data. web/src/report/data.ts describes the data. */
#include "assets.h"
#include "query/exports.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static const char head[] =
    "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'none'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta name=\"color-scheme\" content=\"light dark\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<title>jvmpulse report</title>\n";

/* JSON has "<" only within strings, where its escape keeps it from ending the script element. */
static int print_embedded(const char *json, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (json[i] == '<')
            fputs("\\u003c", out);
        else
            fputc(json[i], out);
    }
    return 0;
}

/* Takes the value over. */
static int print_field(FILE *out, const char *key, json_t *value)
{
    fprintf(out, ",\"%s\":", key);
    const int result = json_dump_callback(value, print_embedded, out, JSON_COMPACT);
    json_decref(value);
    return result == 0 ? 0 : -ENOMEM;
}

static json_t *list_frames(const struct jp_call_tree *tree)
{
    json_t *names = json_array();
    for (uint32_t frame = 0; frame < tree->names.count; frame++) {
        if (json_array_append_new(names, json_string(jp_call_tree_name(tree, frame))) != 0) {
            json_decref(names);
            return NULL;
        }
    }
    return names;
}

static void print_nodes(const struct jp_call_tree *tree, FILE *out)
{
    fputs(",\"nodes\":[", out);
    const char *separator = "";
    uint32_t depth = 0;
    for (struct jp_call_walk walk = {0}; jp_call_tree_step(tree, &walk) && !ferror(out);) {
        if (walk.node == JP_CALL_ROOT)
            continue;
        if (walk.leaving) {
            depth--;
            continue;
        }
        fprintf(out, "%s%" PRIu32 ",%" PRIu32 ",%" PRIu64, separator, depth++,
                jp_call_tree_node(tree, walk.node)->frame, jp_call_tree_own_value(tree, walk.node));
        separator = ",";
    }
    fputc(']', out);
}

static int print_data(const struct exported_profile *profile, const char *methods, FILE *out)
{
    const struct jp_call_tree *tree = profile->tree;
    fprintf(out,
            "{\"kind\":\"%s\",\"unit\":\"%s\",\"startMillis\":%" PRId64 ",\"endMillis\":%" PRId64
            ",\"frameTypes\":\"%s\",\"showsLines\":%s,\"methods\":",
            profile->kind ? profile->kind : "", profile->unit, profile->start_millis,
            profile->end_millis, tree->types.data ? tree->types.data : "",
            profile->shows_lines ? "true" : "false");
    print_embedded(methods ? methods : "[]", strlen(methods ? methods : "[]"), out);
    int result = print_field(out, "processes", json_incref(profile->processes));
    if (result == 0)
        result = print_field(out, "frames", list_frames(tree));
    print_nodes(tree, out);
    fputc('}', out);
    return result;
}

static void print_asset(FILE *out, const char *element, const char *path)
{
    const struct web_asset *asset = web_asset_find(path);
    fprintf(out, "<%s>", element);
    fwrite(asset->bytes, 1, asset->size, out);
    fprintf(out, "</%s>\n", element);
}

int print_report(const struct exported_profile *profile, const char *methods, FILE *out)
{
    fputs(head, out);
    print_asset(out, "style", "/report.css");
    fputs("</head>\n<body>\n<noscript>This report needs JavaScript.</noscript>\n"
          "<script type=\"application/json\" id=\"data\">",
          out);
    const int result = print_data(profile, methods, out);
    fputs("</script>\n", out);
    print_asset(out, "script", "/report.js");
    fputs("</body>\n</html>\n", out);
    return result;
}
