/*
 * Tells when one of G1's humongous objects has been collected, with no reference to it.
 *
 * G1 frees a dead humongous array in the next young collection, unless a weak reference points to
 * it: then it waits for a marking cycle, and the heap fills up. But such an object begins a region
 * and stays there, and regions are freed only in pauses. So its region tells of its fate.
 */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

struct humongous {
    uint32_t ticket; /* 0 for none. */
    uint32_t region;
    uint32_t moves; /* How many objects had moved when `region` was last found. */
};

/* After collections_follow(). False if the collector is G1 and its regions cannot be read. */
bool humongous_start(void);

/* In the callback for a new object. False if it is not humongous. */
bool humongous_watch(jobject object, int64_t size, struct humongous *out);

/* On any thread. It does not enter the JVM. */
bool humongous_is_collected(struct humongous *object);
