/*
 * A line each for a thread's name, the command, every property and three variables, and then the
 * text of every file that is asked for: Spark's and Flink's settings, cgroups and mounts. That text
 * is also taken as a job's description, an operator's name and generated source.
 */
#include "jvm/cluster.h"

#include "common/input.h"
#include "integrations/integrations.h"
#include "integrations/spark/driver/generated_code.h"
#include "integrations/spark/driver/private_text.h"
#include "jvmpulse/util.h"
#include "sampling/thread_labels.h"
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

static void check_spark_text(void)
{
    JP_AUTO_FREE char *text = read_file("", "");
    if (!text)
        return;
    REQUIRE(spark_text_public_size(text) <= strnlen(text, SPARK_TEXT_MAX));
    REQUIRE(spark_operator_public_size(text) <= strlen(text));
    char operators[GENERATED_OPERATORS_SIZE];
    generated_code_operators(text, operators);
    REQUIRE(strlen(operators) < sizeof operators - 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    file = (struct input){bytes, size};
    for (size_t i = 0; i < LINES; i++)
        lines[i] = input_take(&file, '\n');

    integrations_register();
    char name[THREAD_NAME_SIZE];
    struct label_set labels;
    thread_name_fit(lines[THREAD], name);
    labels_of_thread_name(name, &labels);
    REQUIRE(label_set_count(&labels) >= 1 && oversized_labels.count == 0);

    const struct process_facts facts = {.command = lines[COMMAND],
                                        .environment = lines + ENVIRONMENT,
                                        .host = "box",
                                        .pid = 7,
                                        .property = property,
                                        .read_file = read_file};
    struct cluster cluster;
    cluster_detect(&facts, &cluster);
    REQUIRE(is_terminated(cluster.app_id) && is_terminated(cluster.executor) &&
            is_terminated(cluster.service) && is_terminated(cluster.pod) &&
            is_terminated(cluster.container_id));
    free(secrets_mask(lines[COMMAND]));
    check_spark_text();

    for (size_t i = 0; i < LINES; i++)
        free(lines[i]);
    return 0;
}
