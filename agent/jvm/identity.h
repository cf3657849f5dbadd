/* Who this process is: the fields that every record carries. Any thread may call these. */
#pragma once

#include <jansson.h>
#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* Call after jvm_init(), and again when the option changes. A NULL or empty `service` is detected.
 */
void identity_init(const char *service);

/*
 * For the window thread: reads what a framework knows only once it runs. Returns the milliseconds
 * until it should be called again, besides before each window; INT64_MAX if there is no hurry.
 */
int64_t identity_refresh(JNIEnv *jni);

/* Whether the service is the option's. For the window thread. */
bool identity_service_is_given(void);

/* Random, and the same for the life of the process. */
const char *identity_uuid(void);

const char *identity_host(void);

/* A system property as the JVM was started with it, or NULL. The caller frees it. */
char *identity_property(const char *name);

/* The class or jar that the launcher was given; NULL if the JVM does not say, or it is the other.
 */
const char *identity_main_class(void);
const char *identity_main_jar(void);

/* Adds `processUuid`, `host`, `service` and what is known of the process's place in a cluster. */
void identity_describe(json_t *record);
