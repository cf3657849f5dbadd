#include "profilers/methods/refusals.h"

#include "jvmpulse/text.h"
#include "support/cost.h"
#include "support/status.h"

#include <pthread.h>
#include <string.h>

/* Every status repeats the list, so it is bounded in bytes too. */
enum {
    MAX_LISTED = 1000,
    MAX_LISTED_BYTES = 128 * 1024,
    MAX_WARNED = 16
};

struct refusal {
    char *method;
    const char *reason;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct refusal listed[MAX_LISTED];
static size_t listed_count;
static size_t listed_bytes;

static bool is_listed(const char *method)
{
    for (size_t i = 0; i < listed_count; i++)
        if (strcmp(listed[i].method, method) == 0)
            return true;
    return false;
}

static bool list(const char *method, const char *reason)
{
    const size_t size = strlen(method) + 1;
    const bool fits = listed_count < MAX_LISTED && listed_bytes + size <= MAX_LISTED_BYTES;
    char *copy = fits ? strdup(method) : NULL;
    if (!copy)
        return false;
    listed[listed_count++] = (struct refusal){copy, reason};
    listed_bytes += size;
    cost_add_memory((int64_t)size);
    return true;
}

void refusals_add(const char *method, const char *reason)
{
    pthread_mutex_lock(&mutex);
    const bool known = is_listed(method);
    const bool warn = !known && list(method, reason) && listed_count <= MAX_WARNED;
    pthread_mutex_unlock(&mutex);
    if (!known)
        status_dropped("untimedMethods", 1);
    if (warn)
        status_warn("%s is not timed: %s", method, reason);
}

json_t *refusals_describe(void)
{
    json_t *refusals = json_array();
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < listed_count; i++)
        json_array_append_new(refusals,
                              json_pack("{so ss}", "method", jp_json_cstring(listed[i].method),
                                        "reason", listed[i].reason));
    pthread_mutex_unlock(&mutex);
    return refusals;
}
