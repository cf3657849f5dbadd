/* Speedscope's "evented" form, which grows with the tree's nodes and not with its stacks' depth. */
#include "query/exports.h"
#include "query/print.h"

#include <inttypes.h>
#include <string.h>

/* Speedscope knows its files by this text. Nothing fetches it. */
#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

struct events {
    FILE *out;
    uint64_t position;
    bool started;
};

static void print_event(struct events *events, char type, uint32_t frame)
{
    fprintf(events->out, "%s{\"type\":\"%c\",\"frame\":%" PRIu32 ",\"at\":%" PRIu64 "}",
            events->started ? "," : "", type, frame, events->position);
    events->started = true;
}

/* Returns the position of the last event. */
static uint64_t print_events(const struct jp_call_tree *tree, FILE *out)
{
    struct events events = {.out = out};
    for (struct jp_call_walk walk = {0}; jp_call_tree_step(tree, &walk) && !ferror(out);) {
        if (walk.node == JP_CALL_ROOT)
            continue;
        if (walk.leaving)
            events.position =
                jp_add_capped(events.position, jp_call_tree_own_value(tree, walk.node));
        print_event(&events, walk.leaving ? 'C' : 'O', jp_call_tree_node(tree, walk.node)->frame);
    }
    const uint64_t trimmed = jp_call_tree_own_value(tree, JP_CALL_ROOT);
    if (trimmed > 0) {
        print_event(&events, 'O', tree->names.count);
        events.position = jp_add_capped(events.position, trimmed);
        print_event(&events, 'C', tree->names.count);
    }
    return events.position;
}

int print_speedscope(const struct exported_profile *profile, FILE *out)
{
    const struct jp_call_tree *tree = profile->tree;
    fputs("{\"$schema\":\"" SCHEMA "\",\"exporter\":\"jvmpulse@" JP_VERSION "\","
          "\"shared\":{\"frames\":[",
          out);
    for (uint32_t frame = 0; frame < tree->names.count; frame++) {
        fputs("{\"name\":", out);
        print_json_string(out, jp_call_tree_name(tree, frame));
        fputs("},", out);
    }
    const bool is_weight =
        strcmp(profile->unit, "nanoseconds") == 0 || strcmp(profile->unit, "bytes") == 0;
    fprintf(out,
            "{\"name\":\"" JP_TRIMMED_FRAME "\"}]},\"profiles\":[{\"type\":\"evented\","
            "\"name\":\"%s\",\"unit\":\"%s\",\"startValue\":0,\"events\":[",
            profile->kind ? profile->kind : "profile", is_weight ? profile->unit : "none");
    const uint64_t end = print_events(tree, out);
    fprintf(out, "],\"endValue\":%" PRIu64 "}]}\n", end);
    return 0;
}
