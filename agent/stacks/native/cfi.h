/* DWARF call frame information: how to get from an instruction to its function's caller. */
#pragma once

#include "stacks/native/reader.h"

enum cfi_base {
    CFI_UNKNOWN, /* Depends on a register that is not followed. */
    CFI_UNDEFINED,
    CFI_CONSTANT,
    CFI_SP,
    CFI_FP,
    CFI_CFA, /* The canonical frame address: the caller's stack pointer. */
};

/* base + offset or, if `loaded`, the word at that address + addend. */
struct cfi_value {
    int32_t offset;
    int16_t addend;
    uint8_t base;
    bool loaded;
};

/* The caller's registers. */
struct cfi_rule {
    struct cfi_value cfa;
    struct cfi_value pc;
    struct cfi_value fp;
};

/* A frame description entry, with what it inherits from its common information entry. */
struct cfi_entry {
    uint64_t function;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    bool is_signal_frame;
    struct {
        uint64_t start;
        uint64_t end;
    } programs[2]; /* The common one, then its own. */
};

/* Signal-safe. Finds the entry that covers `pc` through the .eh_frame_hdr at `header`. */
bool eh_frame_find(const struct source *source, uint64_t header, uint64_t pc,
                   struct cfi_entry *entry);

/* Signal-safe. False if the entry's programs are damaged. */
bool cfi_rule_at(const struct source *source, const struct cfi_entry *entry, uint64_t pc,
                 struct cfi_rule *rule);
