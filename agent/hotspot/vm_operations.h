/*
 * The latest operations for which the JVM stopped the world. They come from the ring of events that
 * HotSpot always keeps for its crash logs. That has room for 10 operations, or 5 on JDK 8. They
 * share it with handshakes, and up to JDK 11 with loaded classes and new threads.
 */
#pragma once

#include "hotspot/libjvm_data.h"

#include <jni.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define VM_OPERATION_NAME_SIZE 64

struct vm_operation {
    int64_t start_ns; /* Monotonic; just before the JVM began to stop its threads. */
    int64_t end_ns;   /* Just after it let them go, or 0 while the operation runs. */
    char name[VM_OPERATION_NAME_SIZE];
};

/* Once, on the window thread. It takes a few milliseconds. False if there is no such ring. */
bool vm_operations_find(JNIEnv *jni);

/*
 * Copies the last `capacity` operations that started at `from_ns` or later, oldest first, and
 * returns their number. It takes a microsecond or so, and waits for nothing.
 */
size_t vm_operations_read(int64_t from_ns, size_t capacity, struct vm_operation *out);

/* While an operation runs: the Java thread that has asked for it, or 0. Does not enter the JVM. */
pid_t vm_operations_requester(const struct libjvm_ranges *libjvm);
