/* What the --kafka flags ask for. */
#pragma once

#include "jvmpulse/formats/record.h"

#define KAFKA_MAX_TOPIC_LENGTH 249

/* Starts as {0}, which publishes nothing. Borrows its texts. */
struct kafka_settings {
    const char *brokers;
    const char *topic_prefix;
    const char *config_file;
    const char *types; /* Separated by commas; NULL for all. */
    int64_t outbox_bytes;
    bool stacktrace;
    const char *last_flag;
};

/* Takes one flag, by its name without the leading dashes, which must outlive the settings. */
int kafka_settings_apply(struct kafka_settings *settings, const char *flag, const char *value,
                         struct jp_error *error);
/* Checks the flags against each other, and fills in the defaults. */
int kafka_settings_finish(struct kafka_settings *settings, struct jp_error *error);

bool kafka_settings_want(const struct kafka_settings *settings, const char *type);
/* Whether the prefix and the type make a name that Kafka allows and does not keep for itself. */
bool kafka_settings_name_topic(const struct kafka_settings *settings, const char *type);
