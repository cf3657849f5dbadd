/* The JVM that the agent lives in. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>

/* Call first. `attached` tells that the JVM was already running. Returns 0 or negative errno. */
int jvm_init(JavaVM *vm, bool attached);

JavaVM *jvm_vm(void);

/*
 * Whether the profilers load into a running JVM. That is so at an attach, and on JDK 8 under
 * -Xshare:on, which exits if an agent takes any capability before VMInit.
 */
bool jvm_was_attached(void);

/* The feature release, such as 8 or 25. */
int jvm_version(void);

/*
 * A JVMTI environment of the caller's own, with separate capabilities, callbacks and thread-local
 * storage. NULL if the JVM gives none.
 */
jvmtiEnv *jvm_new_env(void);

/* The environment that all share, for plain queries and jvm_listen_shared(). */
jvmtiEnv *jvm_env(void);

/* Frees what JVMTI allocated. Accepts NULL. */
void jvm_free(void *memory);

/* The address of a symbol that libjvm.so exports, or NULL. */
void *jvm_symbol(const char *name);

/* The start of the library that holds the address, or NULL; and that of libjvm.so. */
const void *library_of(const void *address);
const void *jvm_library(void);

/* Whether a boolean -XX flag exists and is true. Scans the table of flags. */
bool jvm_flag_is_on(const char *name);

bool jvm_has_generational_zgc(void);

/*
 * Whether `at` lies within a character of the JVM's modified UTF-8. One above U+FFFF goes on with a
 * second surrogate.
 */
static inline bool jvm_continues_character(const char *at)
{
    const unsigned char *bytes = (const unsigned char *)at;
    return (bytes[0] & 0xc0) == 0x80 || (bytes[0] == 0xed && bytes[1] >= 0xb0);
}

/* On a Java thread. Like any call that enters the JVM, it returns only outside a safepoint. */
void jvm_await_end_of_pause(void);

/* Clears the pending Java exception, and tells whether there was one. */
bool jvm_clear_exception(JNIEnv *jni);

/*
 * A new environment with these capabilities (or none) and callbacks. NULL if the JVM refuses.
 * Never ask for can_generate_early_vmstart: the JVM would then refuse its AOT cache.
 */
jvmtiEnv *jvm_listen(const jvmtiCapabilities *capabilities, const jvmtiEventCallbacks *callbacks);

/*
 * While loading: the same in the shared environment, for events that no other caller has. Prefer
 * it, since JDK 21 allocates for each environment whenever a virtual thread starts. The shared
 * thread-local storage is the lock profile's.
 */
jvmtiEnv *jvm_listen_shared(const jvmtiCapabilities *capabilities,
                            const jvmtiEventCallbacks *callbacks);

/* Switches an event on or off for all threads, and tells whether that worked. Accepts NULL. */
bool jvm_enable(jvmtiEnv *env, jvmtiEvent event, bool on);

/* Once the JVM runs, before the first jvm_join(). */
void jvm_prepare_joining(JNIEnv *jni);

/* Makes the calling thread one of the JVM's own daemons. NULL if the JVM refuses. */
JNIEnv *jvm_join(const char *name);

/* That of the calling thread, or NULL if it is no Java thread. */
JNIEnv *jvm_own_jni(void);

/* A class of the boot loader, or NULL. Unlike FindClass, it runs no loader or initialiser. */
jclass jvm_boot_class(JNIEnv *jni, const char *name);

/* The signature of the object's class, for jvm_free(); or NULL. */
char *jvm_signature_of(JNIEnv *jni, jobject object);

/* Whether the class has this JVMTI_CLASS_STATUS_ bit. False for NULL. */
bool jvm_class_has_status(jclass class, jint wanted);

/* An instance field of a class that is initialised, or NULL. Accepts NULL. */
jfieldID jvm_field(JNIEnv *jni, jclass class, const char *name, const char *type);

/* A field of java.lang.Thread, or NULL. */
jfieldID jvm_thread_field(JNIEnv *jni, const char *name, const char *type);

/* HotSpot's JavaThread for the calling thread, which Thread.eetop points to, or NULL. */
const char *jvm_own_thread(JNIEnv *jni);

/*
 * What to pass to JVMTI for the calling thread, in a callback or native method. Given NULL, JDK 21
 * first holds up all virtual threads, and waits for them in steps of 10 ms.
 */
jthread jvm_calling_thread(void);
