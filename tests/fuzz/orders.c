/* The reply that an agent reads. What is accepted must mean the same when written out again. */
#include "jvmpulse/orders.h"

#include "common/input.h"

#include <string.h>

#define PROCESS "p1"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct jp_orders orders;
    if (!jp_orders_parse((const char *)bytes, size, PROCESS, &orders))
        return 0;
    jp_run_objection(&orders.run);
    for (size_t i = 0; i < orders.probes.count; i++)
        jp_probe_objection(orders.probes.patterns[i]);

    JP_AUTO_BUFFER struct jp_buffer text = {0};
    jp_orders_write(&orders, PROCESS, &text);
    struct jp_orders again;
    if (text.size >= JP_ORDERS_MAX_BYTES ||
        !jp_orders_parse(text.data, text.size, PROCESS, &again) ||
        memcmp(&orders, &again, sizeof(orders)) != 0) // NOLINT: parsing zeroes the padding.
        abort();
    return 0;
}
