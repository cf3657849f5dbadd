/* The names of the routines that the JVM generates, such as jbyte_arraycopy. */
#pragma once

#include <stdint.h>

/* Listens from the JVM's start. Does nothing after an attach, when that has crashed JVMs. */
void stub_names_load(void);

/* The narrowest name that is known for `pc`. It lasts as long as the JVM. */
const char *stub_name(uintptr_t pc);
