#include "ship/spool.h"

#include "jvm/identity.h"
#include "jvmpulse/clock.h"
#include "ship/spool_cap.h"
#include "ship/spool_file.h"
#include "support/status.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum {
    KEY_DIGITS = 16,
    /* Bounds the memory of a round. */
    MAX_ROUND = 1024
};

struct spool {
    char *path;
    int64_t cap;
    char writer[KEY_DIGITS + 1];
    char destination[KEY_DIGITS + 1];
    bool failing;
    bool write_failed;
    bool removal_failed;
    struct jp_buffer round; /* Of struct spool_name. */
    size_t visited;
};

/* See spool_folder.h. Only the threads that serve spools ever take it. */
static pthread_mutex_t one_call = PTHREAD_MUTEX_INITIALIZER;
static uint32_t next_serial;

/* FNV-1a of "KIND ADDRESS", less any slashes at the end, and AUDIENCE. Part of the format. */
static void make_key(const char *kind, const char *address, const char *audience, char *key)
{
    size_t length = strlen(address);
    while (length > 0 && address[length - 1] == '/')
        length--;
    const char *const parts[] = {kind, " ", address, audience ? audience : ""};
    const size_t lengths[] = {strlen(kind), 1, length, strlen(parts[3])};
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t part = 0; part < JP_COUNT(parts); part++)
        for (size_t i = 0; i < lengths[part]; i++)
            hash = (hash ^ (unsigned char)parts[part][i]) * UINT64_C(0x100000001b3);
    (void)snprintf(key, KEY_DIGITS + 1, "%016" PRIx64, hash);
}

struct spool *spool_create(const char *path, int64_t cap, const struct destination *destination)
{
    struct spool *spool = calloc(1, sizeof(*spool));
    if (spool)
        spool->path = strdup(path);
    if (!spool || !spool->path) {
        status_warn("cannot set up the spool: out of memory");
        free(spool);
        return NULL;
    }
    spool->cap = cap;
    make_key("process", identity_uuid(), NULL, spool->writer);
    make_key(destination->kind, destination->address, destination->audience, spool->destination);
    return spool;
}

void spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    jp_buffer_free(&spool->round);
    free(spool->path);
    free(spool);
}

static const char *explain(int error)
{
    if (error == -EPERM)
        return "its user folder or ledger belongs to another user, or others can write to it";
    return error == -EBUSY ? "another process keeps it locked" : strerror(-error);
}

static void report(struct spool *spool, int error)
{
    if (error)
        status_off("spool", "%s", explain(error));
    if (error && !spool->failing)
        log_line("cannot use the spool %s (%s); unsent records wait in memory", spool->path,
                 explain(error));
    if (!error && spool->failing) {
        status_on("spool");
        log_line("using the spool %s again", spool->path);
    }
    spool->failing = error != 0;
}

static int save_in(int folder, const struct spool *spool, const struct batch *batch,
                   struct claim **claim)
{
    const int ledger = folder_lock_ledger(folder);
    if (ledger < 0)
        return ledger;
    struct spool_name name;
    (void)snprintf(name.text, sizeof(name.text), "%013" PRIu64 "-%s-%08" PRIx32 "-%s" SPOOL_SUFFIX,
                   (uint64_t)jp_epoch_millis() % UINT64_C(10000000000000), spool->writer,
                   next_serial++ * BATCH_STREAMS + batch->stream, spool->destination);
    int error = spool_cap_reserve(folder, ledger, spool->cap, spool_file_size(batch));
    if (!error)
        error = folder_add(folder, &name, batch, claim);
    close(ledger);
    return error;
}

/* The folder is opened anew for each call, since a cleaner may remove it at any time. */
int spool_save(struct spool *spool, const struct batch *batch, struct claim **claim)
{
    if (spool_file_size(batch) > JP_MIN(spool->cap / 2, SPOOL_MAX_FILE)) {
        status_warn("a batch over half of the option disk, or 64 MiB, waits in memory, not in the "
                    "spool");
        return -E2BIG;
    }
    pthread_mutex_lock(&one_call);
    const int folder = folder_open(spool->path, true);
    const int error = folder < 0 ? folder : save_in(folder, spool, batch, claim);
    if (folder >= 0)
        close(folder);
    pthread_mutex_unlock(&one_call);
    spool->write_failed = error != 0;
    report(spool, error);
    return error;
}

void spool_rewind(struct spool *spool)
{
    jp_buffer_free(&spool->round);
    spool->visited = 0;
}

static unsigned stream_of(const char *name)
{
    return (unsigned)strtoul(name + SPOOL_STREAM_AT, NULL, 16) % BATCH_STREAMS;
}

/* Returns the paused streams that have files. */
static unsigned begin_round(int folder, struct spool *spool, unsigned paused)
{
    unsigned skipped = 0;
    spool_rewind(spool);
    JP_AUTO_BUFFER struct jp_buffer names = {0};
    folder_list(folder, &names);
    for (int own = 1; own >= 0; own--) {
        for (size_t at = 0; at < names.size; at += SPOOL_NAME_SIZE) {
            const char *name = names.data + at;
            if (memcmp(name + SPOOL_DESTINATION_AT, spool->destination, KEY_DIGITS) != 0 ||
                (memcmp(name + SPOOL_WRITER_AT, spool->writer, KEY_DIGITS) == 0) != own)
                continue;
            if (paused & 1U << stream_of(name))
                skipped |= 1U << stream_of(name);
            else if (spool->round.size / SPOOL_NAME_SIZE < MAX_ROUND)
                jp_buffer_append(&spool->round, name, SPOOL_NAME_SIZE);
        }
    }
    return skipped;
}

static struct batch *continue_round(int folder, struct spool *spool, unsigned paused,
                                    struct claim **out)
{
    const struct spool_name *names = (const struct spool_name *)spool->round.data;
    while (spool->visited < spool->round.size / sizeof(*names)) {
        const struct spool_name *name = &names[spool->visited++];
        const unsigned stream = stream_of(name->text);
        struct claim *claim = paused & 1U << stream ? NULL : folder_claim(folder, name);
        if (!claim)
            continue;
        struct batch *batch = NULL;
        const int error = spool_file_read(claim->fd, &batch);
        if (!error) {
            batch->stream = stream;
            *out = claim;
            return batch;
        }
        if (error == -EBADMSG)
            folder_remove_damaged(folder, claim);
        folder_release(claim);
    }
    return NULL;
}

struct batch *spool_load(struct spool *spool, unsigned paused, unsigned *skipped,
                         struct claim **claim)
{
    /* Else a file that cannot be removed would be sent over and over without a pause. */
    if (spool->removal_failed) {
        status_warn("cannot remove delivered batches from the spool %s", spool->path);
        spool->removal_failed = false;
        return NULL;
    }
    pthread_mutex_lock(&one_call);
    /* Creating it shows a wrong path at the start, and not first in an outage. */
    const int folder = folder_open(spool->path, true);
    struct batch *batch = NULL;
    if (folder >= 0) {
        batch = continue_round(folder, spool, paused, claim);
        if (!batch) {
            *skipped = begin_round(folder, spool, paused);
            batch = continue_round(folder, spool, paused, claim);
        }
        close(folder);
    }
    pthread_mutex_unlock(&one_call);
    /* That the folder opens does not show that a write would succeed. */
    if (folder < 0 || !spool->write_failed)
        report(spool, JP_MIN(folder, 0));
    return batch;
}

void spool_release(struct spool *spool, struct claim *claim)
{
    pthread_mutex_lock(&one_call);
    const int folder = claim->spent ? folder_open(spool->path, false) : -1;
    if (folder >= 0) {
        spool->removal_failed = !folder_remove(folder, claim);
        close(folder);
    }
    folder_release(claim);
    pthread_mutex_unlock(&one_call);
}
