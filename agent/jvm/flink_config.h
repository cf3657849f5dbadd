/* Looks up plain values in Flink's configuration file, flat (flink-conf.yaml) or nested. */
#pragma once

#include <stddef.h>

/* Copies the last value of a dotted key, and leaves `value` alone if there is none. */
void flink_config_value(const char *text, const char *key, char *value, size_t size);
