/* record, runs and probe: the commands that change what running JVMs do, through a collector. */
#include "cli/commands.h"
#include "cli/remote.h"
#include "control/targets.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/desired_state.h"
#include "jvmpulse/text.h"
#include "query/query.h"
#include "render/catalog.h"
#include "render/json_writer.h"
#include "render/table.h"
#include "support/message.h"
#include "support/units.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>
#include <unistd.h>

#define CONTROL_MAX_FILTERS 32

/* Text that was not given is NULL. */
struct control_call {
    const char *url;
    const char *pattern;
    const char *mode;
    const char *rate;
    const char *duration;
    const char *stop;
    bool wait;
    bool off;
    bool json;
    struct query_parameter filters[CONTROL_MAX_FILTERS];
    size_t filter_count;
};

enum control_flag {
    FLAG_WHERE = 256,
    FLAG_MODE,
    FLAG_RATE,
    FLAG_DURATION,
    FLAG_STOP,
    FLAG_WAIT,
    FLAG_OFF,
    FLAG_FORMAT,
    FLAG_HELP = 'h',
};

struct control_command {
    const char *help;
    const struct option *flags;
    bool takes_pattern;
    /* Returns 0 or a negative errno, which is -EINVAL for a wrong call. */
    int (*run)(const struct control_call *call, struct jp_error *error);
};

static int take_filter(struct control_call *call, const char *filter, struct jp_error *error)
{
    if (call->filter_count == CONTROL_MAX_FILTERS)
        return jp_fail(error, -EINVAL, "give at most %d filters", CONTROL_MAX_FILTERS);
    call->filters[call->filter_count++] = (struct query_parameter){"where", filter};
    struct query *query = NULL;
    const int result = query_parse(query_catalog, "processes", call->filters, call->filter_count,
                                   QUERY_FROM_TERMINAL, &query, error);
    query_destroy(query);
    return result;
}

static int take_flag(struct control_call *call, int flag, const char *value, struct jp_error *error)
{
    if (remote_flag_take(flag, value))
        return 0;
    if (flag == FLAG_WHERE)
        return take_filter(call, value, error);
    if (flag == FLAG_FORMAT) {
        call->json = strcasecmp(value, "json") == 0;
        if (!call->json && strcasecmp(value, "table") != 0)
            return jp_fail(error, -EINVAL, "--format is table or json");
    }
    call->mode = flag == FLAG_MODE ? value : call->mode;
    call->rate = flag == FLAG_RATE ? value : call->rate;
    call->duration = flag == FLAG_DURATION ? value : call->duration;
    call->stop = flag == FLAG_STOP ? value : call->stop;
    call->wait |= flag == FLAG_WAIT;
    call->off |= flag == FLAG_OFF;
    return 0;
}

/* Returns 1 if help is wanted. */
static int read_call(const struct control_command *command, int argc, char **argv,
                     struct control_call *call, struct jp_error *error)
{
    for (int flag; (flag = getopt_long(argc, argv, ":h", command->flags, NULL)) != -1;) {
        if (flag == FLAG_HELP)
            return 1;
        if (flag == ':' || flag == '?')
            return jp_fail(error, -EINVAL, flag == ':' ? "%s needs a value" : "unknown option %s",
                           argv[optind - 1]);
        if (take_flag(call, flag, optarg, error) != 0)
            return -EINVAL;
    }
    if (optind == argc || !is_url(argv[optind]))
        return jp_fail(error, -EINVAL, "name a collector's URL, such as http://127.0.0.1:4747");
    call->url = argv[optind++];
    if (command->takes_pattern && optind < argc)
        call->pattern = argv[optind++];
    return optind == argc ? 0 : jp_fail(error, -EINVAL, "unexpected argument '%s'", argv[optind]);
}

static int control_command_main(const struct control_command *command, int argc, char **argv)
{
    struct control_call call = {0};
    struct jp_error error;
    int result = read_call(command, argc, argv, &call, &error);
    if (result > 0)
        fputs(command->help, stdout);
    else if (result == 0)
        result = command->run(&call, &error);
    if (result >= 0)
        return EXIT_SUCCESS;
    if (result == -EINVAL)
        return wrong_call(argv[0], &error);
    print_message("%s", error.text);
    return EXIT_FAILURE;
}

/* The uuids of the live processes that pass the filters. Fails if there are none of either. */
static int control_call_processes(const struct control_call *call, json_t **out,
                                  struct jp_error *error)
{
    if (call->filter_count == 0)
        return jp_fail(error, -EINVAL, "choose the processes, as with --where service=checkout");
    json_auto_t *processes = NULL;
    struct query_parameter parameters[CONTROL_MAX_FILTERS + 2];
    memcpy(parameters, call->filters, call->filter_count * sizeof(*parameters));
    parameters[call->filter_count] = (struct query_parameter){"brief", "true"};
    parameters[call->filter_count + 1] = (struct query_parameter){"status", "live"};
    struct remote_call listing = {
        .route = "processes", .parameters = parameters, .parameter_count = call->filter_count + 2};
    int result = remote_json(call->url, &listing, &processes, error);
    /* An older collector can only list them all, and whole. */
    listing.parameter_count = call->filter_count;
    if (result == -EINVAL && strstr(error->text, "unknown option \"brief\""))
        result = remote_json(call->url, &listing, &processes, error);
    if (result != 0)
        return result;
    *out = json_array();
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        if (field_is(process, "status", "live"))
            json_array_append(*out, json_object_get(process, "processUuid"));
    }
    if (json_array_size(*out) == 0)
        return jp_fail(error, -ENOENT, "no live process matches; see 'jvmpulse processes'");
    return 0;
}

static int print_list(const struct control_call *call, const json_t *list,
                      int (*print_table)(const json_t *list), struct jp_error *error)
{
    const int result = call->json ? print_json_line(stdout, list) : print_table(list);
    return result == 0 && !ferror(stdout) ? 0 : jp_fail(error, -EIO, "cannot write the result");
}

#define POLL_MICROS 500000

static const char record_help[] =
    "Usage: jvmpulse record URL --where KEY=VALUE [OPTION...]\n\n"
    "Profiles the chosen live JVMs closely for a while, and prints the id of that run.\n"
    "Each starts when it next reports, and goes back to its own settings by itself.\n\n"
    "Options:\n"
    "  --where KEY=VALUE     the processes, as for 'jvmpulse processes'; repeatable\n"
    "  --mode MODE           cpu (the default), itimer, wall, lock or alloc\n"
    "  --rate RATE           between samples: 5ms for cpu and itimer, 20ms for wall, 64k for "
    "alloc\n"
    "  --duration TIME       30s; at most 300s\n"
    "  --wait                return when the run has ended\n" REMOTE_HELP "\n"
    "Examples:\n"
    "  jvmpulse record http://127.0.0.1:4747 --where service=checkout --rate 1ms\n"
    "  id=$(jvmpulse record http://127.0.0.1:4747 --where host=web3 --mode wall --wait)\n"
    "  jvmpulse profile http://127.0.0.1:4747 --kind wall --where run=$id\n";

static const char runs_help[] =
    "Usage: jvmpulse runs URL [OPTION...]\n\n"
    "Lists the runs that 'jvmpulse record' or the page started, newest first.\n\n"
    "Options:\n"
    "  --stop ID             end that run early; what it has recorded is kept\n"
    "  --format FORMAT       table (the default) or json\n" REMOTE_HELP "\n"
    "Examples:\n"
    "  jvmpulse runs http://127.0.0.1:4747\n"
    "  jvmpulse runs http://127.0.0.1:4747 --stop 5f1c09e2b7a4\n";

static int describe_request(const struct control_call *call, json_t **out, struct jp_error *error)
{
    *out = json_object();
    if (call->mode)
        json_object_set_new(*out, "mode", jp_json_cstring(call->mode));
    if (call->rate)
        json_object_set_new(*out, "rate", jp_json_cstring(call->rate));
    int64_t nanos = 0;
    if (call->duration &&
        (jp_parse_duration(call->duration, &nanos) != 0 || nanos % JP_NANOS_PER_SECOND != 0))
        return jp_fail(error, -EINVAL, "--duration takes whole seconds, such as 30s or 2m");
    if (call->duration)
        json_object_set_new(*out, "durationSeconds", json_integer(nanos / JP_NANOS_PER_SECOND));

    json_t *processes = NULL;
    const int result = control_call_processes(call, &processes, error);
    json_object_set_new(*out, "processes", processes);
    return result;
}

static int await_end(const char *url, json_t **run, struct jp_error *error)
{
    while (field_is(*run, "status", "running")) {
        usleep(POLL_MICROS);
        json_auto_t *runs = NULL;
        const int result = remote_json(url, &(struct remote_call){.route = "runs"}, &runs, error);
        if (result != 0)
            return result;
        json_t *latest = find_entry(runs, "id", jp_field_text(*run, "id"));
        if (!latest)
            return jp_fail(error, -ENOENT, "the collector has forgotten the run");
        json_decref(*run);
        *run = json_incref(latest);
    }
    return 0;
}

static int tell_outcome(const json_t *run, struct jp_error *error)
{
    const json_t *parts = json_object_get(run, "processes");
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const char *process = jp_field_text(json_array_get(parts, i), "processUuid");
        const char *reason = jp_field_text(json_array_get(parts, i), "reason");
        if (process && reason)
            print_message("process %s: %s", process, reason);
    }
    if (field_is(run, "status", "failed"))
        return jp_fail(error, -EIO, "the run has failed");
    print_message("the run is %s; read it with 'jvmpulse profile URL --kind %s --where run=%s'",
                  jp_field_text(run, "status"), jp_field_text(run, "kind"),
                  jp_field_text(run, "id"));
    return 0;
}

static int record(const struct control_call *call, struct jp_error *error)
{
    json_auto_t *request = NULL;
    json_auto_t *run = NULL;
    int result = describe_request(call, &request, error);
    if (result == 0)
        result = remote_json(call->url, &(struct remote_call){.route = "runs", .body = request},
                             &run, error);
    if (result != 0)
        return result;
    if (!jp_field_text(run, "id") || !jp_field_text(run, "kind") || !jp_field_text(run, "status"))
        return jp_fail(error, -EIO, "the reply is not a run; is this a collector's address?");
    print_plain(stdout, jp_field_text(run, "id"));
    puts("");
    fflush(stdout);
    result = call->wait ? await_end(call->url, &run, error) : 0;
    return result != 0 ? result : tell_outcome(run, error);
}

static void add_rows(struct table *table, const json_t *run)
{
    const json_t *parts = json_object_get(run, "processes");
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        table_add(table, jp_field_text(run, "id"));
        table_add(table, format_time(jp_field_integer(run, "createdMillis")).text);
        table_add(table, jp_field_text(run, "mode"));
        table_add(table, jp_field_text(run, "rate"));
        table_add_number(table, (uint64_t)jp_field_integer(run, "durationSeconds"));
        table_add(table, jp_field_text(part, "processUuid"));
        table_add(table, jp_field_text(part, "status"));
        table_add(table, jp_field_text(part, "reason"));
    }
}

static int print_runs(const json_t *runs)
{
    struct table table = {0};
    table_add_columns(&table, "llllrlll", "RUN", "CREATED", "MODE", "RATE", "SECONDS", "PROCESS",
                      "STATUS", "REASON");
    for (size_t i = 0; i < json_array_size(runs); i++)
        add_rows(&table, json_array_get(runs, i));
    return table_finish(&table, stdout);
}

static int stop_run(const struct control_call *call, json_t **runs, struct jp_error *error)
{
    const size_t size = strspn(call->stop, "0123456789abcdef");
    if (size == 0 || size >= JP_RUN_ID_SIZE || call->stop[size])
        return jp_fail(error, -EINVAL, "--stop takes the id of a run, such as 5f1c09e2b7a4");
    char route[64];
    (void)snprintf(route, sizeof(route), "runs/%s/stop", call->stop);
    json_auto_t *nothing = json_object();
    json_auto_t *run = NULL;
    const int result =
        remote_json(call->url, &(struct remote_call){.route = route, .body = nothing}, &run, error);
    *runs = json_pack("[O*]", run);
    return result;
}

static int list_runs(const struct control_call *call, struct jp_error *error)
{
    json_auto_t *runs = NULL;
    const int result =
        call->stop ? stop_run(call, &runs, error)
                   : remote_json(call->url, &(struct remote_call){.route = "runs"}, &runs, error);
    return result != 0 ? result : print_list(call, runs, print_runs, error);
}

int record_main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"where", required_argument, NULL, FLAG_WHERE},
        {"mode", required_argument, NULL, FLAG_MODE},
        {"rate", required_argument, NULL, FLAG_RATE},
        {"duration", required_argument, NULL, FLAG_DURATION},
        {"wait", no_argument, NULL, FLAG_WAIT},
        REMOTE_FLAGS,
        {"help", no_argument, NULL, FLAG_HELP},
        {0},
    };
    static const struct control_command command = {record_help, flags, false, record};
    return control_command_main(&command, argc, argv);
}

int runs_main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"stop", required_argument, NULL, FLAG_STOP},
        {"format", required_argument, NULL, FLAG_FORMAT},
        REMOTE_FLAGS,
        {"help", no_argument, NULL, FLAG_HELP},
        {0},
    };
    static const struct control_command command = {runs_help, flags, false, list_runs};
    return control_command_main(&command, argc, argv);
}

static const char probe_help[] =
    "Usage: jvmpulse probe URL [PATTERN --where KEY=VALUE [--off]] [OPTION...]\n\n"
    "Times the methods that match PATTERN in the chosen live JVMs, which must run with\n"
    "control=all. 'jvmpulse methods' shows the durations. Without PATTERN, lists all probes.\n"
    "If --where names only services, their later JVMs get the probe too, so a deploy keeps it.\n\n"
    "Options:\n"
    "  --where KEY=VALUE     the processes, as for 'jvmpulse processes'; repeatable\n"
    "  --off                 take the probe out again\n"
    "  --format FORMAT       table (the default) or json\n" REMOTE_HELP "\n"
    "Examples:\n"
    "  jvmpulse probe http://127.0.0.1:4747 com.acme.Dao.find --where service=checkout\n"
    "  jvmpulse probe http://127.0.0.1:4747\n"
    "  jvmpulse probe http://127.0.0.1:4747 com.acme.Dao.find --where service=checkout --off\n";

static int print_probes(const json_t *probes)
{
    struct table table = {0};
    table_add_columns(&table, "lllrll", "PATTERN", "PROCESS", "STATUS", "MATCHED", "SERVICE",
                      "REASON");
    for (size_t i = 0; i < json_array_size(probes); i++) {
        const json_t *probe = json_array_get(probes, i);
        table_add(&table, jp_field_text(probe, "pattern"));
        table_add(&table, jp_field_text(probe, "processUuid"));
        table_add(&table, jp_field_text(probe, "status"));
        if (json_object_get(probe, "matched"))
            table_add_number(&table, (uint64_t)jp_field_integer(probe, "matched"));
        else
            table_add(&table, NULL);
        table_add(&table, jp_field_text(probe, "service"));
        table_add(&table, jp_field_text(probe, "reason"));
    }
    return table_finish(&table, stdout);
}

/* Whether a row is of the call's pattern, and has one of these values in the field `key`. */
static bool is_among(const json_t *row, const struct control_call *call, const char *key,
                     const json_t *targets)
{
    for (size_t i = 0; i < json_array_size(targets); i++)
        if (json_equal(json_array_get(targets, i), json_object_get(row, key)))
            return field_is(row, "pattern", call->pattern);
    return false;
}

static bool is_taken_anywhere(const json_t *probes, const struct control_call *call,
                              const char *key, const json_t *targets)
{
    for (size_t i = 0; i < json_array_size(probes); i++) {
        const json_t *row = json_array_get(probes, i);
        if (is_among(row, call, key, targets) && !field_is(row, "status", "failed"))
            return true;
    }
    return false;
}

/* `field` is "processes" or "services". The caller frees `*probes`. */
static int send_switch(const struct control_call *call, const char *field, json_t *targets,
                       json_t **probes, struct jp_error *error)
{
    json_auto_t *request = json_pack("{sO so sb}", field, targets, "pattern",
                                     jp_json_cstring(call->pattern), "on", !call->off);
    const int result = remote_json(
        call->url, &(struct remote_call){.route = "probes", .body = request}, probes, error);
    return result == 0 ? print_list(call, *probes, print_probes, error) : result;
}

static int switch_for_processes(const struct control_call *call, struct jp_error *error)
{
    json_auto_t *processes = NULL;
    json_auto_t *probes = NULL;
    int result = control_call_processes(call, &processes, error);
    if (result == 0)
        result = send_switch(call, "processes", processes, &probes, error);
    if (result == 0 && !call->off && !is_taken_anywhere(probes, call, "processUuid", processes))
        return jp_fail(error, -EIO, "none of the processes can take the probe");
    return result;
}

static int switch_on_for_services(const struct control_call *call, json_t *services,
                                  struct jp_error *error)
{
    json_auto_t *probes = NULL;
    const int result = send_switch(call, "services", services, &probes, error);
    if (result == -EINVAL && strstr(error->text, "unknown field \"services\"")) {
        print_message("this collector is too old to keep a probe for a service's later JVMs");
        return switch_for_processes(call, error);
    }
    if (result == 0 && !is_taken_anywhere(probes, call, "service", services))
        return jp_fail(error, -EIO,
                       "none of the processes can take the probe; it stays set for later ones");
    return result;
}

static int switch_off_for_services(const struct control_call *call, json_t *services,
                                   struct jp_error *error)
{
    json_auto_t *before = NULL;
    json_auto_t *after = NULL;
    const int result =
        remote_json(call->url, &(struct remote_call){.route = "probes"}, &before, error);
    for (size_t i = 0; result == 0 && i < json_array_size(before); i++)
        if (is_among(json_array_get(before, i), call, "service", services))
            return send_switch(call, "services", services, &after, error);
    return result == 0 ? switch_for_processes(call, error) : result;
}

/* NULL unless there are filters, and each of them is service=NAME. */
static json_t *named_services(const struct control_call *call)
{
    static const char key[] = "service=";
    json_auto_t *services = json_array();
    for (size_t i = 0; i < call->filter_count; i++) {
        const char *filter = call->filters[i].value;
        if (strncmp(filter, key, strlen(key)) != 0 || !filter[strlen(key)])
            return NULL;
        json_array_append_new(services, jp_json_cstring(filter + strlen(key)));
    }
    return json_array_size(services) > 0 ? json_incref(services) : NULL;
}

static int switch_probe(const struct control_call *call, struct jp_error *error)
{
    if (jp_probe_validate(call->pattern))
        return jp_fail(error, -EINVAL, "%s", jp_probe_validate(call->pattern));
    json_auto_t *services = named_services(call);
    if (!services)
        return switch_for_processes(call, error);
    return (call->off ? switch_off_for_services : switch_on_for_services)(call, services, error);
}

static int probe(const struct control_call *call, struct jp_error *error)
{
    if (call->pattern)
        return switch_probe(call, error);
    if (call->off || call->filter_count > 0)
        return jp_fail(error, -EINVAL, "--where and --off need a PATTERN");
    json_auto_t *probes = NULL;
    const int result =
        remote_json(call->url, &(struct remote_call){.route = "probes"}, &probes, error);
    return result != 0 ? result : print_list(call, probes, print_probes, error);
}

int probe_main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"where", required_argument, NULL, FLAG_WHERE},   {"off", no_argument, NULL, FLAG_OFF},
        {"format", required_argument, NULL, FLAG_FORMAT}, REMOTE_FLAGS,
        {"help", no_argument, NULL, FLAG_HELP},           {0},
    };
    static const struct control_command command = {probe_help, flags, true, probe};
    return control_command_main(&command, argc, argv);
}
