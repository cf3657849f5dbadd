/*
 * A line each for a thread's name, the command, every property and three variables, and then the
 * text of every file that is asked for: Spark's and Flink's settings, cgroups and mounts.
 */
#include "jvm/cluster.h"

#include "common/input.h"
#include "jvm/task_names.h"
#include "jvmpulse/util.h"
#include "support/secrets.h"

#include <string.h>

enum {
    THREAD,
    COMMAND,
    PROPERTY,
    ENVIRONMENT,
    LINES = ENVIRONMENT + 3
};

static char *lines[LINES + 1];
static struct input file;

static char *property(const char *name)
{
    return *lines[PROPERTY] ? strdup(lines[PROPERTY]) : NULL;
}

static char *read_file(const char *folder, const char *name)
{
    return file.size > 0 ? strndup((const char *)file.bytes, file.size) : NULL;
}

static bool is_terminated(const char *text)
{
    return memchr(text, '\0', CLUSTER_TEXT_SIZE) != NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    file = (struct input){bytes, size};
    for (size_t i = 0; i < LINES; i++)
        lines[i] = input_take(&file, '\n');

    struct spark_task task;
    if (spark_task_parse(lines[THREAD], &task))
        REQUIRE(task.stage <= INT32_MAX && task.index <= INT32_MAX);

    const struct process_facts facts = {.command = lines[COMMAND],
                                        .environment = lines + ENVIRONMENT,
                                        .host = "box",
                                        .pid = 7,
                                        .property = property,
                                        .read_file = read_file};
    struct cluster cluster;
    struct container container;
    cluster_detect(&facts, &cluster);
    container_detect(&facts, &container);
    REQUIRE(is_terminated(cluster.app_id) && is_terminated(cluster.executor) &&
            is_terminated(cluster.service) && is_terminated(container.pod) &&
            is_terminated(container.id));
    free(secrets_mask(lines[COMMAND]));

    for (size_t i = 0; i < LINES; i++)
        free(lines[i]);
    return 0;
}
