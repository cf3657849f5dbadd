/* Class names as frames show them. */
#pragma once

#define CLASS_NAME_SIZE 1024

/*
 * Turns a JVMTI signature into `java.util.HashMap` or `byte[]`, cut to fit. A generated class
 * loses the numbers that differ from one process to the next.
 */
void class_name(const char *signature, char name[CLASS_NAME_SIZE]);
