/* Parses records several times as fast as jansson, whose lexer takes a call for each byte. */
#pragma once

#include <jansson.h>

/* What json_loadb() without flags returns, with the same errors. */
json_t *jp_json_load(const char *text, size_t size, json_error_t *error);
