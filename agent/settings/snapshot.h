/*
 * The settings in force, as one immutable snapshot. A change builds a new snapshot and publishes it
 * in place of the old one; nothing edits a snapshot, and no other module owns one.
 *
 * The local settings are those from the flag, the environment, the config file and `jvmpulse
 * attach`. While a collector's run or probes are in force, the current snapshot is a copy of the
 * local one with those remote overrides on top, and it keeps the local one alive:
 *
 *     settings_current() -> snapshot with remote overrides -> local snapshot <- settings_local()
 *
 * So a snapshot lives for as long as it is the current or the local one.
 *
 * Whoever changes the settings holds the config lock from start to end. Once the window thread
 * runs, only that thread publishes, between two windows, while the holder of the lock waits for it
 * (see windows_change()). Hence two threads may read a snapshot: the window thread, and the holder
 * of the lock. Neither may keep the pointer across a change. Any other thread, and any signal
 * handler, works from values that its module copied when it was started with the settings.
 */
#pragma once

#include "settings/options.h"

/* The config lock. It is taken before any other lock of the agent, and never on the way to exit. */
void settings_lock(void);
void settings_unlock(void);

/* Both are NULL until the agent has loaded, and equal unless remote overrides are in force. */
const struct options *settings_current(void);
const struct options *settings_local(void);

/* The current `flush_timeout`. Any thread may read it without the lock, as exit must. */
int64_t settings_flush_timeout_ns(void);

/*
 * These build a snapshot, which the caller must publish or discard. They return NULL if memory ran
 * out. The last two also return NULL if an override is bad, and log why.
 */
/* Local settings, as options_load() reads them. Sets `problems` to the number of bad options. */
const struct options *settings_load(const char *flag, int *problems);
/* Local settings: `base` with `overrides` on top, as in options_override(). */
const struct options *settings_with_overrides(const struct options *base, const char *overrides);
/* The local settings with `overrides` and the desired probes on top, marked with the run's id. */
const struct options *settings_with_remote_overrides(const char *overrides,
                                                     const struct jp_desired_state *desired);

/*
 * Makes `next` the current snapshot, and frees those that it replaces. Publishing settings_local()
 * ends the remote overrides. The last snapshot is never freed, since threads may outlive the JVM.
 */
void settings_publish(const struct options *next);

/* Frees the snapshot, unless it is the current or the local one. Accepts NULL. */
void settings_discard(const struct options *snapshot);
