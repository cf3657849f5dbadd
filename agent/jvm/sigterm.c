#include "jvm/sigterm.h"

#include <string.h>

static void (*_Atomic sigterm_listener)(void);

void sigterm_listen(void (*listener)(void))
{
    sigterm_listener = listener;
}

/* The JDK runs a signal's Java handler on a new thread, which it names after the signal. */
void sigterm_note_thread_start(const struct thread *thread)
{
    char name[THREAD_NAME_SIZE];
    thread_name(thread, name);
    void (*listener)(void) = sigterm_listener;
    if (listener && strcmp(name, "SIGTERM handler") == 0)
        listener();
}
