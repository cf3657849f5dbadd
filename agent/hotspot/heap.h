/*
 * Reads Java objects without entering the JVM, and so without waiting for a pause to end. The
 * garbage collector may move them meanwhile: whoever uses a value must check that it makes sense.
 */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* Where a compact object header has its class. */
#define COMPACT_KLASS_SHIFT 42

enum reference_form {
    REFERENCES_PLAIN,
    REFERENCES_COMPRESSED,
    REFERENCES_COLOURED, /* Generational ZGC's. */
};

extern enum reference_form heap_references;

/* Once, after layout_resolve(). */
void heap_init(void);

/* HotSpot's Klass behind a local reference to a class with this name, as in a class file; or 0. */
uintptr_t heap_klass_of(jclass class, const char *name);

/* Where an instance field lies in its objects. */
static inline uintptr_t heap_field_offset(jfieldID field)
{
    return (uintptr_t)field >> 2;
}

/* The rest is signal-safe. */

/* The object that a field refers to, or 0. */
uintptr_t heap_read_reference(uintptr_t object, uintptr_t offset);

/* The same for the slot of one of the JVM's own handles. */
uintptr_t heap_read_root(uintptr_t slot);

/* Whether the garbage collector has stopped the world. */
bool heap_in_pause(void);

/* Changes with every collection. */
uint32_t heap_collections(void);
