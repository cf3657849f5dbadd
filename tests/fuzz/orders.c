/* The reply that an agent reads. What is accepted must mean the same when written out again. */
#include "jvmpulse/desired_state.h"

#include "common/input.h"

#include <string.h>

#define PROCESS "p1"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct jp_desired_state desired;
    if (!jp_desired_state_parse((const char *)bytes, size, PROCESS, &desired))
        return 0;
    jp_run_validate(&desired.run);
    for (size_t i = 0; i < desired.probes.count; i++)
        jp_probe_validate(desired.probes.patterns[i]);

    JP_AUTO_BUFFER struct jp_buffer text = {0};
    jp_desired_state_write(&desired, PROCESS, &text);
    struct jp_desired_state again;
    if (text.size >= JP_DESIRED_STATE_MAX_BYTES ||
        !jp_desired_state_parse(text.data, text.size, PROCESS, &again) ||
        memcmp(&desired, &again, sizeof(desired)) != 0) // NOLINT: parsing zeroes the padding.
        abort();
    return 0;
}
