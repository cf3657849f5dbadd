/* The layout of .eh_frame_hdr and .eh_frame, as the Linux Standard Base gives it. */
#include "stacks/native/cfi.h"

/* Keeps a damaged length from holding a handler up. */
#define MAX_ENTRY_SIZE 65536

enum pointer_encoding {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT_MASK = 0x0f,
    POINTER_FROM_HERE = 0x10,
    POINTER_FROM_HEADER = 0x30,
};

struct index_row {
    int32_t function;
    int32_t entry;
};

struct augmentation {
    bool has_data;
    uint8_t pointer_encoding;
};

static uint64_t read_number(struct reader *in, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT_MASK) {
    case POINTER_ULEB:
        return reader_uleb(in);
    case POINTER_SLEB:
        return reader_sleb(in);
    case POINTER_U16:
        return reader_unsigned(in, 2);
    case POINTER_S16:
        return reader_signed(in, 2);
    case POINTER_U32:
        return reader_unsigned(in, 4);
    case POINTER_S32:
        return reader_signed(in, 4);
    case POINTER_NATIVE:
    case POINTER_U64:
    case POINTER_S64:
        return reader_unsigned(in, 8);
    default:
        in->failed = true;
        return 0;
    }
}

static uint64_t read_pointer(struct reader *in, uint8_t encoding)
{
    const int origin = encoding & ~POINTER_FORMAT_MASK;
    const uint64_t base = origin == POINTER_FROM_HERE ? in->at : 0;
    in->failed |= origin != 0 && origin != POINTER_FROM_HERE;
    return base + read_number(in, encoding);
}

/* The position of the last entry that begins at or before `pc`, or 0. */
static uint64_t search_index(const struct source *source, uint64_t header, uint64_t pc)
{
    struct reader in;
    reader_open(&in, source, header);
    const uint8_t version = reader_byte(&in);
    const uint8_t section_encoding = reader_byte(&in);
    const uint8_t count_encoding = reader_byte(&in);
    const uint8_t row_encoding = reader_byte(&in);
    read_number(&in, section_encoding);
    uint64_t high = (uint32_t)read_number(&in, count_encoding);
    if (in.failed || version != 1 || row_encoding != (POINTER_FROM_HEADER | POINTER_S32))
        return 0;

    uint64_t found = 0;
    for (uint64_t low = 0; low < high;) {
        const uint64_t middle = (low + high) / 2;
        struct index_row row;
        if (!source_read(source, in.at + middle * sizeof(row), sizeof(row), &row))
            return 0;
        if (header + row.function <= pc) {
            found = header + row.entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static void open_entry(struct reader *in, const struct source *source, uint64_t position)
{
    reader_open(in, source, position);
    const uint64_t size = reader_unsigned(in, 4);
    in->failed |= size > MAX_ENTRY_SIZE;
    reader_limit(in, size);
}

static void read_augmentation(struct reader *in, const char *letters, struct cfi_entry *entry,
                              struct augmentation *augmentation)
{
    const uint64_t size = reader_uleb(in);
    const uint64_t start = in->at;
    for (; *letters; letters++) {
        if (*letters == 'R')
            augmentation->pointer_encoding = reader_byte(in);
        else if (*letters == 'P')
            read_number(in, reader_byte(in));
        else if (*letters == 'L')
            reader_byte(in);
        else if (*letters == 'S')
            entry->is_signal_frame = true;
        else
            break;
    }
    reader_skip(in, size - (in->at - start));
}

static bool read_common_entry(const struct source *source, uint64_t position,
                              struct cfi_entry *entry, struct augmentation *augmentation)
{
    struct reader in;
    open_entry(&in, source, position);
    const uint64_t id = reader_unsigned(&in, 4);
    const uint8_t version = reader_byte(&in);
    char letters[16];
    reader_text(&in, sizeof(letters), letters);
    *augmentation = (struct augmentation){.has_data = letters[0] == 'z'};
    if (id != 0 || (version != 1 && version != 3) || (letters[0] && !augmentation->has_data))
        return false;

    entry->code_alignment = reader_uleb(&in);
    entry->data_alignment = reader_sleb(&in);
    entry->return_column = version == 1 ? reader_byte(&in) : reader_uleb(&in);
    entry->is_signal_frame = false;
    if (augmentation->has_data)
        read_augmentation(&in, letters + 1, entry, augmentation);
    entry->programs[0].start = in.at;
    entry->programs[0].end = in.end;
    return !in.failed;
}

bool eh_frame_find(const struct source *source, uint64_t header, uint64_t pc,
                   struct cfi_entry *entry)
{
    const uint64_t position = search_index(source, header, pc);
    if (!position)
        return false;
    struct reader in;
    open_entry(&in, source, position);
    const uint64_t here = in.at;
    const uint64_t common = here - reader_unsigned(&in, 4);
    struct augmentation augmentation;
    if (in.failed || !read_common_entry(source, common, entry, &augmentation))
        return false;

    entry->function = read_pointer(&in, augmentation.pointer_encoding);
    const uint64_t size = read_number(&in, augmentation.pointer_encoding);
    if (augmentation.has_data)
        reader_skip(&in, reader_uleb(&in));
    entry->programs[1].start = in.at;
    entry->programs[1].end = in.end;
    return !in.failed && pc >= entry->function && pc - entry->function < size;
}
