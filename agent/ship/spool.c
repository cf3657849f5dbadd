/*
 * Many processes share a spool. Its files lie in DIR/user-UID, one for each batch, and are named
 * MILLIS-WRITER-SERIAL-DESTINATION.v1, so that names sort by age. MILLIS has 13 decimal digits;
 * WRITER, SERIAL and DESTINATION have 16, 8 and 16 hex digits. The last digit of SERIAL is the
 * batch's stream. Older agents put any digit there, which is harmless.
 *
 * Whoever sends or drops a file first claims it with a POSIX record lock. Such a lock dies with its
 * process, needs no process id, and, unlike flock(), does not pass to a forked child. It does not
 * keep one process's threads apart, so `files_lock` and the list `held` do that.
 */
#include "ship/spool.h"

#include "jvm/identity.h"
#include "jvmpulse/clock.h"
#include "ship/spool_file.h"
#include "support/files.h"
#include "support/status.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEDGER "ledger"
#define DRAFT "draft"
#define FILE_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)

enum {
    /* Where the parts of a name begin. */
    SPOOL_WRITER_AT = 14,
    SPOOL_STREAM_AT = 38,
    SPOOL_DESTINATION_AT = 40,
    SPOOL_SUFFIX_AT = 56,

    KEY_DIGITS = 16,
    BLOCK_BYTES = 4096,
    LEDGER_TRIES = 500,
    LEDGER_PAUSE_MS = 2,
    MAX_SCAN_FILES = 1024, /* Bounds the memory of a scan. */
};

/* What goes when the spool is full, in this order, and each from the oldest file on. */
enum eviction {
    EVICT_PROFILES,
    EVICT_BATCHES, /* Except those that hold ProcessInfo. */
    EVICT_ANY,
    EVICTIONS
};

struct spool {
    char *path;
    int64_t cap;
    char writer[KEY_DIGITS + 1];
    char destination[KEY_DIGITS + 1];
    bool failing;
    bool write_failed;
    bool removal_failed;
    struct jp_buffer scan; /* A struct spool_name for each file that the last scan found. */
    size_t visited;
};

/* Held for each use of any spool's files, and guards these two. Only spool writers take it. */
static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t next_serial;
/* This process's claims. Opening one of these files again, and closing it, would end the claim. */
static struct claim *held;

static bool is_ours_alone(const struct stat *info)
{
    return info->st_uid == geteuid() && !(info->st_mode & (S_IWGRP | S_IWOTH));
}

static bool is_trusted_file(const struct stat *info)
{
    return S_ISREG(info->st_mode) && is_ours_alone(info);
}

/*
 * Returns a descriptor or negative errno: -EPERM if others own the folder or can write to it. Only
 * the last part of the path needs that check, since all later access goes through the descriptor.
 */
static int open_folder(const char *path, bool create)
{
    JP_AUTO_BUFFER struct jp_buffer own = {0};
    jp_buffer_printf(&own, "%s/user-%u", path, (unsigned)geteuid());
    if (own.failed)
        return -ENOMEM;
    if (create && ((mkdir(path, S_IRWXU) && errno != EEXIST) ||
                   (mkdir(own.data, S_IRWXU) && errno != EEXIST)))
        return -errno;

    const int folder = open(own.data, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return -errno;
    struct stat info;
    if (fstat(folder, &info) == 0 && is_ours_alone(&info))
        return folder;
    close(folder);
    return -EPERM;
}

static bool is_batch_name(const char *name)
{
    return strspn(name, "0123456789abcdef-") == SPOOL_SUFFIX_AT &&
           strcmp(name + SPOOL_SUFFIX_AT, SPOOL_SUFFIX) == 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* Fills `names` with a struct spool_name for each file in this format, oldest first. */
static int list_files(int folder, struct jp_buffer *names)
{
    jp_buffer_free(names);
    const int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    DIR *entries = fdopendir(fd);
    if (!entries) {
        close(fd);
        return -ENOMEM;
    }
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (is_batch_name(entry->d_name))
            jp_buffer_append(names, entry->d_name, SPOOL_NAME_SIZE);
    closedir(entries);
    if (names->size > 0)
        qsort(names->data, names->size / SPOOL_NAME_SIZE, SPOOL_NAME_SIZE, by_name);
    return names->failed ? -ENOMEM : 0;
}

static int try_lock(int fd)
{
    if (fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET}) == 0)
        return 0;
    return errno == EACCES || errno == EAGAIN ? -EBUSY : -errno;
}

/* Takes over the descriptor. */
static struct claim *new_claim(int fd, const struct spool_name *name)
{
    struct claim *claim = malloc(sizeof(*claim));
    if (!claim) {
        close(fd);
        return NULL;
    }
    *claim = (struct claim){.name = *name, .fd = fd, .next_held = held};
    held = claim;
    return claim;
}

/* Files count in whole blocks, which also bounds their number. */
static int64_t charged_size(int64_t size)
{
    return (JP_MAX(size, 1) + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

/* The bytes that the file counts for under the cap; 0 if it is gone or not to be trusted. */
static int64_t charged_size_of(int folder, const struct spool_name *name)
{
    struct stat info;
    if (fstatat(folder, name->text, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return 0;
    if (is_trusted_file(&info))
        return charged_size(info.st_size);
    status_warn("ignoring files in the spool that are not plain files of this user's alone");
    return 0;
}

/* NULL if the file is gone, claimed already, or not to be trusted. */
static struct claim *claim_file(int folder, const struct spool_name *name)
{
    for (const struct claim *claim = held; claim; claim = claim->next_held)
        if (strcmp(claim->name.text, name->text) == 0)
            return NULL;
    const int fd = charged_size_of(folder, name) ? openat(folder, name->text, FILE_FLAGS) : -1;
    if (fd < 0)
        return NULL;
    /* The last holder may have removed it since it was opened. */
    struct stat info;
    if (try_lock(fd) == 0 && fstat(fd, &info) == 0 && info.st_nlink > 0 && is_trusted_file(&info))
        return new_claim(fd, name);
    close(fd);
    return NULL;
}

static void release_claim(struct claim *claim)
{
    struct claim **link = &held;
    while (*link != claim)
        link = &(*link)->next_held;
    *link = claim->next_held;
    close(claim->fd);
    free(claim);
}

static bool remove_file(int folder, const struct claim *claim)
{
    return unlinkat(folder, claim->name.text, 0) == 0 || errno == ENOENT;
}

static void remove_damaged_file(int folder, const struct claim *claim)
{
    if (!remove_file(folder, claim))
        return;
    status_dropped("spoolFiles", 1);
    status_warn("removing damaged files from the spool");
}

/* Writes a file that appears whole and claimed. Returns 0 or negative errno. Hold the ledger. */
static int add_file(int folder, const struct spool_name *name, const struct batch *batch,
                    struct claim **out)
{
    unlinkat(folder, DRAFT, 0); /* A writer was killed. */
    const int fd = openat(folder, DRAFT, FILE_FLAGS | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -errno;
    struct claim *claim = new_claim(fd, name);
    int error = claim ? try_lock(fd) : -ENOMEM;
    if (!error)
        error = spool_file_write(fd, batch);
    if (!error && renameat(folder, DRAFT, folder, name->text) != 0)
        error = -errno;
    if (!error) {
        *out = claim;
        return 0;
    }
    unlinkat(folder, DRAFT, 0);
    if (claim)
        release_claim(claim);
    return error;
}

/*
 * Returns a descriptor that locks the ledger until it is closed, or negative errno. Gives up after
 * a while, as the holder may be a stopped process.
 */
static int lock_ledger(int folder)
{
    const int fd = openat(folder, LEDGER, FILE_FLAGS | O_CREAT, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -errno;
    struct stat info;
    int error = fstat(fd, &info) == 0 && is_trusted_file(&info) ? try_lock(fd) : -EPERM;
    for (int i = 0; i < LEDGER_TRIES && error == -EBUSY; i++) {
        poll(NULL, 0, LEDGER_PAUSE_MS);
        error = try_lock(fd);
    }
    if (error)
        close(fd);
    return error ? error : fd;
}

static void count_loss(size_t records, size_t profiles)
{
    count_lost_records(records, profiles);
    status_warn("the spool has reached the option disk; dropping its oldest profiles first");
}

static void evict_claimed(int folder, const struct claim *claim, enum eviction what)
{
    struct batch batch;
    const int error = spool_file_describe(claim->fd, &batch);
    if (error == -EBADMSG)
        remove_damaged_file(folder, claim);
    if (error || (what == EVICT_PROFILES && batch.profiles == 0) ||
        (what == EVICT_BATCHES && batch.introduces_process))
        return;

    if (what != EVICT_PROFILES || batch.lean_size == 0) {
        if (remove_file(folder, claim))
            count_loss(batch.records, batch.profiles);
    } else if (spool_file_drop_profiles(claim->fd, &batch) == 0) {
        count_loss(batch.profiles, batch.profiles);
    }
}

/* Returns the bytes freed. A file that somebody is sending is spared. */
static int64_t evict(int folder, const struct spool_name *name, enum eviction what)
{
    struct claim *claim = claim_file(folder, name);
    if (!claim)
        return 0;
    const int64_t before = charged_size_of(folder, name);
    evict_claimed(folder, claim, what);
    const int64_t after = charged_size_of(folder, name);
    release_claim(claim);
    return before - after;
}

/* Returns the bytes in use, or negative errno. Frees an eighth more, so it is seldom needed. */
static int64_t shrink_to(int folder, int64_t limit)
{
    JP_AUTO_BUFFER struct jp_buffer listing = {0};
    const int error = list_files(folder, &listing);
    if (error)
        return error;
    const struct spool_name *names = (const struct spool_name *)listing.data;
    const size_t count = listing.size / sizeof(*names);

    int64_t used = 0;
    for (size_t i = 0; i < count; i++)
        used += charged_size_of(folder, &names[i]);
    for (enum eviction what = 0; what < EVICTIONS && used > limit; what++)
        for (size_t i = 0; i < count && used > limit - limit / 8; i++)
            used -= evict(folder, &names[i], what);
    return used > limit ? -EDQUOT : used;
}

/*
 * Reserves room under the cap for a file of `size` bytes. Returns 0 or negative errno.
 *
 * The ledger holds an upper bound on the bytes in use, as a little-endian 64-bit number. It rises
 * before each write, so a writer that is killed cannot leave it too low. Only when it reaches the
 * cap are the files measured, and evicted if need be.
 */
static int reserve_room(int folder, int ledger, int64_t cap, int64_t size)
{
    uint64_t bound;
    const int64_t limit = cap - charged_size(sizeof(bound)) - charged_size(size);
    const bool fits =
        read_at(ledger, 0, sizeof(bound), &bound) == 0 && le64toh(bound) <= (uint64_t)limit;
    const int64_t used = fits ? (int64_t)le64toh(bound) : shrink_to(folder, limit);
    if (used < 0)
        return (int)used;
    bound = htole64((uint64_t)(used + charged_size(size)));
    return write_all(ledger, &bound, sizeof(bound));
}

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
    jp_buffer_free(&spool->scan);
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
    const int ledger = lock_ledger(folder);
    if (ledger < 0)
        return ledger;
    struct spool_name name;
    (void)snprintf(name.text, sizeof(name.text), "%013" PRIu64 "-%s-%08" PRIx32 "-%s" SPOOL_SUFFIX,
                   (uint64_t)jp_epoch_millis() % UINT64_C(10000000000000), spool->writer,
                   next_serial++ * BATCH_STREAMS + batch->stream, spool->destination);
    int error = reserve_room(folder, ledger, spool->cap, spool_file_size(batch));
    if (!error)
        error = add_file(folder, &name, batch, claim);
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
    pthread_mutex_lock(&files_lock);
    const int folder = open_folder(spool->path, true);
    const int error = folder < 0 ? folder : save_in(folder, spool, batch, claim);
    if (folder >= 0)
        close(folder);
    pthread_mutex_unlock(&files_lock);
    spool->write_failed = error != 0;
    report(spool, error);
    return error;
}

void spool_rewind(struct spool *spool)
{
    jp_buffer_free(&spool->scan);
    spool->visited = 0;
}

static unsigned stream_of(const char *name)
{
    return (unsigned)strtoul(name + SPOOL_STREAM_AT, NULL, 16) % BATCH_STREAMS;
}

/* Returns the paused streams that have files. */
static unsigned begin_scan(int folder, struct spool *spool, unsigned paused)
{
    unsigned skipped = 0;
    spool_rewind(spool);
    JP_AUTO_BUFFER struct jp_buffer names = {0};
    list_files(folder, &names);
    for (int own = 1; own >= 0; own--) {
        for (size_t at = 0; at < names.size; at += SPOOL_NAME_SIZE) {
            const char *name = names.data + at;
            if (memcmp(name + SPOOL_DESTINATION_AT, spool->destination, KEY_DIGITS) != 0 ||
                (memcmp(name + SPOOL_WRITER_AT, spool->writer, KEY_DIGITS) == 0) != own)
                continue;
            if (paused & 1U << stream_of(name))
                skipped |= 1U << stream_of(name);
            else if (spool->scan.size / SPOOL_NAME_SIZE < MAX_SCAN_FILES)
                jp_buffer_append(&spool->scan, name, SPOOL_NAME_SIZE);
        }
    }
    return skipped;
}

static struct batch *continue_scan(int folder, struct spool *spool, unsigned paused,
                                   struct claim **out)
{
    const struct spool_name *names = (const struct spool_name *)spool->scan.data;
    while (spool->visited < spool->scan.size / sizeof(*names)) {
        const struct spool_name *name = &names[spool->visited++];
        const unsigned stream = stream_of(name->text);
        struct claim *claim = paused & 1U << stream ? NULL : claim_file(folder, name);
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
            remove_damaged_file(folder, claim);
        release_claim(claim);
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
    pthread_mutex_lock(&files_lock);
    /* Creating it shows a wrong path at the start, and not first in an outage. */
    const int folder = open_folder(spool->path, true);
    struct batch *batch = NULL;
    if (folder >= 0) {
        batch = continue_scan(folder, spool, paused, claim);
        if (!batch) {
            *skipped = begin_scan(folder, spool, paused);
            batch = continue_scan(folder, spool, paused, claim);
        }
        close(folder);
    }
    pthread_mutex_unlock(&files_lock);
    /* That the folder opens does not show that a write would succeed. */
    if (folder < 0 || !spool->write_failed)
        report(spool, JP_MIN(folder, 0));
    return batch;
}

void spool_release(struct spool *spool, struct claim *claim)
{
    pthread_mutex_lock(&files_lock);
    const int folder = claim->remove_file ? open_folder(spool->path, false) : -1;
    if (folder >= 0) {
        spool->removal_failed = !remove_file(folder, claim);
        close(folder);
    }
    release_claim(claim);
    pthread_mutex_unlock(&files_lock);
}
