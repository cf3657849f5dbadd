/* How the process was started, with secrets masked. */
#pragma once

#include <jansson.h>

/* Adds the fields of a ProcessInfo record. Runs no Java code, since the application is starting. */
void process_info_describe(json_t *record);
