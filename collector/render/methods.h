#pragma once

#include "query/methods.h"
#include "render/json_writer.h"

/* The array of the methods query's JSON, as part of another document. NULL gives an empty one. */
void write_methods(struct json_writer *json, const char *key, const struct methods *methods);
