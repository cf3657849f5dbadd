/* Keeps private values out of the texts that the agent takes from Spark. Needs no JVM. */
#pragma once

#include <stddef.h>

/* The most bytes of a description or call site that are sent. */
#define SPARK_TEXT_MAX 1024

/*
 * For a job's description or a call site: how many of its first bytes may be sent. That is all of
 * an ordinary text, up to SPARK_TEXT_MAX, and none of one that holds an SQL statement. Of Spark
 * Connect's plans, the paths of a file listing and a Synapse notebook's cell, only the fixed words
 * before them are left.
 */
size_t spark_text_public_size(const char *text);

/*
 * The same for the name of a plan's node or of an RDD's scope, which may go on with a table or a
 * path: `Scan parquet db.t` gives `Scan parquet`.
 */
size_t spark_operator_public_size(const char *name);
