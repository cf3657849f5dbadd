#include "kafka.h"

#include "jvmpulse/clock.h"
#include "producer.h"
#include "stacktrace.h"
#include "support/message.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define LOAD_BYTES ((size_t)1 << 20)
#define LOAD_CHUNKS 256
#define RETRY_NANOS (2 * JP_NANOS_PER_SECOND)
#define POLL_MILLIS 100
#define LAST_CHANCE_NANOS (2 * JP_NANOS_PER_SECOND)

struct message {
    struct topic_publisher *publisher;
    size_t offset;
    size_t size;
    bool done;
};

/* The producer must hold none of its messages. */
static void publisher_unload(struct topic_publisher *publisher)
{
    jp_buffer_free(&publisher->text);
    jp_buffer_free(&publisher->messages);
    publisher->text = publisher->messages = (struct jp_buffer){0};
    publisher->loaded = false;
}

static void add_lines(struct topic_publisher *publisher, const struct jp_buffer *lines,
                      struct kafka_tally *tally)
{
    const size_t base = publisher->text.size;
    if (lines->size > 0)
        jp_buffer_append(&publisher->text, lines->data, lines->size);
    for (size_t at = 0; at < lines->size;) {
        const struct message message = {publisher, base + at, strcspn(lines->data + at, "\n"),
                                        false};
        at += message.size + 1;
        if (!publisher->text.failed)
            jp_buffer_append(&publisher->messages, &message, sizeof(message));
        if (publisher->text.failed || publisher->messages.failed)
            kafka_tally_lose(tally, KAFKA_LOSS_OUTBOX_FAILED, 1, "out of memory");
    }
}

static void add_stacktraces(struct topic_publisher *publisher, const struct jp_buffer *lines,
                            struct kafka_tally *tally)
{
    JP_AUTO_BUFFER struct jp_buffer expanded = {0};
    const uint64_t left_out = stacktrace_expand(lines, &expanded);
    kafka_tally_lose(tally, KAFKA_LOSS_TOO_LARGE, left_out,
                     "a profile is too large, or too new, to be written out as Stacktrace records");
    if (expanded.failed)
        kafka_tally_lose(tally, KAFKA_LOSS_OUTBOX_FAILED, 1, "out of memory");
    else
        add_lines(publisher, &expanded, tally);
}

static void load(struct topic_publisher *publisher, int queue, struct kafka *kafka)
{
    const char *type = outbox_waiting_type(kafka->outbox, queue);
    if (!type)
        return;
    (void)snprintf(publisher->topic, sizeof(publisher->topic), "%s%s", kafka->settings.topic_prefix,
                   type);
    for (int i = 0; i < LOAD_CHUNKS && publisher->text.size < LOAD_BYTES; i++) {
        JP_AUTO_BUFFER struct jp_buffer lines = {0};
        if (!outbox_lend(kafka->outbox, queue, &lines))
            break;
        if (strcmp(type, STACKTRACE_TYPE) == 0)
            add_stacktraces(publisher, &lines, &kafka->tally);
        else
            add_lines(publisher, &lines, &kafka->tally);
    }
    publisher->loaded = true;
    publisher->round_limit = publisher->unconfirmed =
        publisher->messages.size / sizeof(struct message);
}

static void finish_message(struct message *message)
{
    message->done = true;
    message->publisher->unconfirmed--;
}

static void drop_message(struct message *message, struct kafka_tally *tally)
{
    finish_message(message);
    kafka_tally_lose(tally, KAFKA_LOSS_TOO_LARGE, 1,
                     "a record of %zu bytes is over the size limit for the topic %s", message->size,
                     message->publisher->topic);
}

/* Any failure but size is one that an operator can mend, such as a missing topic or permission. */
static void retry_later(struct topic_publisher *publisher, rd_kafka_resp_err_t code,
                        struct kafka_tally *tally)
{
    const int64_t now = jp_monotonic_nanos();
    if (now < publisher->resume_nanos)
        return;
    publisher->resume_nanos = now + RETRY_NANOS;
    tally->errors++;
    if (log_pace_allows(&publisher->failure_pace))
        print_message("Kafka: cannot publish to %s: %s; its records wait in the outbox",
                      publisher->topic, rd_kafka_err2str(code));
}

static bool is_about_size(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
           code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
}

/* The producer's delivery callback. */
static void report_delivery(rd_kafka_t *producer, const rd_kafka_message_t *report, void *tally)
{
    struct message *message = report->_private;
    struct topic_publisher *publisher = message->publisher;
    const rd_kafka_resp_err_t code = report->err;
    publisher->under_way--;
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
        finish_message(message);
        ((struct kafka_tally *)tally)->published++;
    } else if (is_about_size(code) && publisher->round_size == 1) {
        drop_message(message, tally);
    } else if (is_about_size(code)) {
        publisher->round_too_large = true;
    } else if (code != RD_KAFKA_RESP_ERR__PURGE_QUEUE &&
               code != RD_KAFKA_RESP_ERR__PURGE_INFLIGHT) {
        retry_later(publisher, code, tally);
    }
}

static void send_round(struct topic_publisher *publisher, struct kafka *kafka)
{
    /* A broker refuses whole batches, so rounds shrink until a message is refused on its own. */
    publisher->round_limit = publisher->round_too_large
                                 ? publisher->round_size / 2
                                 : JP_MIN(2 * publisher->round_limit, publisher->unconfirmed);
    publisher->round_too_large = false;
    struct message *messages = (struct message *)publisher->messages.data;
    const size_t count = publisher->messages.size / sizeof(*messages);
    for (size_t i = 0; i < count && publisher->under_way < publisher->round_limit; i++) {
        if (messages[i].done)
            continue;
        const rd_kafka_resp_err_t code = rd_kafka_producev(
            kafka->producer, RD_KAFKA_V_TOPIC(publisher->topic),
            RD_KAFKA_V_VALUE(publisher->text.data + messages[i].offset, messages[i].size),
            RD_KAFKA_V_OPAQUE(&messages[i]), RD_KAFKA_V_END);
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
            publisher->under_way++;
        } else if (is_about_size(code)) {
            drop_message(&messages[i], &kafka->tally);
        } else {
            retry_later(publisher, code, &kafka->tally);
            break;
        }
    }
    publisher->round_size = publisher->under_way;
}

/* Does what can be done without waiting. */
static void publisher_advance(struct topic_publisher *publisher, int queue, struct kafka *kafka)
{
    if (publisher->under_way > 0 || jp_monotonic_nanos() < publisher->resume_nanos)
        return;
    if (publisher->loaded && publisher->unconfirmed == 0) {
        publisher_unload(publisher);
        if (!outbox_settle(kafka->outbox, queue))
            publisher->resume_nanos = jp_monotonic_nanos() + RETRY_NANOS;
    }
    if (!publisher->loaded)
        load(publisher, queue, kafka);
    if (publisher->unconfirmed > 0)
        send_round(publisher, kafka);
}

static void advance(struct kafka *kafka)
{
    rd_kafka_poll(kafka->producer, POLL_MILLIS);
    for (int queue = 0; queue < OUTBOX_MAX_QUEUES; queue++)
        publisher_advance(&kafka->publishers[queue], queue, kafka);
}

static void *publish(void *argument)
{
    struct kafka *kafka = argument;
    while (!kafka->stopping)
        advance(kafka);
    const int64_t deadline = jp_monotonic_nanos() + LAST_CHANCE_NANOS;
    while (kafka->tally.outbox_records > 0 && jp_monotonic_nanos() < deadline)
        advance(kafka);
    return NULL;
}

static void destroy(struct kafka *kafka)
{
    producer_destroy(kafka->producer);
    for (int queue = 0; queue < OUTBOX_MAX_QUEUES; queue++)
        publisher_unload(&kafka->publishers[queue]);
    outbox_close(kafka->outbox);
    process_names_free(&kafka->names);
    free(kafka);
}

int kafka_start(const struct kafka_settings *settings, const char *data_folder, struct kafka **out,
                struct jp_error *error)
{
    *out = NULL;
    if (!settings->brokers)
        return 0;
    struct kafka *kafka = calloc(1, sizeof(*kafka));
    if (!kafka)
        return jp_fail(error, -ENOMEM, "out of memory");
    kafka->settings = *settings;
    kafka->names = (struct process_names){.lock = PTHREAD_MUTEX_INITIALIZER};
    int result = producer_create(settings, report_delivery, &kafka->tally, &kafka->producer, error);
    if (result == 0)
        result =
            outbox_open(data_folder, settings->outbox_bytes, &kafka->tally, &kafka->outbox, error);
    const int cause = result == 0 ? pthread_create(&kafka->thread, NULL, publish, kafka) : 0;
    if (cause != 0)
        result = jp_fail(error, -cause, "cannot start a thread for Kafka: %s", strerror(cause));
    if (result == 0)
        *out = kafka;
    else
        destroy(kafka);
    return result;
}

void kafka_stop(struct kafka *kafka)
{
    if (!kafka)
        return;
    kafka->stopping = true;
    pthread_join(kafka->thread, NULL);
    const uint64_t waiting = kafka->tally.outbox_records;
    if (waiting > 0)
        print_message("records that wait in the Kafka outbox for the next start: %" PRIu64,
                      waiting);
    destroy(kafka);
}
