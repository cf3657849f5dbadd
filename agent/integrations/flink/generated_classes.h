/* The names of the classes that Flink SQL generates. */
#pragma once

/* Drops the counter, `$56` or `$i56`, before the name's end or the `$` of a nested class. */
void flink_simplify_class_name(char *name);
