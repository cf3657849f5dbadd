#include "jvm/vm_structs.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define FLAG_ORIGIN_MASK 15

/* The rows of a table, and where each column lies in a row. */
static struct table {
    const char *rows; /* NULL if the JVM lacks the table. */
    int64_t stride;
    int64_t type;
    int64_t field;
    int64_t value; /* A field's offset, or a type's size. */
    int64_t address;
    int64_t field_type;
} fields, types;

/* Companion variables such as gHotSpotVMStructEntryOffsetOffset give each table's layout. */
static int64_t column(void *libjvm, const char *table, const char *what, bool *complete)
{
    char symbol[96];
    snprintf(symbol, sizeof(symbol), "gHotSpotVM%sEntry%s", table, what);
    const int64_t *value = dlsym(libjvm, symbol);
    *complete &= value != NULL;
    return value ? *value : 0;
}

void vm_structs_init(void *libjvm)
{
    const char *const *rows = dlsym(libjvm, "gHotSpotVMStructs");
    bool complete = rows != NULL;
    fields.stride = column(libjvm, "Struct", "ArrayStride", &complete);
    fields.type = column(libjvm, "Struct", "TypeNameOffset", &complete);
    fields.field = column(libjvm, "Struct", "FieldNameOffset", &complete);
    fields.value = column(libjvm, "Struct", "OffsetOffset", &complete);
    fields.address = column(libjvm, "Struct", "AddressOffset", &complete);
    fields.field_type = column(libjvm, "Struct", "TypeStringOffset", &complete);
    fields.rows = complete ? *rows : NULL;

    rows = dlsym(libjvm, "gHotSpotVMTypes");
    complete = rows != NULL;
    types.stride = column(libjvm, "Type", "ArrayStride", &complete);
    types.type = column(libjvm, "Type", "TypeNameOffset", &complete);
    types.value = column(libjvm, "Type", "SizeOffset", &complete);
    types.rows = complete ? *rows : NULL;
}

static const char *text_at(const char *entry, int64_t offset)
{
    return *(const char *const *)(entry + offset);
}

/* The row of the type, or of its field if that is given. A table ends with a row without a type. */
static const char *find(const struct table *table, const char *type, const char *field)
{
    for (const char *row = table->rows; row && text_at(row, table->type); row += table->stride) {
        const char *its_type = text_at(row, table->type);
        if (*its_type == *type && strcmp(its_type, type) == 0 &&
            (!field || strcmp(text_at(row, table->field), field) == 0))
            return row;
    }
    return NULL;
}

int vm_offset(const char *type, const char *field)
{
    const char *row = find(&fields, type, field);
    return row ? (int)*(const uint64_t *)(row + fields.value) : -1;
}

int vm_offset_and_size(const char *type, const char *field, int *size)
{
    const char *row = find(&fields, type, field);
    if (!row)
        return -1;
    const char *field_type = text_at(row, fields.field_type);
    *size = field_type && !strchr(field_type, '*') ? vm_size(field_type) : -1;
    if (*size <= 0)
        *size = sizeof(void *);
    return (int)*(const uint64_t *)(row + fields.value);
}

void *vm_static(const char *type, const char *field)
{
    const char *row = find(&fields, type, field);
    return row ? *(void *const *)(row + fields.address) : NULL;
}

int vm_size(const char *type)
{
    const char *row = find(&types, type, NULL);
    return row ? (int)*(const uint64_t *)(row + types.value) : -1;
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
