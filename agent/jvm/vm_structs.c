#include "jvm/vm_structs.h"

#include "jvm/jvm.h"

#include <stdio.h>
#include <string.h>

#define FLAG_ORIGIN_MASK 15

/* Companion variables such as gHotSpotVMStructEntryOffsetOffset give each table's layout. */
static int64_t layout(const char *table, const char *what)
{
    char symbol[96];
    snprintf(symbol, sizeof(symbol), "gHotSpotVM%sEntry%s", table, what);
    const int64_t *value = jvm_symbol(symbol);
    return value ? *value : -1;
}

static const char *text_at(const char *entry, int64_t offset)
{
    return *(const char *const *)(entry + offset);
}

/* The address of `column` in the row that has `name` under `key`, and `field` if that is given. */
static const void *find(const char *table, const char *key, const char *name, const char *field,
                        const char *column)
{
    char symbol[64];
    snprintf(symbol, sizeof(symbol), "gHotSpotVM%ss", table);
    const char *const *rows = jvm_symbol(symbol);
    const int64_t stride = layout(table, "ArrayStride");
    const int64_t name_at = layout(table, key);
    const int64_t field_at = field ? layout(table, "FieldNameOffset") : 0;
    const int64_t column_at = layout(table, column);
    if (!rows || !*rows || stride <= 0 || name_at < 0 || field_at < 0 || column_at < 0)
        return NULL;

    for (const char *row = *rows; text_at(row, name_at); row += stride)
        if (strcmp(text_at(row, name_at), name) == 0 &&
            (!field || strcmp(text_at(row, field_at), field) == 0))
            return row + column_at;
    return NULL;
}

int vm_offset(const char *type, const char *field)
{
    const uint64_t *offset = find("Struct", "TypeNameOffset", type, field, "OffsetOffset");
    return offset ? (int)*offset : -1;
}

void *vm_static(const char *type, const char *field)
{
    void *const *address = find("Struct", "TypeNameOffset", type, field, "AddressOffset");
    return address ? *address : NULL;
}

int vm_size(const char *type)
{
    const uint64_t *size = find("Type", "TypeNameOffset", type, NULL, "SizeOffset");
    return size ? (int)*size : -1;
}

void *vm_flag(const char *name, bool *is_default)
{
    const char *type = vm_size("JVMFlag") > 0 ? "JVMFlag" : "Flag";
    const char *const *flags = vm_static(type, "flags");
    const size_t *count = vm_static(type, "numFlags");
    const int size = vm_size(type);
    const int name_at = vm_offset(type, "_name");
    const int address_at = vm_offset(type, "_addr");
    const int origin_at = vm_offset(type, "_flags");
    if (!flags || !count || size <= 0 || name_at < 0 || address_at < 0 || origin_at < 0)
        return NULL;

    for (size_t i = 0; i < *count; i++) {
        const char *flag = *flags + i * size;
        if (text_at(flag, name_at) && strcmp(text_at(flag, name_at), name) == 0) {
            *is_default = (*(const int32_t *)(flag + origin_at) & FLAG_ORIGIN_MASK) == 0;
            return *(void *const *)(flag + address_at);
        }
    }
    return NULL;
}
