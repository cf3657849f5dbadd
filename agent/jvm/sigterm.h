/* Notices SIGTERM without a signal handler, which would displace the JVM's or the application's. */
#pragma once

#include "jvm/threads.h"

/* `listener` runs when the JVM gets SIGTERM, before any shutdown hook. */
void sigterm_listen(void (*listener)(void));

/* Call on each Java thread that starts, once it has its name. */
void sigterm_note_thread_start(const struct thread *thread);
