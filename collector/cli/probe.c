#include "cli/control_call.h"
#include "cli/control_commands.h"
#include "cli/remote.h"
#include "control/targets.h"
#include "jvmpulse/desired_state.h"
#include "jvmpulse/text.h"
#include "render/json_writer.h"
#include "render/table.h"
#include "support/message.h"

#include <errno.h>

static const char help[] =
    "Usage: jvmpulse probe URL [PATTERN --where KEY=VALUE [--off]] [OPTION...]\n\n"
    "Times the methods that match PATTERN in the chosen live JVMs, which must run with\n"
    "control=all. 'jvmpulse methods' shows the durations. Without PATTERN, lists all probes.\n\n"
    "Options:\n"
    "  --where KEY=VALUE     the processes, as for 'jvmpulse processes'; repeatable\n"
    "  --off                 take the probe out again\n"
    "  --format FORMAT       table (the default) or json\n" REMOTE_HELP "\n"
    "Examples:\n"
    "  jvmpulse probe http://127.0.0.1:4747 com.acme.Dao.find --where service=checkout\n"
    "  jvmpulse probe http://127.0.0.1:4747\n"
    "  jvmpulse probe http://127.0.0.1:4747 com.acme.Dao.find --where service=checkout --off\n";

static int print_table(const json_t *probes)
{
    static const char *const headings[] = {"PATTERN", "PROCESS", "STATUS", "MATCHED", "REASON"};
    struct table table = {.column_count = JP_COUNT(headings), .alignment = "lllrl"};
    for (size_t i = 0; i < JP_COUNT(headings); i++)
        table_add(&table, headings[i]);
    for (size_t i = 0; i < json_array_size(probes); i++) {
        const json_t *probe = json_array_get(probes, i);
        table_add(&table, jp_field_text(probe, "pattern"));
        table_add(&table, jp_field_text(probe, "processUuid"));
        table_add(&table, jp_field_text(probe, "status"));
        if (json_object_get(probe, "matched"))
            table_add_number(&table, (uint64_t)jp_field_integer(probe, "matched"));
        else
            table_add(&table, NULL);
        table_add(&table, jp_field_text(probe, "reason"));
    }
    return table_finish(&table, stdout);
}

static int print_probes(const struct control_call *call, const json_t *probes,
                        struct jp_error *error)
{
    const bool printed = call->json ? print_json_line(stdout, probes) == 0 && !ferror(stdout)
                                    : print_table(probes) == 0;
    return printed ? 0 : jp_fail(error, -EIO, "cannot write the result");
}

static bool is_taken_anywhere(const json_t *probes, const char *pattern, const json_t *processes)
{
    for (size_t i = 0; i < json_array_size(probes); i++) {
        const json_t *probe = json_array_get(probes, i);
        if (!field_is(probe, "pattern", pattern) || field_is(probe, "status", "failed"))
            continue;
        for (size_t j = 0; j < json_array_size(processes); j++)
            if (json_equal(json_array_get(processes, j), json_object_get(probe, "processUuid")))
                return true;
    }
    return false;
}

static int switch_probe(const struct control_call *call, struct jp_error *error)
{
    if (jp_probe_validate(call->pattern))
        return jp_fail(error, -EINVAL, "%s", jp_probe_validate(call->pattern));
    json_auto_t *processes = NULL;
    int result = control_call_processes(call, &processes, error);
    if (result != 0)
        return result;
    json_auto_t *request = json_pack("{sO so sb}", "processes", processes, "pattern",
                                     jp_json_cstring(call->pattern), "on", !call->off);
    json_auto_t *probes = NULL;
    result = remote_json(call->url, &(struct remote_call){.route = "probes", .body = request},
                         &probes, error);
    if (result == 0)
        result = print_probes(call, probes, error);
    if (result == 0 && !call->off && !is_taken_anywhere(probes, call->pattern, processes))
        return jp_fail(error, -EIO, "none of the processes can take the probe");
    return result;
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
    return result != 0 ? result : print_probes(call, probes, error);
}

int probe_main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"where", required_argument, NULL, FLAG_WHERE},   {"off", no_argument, NULL, FLAG_OFF},
        {"format", required_argument, NULL, FLAG_FORMAT}, REMOTE_FLAGS,
        {"help", no_argument, NULL, FLAG_HELP},           {0},
    };
    static const struct control_command command = {help, flags, true, probe};
    return control_command_main(&command, argc, argv);
}
