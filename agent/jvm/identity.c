#include "jvm/identity.h"

#include "jvm/cluster.h"
#include "jvm/jvm.h"
#include "jvmpulse/ascii.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/formats/record.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define MAX_FILE_BYTES ((size_t)256 << 10)
#define FAST_POLLS 6000
#define FAST_POLL_MILLIS 50
#define SLOW_POLL_MILLIS 1000

/* Written once, by detect(). */
static char uuid[37];
static char host[HOST_NAME_MAX + 1];
static char *main_class;
static char *main_jar;
static char *detected_service;

static pthread_mutex_t fields_lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *fields;
static struct cluster cluster;
static bool service_is_given;

/* Under the lock. Does nothing for a NULL or empty value. */
static void set_field(const char *field, const char *value)
{
    if (value && *value)
        json_object_set_new(fields, field, jp_json_cstring(value));
}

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
        if (name[i] == '-' && jp_is_digit(name[i + 1]))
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

/* Empty if the file cannot be read. A longer one is cut. */
static char *read_text(const char *folder, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    char *text = calloc(1, MAX_FILE_BYTES + 1);
    const int file = text ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return text;
    size_t size = 0;
    for (ssize_t got; (got = read(file, text + size, MAX_FILE_BYTES - size)) > 0;)
        size += (size_t)got;
    close(file);
    return text;
}

static void detect_cluster(void)
{
    JP_AUTO_FREE char *command = identity_property("sun.java.command");
    const struct process_facts facts = {.command = command ? command : "",
                                        .environment = environ,
                                        .host = host,
                                        .pid = getpid(),
                                        .property = identity_property,
                                        .read_file = read_text};
    cluster_detect(&facts, &cluster);
    set_field("appId", cluster.app_id);
    set_field("role", cluster.role);
    set_field("executor", cluster.executor);
    set_field("pod", cluster.pod);
    set_field("containerId", cluster.container_id);
    if (cluster.is_pending)
        json_object_set_new(fields, JP_IDENTITY_PENDING, json_true());
}

static void detect(void)
{
    fields = json_object();
    make_uuid();
    detect_main();
    if (gethostname(host, sizeof host) != 0 || !*host)
        snprintf(host, sizeof host, "unknown");
    set_field("processUuid", uuid);
    set_field("host", host);
    detect_cluster();
}

void identity_init(const char *service)
{
    pthread_mutex_lock(&fields_lock);
    if (!*uuid)
        detect();
    service_is_given = service && *service;
    if (!service_is_given)
        service = *cluster.service ? cluster.service : detected_service;
    set_field("service", service && *service ? service : program_invocation_short_name);
    pthread_mutex_unlock(&fields_lock);
}

static void adopt(const struct cluster *late)
{
    pthread_mutex_lock(&fields_lock);
    json_object_del(fields, JP_IDENTITY_PENDING);
    if (!*cluster.app_id)
        set_field("appId", late->app_id);
    set_field("role", late->role);
    set_field("executor", late->executor);
    if (*late->service)
        snprintf(cluster.service, sizeof cluster.service, "%s", late->service);
    if (!service_is_given)
        set_field("service", late->service);
    pthread_mutex_unlock(&fields_lock);
}

/* An application that stops leaves no trace, so a short one has to be caught while it runs. */
int64_t identity_refresh(JNIEnv *jni)
{
    static bool known;
    static int64_t polls;
    if (cluster.role && !cluster.is_pending)
        return INT64_MAX;
    struct cluster late;
    if (cluster_detect_late(jni, cluster.is_pending, &late)) {
        adopt(&late);
        known = true;
    }
    cluster.is_pending = late.is_pending;
    if (known || !cluster.is_pending)
        return INT64_MAX;
    return ++polls < FAST_POLLS ? FAST_POLL_MILLIS : SLOW_POLL_MILLIS;
}

bool identity_service_is_given(void)
{
    return service_is_given;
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

void identity_describe(json_t *record)
{
    pthread_mutex_lock(&fields_lock);
    json_object_update(record, fields);
    pthread_mutex_unlock(&fields_lock);
}
