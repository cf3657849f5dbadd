#include "support/random_id.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

int64_t random_id(struct jp_error *error)
{
    uint64_t bits = 0;
    if (getrandom(&bits, sizeof(bits), 0) < 0)
        return jp_fail(error, -EIO, "cannot choose an id: %s", strerror(errno));
    return (int64_t)(bits % INT64_MAX) + 1;
}
