/* Carries out a collector's orders on a thread of its own, which starts with the first of them. */
#pragma once

#include <stddef.h>

/* Takes the body of a reply, and waits for nothing. Ignores all but orders for this process. */
void orders_receive(const char *body, size_t size);
