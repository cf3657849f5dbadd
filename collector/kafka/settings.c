#include "settings.h"

#include "jvmpulse/text.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define TOPIC_CHARACTERS ALPHANUMERIC "._-"
#define SEPARATORS ", "
#define MAX_PREFIX_LENGTH 200
#define DEFAULT_OUTBOX_BYTES (INT64_C(1) << 30)
#define SMALLEST_OUTBOX_BYTES (INT64_C(1) << 20)

static bool made_of(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

static bool is_list_of(const char *text, const char *characters)
{
    return made_of(text, characters) && !made_of(text, SEPARATORS);
}

static bool is_internal(const char *topic)
{
    return strncmp(topic, "__", 2) == 0;
}

int kafka_settings_apply(struct kafka_settings *settings, const char *flag, const char *value,
                         struct jp_error *error)
{
    settings->last_flag = flag;
    if (strcmp(flag, "kafka") == 0) {
        settings->brokers = value;
        /* The value is not repeated, since a mistaken one may hold a password. */
        if (!is_list_of(value, TOPIC_CHARACTERS SEPARATORS ":/[]%"))
            return jp_fail(error, -EINVAL,
                           "--kafka takes brokers, such as kafka1:9092,kafka2:9092; credentials "
                           "go in the file of --kafka-config");
    } else if (strcmp(flag, "kafka-topic-prefix") == 0) {
        settings->topic_prefix = value;
        if (!made_of(value, TOPIC_CHARACTERS) || strlen(value) > MAX_PREFIX_LENGTH ||
            is_internal(value))
            return jp_fail(error, -EINVAL,
                           "--kafka-topic-prefix takes up to %d letters, digits, '.', '_' and '-', "
                           "with no '__' in front, not '%s'",
                           MAX_PREFIX_LENGTH, value);
    } else if (strcmp(flag, "kafka-config") == 0) {
        settings->config_file = value;
        if (!value[0])
            return jp_fail(error, -EINVAL, "--kafka-config needs a file");
    } else if (strcmp(flag, "kafka-types") == 0) {
        settings->types = value;
        if (!is_list_of(value, TOPIC_CHARACTERS SEPARATORS))
            return jp_fail(error, -EINVAL,
                           "--kafka-types takes record types, such as CpuAndMemory,IO, not '%s'",
                           value);
    } else if (strcmp(flag, "kafka-outbox-size") == 0) {
        if (jp_parse_size(value, &settings->outbox_bytes) != 0 ||
            settings->outbox_bytes < SMALLEST_OUTBOX_BYTES)
            return jp_fail(error, -EINVAL,
                           "--kafka-outbox-size takes a size of 1m or more, such as 1g, not '%s'",
                           value);
    } else {
        settings->stacktrace = true;
    }
    return 0;
}

int kafka_settings_finish(struct kafka_settings *settings, struct jp_error *error)
{
    if (settings->last_flag && !settings->brokers)
        return jp_fail(error, -EINVAL, "--%s needs --kafka BROKERS", settings->last_flag);
    if (!settings->topic_prefix)
        settings->topic_prefix = "";
    if (!settings->outbox_bytes)
        settings->outbox_bytes = DEFAULT_OUTBOX_BYTES;
    if (settings->types && kafka_settings_want(settings, "Stacktrace"))
        settings->stacktrace = true;
    return 0;
}

bool kafka_settings_want(const struct kafka_settings *settings, const char *type)
{
    if (!settings->types)
        return true;
    for (const char *item = settings->types; *item;) {
        item += strspn(item, SEPARATORS);
        const size_t length = strcspn(item, SEPARATORS);
        if (length > 0 && length == strlen(type) && strncasecmp(item, type, length) == 0)
            return true;
        item += length;
    }
    return false;
}

bool kafka_settings_name_topic(const struct kafka_settings *settings, const char *type)
{
    char topic[KAFKA_MAX_TOPIC_LENGTH + 1];
    const int length = snprintf(topic, sizeof(topic), "%s%s", settings->topic_prefix, type);
    return length <= KAFKA_MAX_TOPIC_LENGTH && made_of(topic, TOPIC_CHARACTERS) &&
           !made_of(topic, ".") && !is_internal(topic);
}
