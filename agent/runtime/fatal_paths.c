#include "runtime/fatal_paths.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "stacks/native/import_slots.h"
#include "support/status.h"

#include <unistd.h>

/*
 * The JVM leaves SIGABRT alone. The first process of a container survives it, so there abort()
 * goes on to raise a fault, which is a crash like any other.
 */
static void catch_abort(void)
{
    struct sigaction current;
    const struct sigaction action = {.sa_sigaction = fatal_on_signal,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    if (fatal_paths.pid != 1 && sigaction(SIGABRT, NULL, &current) == 0 &&
        current.sa_handler == SIG_DFL)
        sigaction(SIGABRT, &action, NULL);
}

bool fatal_paths_install(void)
{
    const struct import_redirect redirects[] = {
        {"write", (void *)write, (void *)fatal_on_write},
        {"exit", (void *)exit, (void *)fatal_on_exit},
        {"_exit", (void *)_exit, (void *)fatal_on_immediate_exit},
        {"abort", (void *)abort, (void *)fatal_on_abort},
    };
    fatal_paths.pid = getpid();
    fatal_paths.error_ends_jvm =
        jvm_flag_is_on("ExitOnOutOfMemoryError") || jvm_flag_is_on("CrashOnOutOfMemoryError");
    fatal_paths.is_on = true;
    catch_abort();
    if (import_slots_redirect(jvm_library(), redirects, JP_COUNT(redirects)) >=
        (int)JP_COUNT(redirects))
        return true;
    status_off("lastReport", "the JVM's calls to the C library cannot be redirected, so a crash, a "
                             "fatal OutOfMemoryError or exit() in native code may go unreported");
    return false;
}

const struct failure *fatal_paths_take(void)
{
    return fatal_paths.state == FAILURE_WAITING ? &fatal_paths.failure : NULL;
}

void fatal_paths_release(void)
{
    fatal_paths.reports++;
    fatal_paths.state = FAILURE_FREE;
}

void fatal_paths_stand_down(void)
{
    fatal_paths.is_on = false;
}
