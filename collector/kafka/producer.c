#include "producer.h"

#include "jvmpulse/text.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>
#include <syslog.h>

static const char *const defaults[][2] = {
    {"client.id", "jvmpulse"},
    {"acks", "all"},
    /* The outbox bounds what waits, so a message may wait for as long as an outage lasts. */
    {"message.timeout.ms", "0"},
    {"queue.buffering.max.messages", "2000000"},
    {"compression.codec", "lz4"},
    /* Above the longest record, so that the broker decides, by the compressed size. */
    {"message.max.bytes", "20000000"},
    {"batch.size", "500000"},
    {"socket.keepalive.enable", "true"},
    /* A broker closes idle connections as a matter of course. */
    {"log.connection.close", "false"},
};

static int set(rd_kafka_conf_t *conf, const char *key, const char *value)
{
    char ignored[8]; /* The library's words may repeat the value, which may be a secret. */
    return rd_kafka_conf_set(conf, key, value, ignored, sizeof(ignored));
}

static bool has_value(const rd_kafka_conf_t *conf, const char *key, const char *value)
{
    char actual[16] = "";
    size_t size = sizeof(actual);
    return rd_kafka_conf_get(conf, key, actual, &size) == RD_KAFKA_CONF_OK &&
           strcmp(actual, value) == 0;
}

/* With these a message goes unconfirmed, or one refusal can stop the producer for good. */
static bool breaks_delivery(const rd_kafka_conf_t *conf, const char *key)
{
    return has_value(conf, "request.required.acks", "0") ||
           has_value(conf, "delivery.report.only.error", "true") ||
           has_value(conf, "enable.idempotence", "true") || strcmp(key, "transactional.id") == 0;
}

/* What is not shaped like a key may be a stray part of a secret, and is not repeated. */
static bool is_key(const char *text)
{
    return strchr(text, '.') && text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789._")] == 0;
}

static int apply_line(rd_kafka_conf_t *conf, char *line, struct jp_error *error)
{
    if (line[0] == '\0' || line[0] == '#')
        return 0;
    char *equals = strchr(line, '=');
    if (!equals)
        return jp_fail(error, -EINVAL, "expected KEY=VALUE");
    *equals = '\0';
    const char *key = jp_trim(line);
    const int result = set(conf, key, jp_trim(equals + 1));
    if (result == RD_KAFKA_CONF_UNKNOWN)
        return jp_fail(error, -EINVAL, "librdkafka has no setting %s",
                       is_key(key) ? key : "of that name");
    if (strcmp(key, "sasl.jaas.config") == 0)
        return jp_fail(error, -EINVAL, "in place of %s, set sasl.username and sasl.password", key);
    if (result != RD_KAFKA_CONF_OK)
        return jp_fail(error, -EINVAL, "librdkafka does not support %s, or not with this value",
                       key);
    if (breaks_delivery(conf, key))
        return jp_fail(error, -EINVAL, "with this %s, records could be lost or held up; remove it",
                       key);
    return 0;
}

static int apply_file(rd_kafka_conf_t *conf, const char *path, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    const char *why_not = jp_read_text_file(path, &text);
    if (why_not)
        return jp_fail(error, -EIO, "cannot read --kafka-config %s: %s", path, why_not);
    char *rest = text.data;
    for (int number = 1; rest; number++) {
        struct jp_error cause;
        if (apply_line(conf, jp_trim(jp_cut_line(&rest)), &cause) != 0)
            return jp_fail(error, -EINVAL, "%s, line %d: %s", path, number, cause.text);
    }
    return 0;
}

static void on_error(rd_kafka_t *producer, int code, const char *reason, void *opaque)
{
    struct kafka_tally *tally = opaque;
    /* This only sums up the errors before it, which name the cause. */
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        return;
    tally->errors++;
    if (log_pace_allows(&tally->client_pace))
        print_message("Kafka: %s; records wait in the outbox", reason);
}

/* Failures also reach on_error(). Debug lines come only if the user's file asks for them. */
static void on_log(const rd_kafka_t *producer, int level, const char *facility, const char *text)
{
    if (level == LOG_DEBUG || strcmp(facility, "CONFWARN") == 0)
        print_message("Kafka: %s", text);
}

int producer_create(const struct kafka_settings *settings, producer_report *report,
                    struct kafka_tally *tally, rd_kafka_t **out, struct jp_error *error)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (size_t i = 0; i < JP_COUNT(defaults); i++)
        set(conf, defaults[i][0], defaults[i][1]);
    int result = settings->config_file ? apply_file(conf, settings->config_file, error) : 0;
    set(conf, "bootstrap.servers", settings->brokers);
    rd_kafka_conf_set_opaque(conf, tally);
    rd_kafka_conf_set_dr_msg_cb(conf, report);
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_set_log_cb(conf, on_log);

    char cause[400];
    if (result == 0) {
        *out = rd_kafka_new(RD_KAFKA_PRODUCER, conf, cause, sizeof(cause));
        if (!*out)
            result = jp_fail(error, -EINVAL, "cannot set up Kafka's client: %s", cause);
    }
    if (result != 0)
        rd_kafka_conf_destroy(conf);
    return result;
}

void producer_destroy(rd_kafka_t *producer)
{
    if (!producer)
        return;
    rd_kafka_purge(producer, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_poll(producer, 0);
    rd_kafka_destroy(producer);
}
