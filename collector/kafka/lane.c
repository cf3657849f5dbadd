#include "lane.h"

#include "jvmpulse/clock.h"
#include "kafka.h"
#include "stacktrace.h"
#include "support/message.h"

#include <string.h>

#define LOAD_BYTES ((size_t)1 << 20)
#define LOAD_CHUNKS 256
#define RETRY_NANOS (2 * JP_NANOS_PER_SECOND)

struct message {
    struct lane *lane;
    size_t offset;
    size_t size;
    bool done;
};

void lane_unload(struct lane *lane)
{
    jp_buffer_free(&lane->text);
    jp_buffer_free(&lane->messages);
    lane->text = lane->messages = (struct jp_buffer){0};
    lane->loaded = false;
}

static void add_lines(struct lane *lane, const struct jp_buffer *lines, struct kafka_tally *tally)
{
    const size_t base = lane->text.size;
    if (lines->size > 0)
        jp_buffer_append(&lane->text, lines->data, lines->size);
    for (size_t at = 0; at < lines->size;) {
        const struct message message = {lane, base + at, strcspn(lines->data + at, "\n"), false};
        at += message.size + 1;
        if (!lane->text.failed)
            jp_buffer_append(&lane->messages, &message, sizeof(message));
        if (lane->text.failed || lane->messages.failed)
            kafka_tally_lose(tally, KAFKA_LOSS_OUTBOX_FAILED, 1, "out of memory");
    }
}

static void add_stacktraces(struct lane *lane, const struct jp_buffer *lines,
                            struct kafka_tally *tally)
{
    JP_AUTO_BUFFER struct jp_buffer expanded = {0};
    const uint64_t left_out = stacktrace_expand(lines, &expanded);
    kafka_tally_lose(tally, KAFKA_LOSS_TOO_LARGE, left_out,
                     "a profile is too large, or too new, to be written out as Stacktrace records");
    if (expanded.failed)
        kafka_tally_lose(tally, KAFKA_LOSS_OUTBOX_FAILED, 1, "out of memory");
    else
        add_lines(lane, &expanded, tally);
}

static void load(struct lane *lane, int queue, struct kafka *kafka)
{
    const char *type = outbox_waiting_type(kafka->outbox, queue);
    if (!type)
        return;
    (void)snprintf(lane->topic, sizeof(lane->topic), "%s%s", kafka->settings.topic_prefix, type);
    for (int i = 0; i < LOAD_CHUNKS && lane->text.size < LOAD_BYTES; i++) {
        JP_AUTO_BUFFER struct jp_buffer lines = {0};
        if (!outbox_lend(kafka->outbox, queue, &lines))
            break;
        if (strcmp(type, STACKTRACE_TYPE) == 0)
            add_stacktraces(lane, &lines, &kafka->tally);
        else
            add_lines(lane, &lines, &kafka->tally);
    }
    lane->loaded = true;
    lane->round_limit = lane->unconfirmed = lane->messages.size / sizeof(struct message);
}

static void finish_message(struct message *message)
{
    message->done = true;
    message->lane->unconfirmed--;
}

static void drop_message(struct message *message, struct kafka_tally *tally)
{
    finish_message(message);
    kafka_tally_lose(tally, KAFKA_LOSS_TOO_LARGE, 1,
                     "a record of %zu bytes is over the size limit for the topic %s", message->size,
                     message->lane->topic);
}

/* Any failure but size is one that an operator can mend, such as a missing topic or permission. */
static void retry_later(struct lane *lane, rd_kafka_resp_err_t code, struct kafka_tally *tally)
{
    const int64_t now = jp_monotonic_nanos();
    if (now < lane->resume_nanos)
        return;
    lane->resume_nanos = now + RETRY_NANOS;
    tally->errors++;
    if (log_pace_allows(&lane->failure_pace))
        print_message("Kafka: cannot publish to %s: %s; its records wait in the outbox",
                      lane->topic, rd_kafka_err2str(code));
}

static bool is_about_size(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
           code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
}

void lane_report(rd_kafka_t *producer, const rd_kafka_message_t *report, void *tally)
{
    struct message *message = report->_private;
    struct lane *lane = message->lane;
    const rd_kafka_resp_err_t code = report->err;
    lane->under_way--;
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
        finish_message(message);
        ((struct kafka_tally *)tally)->published++;
    } else if (is_about_size(code) && lane->round_size == 1) {
        drop_message(message, tally);
    } else if (is_about_size(code)) {
        lane->round_too_large = true;
    } else if (code != RD_KAFKA_RESP_ERR__PURGE_QUEUE &&
               code != RD_KAFKA_RESP_ERR__PURGE_INFLIGHT) {
        retry_later(lane, code, tally);
    }
}

static void send_round(struct lane *lane, struct kafka *kafka)
{
    /* A broker refuses whole batches, so rounds shrink until a message is refused on its own. */
    lane->round_limit = lane->round_too_large ? lane->round_size / 2
                                              : JP_MIN(2 * lane->round_limit, lane->unconfirmed);
    lane->round_too_large = false;
    struct message *messages = (struct message *)lane->messages.data;
    const size_t count = lane->messages.size / sizeof(*messages);
    for (size_t i = 0; i < count && lane->under_way < lane->round_limit; i++) {
        if (messages[i].done)
            continue;
        const rd_kafka_resp_err_t code = rd_kafka_producev(
            kafka->producer, RD_KAFKA_V_TOPIC(lane->topic),
            RD_KAFKA_V_VALUE(lane->text.data + messages[i].offset, messages[i].size),
            RD_KAFKA_V_OPAQUE(&messages[i]), RD_KAFKA_V_END);
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
            lane->under_way++;
        } else if (is_about_size(code)) {
            drop_message(&messages[i], &kafka->tally);
        } else {
            retry_later(lane, code, &kafka->tally);
            break;
        }
    }
    lane->round_size = lane->under_way;
}

void lane_advance(struct lane *lane, int queue, struct kafka *kafka)
{
    if (lane->under_way > 0 || jp_monotonic_nanos() < lane->resume_nanos)
        return;
    if (lane->loaded && lane->unconfirmed == 0) {
        lane_unload(lane);
        if (!outbox_settle(kafka->outbox, queue))
            lane->resume_nanos = jp_monotonic_nanos() + RETRY_NANOS;
    }
    if (!lane->loaded)
        load(lane, queue, kafka);
    if (lane->unconfirmed > 0)
        send_round(lane, kafka);
}
