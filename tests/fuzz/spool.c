/* What an agent reads of an earlier one's files: a batch in the spool, and a cut gzip recording. */
#include "common/input.h"
#include "jvmpulse/util.h"
#include "ship/file.h"
#include "ship/spool_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* As spool_file.h lays it out. */
struct header {
    char magic[8];
    uint32_t records, profiles, flags, lean_size, lean_crc, size, crc, header_crc;
};

static int open_copy(const void *bytes, size_t size)
{
    const int fd = open(input_file(bytes, size), O_RDWR | O_APPEND | O_CLOEXEC);
    REQUIRE(fd >= 0);
    return fd;
}

/* A file that loses its profiles must still hold the rest. */
static void check_lean(int fd, const struct batch *whole)
{
    struct batch *lean = NULL;
    REQUIRE(spool_file_drop_profiles(fd, whole) == 0 && spool_file_read(fd, &lean) == 0);
    REQUIRE(lean->records == whole->records - whole->profiles && lean->profiles == 0);
    REQUIRE(lean->size == whole->lean_size && !memcmp(lean->body, whole->lean_body, lean->size));
    batch_destroy(lean);
}

static void read_batch(const void *bytes, size_t size)
{
    const int fd = open_copy(bytes, size);
    struct batch *batch = NULL;
    const int result = spool_file_read(fd, &batch);
    REQUIRE(result == 0 || result == -EBADMSG);
    if (result == 0) {
        REQUIRE(spool_file_size(batch) == (int64_t)size && batch->profiles <= batch->records);
        JP_AUTO_BUFFER struct jp_buffer text = {0};
        batch_inflate(batch, &text);
        if (batch->lean_size > 0)
            check_lean(fd, batch);
        batch_drop_profiles(batch);
        batch_destroy(batch);
    }
    close(fd);
}

/* Chance would never get an input past the checksums. */
static void read_with_true_checksums(const uint8_t *bytes, size_t size)
{
    struct header header;
    if (size < sizeof(header))
        return;
    memcpy(&header, bytes, sizeof(header));
    const uint8_t *bodies = bytes + sizeof(header);
    const uInt lean = (uInt)JP_MIN(header.lean_size, size - sizeof(header));
    header.lean_crc = (uint32_t)crc32(0, bodies, lean);
    header.crc = (uint32_t)crc32(0, bodies + lean, (uInt)(size - sizeof(header) - lean));
    header.header_crc = (uint32_t)crc32(0, (Bytef *)&header, offsetof(struct header, header_crc));
    JP_AUTO_FREE void *copy = memcpy(malloc(size), bytes, size);
    read_batch(memcpy(copy, &header, sizeof(header)), size);
}

static void mend_recording(const uint8_t *bytes, size_t size)
{
    const int fd = open_copy(bytes, size);
    REQUIRE(gzip_tail_mend(input_file(bytes, size), fd, (off_t)size) == 0);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_batch(bytes, size);
    read_with_true_checksums(bytes, size);
    mend_recording(bytes, size);
    return 0;
}
