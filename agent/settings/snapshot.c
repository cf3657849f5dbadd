#include "settings/snapshot.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t config_lock = PTHREAD_MUTEX_INITIALIZER;
static const struct options *current;
static _Atomic int64_t flush_timeout_ns;

void settings_lock(void)
{
    pthread_mutex_lock(&config_lock);
}

void settings_unlock(void)
{
    pthread_mutex_unlock(&config_lock);
}

const struct options *settings_current(void)
{
    return current;
}

const struct options *settings_local(void)
{
    return current && current->local ? current->local : current;
}

int64_t settings_flush_timeout_ns(void)
{
    return flush_timeout_ns;
}

const struct options *settings_load(const char *flag, int *problems)
{
    struct options *snapshot = malloc(sizeof(*snapshot));
    if (snapshot)
        *problems = options_load(flag, environ, snapshot);
    return snapshot;
}

static struct options *copy_with(const struct options *base, const char *overrides)
{
    struct options *snapshot = malloc(sizeof(*snapshot));
    if (snapshot && options_override(base, overrides, snapshot) == 0)
        return snapshot;
    settings_discard(snapshot);
    return NULL;
}

const struct options *settings_with_overrides(const struct options *base, const char *overrides)
{
    return copy_with(base, overrides);
}

const struct options *settings_with_remote_overrides(const char *overrides,
                                                     const struct jp_desired_state *desired)
{
    struct options *snapshot = copy_with(settings_local(), overrides);
    if (!snapshot)
        return NULL;
    snapshot->local = settings_local();
    memcpy(snapshot->run, desired->run.id, sizeof(snapshot->run));
    for (size_t i = 0; i < desired->probes.count; i++) {
        if (!options_add_method(snapshot, desired->probes.patterns[i])) {
            settings_discard(snapshot);
            return NULL;
        }
    }
    return snapshot;
}

void settings_publish(const struct options *next)
{
    const struct options *previous = current;
    current = next;
    flush_timeout_ns = next->flush_timeout_ns;
    if (previous)
        settings_discard(previous->local);
    settings_discard(previous);
}

void settings_discard(const struct options *snapshot)
{
    if (!snapshot || snapshot == current || snapshot == settings_local())
        return;
    struct options *owned = (struct options *)snapshot;
    options_free(owned);
    free(owned);
}
