/* Any command with any parameters, on a sound recording. */
#include "common/ask.h"
#include "jvmpulse/util.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    JP_AUTO_FREE char *query = input_take(&input, '\n');
    ask(query, input, NULL);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    const size_t start = ask_file_start(bytes, size);
    return mutate_range(bytes, size, capacity, 0, start > 0 ? start - 1 : 0);
}
