/* Finds what the JVM has generated at an address. Reads only; takes none of the JVM's locks. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

#define CODE_HEAPS_MAX 4

enum blob_kind {
    BLOB_NONE,
    BLOB_METHOD,
    BLOB_INTERPRETER,
    BLOB_DISPATCH, /* Passes a call on, and builds no frame. */
    BLOB_STUB,
};

struct blob {
    enum blob_kind kind;
    const char *name; /* Lasts as long as the JVM. */
    uintptr_t begin;
    uintptr_t end;
    uintptr_t code;
    uintptr_t frame_complete; /* Where a method's prologue ends; 0 if unknown. */
    uintptr_t frame_bytes;    /* Including the return address. */
};

/* Offsets into HotSpot's structures, and the addresses that walks start from. */
struct code_layout {
    _Atomic bool ready;
    uintptr_t heaps[CODE_HEAPS_MAX];
    uintptr_t literals_begin, literals_end;
    int heap_memory, heap_segments, heap_segment_shift, space_low, space_high;
    int block_size, block_used;
    int blob_name, blob_size, blob_frame_words, blob_frame_complete;
    int blob_code_begin, blob_code_offset; /* A release has one or the other. */
    int nmethod_method, method_const, const_pool, const_number, pool_class, class_method_ids;
};

extern struct code_layout code_layout;

/* Once the JVM runs. False if its tables lack something; nothing is found then. */
bool code_cache_init(void);

/* Signal-safe, as are the following. Any value may be passed. */
bool code_cache_contains(uintptr_t pc);
struct blob code_cache_find(uintptr_t pc);

/* The method of a blob that the calling thread is running. May be NULL. */
jmethodID code_cache_method(const struct blob *blob);

/* The same for the address of HotSpot's Method, which must be 0 or in use. */
jmethodID method_id(uintptr_t method);
