/* Any file or POST body, plain or gzip, through each query. What a collector takes must read back.
 */
#include "common/ask.h"
#include "http/batch.h"
#include "jvmpulse/util.h"

#include <errno.h>

static bool is_accepted(struct input body)
{
    struct batch batch;
    struct jp_error error = {0};
    int result = batch_open(&batch, (const char *)body.bytes, body.size, &error);
    const struct store_record *record;
    while (result >= 0 && (result = batch.records.next(&batch.records, &record, &error)) > 0)
        REQUIRE(record->parsed.json);
    batch_close(&batch);
    REQUIRE(result == 0 || ((result == -EINVAL || result == -E2BIG) && error.text[0]));
    return result == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    JP_AUTO_FREE char *query = input_take(&input, '\n');
    const bool accepted = is_accepted(input);
    if (ask(query, (struct input){bytes, 0}, NULL) != 0)
        return 0;
    const int result = ask(query, input, NULL);
    REQUIRE(!accepted || result == 0 || result == -ENOTSUP || result == -E2BIG);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    return mutate_json_lines(bytes, size, capacity, ask_file_start(bytes, size), seed);
}
