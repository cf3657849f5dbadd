#include "cli/control_call.h"
#include "cli/control_commands.h"
#include "cli/remote.h"
#include "control/targets.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/desired_state.h"
#include "jvmpulse/text.h"
#include "render/json_writer.h"
#include "render/table.h"
#include "support/message.h"
#include "support/units.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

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
    static const char *const headings[] = {"RUN",     "CREATED", "MODE",   "RATE",
                                           "SECONDS", "PROCESS", "STATUS", "REASON"};
    struct table table = {.column_count = JP_COUNT(headings), .alignment = "llllrlll"};
    for (size_t i = 0; i < JP_COUNT(headings); i++)
        table_add(&table, headings[i]);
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
    if (result != 0)
        return result;
    const bool printed =
        call->json ? print_json_line(stdout, runs) == 0 && !ferror(stdout) : print_runs(runs) == 0;
    return printed ? 0 : jp_fail(error, -EIO, "cannot write the result");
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
