/*
 * The way to the shipper, which the window thread shares with a report of a failure. It decides
 * what may still leave around a process's end. Its lock comes after samples_lock().
 */
#pragma once

#include "settings/options.h"
#include "support/record_sink.h"

struct record_sink *outflow_sink(void);
void outflow_flush(void);

/* Changes the destinations and publishes `next`, in one step. */
void outflow_switch(const struct options *next);

/* The next `live` profile shows a full heap. */
void outflow_expect_culprit(void);

/* Takes over an AgentStatus, adds the settings and any failure that stands, and flushes. */
void outflow_send_status(json_t *status);

/*
 * Waits until the records are delivered or in the spool, or a destination without one has failed.
 * With `is_last` it tries until the deadline, and nothing leaves afterwards.
 */
void outflow_deliver_report(bool is_last, int64_t deadline);

/* After the last window of an orderly end. Delivers all, and returns by the deadline. */
void outflow_finish(int64_t deadline);

/* After that, once the exit code is known: corrects the cause if that tells of another. */
void outflow_settle(int exit_code);
