/*
 * Publishes records to Kafka, at least once. Requests put them in the outbox (see parcel.h), and
 * one thread carries them on from there, so that no request ever waits for a broker.
 */
#pragma once

#include "lane.h"
#include "names.h"
#include "outbox.h"
#include "settings.h"
#include "tally.h"

#include <pthread.h>

struct kafka {
    struct kafka_settings settings;
    struct kafka_tally tally;
    struct process_names names;
    struct outbox *outbox;
    rd_kafka_t *producer;
    struct lane lanes[OUTBOX_MAX_QUEUES];
    pthread_t thread;
    atomic_bool stopping;
};

/* Gives NULL if the settings name no brokers. The new thread inherits the caller's signal mask. */
int kafka_start(const struct kafka_settings *settings, const char *data_folder, struct kafka **out,
                struct jp_error *error);
/* Publishes for a moment longer. What is left then stays in the outbox for the next start. */
void kafka_stop(struct kafka *kafka);
