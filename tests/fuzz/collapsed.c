/* Any collapsed stacks, in each format. An untidy copy of the file must hold the same stacks. */
#include "common/ask.h"
#include "jvmpulse/util.h"

#include <string.h>

#define ALL_STACKS "profile&format=collapsed"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    JP_AUTO_FREE char *query = input_take(&input, '\n');
    ask(query, input, NULL);

    JP_AUTO_BUFFER struct jp_buffer untidy = {0};
    if (!input_untidy(input, &untidy))
        return 0;
    JP_AUTO_BUFFER struct jp_buffer first = {0};
    JP_AUTO_BUFFER struct jp_buffer second = {0};
    const int result = ask(ALL_STACKS, input, &first);
    REQUIRE(ask(ALL_STACKS, (struct input){(uint8_t *)untidy.data, untidy.size}, &second) ==
            result);
    REQUIRE(first.size == second.size && (!first.size || strcmp(first.data, second.data) == 0));
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    return mutate_range(bytes, size, capacity, ask_file_start(bytes, size), size);
}
