/*
 * Where HotSpot keeps what the walker reads. layout.c has the one table that says which entry of
 * the JVM's own tables gives each value in which release.
 */
#pragma once

#include "arch/memory.h"

/* A member of one of HotSpot's structures. `size` is 0 if this release lacks it. */
struct vm_field {
    int32_t offset;
    int32_t size;
};

struct vm_layout {
    int release;

    /* Methods and their names. */
    struct vm_field method_const;
    struct vm_field const_pool, const_words, const_flags, const_code_size, const_name_index;
    struct vm_field pool_holder, pool_length;
    struct vm_field klass_name, klass_layout_helper;
    struct vm_field symbol_length, symbol_body, symbol_refcount;
    uintptr_t const_method_size, pool_size;

    /* The code cache. */
    uintptr_t code_heap, code_heaps;
    struct vm_field array_length, array_data;
    struct vm_field heap_memory, heap_segment_map, heap_segment_shift, space_low, space_high;
    struct vm_field block_used;
    uintptr_t block_size;
    struct vm_field blob_name, blob_size, blob_header_size, blob_frame_words, blob_frame_complete;
    struct vm_field blob_code_begin, blob_code_offset, blob_data_offset;
    struct vm_field blob_mutable_data, blob_relocation_size;
    struct vm_field upcall_frame_data;
    uintptr_t call_stub_return;

    /* The interpreter. */
    uintptr_t interpreter;
    struct vm_field queue_buffer, queue_end, codelet_size, codelet_description;

    /* Compiled methods. */
    struct vm_field nmethod_method, nmethod_compile_id, nmethod_original_pc;
    struct vm_field nmethod_deopt_begin, nmethod_deopt_offset;
    struct vm_field nmethod_mh_deopt_begin, nmethod_mh_deopt_offset;
    struct vm_field nmethod_immutable_data, nmethod_metadata_offset;
    struct vm_field nmethod_pcs_offset, nmethod_pcs_end, nmethod_scopes_begin,
        nmethod_scopes_offset;
    struct vm_field pc_desc_offset, pc_desc_scope;
    uintptr_t pc_desc_size;

    /* Threads. */
    struct vm_field thread_state, thread_anchor, thread_stack_base, thread_stack_size;
    struct vm_field thread_os_thread, thread_object, thread_object_handle, thread_current_handle,
        thread_vframe_array;
    struct vm_field os_thread_id, os_thread_state, vframe_array_frames;
    struct vm_field anchor_sp, anchor_fp, anchor_pc, wrapper_anchor;

    /* The heap. */
    uintptr_t heap, narrow_oop_base, narrow_oop_shift, mirror_klass_offset;
    struct vm_field heap_in_pause, heap_collections;

    /* Monitors. */
    struct vm_field thread_pending_monitor, thread_waiting_monitor, thread_owner_id;
    struct vm_field thread_lock_stack, lock_stack_top, lock_stack_base;
    struct vm_field monitor_owner, monitor_stack_locker, monitor_metadata, monitor_object;
    uintptr_t narrow_klass_base, narrow_klass_shift;
};

extern struct vm_layout vm;

/* The most objects on a thread's LockStack. */
#define LOCK_STACK_CAPACITY 8

/* Naming a method needs less of the tables than walking a stack does. */
enum layout_part {
    LAYOUT_METHODS,
    LAYOUT_FRAMES,
    LAYOUT_MONITORS,
};

/* Fills that part of `vm`. Returns NULL, or the entry that this JVM lacks. */
const char *layout_resolve(enum layout_part part);

/* The newest release of which the table knows something. */
#define LAYOUT_LAST_RELEASE 27

static inline bool vm_has(struct vm_field field)
{
    return field.size != 0;
}

/* Signal-safe, and under the guard. What cannot be read, or has no `base`, is 0. */
static inline uintptr_t vm_read(uintptr_t base, struct vm_field field)
{
    return base && vm_has(field) ? memory_unsigned(base + field.offset, field.size) : 0;
}

/* The same without the guard, for memory that the JVM never unmaps. */
static inline uintptr_t vm_read_mapped(uintptr_t base, struct vm_field field)
{
    const uintptr_t address = base + field.offset;
    switch (field.size) {
    case 0:
        return 0;
    case sizeof(uint8_t):
        return *(const volatile uint8_t *)address;
    case sizeof(uint16_t):
        return *(const volatile uint16_t *)address;
    case sizeof(uint32_t):
        return *(const volatile uint32_t *)address;
    default:
        return *(const volatile uintptr_t *)address;
    }
}

/*
 * Reads HotSpot's UNSIGNED5 from `*at`, and moves on: up to five bytes, each worth 64 times the one
 * before, of which one below 192 is the last. From JDK 20 on, no byte of it is 0.
 */
static inline uint32_t unsigned5_read(const uint8_t **at)
{
    const uint32_t excluded = vm.release >= 20;
    uint32_t number = 0;
    for (int i = 0; i < 5; i++) {
        const uint8_t byte = *(*at)++;
        number += (byte - excluded) << (6 * i);
        if (byte < 192)
            break;
    }
    return number;
}
