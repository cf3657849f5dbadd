#include "jvmpulse/attach.h"
#include "cli/agent_path.h"
#include "cli/attach/deadline.h"
#include "cli/attach/exchange.h"
#include "cli/commands.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "support/message.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "Usage: jvmpulse attach PID [OPTIONS] [--agent FILE] [--timeout DURATION]\n"
    "       jvmpulse attach PID --stop\n\n"
    "Starts profiling a running JVM. OPTIONS are the agent's, as key=value,key=value. Attaching\n"
    "again changes the options given and keeps the others.\n\n"
    "Options:\n"
    "  --stop               stop profiling, restore timed methods and send the last records\n"
    "  --agent FILE         the library to load (the one installed with this program)\n"
    "  --timeout DURATION   how long to wait for the JVM (30s)\n\n"
    "Examples:\n"
    "  jvmpulse attach 1234 collector=http://127.0.0.1:4747\n"
    "  jvmpulse attach 1234 'cpu=1ms,methods=com.acme.Dao.*'\n"
    "  jvmpulse attach 1234 --stop\n";

struct call {
    pid_t pid;
    bool help;
    bool stop;
    const char *agent;
    int64_t timeout_ns;
};

static bool parse_flags(int argc, char **argv, struct call *call)
{
    static const struct option flags[] = {{"stop", no_argument, NULL, 's'},
                                          {"agent", required_argument, NULL, 'a'},
                                          {"timeout", required_argument, NULL, 't'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        call->help |= flag == 'h';
        call->stop |= flag == 's';
        if (flag == 'a')
            call->agent = optarg;
        if (flag == 't' &&
            (jp_parse_duration(optarg, &call->timeout_ns) || call->timeout_ns <= 0)) {
            print_message("--timeout takes a duration such as 30s");
            return false;
        }
        if (flag == ':' || flag == '?') {
            print_message("%s %s; see 'jvmpulse attach --help'",
                          flag == ':' ? "a value must follow" : "unknown flag", argv[optind - 1]);
            return false;
        }
    }
    return true;
}

static bool parse_operands(int count, char **operands, struct call *call, struct jp_buffer *request)
{
    char *end = NULL;
    const long pid = count > 0 ? strtol(operands[0], &end, 10) : 0;
    if (pid <= 0 || pid > INT_MAX || *end) {
        print_message("attach needs a process id first; see 'jvmpulse attach --help'");
        return false;
    }
    call->pid = (pid_t)pid;
    if (call->stop && count > 1) {
        print_message("--stop takes no options for the agent");
        return false;
    }
    jp_buffer_puts(request, call->stop ? JP_ATTACH_STOP "\n" : JP_ATTACH_APPLY "\n");
    for (int i = 1; i < count; i++)
        jp_buffer_printf(request, "%s%s", i > 1 ? "," : "", operands[i]);
    const bool fits = !request->failed && request->size <= JP_ATTACH_MAX_BYTES;
    if (!fits)
        print_message("the options are over 1 MiB long");
    return fits;
}

static int report(pid_t pid, const char *outcome)
{
    static const char *const successes[][2] = {
        {JP_ATTACH_STARTED, "is being profiled"},
        {JP_ATTACH_CHANGED, "is being profiled with the new settings"},
        {JP_ATTACH_STOPPED, "is no longer being profiled"},
        {JP_ATTACH_IDLE, "was not being profiled"},
    };
    for (size_t i = 0; i < JP_COUNT(successes); i++) {
        if (strcmp(outcome, successes[i][0]) == 0) {
            print_message("process %d %s", pid, successes[i][1]);
            return EXIT_SUCCESS;
        }
    }
    print_message("nothing has changed in process %d", pid);
    return strcmp(outcome, JP_ATTACH_REFUSED) == 0 ? EXIT_WRONG_CALL : EXIT_FAILURE;
}

static int relay_reply(pid_t pid, char *reply)
{
    char *rest = jp_trim(reply);
    const char *line = strsep(&rest, "\n");
    for (; rest; line = strsep(&rest, "\n"))
        print_message("%s", line);
    return report(pid, line);
}

static int attach(const struct call *call, const char *agent, const struct jp_buffer *request)
{
    struct target target;
    if (!target_open(call->pid, &target))
        return EXIT_FAILURE;
    if (call->stop && !call->agent && !target.has_agent)
        return report(call->pid, JP_ATTACH_IDLE);

    /* Another copy would only pass the request on, and stay in the JVM's memory. */
    const bool prefers_loaded = target.has_agent && !call->agent;
    JP_AUTO_BUFFER struct jp_buffer reply = {0};
    if (!exchange_run(&target, agent, prefers_loaded, request, &reply))
        return EXIT_FAILURE;
    return relay_reply(call->pid, reply.data);
}

/* A child does the work, since it takes on the JVM's root folder and user for good. */
static int attach_in_child(const struct call *call, const char *agent,
                           const struct jp_buffer *request)
{
    const pid_t child = fork();
    if (child == 0) {
        deadline_start(call->timeout_ns);
        _exit(attach(call, agent, request));
    }
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
        print_message("cannot run a helper process: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

int attach_main(int argc, char **argv)
{
    struct call call = {.timeout_ns = 30 * JP_NANOS_PER_SECOND};
    if (!parse_flags(argc, argv, &call))
        return EXIT_WRONG_CALL;
    if (call.help) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    JP_AUTO_BUFFER struct jp_buffer request = {0};
    if (!parse_operands(argc - optind, argv + optind, &call, &request))
        return EXIT_WRONG_CALL;
    JP_AUTO_FREE char *agent = agent_path_find(call.agent);
    return agent ? attach_in_child(&call, agent, &request) : EXIT_FAILURE;
}
