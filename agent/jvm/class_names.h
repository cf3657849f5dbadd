/* Class names as frames show them. */
#pragma once

#define CLASS_NAME_SIZE 1024

/*
 * Turns a signature into `java.util.HashMap` or `byte[]`, cut to fit. A generated class loses the
 * parts that differ from one process to the next. A hidden class may be written as JVMTI or as
 * HotSpot itself does.
 */
void class_name(const char *signature, char name[CLASS_NAME_SIZE]);

/* The same for the name of a method that a generator of classes has made, in place. */
void drop_generated_method_parts(char *name);

/* Sets a function that class_name() applies last, in place, to a name with a digit, `$` or `_`. */
void class_names_set_simplifier(void (*function)(char *name));
