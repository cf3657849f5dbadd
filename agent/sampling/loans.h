/*
 * Who has the connections of a pool. A connection may outlast its borrower's call, and even the
 * thread, so the stack is taken when it is borrowed.
 *
 * Pools and connections go by ids that are not 0, such as their identity hashes.
 */
#pragma once

#include "sampling/sighting.h"

/* Switching off forgets all loans, since their ends will not be seen. */
void loans_follow(bool on);

/* In a native method that advice has called: the thread has got a connection. */
void loan_begin(JNIEnv *jni, uint32_t pool, uint32_t connection, int64_t now);
/* On any thread. Does nothing if the connection is not known as lent. */
void loan_end(uint32_t pool, uint32_t connection);

/*
 * The borrower of one of the pool's `connections`, or none if that is not known. Successive values
 * of `turn` go round them all.
 */
struct sighting loan_at(uint32_t pool, uint32_t connections, uint32_t turn);
