/* Spark: the operators that generated code stands for. The advice is JvmpulseSparkCode.java. */
#pragma once

#include "hooks/java_classes.h"
#include "settings/options.h"

/* The driver's advice asks it for a stage's operators. */
extern struct java_class spark_code_advice;

/* For the hook sets of this folder. */
bool spark_hooks_are_wanted(const struct options *options);

/* On the window thread, now and then. */
void spark_code_tick(void);
