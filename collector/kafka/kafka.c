#include "kafka.h"

#include "jvmpulse/clock.h"
#include "producer.h"
#include "support/message.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define POLL_MILLIS 100
#define LAST_CHANCE_NANOS (2 * JP_NANOS_PER_SECOND)

static void advance(struct kafka *kafka)
{
    rd_kafka_poll(kafka->producer, POLL_MILLIS);
    for (int queue = 0; queue < OUTBOX_MAX_QUEUES; queue++)
        lane_advance(&kafka->lanes[queue], queue, kafka);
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
        lane_unload(&kafka->lanes[queue]);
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
    int result = producer_create(settings, lane_report, &kafka->tally, &kafka->producer, error);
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
