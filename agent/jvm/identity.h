/* Who this process is: the fields that every record carries. Any thread may call these. */
#pragma once

#include <jansson.h>

/* Call after jvm_init(), and again when the option changes. A NULL or empty `service` is detected.
 */
void identity_init(const char *service);

/* Random, and the same for the life of the process. */
const char *identity_uuid(void);

const char *identity_host(void);

/* A system property as the JVM was started with it, or NULL. The caller frees it. */
char *identity_property(const char *name);

/* The class or jar that the launcher was given; NULL if the JVM does not say, or it is the other.
 */
const char *identity_main_class(void);
const char *identity_main_jar(void);

/* Sets a field of all later records. NULL removes it. */
void identity_set(const char *field, const char *value);

/* Adds `processUuid`, `host`, `service` and whatever identity_set() was told. */
void identity_describe(json_t *record);
