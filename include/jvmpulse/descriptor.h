/* The JVM's method descriptors, as Java writes them. */
#pragma once

#include "jvmpulse/buffer.h"

/* "int" for 'I', and so on. NULL for a letter that stands for no primitive type. */
const char *jp_primitive_name(char code);

/*
 * Appends the parameter types: "(I[Ljava/lang/String;)V" gives "(int,java.lang.String[])". What is
 * no descriptor is appended as it is.
 */
void jp_put_parameter_types(struct jp_buffer *out, const char *descriptor, size_t size);
