/*
 * Each timer counts as a queued signal against RLIMIT_SIGPENDING, and that count is shared by all
 * processes of the user. Agents take none that would bring it above half of the limit.
 */
#pragma once

#include <stdbool.h>

/* Whether one more timer may be made. True if the kernel does not tell the user's count. */
bool timer_quota_take(void);

/* After a timer is deleted, so that the next thread can have its place at once. */
void timer_quota_return(void);
