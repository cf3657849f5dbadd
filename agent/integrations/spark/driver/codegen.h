/* Spark: the operators that generated code stands for. The advice is JvmpulseSparkCode.java. */
#pragma once

#include "hooks/java_classes.h"
#include "settings/options.h"

/* The driver's advice asks it for a stage's operators. */
extern struct java_class spark_code_advice;

/* As the functions of struct profiler. They forget the notes that may no longer be true. */
void spark_code_start(JNIEnv *jni, const struct options *options);
void spark_code_tick(void);
