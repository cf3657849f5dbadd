/* The counters behind jmm.h, the interface between libjvm and the java.management module. */
#pragma once

#include <jni.h>
#include <stdint.h>

enum jmm_attribute {
    JMM_THREAD_TOTAL_COUNT = 3,
    JMM_THREAD_LIVE_COUNT = 4,
    JMM_THREAD_PEAK_COUNT = 5,
    JMM_JVM_UPTIME_MS = 11,
    JMM_OS_PROCESS_ID = 201
};

/* For the window thread. Runs no Java code. Returns -1 if this JVM's interface is unknown. */
int64_t management_read(JNIEnv *jni, enum jmm_attribute attribute);
