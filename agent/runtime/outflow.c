#include "runtime/outflow.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/model/kind.h"
#include "profilers/out_of_memory.h"
#include "runtime/ending.h"
#include "settings/snapshot.h"
#include "ship/shipper.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* For the shipper, and for publishing the settings that it reads. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_sent_last_report;
static _Atomic bool awaits_culprit;
static _Atomic int64_t live_withheld_until;

/* While the cause of an orderly end waits for the exit code. */
static json_t *_Atomic unsettled_status;
static _Atomic int64_t unsettled_deadline;

void outflow_expect_culprit(void)
{
    if (jp_monotonic_nanos() >= live_withheld_until)
        awaits_culprit = true;
}

/*
 * Queries take a process's latest `live`. Once a full heap has thrown its error, the culprit's
 * objects are soon gone, so a process that dies of it sends none after the one that has them.
 */
static bool is_withheld(const struct record *record)
{
    if (!record->block || strcmp(record->block->kind.name, jp_kinds[JP_KIND_LIVE].name) != 0)
        return false;
    const int64_t now_ns = jp_monotonic_nanos();
    if (!atomic_exchange(&awaits_culprit, false))
        return live_withheld_until && (now_ns < live_withheld_until || ending_follows_error());
    live_withheld_until = now_ns + OUT_OF_MEMORY_REACH_NS;
    return false;
}

/* Under the lock. */
static void pass_on(struct record record)
{
    if (has_sent_last_report || is_withheld(&record))
        json_decref(record.fields);
    else
        shipper_sink()->emit(shipper_sink(), record);
}

static void emit(struct record_sink *sink, struct record record)
{
    pthread_mutex_lock(&lock);
    pass_on(record);
    pthread_mutex_unlock(&lock);
}

struct record_sink *outflow_sink(void)
{
    static struct record_sink sink = {emit};
    return &sink;
}

void outflow_flush(void)
{
    pthread_mutex_lock(&lock);
    shipper_flush();
    pthread_mutex_unlock(&lock);
}

void outflow_switch(const struct options *next)
{
    pthread_mutex_lock(&lock);
    shipper_configure(next);
    settings_publish(next);
    pthread_mutex_unlock(&lock);
}

void outflow_send_status(json_t *status)
{
    pthread_mutex_lock(&lock);
    const struct options *settings = settings_current();
    json_object_set_new(status, "intervalMillis",
                        json_integer(settings->interval_ns / JP_NANOS_PER_MILLI));
    json_object_set_new(status, "settings", options_describe(settings));
    const bool is_final = json_is_true(json_object_get(status, "final"));
    /* A report may have come since the caller began, and no later status may withdraw it. */
    if (!is_final && !json_object_get(status, "stopped"))
        json_object_set_new(status, "exit", ending_describe(NULL, false));
    if (is_final && ending_awaits_exit_code())
        unsettled_status = json_deep_copy(status);
    pass_on((struct record){.type = "AgentStatus", .fields = status});
    shipper_flush();
    pthread_mutex_unlock(&lock);
}

void outflow_deliver_report(bool is_last, int64_t deadline)
{
    pthread_mutex_lock(&lock);
    shipper_flush();
    has_sent_last_report = is_last;
    if (is_last)
        shipper_finish(deadline);
    else
        shipper_secure(deadline);
    pthread_mutex_unlock(&lock);
}

/* A program that embeds the JVM may never call exit(), so nothing waits for that but the cause. */
void outflow_finish(int64_t deadline)
{
    if (unsettled_status) {
        shipper_secure(deadline);
        unsettled_deadline = deadline;
    } else {
        shipper_finish(deadline);
    }
}

void outflow_settle(int exit_code)
{
    const int64_t deadline = atomic_exchange(&unsettled_deadline, 0);
    if (!deadline)
        return;
    json_t *status = unsettled_status;
    json_t *exit = ending_settle(exit_code);
    if (exit) {
        json_object_set_new(status, "exit", exit);
        json_object_set(status, "startMillis", json_object_get(status, "endMillis"));
        sink_emit(outflow_sink(), "AgentStatus", status);
        outflow_flush();
    }
    shipper_finish(deadline);
}
