#include "ship/routes.h"

#include "ship/collector.h"

#include <string.h>

#define DEFAULT_FILE "jvmpulse-%p.jsonl"

bool route_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static const char *file_address(const struct options *options)
{
    for (const struct route *const *route = routes; *route; route++)
        if ((*route)->remote && (*route)->address(options))
            return options->file;
    return options->file ? options->file : DEFAULT_FILE;
}

static bool same_disk(const struct options *a, const struct options *b)
{
    return a->disk_bytes == b->disk_bytes;
}

static struct destination *open_file(const struct options *options)
{
    return file_destination(file_address(options), options->disk_bytes);
}

static const char *collector_address(const struct options *options)
{
    return options->collector;
}

static bool same_token(const struct options *a, const struct options *b)
{
    return route_same_text(a->token_file, b->token_file);
}

static struct destination *open_collector(const struct options *options)
{
    return collector_destination(options->collector, options->token_file, options->ca_file);
}

static struct destination *open_default_file(const struct options *options)
{
    return options->file ? NULL : file_destination(DEFAULT_FILE, options->disk_bytes);
}

static const struct route file_route = {"file", file_address, same_disk, .destination = open_file};
static const struct route collector_route = {
    .kind = "collector",
    .address = collector_address,
    .same = same_token,
    .destination = open_collector,
    .fallback = open_default_file,
    .remote = true,
};

const struct route *const routes[MAX_ROUTES + 1] = {
    &file_route, &collector_route, &pyroscope_route, &otlp_metrics_route, &otlp_profiles_route,
};
