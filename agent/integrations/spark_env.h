/*
 * Reads the running application's id and name out of Spark's SparkEnv. It initialises no class,
 * runs none of Spark's code and keeps none of its objects alive.
 */
#pragma once

#include "jvm/cluster.h"

#include <jni.h>

/* Tells whether an application runs and has its id. For one thread only. */
bool spark_env_read(JNIEnv *jni, cluster_text app_id, cluster_text app_name);
