/*
 * Masks passwords, tokens and keys before text reaches a log or a record. A secret is known by the
 * name in front of it or by its place in a URL, never by its looks. In doubt, more is masked.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SECRETS_MASK "***"

/*
 * One argument, option value or message, with the secrets in its `name=value` pairs, `--name value`
 * pairs, JSON members and URLs masked. The caller frees it. NULL when memory runs out.
 */
char *secrets_mask(const char *text);

/* The same for a value whose name stands apart: under a secret's name, all of it is masked. */
char *secrets_mask_value(const char *name, const char *value);

/* Masks arguments that each end in a NUL, as in /proc/PID/cmdline, and joins them with spaces. */
char *secrets_mask_arguments(const char *arguments, size_t size);
