#include "ship/spool_folder.h"

#include "ship/spool_file.h"
#include "support/status.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEDGER "ledger"
#define DRAFT "draft"
#define FILE_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)

enum {
    LEDGER_TRIES = 500,
    LEDGER_PAUSE_MS = 2
};

/* Opening one of these files again, and closing it, would end the claim. */
static struct claim *held;

static bool is_ours_alone(const struct stat *info)
{
    return info->st_uid == geteuid() && !(info->st_mode & (S_IWGRP | S_IWOTH));
}

static bool is_trusted_file(const struct stat *info)
{
    return S_ISREG(info->st_mode) && is_ours_alone(info);
}

/* Only the last step needs a check: all else goes through the descriptor. */
int folder_open(const char *path, bool create)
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

int folder_list(int folder, struct jp_buffer *names)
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
static struct claim *hold(int fd, const struct spool_name *name)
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

int64_t folder_charge_of(int folder, const struct spool_name *name)
{
    struct stat info;
    if (fstatat(folder, name->text, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return 0;
    if (is_trusted_file(&info))
        return folder_charge(info.st_size);
    status_warn("ignoring files in the spool that are not plain files of this user's alone");
    return 0;
}

struct claim *folder_claim(int folder, const struct spool_name *name)
{
    for (const struct claim *claim = held; claim; claim = claim->next_held)
        if (strcmp(claim->name.text, name->text) == 0)
            return NULL;
    const int fd = folder_charge_of(folder, name) ? openat(folder, name->text, FILE_FLAGS) : -1;
    if (fd < 0)
        return NULL;
    /* The last holder may have removed it since it was opened. */
    struct stat info;
    if (try_lock(fd) == 0 && fstat(fd, &info) == 0 && info.st_nlink > 0 && is_trusted_file(&info))
        return hold(fd, name);
    close(fd);
    return NULL;
}

void folder_release(struct claim *claim)
{
    struct claim **link = &held;
    while (*link != claim)
        link = &(*link)->next_held;
    *link = claim->next_held;
    close(claim->fd);
    free(claim);
}

bool folder_remove(int folder, const struct claim *claim)
{
    return unlinkat(folder, claim->name.text, 0) == 0 || errno == ENOENT;
}

void folder_remove_damaged(int folder, const struct claim *claim)
{
    if (!folder_remove(folder, claim))
        return;
    status_dropped("spoolFiles", 1);
    status_warn("removing damaged files from the spool");
}

int folder_add(int folder, const struct spool_name *name, const struct batch *batch,
               struct claim **out)
{
    unlinkat(folder, DRAFT, 0); /* A writer was killed. */
    const int fd = openat(folder, DRAFT, FILE_FLAGS | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -errno;
    struct claim *claim = hold(fd, name);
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
        folder_release(claim);
    return error;
}

/* Gives up after a while, as the holder may be a stopped process. */
int folder_lock_ledger(int folder)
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
