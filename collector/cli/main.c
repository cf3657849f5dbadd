#include "cli/commands.h"
#include "render/catalog.h"
#include "support/message.h"

#include <string.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"serve", serve_main, "receive and store records, and serve the page"},
    {"run", run_main, "profile a command and write a report, without a collector"},
    {"attach", attach_main, "start, change or stop profiling in a running JVM"},
    {NULL, query_main, NULL}, /* Stands for each query of the catalog. */
    {"record", record_main, "profile running JVMs closely for a while, through their collector"},
    {"runs", runs_main, "list those runs, or stop one"},
    {"probe", probe_main, "time a method in running JVMs, through their collector"},
    {"import", import_main, "send recorded files to a collector"},
};

#define MAX_COMMANDS (JP_COUNT(commands) + QUERY_COUNT)

/* Fills `out` with every command, in the order of the help. Returns their number. */
static size_t list_commands(struct command out[MAX_COMMANDS])
{
    size_t count = 0;
    for (size_t i = 0; i < JP_COUNT(commands); i++) {
        if (commands[i].name)
            out[count++] = commands[i];
        for (size_t j = 0; !commands[i].name && j < QUERY_COUNT; j++)
            out[count++] = (struct command){query_catalog[j]->name, commands[i].run,
                                            query_catalog[j]->summary};
    }
    return count;
}

static void print_usage(const struct command *all, size_t count, FILE *out)
{
    fputs("Usage: jvmpulse COMMAND [ARGUMENT...]\n\nCommands:\n", out);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "  %-13s%s\n", all[i].name, all[i].summary);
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
    struct command all[MAX_COMMANDS];
    const size_t count = list_commands(all);
    if (argc < 2) {
        print_usage(all, count, stderr);
        return EXIT_WRONG_CALL;
    }
    const bool is_help_command = strcmp(argv[1], "help") == 0;
    if (is_help_command && argc > 2 && argv[2][0] != '-' && strcmp(argv[2], "help") != 0) {
        static char help_flag[] = "--help";
        argv[1] = argv[2];
        argv[2] = help_flag;
    } else if (is_help_command || is_help_flag(argv[1])) {
        print_usage(all, count, stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("jvmpulse " JP_VERSION);
        return EXIT_SUCCESS;
    }
    JP_AUTO_BUFFER struct jp_buffer valid = {0};
    for (size_t i = 0; i < count; i++) {
        if (strcmp(argv[1], all[i].name) == 0)
            return all[i].run(argc - 1, argv + 1);
        list_append(&valid, all[i].name);
    }
    struct jp_error error;
    fail_unknown(&error, "command", argv[1], &valid);
    print_message("%s", error.text);
    return EXIT_WRONG_CALL;
}
