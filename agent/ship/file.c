#include "ship/file.h"

#include "jvmpulse/ascii.h"
#include "support/files.h"
#include "support/status.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A gzip member that a killed writer left cut would make all that follows it unreadable. */

/* How each of the agent's members begins: deflate, no flags and no date. */
static const char opening[] = {'\x1f', '\x8b', 8, 0, 0, 0, 0, 0};

enum {
    FIRST_SPAN = 64 << 10,
    LONGEST_SPAN = 16 << 20,
    LONGEST_TEXT = 4 * BATCH_MAX_TEXT,
    NO_MEMBER = 1
};

static const char *last_member(const char *bytes, size_t size)
{
    const char *last = NULL;
    for (const char *at = bytes;
         (at = memmem(at, size - (size_t)(at - bytes), opening, sizeof(opening))); at++)
        last = at;
    return last;
}

static bool is_cut_opening(const char *bytes, size_t size)
{
    return size > 0 && size < sizeof(opening) && memcmp(bytes, opening, size) == 0;
}

static int replace_from(const char *path, int fd, off_t offset, const struct jp_buffer *text)
{
    const char *last_break = text->size > 0 ? memrchr(text->data, '\n', text->size) : NULL;
    JP_AUTO_BUFFER struct jp_buffer member = {0};
    if (last_break && jp_gzip(text->data, (size_t)(last_break + 1 - text->data), &member) != 0)
        return -ENOMEM;
    if (ftruncate(fd, offset) != 0)
        return -errno;
    status_warn("%s was cut off in mid-write; its whole records are kept", path);
    return write_all(fd, member.data, member.size);
}

/* Looks at the last `span` bytes. Returns 0, NO_MEMBER or negative errno. */
static int mend_span(const char *path, int fd, int reader, off_t size, size_t span)
{
    JP_AUTO_FREE char *bytes = malloc(span);
    const int error = bytes ? read_at(reader, size - (off_t)span, span, bytes) : -ENOMEM;
    if (error)
        return error;
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    const char *member = last_member(bytes, span);
    if (!member)
        return is_cut_opening(bytes, span) ? replace_from(path, fd, 0, &text) : NO_MEMBER;

    const size_t length = span - (size_t)(member - bytes);
    size_t extra = 0;
    const int result = gzip_inflate(member, length, LONGEST_TEXT, &text, &extra);
    if (result == -ENODATA)
        return replace_from(path, fd, size - (off_t)length, &text);
    if (result == 0 && is_cut_opening(member + length - extra, extra))
        return replace_from(path, fd, size - (off_t)extra, &(struct jp_buffer){0});
    return result == -ENOMEM ? result : 0;
}

int gzip_tail_mend(const char *path, int fd, off_t size)
{
    const int reader = size > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (reader < 0)
        return 0;
    int result = NO_MEMBER;
    for (off_t span = FIRST_SPAN; result == NO_MEMBER && span <= LONGEST_SPAN; span *= 4)
        result = mend_span(path, fd, reader, size, (size_t)JP_MIN(span, size));
    close(reader);
    return JP_MIN(result, 0);
}

/* Appending and rotating. */

#define GZIP_SUFFIX ".gz"

struct file {
    struct destination destination; /* Its address is the path. */
    char *older_path;
    bool compressed;
    int64_t part_bytes;
    struct stat left; /* The file after the last append, when its end was whole. */
    int stream;       /* Stdout, a pipe or a device, which stays open; else -1. */
};

/* A JVM that was killed while writing leaves half a line, which must not swallow the next. */
static bool ends_within_line(const char *path, off_t size)
{
    const int fd = size > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    char last;
    const bool torn = pread(fd, &last, 1, size - 1) == 1 && last != '\n';
    close(fd);
    return torn;
}

/* Returns -ESTALE once the file has been moved away, or another negative errno. */
static int rotate(const struct file *file)
{
    struct stat older;
    const bool had_older = stat(file->older_path, &older) == 0;
    if (rename(file->destination.address, file->older_path) != 0)
        return -errno;
    if (had_older)
        status_dropped("rotatedBytes", (uint64_t)older.st_size);
    return -ESTALE;
}

/* Updates `opened`. Reads nothing while this process is the only writer. */
static int mend_compressed(const struct file *file, int fd, struct stat *opened)
{
    if (opened->st_ino == file->left.st_ino && opened->st_size == file->left.st_size)
        return 0;
    const int error = gzip_tail_mend(file->destination.address, fd, opened->st_size);
    return error || fstat(fd, opened) == 0 ? error : -errno;
}

/* Appends all or nothing to a locked regular file. -ESTALE asks to open the path again. */
static int append(struct file *file, int fd, const char *bytes, size_t size)
{
    const char *path = file->destination.address;
    struct stat opened;
    struct stat named;
    if (fstat(fd, &opened) != 0)
        return -errno;
    if (lstat(path, &named) != 0)
        return -ESTALE;

    /* A link, such as /dev/stdout, is not ours to rename. */
    if (!S_ISLNK(named.st_mode)) {
        if (named.st_ino != opened.st_ino)
            return -ESTALE;
        if ((int64_t)size > file->part_bytes)
            return -E2BIG;
        if (opened.st_size + (int64_t)size > file->part_bytes)
            return rotate(file);
    }

    const bool torn = !file->compressed && ends_within_line(path, opened.st_size);
    int error = file->compressed ? mend_compressed(file, fd, &opened) : 0;
    if (error)
        return error;
    error = torn ? write_all(fd, "\n", 1) : 0;
    if (!error)
        error = write_all(fd, bytes, size);
    if (error && !S_ISLNK(named.st_mode) && ftruncate(fd, opened.st_size) != 0)
        status_warn("%s may hold a partly written record", path);
    if (!error)
        fstat(fd, &file->left);
    return error;
}

static int open_and_write(struct file *file, const char *bytes, size_t size)
{
    if (file->stream >= 0)
        return write_all(file->stream, bytes, size);

    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY;
    const int fd = open(file->destination.address, flags, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -errno;
    struct stat info;
    if (fstat(fd, &info) == 0 && !S_ISREG(info.st_mode)) {
        file->stream = fd;
        return write_all(fd, bytes, size);
    }

    /* Unlocked by name, as a forked child may hold a copy of the descriptor. */
    flock(fd, LOCK_EX);
    const int error = append(file, fd, bytes, size);
    flock(fd, LOCK_UN);
    close(fd);
    return error;
}

static int write_bytes(struct file *file, const char *bytes, size_t size)
{
    enum {
        MAX_REOPENS = 4
    };
    int error = -ESTALE;
    for (int i = 0; i < MAX_REOPENS && error == -ESTALE; i++)
        error = open_and_write(file, bytes, size);
    return error;
}

static int write_inflated(struct file *file, const struct batch *batch)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    const int error = batch_inflate(batch, &text);
    return error ? error : write_bytes(file, text.data, text.size);
}

static enum delivery store(struct destination *destination, const struct batch *batch,
                           struct attempt *attempt)
{
    struct file *file = (struct file *)destination;
    const int error = file->compressed ? write_bytes(file, batch->body, batch->size)
                                       : write_inflated(file, batch);
    if (error == 0)
        return DELIVERY_DONE;
    if (error == -E2BIG) {
        attempt_explain(attempt, "one batch is over half of the option disk");
        return DELIVERY_TOO_LARGE;
    }
    attempt_explain(attempt, "%s", strerror(-error));
    return DELIVERY_RETRY;
}

static void destroy(struct destination *destination)
{
    struct file *file = (struct file *)destination;
    if (file->stream >= 0 && file->stream != STDOUT_FILENO)
        close(file->stream);
    free(file->older_path);
    free(destination->address);
    free(file);
}

static void expand(const char *pattern, struct jp_buffer *path)
{
    for (const char *c = pattern; *c; c++) {
        if (c[0] == '%' && c[1] == 'p') {
            jp_buffer_put_decimal(path, (uint64_t)getpid());
            c++;
        } else {
            jp_buffer_append(path, c, 1);
            c += c[0] == '%' && c[1] == '%';
        }
    }
}

struct destination *file_destination(const char *pattern, int64_t disk_bytes)
{
    const bool is_stdout = strcmp(pattern, "-") == 0;
    struct jp_buffer path = {0};
    expand(is_stdout ? "stdout" : pattern, &path);

    const size_t suffix = strlen(GZIP_SUFFIX);
    const bool compressed =
        path.size > suffix && jp_equals_ignoring_case(path.data + path.size - suffix, GZIP_SUFFIX);
    struct jp_buffer older = {0};
    jp_buffer_append(&older, path.data, path.size - (compressed ? suffix : 0));
    jp_buffer_puts(&older, compressed ? ".1" GZIP_SUFFIX : ".1");

    struct file *file = path.failed || older.failed ? NULL : malloc(sizeof(*file));
    if (!file) {
        jp_buffer_free(&path);
        jp_buffer_free(&older);
        return NULL;
    }
    *file = (struct file){
        .destination = {.kind = "file", .address = path.data, .send = store, .destroy = destroy},
        .older_path = older.data,
        .compressed = compressed,
        .part_bytes = disk_bytes / 2,
        .stream = is_stdout ? STDOUT_FILENO : -1,
    };
    return &file->destination;
}
