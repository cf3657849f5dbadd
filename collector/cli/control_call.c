#include "cli/control_call.h"

#include "catalog/catalog.h"
#include "cli/help.h"
#include "cli/query_command.h"
#include "cli/remote.h"
#include "control/targets.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>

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

int control_command_main(const struct control_command *command, int argc, char **argv)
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
    print_message("%s", error.text);
    if (result != -EINVAL)
        return EXIT_FAILURE;
    print_message("see 'jvmpulse %s --help'", argv[0]);
    return EXIT_WRONG_CALL;
}

int control_call_processes(const struct control_call *call, json_t **out, struct jp_error *error)
{
    if (call->filter_count == 0)
        return jp_fail(error, -EINVAL, "choose the processes, as with --where service=checkout");
    json_auto_t *processes = NULL;
    const struct remote_call listing = {
        .route = "processes", .parameters = call->filters, .parameter_count = call->filter_count};
    const int result = remote_json(call->url, &listing, &processes, error);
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
