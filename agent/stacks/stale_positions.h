/*
 * C2 inlines some calls late, above all those that box a number. It then goes on noting the last
 * such call as the position of every instruction that it makes, however far from that call. No
 * table says which position is the stale one, so it is told by where it recurs.
 */
#pragma once

#include <stdint.h>

/*
 * Signal-safe, for a `pc` in a frame of the calling thread. Returns `pc` unless its position is
 * stale, and then a later address in the same method, whose position is the likeliest to be true.
 */
uintptr_t stale_position_skip(uintptr_t pc);
