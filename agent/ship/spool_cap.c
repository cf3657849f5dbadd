#include "ship/spool_cap.h"

#include "ship/spool_file.h"
#include "ship/spool_folder.h"
#include "support/files.h"
#include "support/status.h"

#include <endian.h>
#include <errno.h>

enum sacrifice {
    PROFILES,
    BATCHES,
    INTRODUCTIONS,
    SACRIFICES
};

static void count_loss(size_t records, size_t profiles)
{
    status_dropped("records", records);
    status_dropped("profiles", profiles);
    status_warn("the spool has reached the option disk; dropping its oldest profiles first");
}

static void shrink(int folder, const struct claim *claim, enum sacrifice what)
{
    struct batch batch;
    const int error = spool_file_describe(claim->fd, &batch);
    if (error == -EBADMSG)
        folder_remove_damaged(folder, claim);
    if (error || (what == PROFILES && batch.profiles == 0) ||
        (what == BATCHES && batch.introduces_process))
        return;

    if (what != PROFILES || batch.lean_size == 0) {
        if (folder_remove(folder, claim))
            count_loss(batch.records, batch.profiles);
    } else if (spool_file_drop_profiles(claim->fd, &batch) == 0) {
        count_loss(batch.profiles, batch.profiles);
    }
}

/* Returns the bytes freed. A file that somebody is sending is spared. */
static int64_t free_from(int folder, const struct spool_name *name, enum sacrifice what)
{
    struct claim *claim = folder_claim(folder, name);
    if (!claim)
        return 0;
    const int64_t before = folder_charge_of(folder, name);
    shrink(folder, claim, what);
    const int64_t after = folder_charge_of(folder, name);
    folder_release(claim);
    return before - after;
}

/* Returns the bytes in use, or negative errno. Frees an eighth more, so that it is called rarely.
 */
static int64_t shrink_to(int folder, int64_t limit)
{
    JP_AUTO_BUFFER struct jp_buffer listing = {0};
    const int error = folder_list(folder, &listing);
    if (error)
        return error;
    const struct spool_name *names = (const struct spool_name *)listing.data;
    const size_t count = listing.size / sizeof(*names);

    int64_t used = 0;
    for (size_t i = 0; i < count; i++)
        used += folder_charge_of(folder, &names[i]);
    for (enum sacrifice what = 0; what < SACRIFICES && used > limit; what++)
        for (size_t i = 0; i < count && used > limit - limit / 8; i++)
            used -= free_from(folder, &names[i], what);
    return used > limit ? -EDQUOT : used;
}

int spool_cap_reserve(int folder, int ledger, int64_t cap, int64_t size)
{
    uint64_t bound;
    const int64_t limit = cap - folder_charge(sizeof(bound)) - folder_charge(size);
    const bool fits =
        read_at(ledger, 0, sizeof(bound), &bound) == 0 && le64toh(bound) <= (uint64_t)limit;
    const int64_t used = fits ? (int64_t)le64toh(bound) : shrink_to(folder, limit);
    if (used < 0)
        return (int)used;
    bound = htole64((uint64_t)(used + folder_charge(size)));
    return write_all(ledger, &bound, sizeof(bound));
}
