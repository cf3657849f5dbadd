/*
 * C2 inlines some calls late, above all those that box a number. It then goes on noting the last
 * such call as the position of every instruction that it makes, however far from that call. No
 * table says which position is the stale one, so it is told by where it recurs.
 */
#pragma once

#include "hotspot/scopes.h"

/*
 * Signal-safe. The innermost frame at any instruction of a compiled method. In place of a stale
 * position it gives a later one, which is the likeliest to be true.
 */
bool position_of_instruction(const struct blob *method, uintptr_t pc, struct position *position);
