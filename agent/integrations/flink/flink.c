/* What the agent knows of Flink. The job of each thread, and the records, come from tasks.c. */
#include "integrations/flink/generated_classes.h"
#include "integrations/flink/names.h"
#include "integrations/flink/processes.h"
#include "integrations/flink/waits.h"
#include "integrations/integrations.h"

const struct integration flink_integration = {
    .threads = {.fit_name = flink_fit_name,
                .label_name = flink_label_name,
                .label_sleeper = flink_label_sleeper},
    .cluster = {.detect = flink_detect},
    .simplify_class_name = flink_simplify_class_name,
};
