#include "ship/spool_file.h"

#include "support/files.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define MAGIC "JPSPOOL1"

enum {
    INTRODUCES_PROCESS = 1
};

/* As on disk. */
struct header {
    char magic[sizeof(MAGIC) - 1];
    uint32_t records;
    uint32_t profiles;
    uint32_t flags;
    uint32_t lean_size;
    uint32_t lean_crc;
    uint32_t size;
    uint32_t crc;
    uint32_t header_crc;
};

static uint32_t stored(size_t number)
{
    return htole32((uint32_t)number);
}

static uint32_t checksum(const void *bytes, size_t size)
{
    return stored(crc32(0, bytes, (uInt)size));
}

int64_t spool_file_size(const struct batch *batch)
{
    return (int64_t)(sizeof(struct header) + batch->lean_size + batch->size);
}

int spool_file_write(int fd, const struct batch *batch)
{
    struct header header = {
        .records = stored(batch->records),
        .profiles = stored(batch->profiles),
        .flags = stored(batch->introduces_process ? INTRODUCES_PROCESS : 0),
        .lean_size = stored(batch->lean_size),
        .lean_crc = checksum(batch->lean_body, batch->lean_size),
        .size = stored(batch->size),
        .crc = checksum(batch->body, batch->size),
    };
    memcpy(header.magic, MAGIC, sizeof(header.magic));
    header.header_crc = checksum(&header, offsetof(struct header, header_crc));

    int error = write_all(fd, &header, sizeof(header));
    if (!error)
        error = write_all(fd, batch->lean_body, batch->lean_size);
    return error ? error : write_all(fd, batch->body, batch->size);
}

/* For a file that has lost its profiles, the lean body is described as the whole. */
static int read_header(int fd, struct header *header, struct batch *out)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return -EIO;
    const int error = read_at(fd, 0, sizeof(*header), header);
    if (error)
        return error == -ENODATA ? -EBADMSG : error;
    if (memcmp(header->magic, MAGIC, sizeof(header->magic)) != 0 ||
        header->header_crc != checksum(header, offsetof(struct header, header_crc)))
        return -EBADMSG;

    *out = (struct batch){
        .size = le32toh(header->size),
        .lean_size = le32toh(header->lean_size),
        .records = le32toh(header->records),
        .profiles = le32toh(header->profiles),
        .introduces_process = le32toh(header->flags) & INTRODUCES_PROCESS,
    };
    if (out->profiles > out->records || info.st_size > SPOOL_MAX_FILE)
        return -EBADMSG;
    if (out->lean_size > 0 && info.st_size == (off_t)(sizeof(*header) + out->lean_size)) {
        header->crc = header->lean_crc;
        header->lean_crc = checksum(NULL, 0);
        out->size = out->lean_size;
        out->lean_size = 0;
        out->records -= out->profiles;
        out->profiles = 0;
    }
    return out->size > 0 && info.st_size == spool_file_size(out) ? 0 : -EBADMSG;
}

int spool_file_describe(int fd, struct batch *out)
{
    struct header header;
    return read_header(fd, &header, out);
}

int spool_file_read(int fd, struct batch **out)
{
    struct header header;
    struct batch batch;
    int error = read_header(fd, &header, &batch);
    if (error)
        return error;
    JP_AUTO_FREE char *bodies = malloc(batch.lean_size + batch.size);
    error = bodies ? read_at(fd, sizeof(header), batch.lean_size + batch.size, bodies) : -ENOMEM;
    if (error)
        return error;

    batch.lean_body = batch.lean_size > 0 ? bodies : NULL;
    batch.body = bodies + batch.lean_size;
    if (checksum(batch.lean_body, batch.lean_size) != header.lean_crc ||
        checksum(batch.body, batch.size) != header.crc)
        return -EBADMSG;
    *out = batch_copy(&batch);
    return *out ? 0 : -ENOMEM;
}

int spool_file_drop_profiles(int fd, const struct batch *described)
{
    return ftruncate(fd, (off_t)(sizeof(struct header) + described->lean_size)) ? -errno : 0;
}
