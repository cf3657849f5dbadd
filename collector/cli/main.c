#include "cli/attach.h"
#include "cli/control_commands.h"
#include "cli/help.h"
#include "cli/import.h"
#include "cli/query_command.h"
#include "cli/run.h"
#include "cli/serve.h"
#include "query/print.h"

#include <string.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"serve", serve_main, "receive and store records, and serve the page"},
    {"run", run_main, "profile a command and write a report, without a collector"},
    {"attach", attach_main, "start, change or stop profiling in a running JVM"},
    {"processes", query_main, "list the JVMs that have reported"},
    {"profile", query_main, "show where CPU time, wall time, lock waits or allocations go"},
    {"diff", query_main, "compare a profile with a baseline"},
    {"timeline", query_main, "show a profile's total over time"},
    {"labels", query_main, "list the keys and values that profiles can be filtered by"},
    {"application", query_main, "rank a Spark job's stages or a Flink job's operators"},
    {"methods", query_main, "show the durations of timed methods, by minute"},
    {"records", query_main, "print records as JSON lines"},
    {"record", record_main, "profile running JVMs closely for a while, through their collector"},
    {"runs", runs_main, "list those runs, or stop one"},
    {"probe", probe_main, "time a method in running JVMs, through their collector"},
    {"import", import_main, "send recorded files to a collector"},
};

static void print_usage(FILE *out)
{
    fputs("Usage: jvmpulse COMMAND [ARGUMENT...]\n\nCommands:\n", out);
    for (size_t i = 0; i < JP_COUNT(commands); i++)
        fprintf(out, "  %-13s%s\n", commands[i].name, commands[i].summary);
    fputs("\nExamples:\n"
          "  jvmpulse run -- java -jar app.jar\n"
          "  jvmpulse serve\n"
          "  jvmpulse processes http://127.0.0.1:4747\n"
          "  jvmpulse profile jvmpulse-1234.jsonl --kind alloc\n"
          "\n'jvmpulse COMMAND --help' describes a command; --version prints the version.\n",
          out);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_WRONG_CALL;
    }
    const bool is_help_command = strcmp(argv[1], "help") == 0;
    if (is_help_command && argc > 2 && argv[2][0] != '-' && strcmp(argv[2], "help") != 0) {
        static char help_flag[] = "--help";
        argv[1] = argv[2];
        argv[2] = help_flag;
    } else if (is_help_command || is_help_flag(argv[1])) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("jvmpulse " JP_VERSION);
        return EXIT_SUCCESS;
    }
    JP_AUTO_BUFFER struct jp_buffer valid = {0};
    for (size_t i = 0; i < JP_COUNT(commands); i++) {
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
        list_append(&valid, commands[i].name);
    }
    struct jp_error error;
    fail_unknown(&error, "command", argv[1], &valid);
    print_message("%s", error.text);
    return EXIT_WRONG_CALL;
}
