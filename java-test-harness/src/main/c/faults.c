#include <jni.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

#define NATIVE(type, name) JNIEXPORT type JNICALL Java_jvmpulse_harness_Faults_##name
#define PAGE 4096

static struct sigaction replaced;
static volatile char *page;
static volatile sig_atomic_t handled;

/* As a write barrier's handler does: it opens its own page, and passes other faults on. */
static void on_fault(int signo, siginfo_t *info, void *context)
{
    if (info->si_addr == page + 1 && info->si_code == SEGV_ACCERR) {
        mprotect((void *)page, PAGE, PROT_READ | PROT_WRITE);
        handled++;
    } else {
        replaced.sa_sigaction(signo, info, context);
    }
}

NATIVE(void, handleFaults)(JNIEnv *jni, jclass class)
{
    page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
              &replaced);
}

NATIVE(jint, touchOwnPage)(JNIEnv *jni, jclass class)
{
    mprotect((void *)page, PAGE, PROT_NONE);
    page[1] = 1;
    return handled;
}

NATIVE(void, write)(JNIEnv *jni, jclass class, jlong address)
{
    *(volatile char *)(uintptr_t)address = 1;
}
