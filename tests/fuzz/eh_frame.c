/* Any bytes as .eh_frame_hdr followed by .eh_frame, asked about each function that they index. */
#include "common/input.h"
#include "stacks/native/cfi.h"

#include <string.h>

#define BASE UINT64_C(0x7f0000000000)
#define INDEX_START 12
#define INDEX_ROW 8
#define MAX_ROWS 12

static const uint8_t *tables;

static bool fetch(const struct source *source, uint64_t position, size_t size, void *out)
{
    memcpy(out, tables + (position - BASE), size);
    return true;
}

static void look_up(const struct source *source, uint64_t pc)
{
    struct cfi_entry entry;
    struct cfi_rule rule;
    if (!eh_frame_find(source, BASE, pc, &entry))
        return;
    REQUIRE(entry.function <= pc);
    if (cfi_rule_at(source, &entry, pc, &rule))
        REQUIRE(rule.cfa.base <= CFI_CFA && rule.pc.base <= CFI_CFA && rule.fp.base <= CFI_CFA);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    tables = bytes;
    const struct source source = {.fetch = fetch, .start = BASE, .end = BASE + size};
    int32_t start;
    for (uint64_t row = 0; row < MAX_ROWS; row++) {
        if (!source_read(&source, BASE + INDEX_START + row * INDEX_ROW, sizeof(start), &start))
            break;
        for (uint64_t offset = 1; offset <= 256; offset *= 4)
            look_up(&source, BASE + start + offset);
    }
    return 0;
}
