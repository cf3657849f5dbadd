/*
 * Keeps a spool's folder under its cap. The ledger holds, as a little-endian 64-bit number, a bound
 * on the bytes in use. It rises before each write, so a killed writer cannot make it too low, and
 * the files are measured only when it reaches the cap.
 */
#pragma once

#include <stdint.h>

/*
 * Books room for a file of `size` bytes. To make it, drops and counts the oldest profiles, then the
 * oldest batches, and last those that introduce a process. Returns 0 or negative errno.
 */
int spool_cap_reserve(int folder, int ledger, int64_t cap, int64_t size);
