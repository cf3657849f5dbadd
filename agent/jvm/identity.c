#include "jvm/identity.h"

#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* Written once, by detect(). */
static char uuid[37];
static char host[HOST_NAME_MAX + 1];
static char *main_class;
static char *main_jar;
static char *detected_service;

static pthread_mutex_t fields_lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *fields;

static void make_uuid(void)
{
    uint64_t bits[2];
    /* A sandbox may deny the call, and a machine that has just booted has no entropy yet. */
    if (getrandom(bits, sizeof bits, GRND_NONBLOCK) != sizeof bits) {
        bits[0] = (uint64_t)jp_clock_nanos(CLOCK_REALTIME) ^ ((uint64_t)getpid() << 40);
        bits[1] = (uint64_t)jp_monotonic_nanos() ^ ((uint64_t)(uintptr_t)bits << 16);
    }
    snprintf(uuid, sizeof uuid, "%08x-%04x-4%03x-%04x-%012llx", (unsigned)(bits[0] >> 32),
             (unsigned)(bits[0] >> 16) & 0xffff, (unsigned)bits[0] & 0xfff,
             ((unsigned)(bits[1] >> 48) & 0x3fff) | 0x8000,
             (unsigned long long)bits[1] & 0xffffffffffff);
}

char *identity_property(const char *name)
{
    jvmtiEnv *jvmti = jvm_env();
    char *value = NULL;
    if ((*jvmti)->GetSystemProperty(jvmti, name, &value) != JVMTI_ERROR_NONE)
        return NULL;
    char *copy = strdup(value);
    jvm_free(value);
    return copy;
}

/* Under -jar the command starts with the class path, which is how a path with spaces is known. */
static bool runs_jar(const char *command, const char *class_path)
{
    const size_t size = class_path ? strlen(class_path) : 0;
    return size > 0 && strncmp(command, class_path, size) == 0 &&
           (command[size] == ' ' || command[size] == '\0');
}

/* "/srv/checkout-1.4.2.jar" gives "checkout", so that a service keeps its name over releases. */
static char *service_of_file(const char *path)
{
    const char *name = basename(path);
    const char *extension = strrchr(name, '.');
    size_t size = extension && extension != name ? (size_t)(extension - name) : strlen(name);
    for (size_t i = 1; i + 1 < size; i++) {
        if (name[i] == '-' && isdigit((unsigned char)name[i + 1]))
            size = i;
    }
    return strndup(name, size);
}

static void detect_main(void)
{
    JP_AUTO_FREE char *command = identity_property("sun.java.command");
    JP_AUTO_FREE char *class_path = identity_property("java.class.path");
    if (!command || !*command)
        return;
    if (runs_jar(command, class_path)) {
        main_jar = strdup(class_path);
        detected_service = service_of_file(class_path);
        return;
    }
    char *rest = command;
    const char *target = strsep(&rest, " ");
    const char *module_end = strchr(target, '/');
    const bool names_module = module_end && !strchr(module_end + 1, '/') && strchr(module_end, '.');
    const char *name = names_module ? module_end + 1 : target;
    main_class = strdup(name);
    const bool runs_source = rest && strstr(name, "com.sun.tools.javac.launcher.") == name;
    detected_service = runs_source ? service_of_file(strsep(&rest, " ")) : strdup(name);
}

static void detect(void)
{
    make_uuid();
    detect_main();
    if (gethostname(host, sizeof host) != 0 || !*host)
        snprintf(host, sizeof host, "unknown");
    identity_set("processUuid", uuid);
    identity_set("host", host);
}

void identity_init(const char *service)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, detect);
    if (!service || !*service)
        service = detected_service;
    identity_set("service", service && *service ? service : program_invocation_short_name);
}

const char *identity_uuid(void)
{
    return uuid;
}

const char *identity_host(void)
{
    return host;
}

const char *identity_main_class(void)
{
    return main_class;
}

const char *identity_main_jar(void)
{
    return main_jar;
}

void identity_set(const char *field, const char *value)
{
    pthread_mutex_lock(&fields_lock);
    if (!fields)
        fields = json_object();
    if (value)
        json_object_set_new(fields, field, jp_json_cstring(value));
    else
        json_object_del(fields, field);
    pthread_mutex_unlock(&fields_lock);
}

void identity_describe(json_t *record)
{
    pthread_mutex_lock(&fields_lock);
    json_object_update(record, fields);
    pthread_mutex_unlock(&fields_lock);
}
