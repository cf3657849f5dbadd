/*
 * ClickHouse's HTTP interface. Any thread may use a client at any time, also from inside a
 * statement's `read`. Functions that can fail return 0, or a negative errno with the cause in
 * `error`, which never holds the password.
 */
#pragma once

#include "jvmpulse/buffer.h"
#include "jvmpulse/formats/record.h"

#include <stdatomic.h>

#define CLICKHOUSE_PASSWORD_VARIABLE "JVMPULSE_STORE_PASSWORD"

struct clickhouse;

/* Lists of these end with a NULL name. */
struct clickhouse_value {
    const char *name;
    const char *value;
    bool literal; /* A parameter that is an array or tuple, built with clickhouse_put_quoted(). */
};

struct clickhouse_statement {
    const char *sql;
    /* What `{name:Type}` stands for. A server takes 128 KiB for each, and 1 MiB in all. */
    const struct clickhouse_value *parameters;
    const struct clickhouse_value *settings;
    /* The rows of a statement that ends in `FORMAT Name`. */
    const void *body;
    size_t body_size;
    /*
     * Gets the reply in pieces of any size. Anything but 0 ends the statement and is returned.
     * A statement can still fail after some pieces, but the server's error text is in none.
     */
    int (*read)(void *context, const char *bytes, size_t size, struct jp_error *error);
    void *context;
    const atomic_bool *cancelled; /* Once true, the statement fails soon with -ECANCELED. */
    const atomic_bool *abandoned; /* The same, for one query instead of the whole store. */
    int timeout_seconds;          /* How long the server may be silent; 0 means 30. */
    bool without_database;        /* For statements that run before the database exists. */
};

/*
 * Takes clickhouse[s]://[USER[:PASSWORD]@]HOST[:PORT]/DATABASE, and does not connect yet. Without
 * a password there, the variable above is used. `ca_file` replaces the system's authorities, and
 * may be NULL. A wrong address is -EINVAL.
 */
int clickhouse_open(const char *url, const char *ca_file, struct clickhouse **out,
                    struct jp_error *error);
void clickhouse_close(struct clickhouse *client);

/* Only letters, digits, '_' and '-', so it is safe between backquotes. */
const char *clickhouse_database(const struct clickhouse *client);
/* The address without credentials, for messages. */
const char *clickhouse_address(const struct clickhouse *client);

/*
 * The client's own failures are -ENOMEM, -ECANCELED and -EIO. After -EIO, a statement that writes
 * may or may not have taken effect.
 */
int clickhouse_run(struct clickhouse *client, const struct clickhouse_statement *statement,
                   struct jp_error *error);

/* Appends the whole reply to `out`, in place of calling `read`. */
int clickhouse_fetch(struct clickhouse *client, const struct clickhouse_statement *statement,
                     struct jp_buffer *out, struct jp_error *error);

/* ClickHouse's number for this thread's last failure, or 0 if the server did not send one. */
int clickhouse_last_code(void);
/* Whether this thread's last statement failed because ClickHouse did not answer it. */
bool clickhouse_was_unreachable(void);

/* Fails with -ENOTSUP if the server is too old, or as clickhouse_run() does. */
int clickhouse_check_version(struct clickhouse *client, struct jp_error *error);

/* Appends 'text', as an element of a literal parameter. */
void clickhouse_put_quoted(struct jp_buffer *out, const char *text);
