/* The native half of JvmpulseMember.java, through which advice reads a framework's objects. */
#pragma once

#include "hooks/java_classes.h"

/* Any advice needs it. */
extern struct java_class member_class;

/* `listener` is told the name of a hook set whose advice missed a member, and which one. */
void members_on_missing(void (*listener)(const char *set, const char *problem));
