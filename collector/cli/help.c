#include "cli/help.h"

#include "cli/remote.h"

#include <string.h>

#define FLAG_WIDTH 21

static const struct {
    enum command_bit command;
    const char *arguments;
} examples[] = {
    {FOR_PROCESSES, "http://127.0.0.1:4747 --from 15m"},
    {FOR_PROCESSES, "jvmpulse-*.jsonl --format json"},
    {FOR_RECORDS, "http://127.0.0.1:4747 --type CpuAndMemory --where service=checkout"},
    {FOR_RECORDS, "run.jsonl.gz --type AgentStatus"},
    {FOR_METHODS, "http://127.0.0.1:4747 --where service=checkout --from 1h"},
    {FOR_METHODS, "run.jsonl --per total --format csv --output methods.csv"},
    {FOR_PROFILE, "http://127.0.0.1:4747 --where service=checkout --from 15m | head -20"},
    {FOR_PROFILE, "run.jsonl --kind wall --state off_cpu --by thread"},
    {FOR_PROFILE, "run.jsonl --kind alloc --format collapsed --output alloc.txt"},
    {FOR_PROFILE, "run.jsonl --format html --output report.html"},
    {FOR_PROFILE, "run.jsonl --lines --format pprof --output cpu.pb.gz"},
    {FOR_PROFILE, "run.jsonl --search hashmap --sort total --limit 10"},
    {FOR_PROFILE, "run.jsonl --reverse --focus java.util.HashMap.resize --format collapsed"},
    {FOR_PROFILE, "http://127.0.0.1:4747 --kind wall --format stacks --depth 5"},
    {FOR_DIFF, "after.jsonl before.jsonl --limit 20"},
    {FOR_DIFF, "http://127.0.0.1:4747 --from 15m --base-from 2h --base-to 1h"},
    {FOR_DIFF, "http://127.0.0.1:4747 --where executor=7 --base-where 'executor!=7'"},
    {FOR_TIMELINE, "http://127.0.0.1:4747 --kind alloc --where service=checkout --from 6h"},
    {FOR_LABELS, "http://127.0.0.1:4747 --where service=checkout --from 15m"},
    {FOR_APPLICATION, "http://127.0.0.1:4747 --where appId=app-20260131090000-0007"},
    {FOR_APPLICATION, "executor-*.jsonl --kind alloc --limit 10"},
    {FOR_METHODS, "http://127.0.0.1:4747 --per total --by host"},
};

bool is_help_flag(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static void print_flag(const char *name, const char *placeholder, const char *help)
{
    printf("  --%s %-*s%s\n", name, FLAG_WIDTH - (int)strlen(name), placeholder ? placeholder : "",
           help);
}

static void print_formats(enum command_bit command)
{
    bool first = true;
    for (const struct query_format *format = query_formats; format->name; format++) {
        if (format->commands & command) {
            printf(first ? "\nFormats: %s (the default)" : ", %s", format->name);
            first = false;
        }
    }
    puts(".");
}

void print_query_help(const struct query_command *command)
{
    printf("Usage: jvmpulse %s SOURCE%s [OPTION...]\n\n"
           "SOURCE is a collector's URL, or files written by the agent%s.\n\nOptions:\n",
           command->name, command->bit == FOR_DIFF ? " [BASELINE_SOURCE]" : "",
           command->bit & FOR_TREES ? ", or collapsed-stack files" : "");
    for (const struct query_flag *flag = query_flags; flag->name; flag++) {
        if (flag->commands & command->bit)
            print_flag(flag->name, flag->placeholder, flag->help);
    }
    print_flag("output", "FILE", "write here instead of to stdout");
    print_flag("token-file", "FILE", TOKEN_FILE_HELP);
    print_flag("ca-file", "FILE", CA_FILE_HELP);
    print_formats(command->bit);
    printf("Keys: service, host, process, appId, role, executor, pod, container, run, "
           "label.KEY%s.\n\nExamples:\n",
           command->bit & FOR_SAMPLES ? ",\n  thread, state, stage, task, operator, subtask, wait"
                                      : "");
    for (size_t i = 0; i < JP_COUNT(examples); i++) {
        if (examples[i].command == command->bit)
            printf("  jvmpulse %s %s\n", command->name, examples[i].arguments);
    }
}
