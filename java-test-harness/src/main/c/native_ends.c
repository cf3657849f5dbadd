#include <jni.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define NATIVE(type, name) JNIEXPORT type JNICALL Java_jvmpulse_harness_NativeEnds_##name

static struct sigaction replaced;

static void *exit_with_6(void *unused)
{
    exit(6);
}

static void call_replaced(int signo)
{
    if (replaced.sa_handler != SIG_DFL && replaced.sa_handler != SIG_IGN)
        replaced.sa_handler(signo);
    const ssize_t written = write(STDOUT_FILENO, "handled\n", 8);
    (void)written;
}

NATIVE(void, exit)(JNIEnv *jni, jclass class)
{
    exit(5);
}

NATIVE(void, exitOnNativeThread)(JNIEnv *jni, jclass class)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, exit_with_6, NULL) == 0)
        pthread_join(thread, NULL);
}

NATIVE(void, quickExit)(JNIEnv *jni, jclass class)
{
    quick_exit(7);
}

NATIVE(void, handleSigterm)(JNIEnv *jni, jclass class)
{
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = call_replaced, .sa_flags = SA_RESTART},
              &replaced);
}

/* Returns the wait status of a child that gets `signo`, and exits with 8 if it survives. */
NATIVE(jint, forkChild)(JNIEnv *jni, jclass class, jint signo)
{
    const pid_t child = fork();
    if (child == 0) {
        raise(signo);
        quick_exit(8);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}
