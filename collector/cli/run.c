#include "cli/agent_path.h"
#include "cli/commands.h"
#include "cli/run/child.h"
#include "cli/run/results.h"
#include "support/message.h"

#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <regex.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char usage[] =
    "Usage: jvmpulse run [--options OPTIONS] [--report FILE] [--agent FILE] -- COMMAND...\n\n"
    "Profiles every JVM that COMMAND starts, then prints the top methods and writes a report.\n"
    "It needs no collector, and exits with COMMAND's exit code.\n\nOptions:\n"
    "  --options OPTIONS   the agent's, as key=value,key=value; repeatable\n"
    "  --report FILE       the HTML file to write (jvmpulse-DATE-TIME-PID.html)\n"
    "  --agent FILE        the library to load (the one installed with this program)\n\nExamples:\n"
    "  jvmpulse run -- java -jar app.jar\n"
    "  jvmpulse run --options 'cpu=1ms,methods=com.acme.Dao.*' -- java -jar app.jar\n"
    "  jvmpulse run --report tests.html -- mvn test\n";

struct call {
    struct jp_buffer options;
    const char *report;
    const char *agent;
    char **command;
    bool wants_help;
};

static bool names_a_file(const char *options)
{
    regex_t pattern;
    if (regcomp(&pattern, "(^|,) *file *=", REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return false;
    const bool found = regexec(&pattern, options, 0, NULL, 0) == 0;
    regfree(&pattern);
    return found;
}

static int parse(int argc, char **argv, struct call *call, struct jp_error *error)
{
    static const struct option flags[] = {{"options", required_argument, NULL, 'o'},
                                          {"report", required_argument, NULL, 'r'},
                                          {"agent", required_argument, NULL, 'a'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    for (int flag; (flag = getopt_long(argc, argv, "+:h", flags, NULL)) != -1;) {
        if (flag == '?')
            return jp_fail(error, -EINVAL, "unknown option %s", argv[optind - 1]);
        if (flag == ':' || (flag != 'h' && strcmp(optarg, "--") == 0))
            return jp_fail(error, -EINVAL, "%s needs a value", argv[optind - 1 - (flag != ':')]);
        if (flag == 'o')
            jp_buffer_printf(&call->options, "%s%s", call->options.size > 0 ? "," : "", optarg);
        else if (flag == 'r')
            call->report = optarg;
        else if (flag == 'a')
            call->agent = optarg;
        else
            call->wants_help = true;
    }
    call->command = argv + optind;
    if (call->options.data && names_a_file(call->options.data))
        return jp_fail(
            error, -EINVAL,
            "run chooses the agent's file itself; to keep the records, add collector=URL "
            "or start the JVM with -agentpath");
    return *call->command ? 0 : jp_fail(error, -EINVAL, "name a COMMAND to run");
}

static void name_report(char *name, size_t size)
{
    const time_t now = time(NULL);
    struct tm local;
    const size_t used = strftime(name, size, "jvmpulse-%Y%m%d-%H%M%S", localtime_r(&now, &local));
    snprintf(name + used, size - used, "-%d.html", (int)getpid());
}

/* Asked beforehand, so that no long run ends in a report that cannot be saved. Sets errno. */
static bool can_write(const char *path)
{
    struct stat info;
    if (stat(path, &info) == 0) {
        errno = EISDIR;
        return !S_ISDIR(info.st_mode) && access(path, W_OK) == 0;
    }
    JP_AUTO_FREE char *copy = errno == ENOENT && *path ? strdup(path) : NULL;
    return copy && access(dirname(copy), W_OK | X_OK) == 0;
}

static bool report(struct recording *recording, const char *path)
{
    struct jp_error error;
    int result = recording_list(recording, &error);
    if (result == 0 && recording->count == 0)
        print_message("no JVM ran with the agent, so there is no report. A JVM in a container, "
                      "under sudo or in a daemon that was already running is out of reach");
    else if (result == 0)
        result = results_write(recording, path, &error);
    if (result != 0)
        print_message("%s; the records are kept in %s", error.text, recording->folder);
    return result == 0;
}

static int profile_command(const struct call *call, const char *agent)
{
    struct recording recording;
    struct jp_error error;
    int code = EXIT_FAILURE;
    bool started = false;
    if (recording_open(&recording, agent, call->options.data, &error) == 0)
        code = child_run(call->command, &started);
    else
        print_message("%s", error.text);
    const bool failed = started && !report(&recording, call->report);
    recording_close(&recording, failed);
    return failed && code == EXIT_SUCCESS ? EXIT_FAILURE : code;
}

static int execute(int argc, char **argv, struct call *call)
{
    struct jp_error error;
    const int result = parse(argc, argv, call, &error);
    if (call->wants_help) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (result != 0)
        return wrong_call("run", &error);
    if (!can_write(call->report)) {
        print_message("cannot write the report %s: %s", call->report, strerror(errno));
        return EXIT_FAILURE;
    }
    JP_AUTO_FREE char *agent = agent_path_find(call->agent);
    return agent ? profile_command(call, agent) : EXIT_FAILURE;
}

int run_main(int argc, char **argv)
{
    char default_report[64];
    name_report(default_report, sizeof(default_report));
    struct call call = {.report = default_report};
    const int code = execute(argc, argv, &call);
    jp_buffer_free(&call.options);
    return code;
}
