/*
 * Memory for the report of a crash, when malloc() may be locked, corrupt or exhausted. What the C
 * library allocates for itself, as in opendir(), still comes from malloc().
 */
#pragma once

/* Sets addresses aside. They take no memory until they are used. */
void reserve_prepare(void);

/*
 * From now on the agent's threads allocate from the reserve, also within libcurl and OpenSSL, and
 * give nothing back to malloc(). Only for a process that is about to end.
 */
void reserve_open(void);
