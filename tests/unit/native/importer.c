/* Reaches one function of libc in each of the ways that the dynamic linker serves. */
#include <unistd.h>

pid_t importer_call(void);
pid_t importer_call_other(void);
pid_t importer_call_pointer(void);
void fixture_run(void (*callback)(void));

static pid_t (*volatile pointer)(pid_t) = getsid;

pid_t importer_call(void)
{
    return getppid();
}

pid_t importer_call_other(void)
{
    return getpid();
}

pid_t importer_call_pointer(void)
{
    return pointer(0);
}

void fixture_run(void (*callback)(void))
{
    callback();
}
