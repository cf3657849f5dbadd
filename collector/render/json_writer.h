/*
 * Compact JSON, written as it is made. The writer places all punctuation, and keeps no stack, so a
 * document may have any size and depth. No control character is written raw.
 *
 * `key` names a member of an object. It is NULL for an element of an array and for the document.
 * Strings must be valid UTF-8. A failure to write shows in ferror().
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set the first field, or the first two. No other thread may use `out` meanwhile. */
struct json_writer {
    FILE *out;
    bool in_html;     /* Escapes "<", so that no string can end a script element. */
    bool after_value; /* The current object or array is not empty. */
};

void jw_object(struct json_writer *writer, const char *key);
void jw_end_object(struct json_writer *writer);
void jw_array(struct json_writer *writer, const char *key);
void jw_end_array(struct json_writer *writer);
/* Begins an object in an array, on a line of its own unless it is the first. */
void jw_row(struct json_writer *writer);
/* Ends the document's line. */
void jw_finish(struct json_writer *writer);

void jw_string(struct json_writer *writer, const char *key, const char *text);
void jw_unsigned(struct json_writer *writer, const char *key, uint64_t number);
void jw_signed(struct json_writer *writer, const char *key, int64_t number);
/* With 15 digits. The number must be finite. */
void jw_real(struct json_writer *writer, const char *key, double number);
void jw_bool(struct json_writer *writer, const char *key, bool value);
/* `text` is null, or a number that the caller has formatted. */
void jw_literal(struct json_writer *writer, const char *key, const char *text);
/* An object or an array of jansson's. Returns 0 or -ENOMEM. */
int jw_value(struct json_writer *writer, const char *key, const json_t *value);
/* The same, for the text that json_dumps() has made of it. */
void jw_encoded(struct json_writer *writer, const char *key, const char *text);

/* A whole document and the end of its line. Returns 0 or -ENOMEM. */
int print_json_line(FILE *out, const json_t *value);
