#include "client.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/formats/record.h"

#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* The parts of a store's URL. */
struct clickhouse_address {
    char *endpoint; /* The HTTP URL. */
    char *shown;
    char *database;
    char *user; /* NULL, like the password, if there are no credentials. */
    char *password;
    bool uses_tls;
};

#define MAX_DATABASE_BYTES 128
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static int refuse(struct jp_error *error, const char *cause)
{
    return jp_fail(error, -EINVAL,
                   "the store must be clickhouse[s]://[USER[:PASSWORD]@]HOST[:PORT]/DATABASE: %s",
                   cause);
}

/* NULL if the URL has no such part. */
static char *copy_part(CURLU *url, CURLUPart part, unsigned flags)
{
    char *text = NULL;
    char *copy = curl_url_get(url, part, &text, flags) == CURLUE_OK ? strdup(text) : NULL;
    curl_free(text);
    return copy;
}

static char *database_in(const char *path)
{
    const char *name = path + 1;
    const size_t size = strspn(name, NAME_CHARACTERS);
    const bool ends = name[size] == '\0' || strcmp(name + size, "/") == 0;
    return ends && size > 0 && size <= MAX_DATABASE_BYTES ? strndup(name, size) : NULL;
}

static void take_credentials(CURLU *url, struct clickhouse_address *out)
{
    out->user = copy_part(url, CURLUPART_USER, CURLU_URLDECODE);
    out->password = copy_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
    const char *variable = getenv(CLICKHOUSE_PASSWORD_VARIABLE);
    if (!out->password && variable && *variable)
        out->password = strdup(variable);
    if (out->password && (!out->user || !*out->user)) {
        free(out->user);
        out->user = strdup("default");
    }
}

static int take_parts(CURLU *url, struct clickhouse_address *out, struct jp_error *error)
{
    JP_AUTO_FREE char *scheme = copy_part(url, CURLUPART_SCHEME, 0);
    JP_AUTO_FREE char *host = copy_part(url, CURLUPART_HOST, 0);
    JP_AUTO_FREE char *given_port = copy_part(url, CURLUPART_PORT, 0);
    JP_AUTO_FREE char *path = copy_part(url, CURLUPART_PATH, 0);
    JP_AUTO_FREE char *query = copy_part(url, CURLUPART_QUERY, 0);
    JP_AUTO_FREE char *fragment = copy_part(url, CURLUPART_FRAGMENT, 0);
    if (!scheme || !host || !path)
        return refuse(error, "it has no host");
    const bool tls = strcmp(scheme, "clickhouses") == 0;
    if (!tls && strcmp(scheme, "clickhouse") != 0)
        return refuse(error, "it has another scheme");
    if (query || fragment)
        return refuse(error, "it takes no '?' or '#'; in a password, write %3F and %23");
    out->database = database_in(path);
    if (!out->database)
        return refuse(error, "the database's name is 1 to 128 letters, digits, '_' or '-'");
    take_credentials(url, out);

    const char *default_port = tls ? "8443" : "8123";
    const char *port = given_port ? given_port : default_port;
    struct jp_buffer endpoint = {0};
    struct jp_buffer shown = {0};
    jp_buffer_printf(&endpoint, "%s://%s:%s/", tls ? "https" : "http", host, port);
    jp_buffer_printf(&shown, "%s://%s:%s/%s", scheme, host, port, out->database);
    out->endpoint = endpoint.data;
    out->shown = shown.data;
    out->uses_tls = tls;
    return endpoint.failed || shown.failed ? jp_fail(error, -ENOMEM, "out of memory") : 0;
}

/* Returns 0, -EINVAL or -ENOMEM. Free `out` in every case. Errors quote no part of the URL. */
static int clickhouse_address_parse(const char *url, struct clickhouse_address *out,
                                    struct jp_error *error)
{
    *out = (struct clickhouse_address){0};
    CURLU *parsed = curl_url();
    if (!parsed)
        return jp_fail(error, -ENOMEM, "out of memory");
    const int result =
        curl_url_set(parsed, CURLUPART_URL, url, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK
            ? take_parts(parsed, out, error)
            : refuse(error, "it is not a URL; percent-encode a password's special characters");
    curl_url_cleanup(parsed);
    return result;
}

static void clickhouse_address_free(struct clickhouse_address *address)
{
    free(address->endpoint);
    free(address->shown);
    free(address->database);
    free(address->user);
    free(address->password);
}

#define CONNECT_TIMEOUT_SECONDS 5L
#define DEFAULT_TIMEOUT_SECONDS 30
#define MAX_IDLE_CONNECTIONS 16
#define HTTP_OK 200

/*
 * A server that fails after it has sent 200 appends a message of up to 16 KiB, and then breaks the
 * connection. Keeping that much back until the end keeps the message out of the rows.
 */
#define HELD_BACK_BYTES ((size_t)17 * 1024)
#define EXCEPTION_MARK "__exception__"

/* Older servers end such a reply as if it were whole. */
#define OLDEST_YEAR 25
#define OLDEST_MONTH 3

struct clickhouse {
    struct clickhouse_address address;
    char *ca_file;
    struct curl_slist *headers;
    pthread_mutex_t lock;
    CURL *idle[MAX_IDLE_CONNECTIONS]; /* Each handle keeps its connection open. */
    size_t idle_count;
};

struct exchange {
    const struct clickhouse_statement *statement;
    CURL *curl;
    struct jp_buffer held;
    curl_off_t moved_bytes;
    int64_t moved_nanos;
    bool reader_failed;
    int result;
    struct jp_error *error;
};

static _Thread_local int last_code;
static _Thread_local bool unreachable;

int clickhouse_open(const char *url, const char *ca_file, struct clickhouse **out,
                    struct jp_error *error)
{
    if (ca_file && access(ca_file, R_OK) != 0)
        return jp_fail(error, -EINVAL, "cannot read %s: %s", ca_file, strerror(errno));
    struct clickhouse *client = calloc(1, sizeof *client);
    if (!client || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        free(client);
        return jp_fail(error, -ENOMEM, "cannot start libcurl");
    }
    pthread_mutex_init(&client->lock, NULL);
    client->ca_file = ca_file ? strdup(ca_file) : NULL;
    client->headers = curl_slist_append(NULL, "Content-Type: application/octet-stream");
    int result = clickhouse_address_parse(url, &client->address, error);
    if (result == 0 && ((ca_file && !client->ca_file) || !client->headers ||
                        !curl_slist_append(client->headers, "Expect:")))
        result = jp_fail(error, -ENOMEM, "out of memory");
    if (result == 0 && ca_file && !client->address.uses_tls)
        result = jp_fail(error, -EINVAL, "a CA file needs a store that starts with clickhouses://");
    if (result == 0)
        *out = client;
    else
        clickhouse_close(client);
    return result;
}

void clickhouse_close(struct clickhouse *client)
{
    if (!client)
        return;
    for (size_t i = 0; i < client->idle_count; i++)
        curl_easy_cleanup(client->idle[i]);
    curl_slist_free_all(client->headers);
    clickhouse_address_free(&client->address);
    pthread_mutex_destroy(&client->lock);
    free(client->ca_file);
    free(client);
    curl_global_cleanup();
}

const char *clickhouse_database(const struct clickhouse *client)
{
    return client->address.database;
}

const char *clickhouse_address(const struct clickhouse *client)
{
    return client->address.shown;
}

int clickhouse_last_code(void)
{
    return last_code;
}

bool clickhouse_was_unreachable(void)
{
    return unreachable;
}

static CURL *take_handle(struct clickhouse *client)
{
    pthread_mutex_lock(&client->lock);
    CURL *curl = client->idle_count > 0 ? client->idle[--client->idle_count] : NULL;
    pthread_mutex_unlock(&client->lock);
    return curl ? curl : curl_easy_init();
}

static void return_handle(struct clickhouse *client, CURL *curl)
{
    curl_easy_reset(curl);
    pthread_mutex_lock(&client->lock);
    const bool kept = client->idle_count < MAX_IDLE_CONNECTIONS;
    if (kept)
        client->idle[client->idle_count++] = curl;
    pthread_mutex_unlock(&client->lock);
    if (!kept)
        curl_easy_cleanup(curl);
}

/* The escapes of TabSeparated, in which the server reads a parameter. */
static void put_escaped(struct jp_buffer *out, const char *text)
{
    static const char special[] = "\\'\t\n\r";
    static const char letters[] = "\\'tnr";
    for (;;) {
        const size_t plain = strcspn(text, special);
        jp_buffer_append(out, text, plain);
        if (!text[plain])
            return;
        const char escape[] = {'\\', letters[strchr(special, text[plain]) - special]};
        jp_buffer_append(out, escape, sizeof escape);
        text += plain + 1;
    }
}

void clickhouse_put_quoted(struct jp_buffer *out, const char *text)
{
    jp_buffer_puts(out, "'");
    put_escaped(out, text);
    jp_buffer_puts(out, "'");
}

static void put_field(struct jp_buffer *url, const char *prefix, const char *name,
                      const char *value)
{
    char *encoded = value ? curl_easy_escape(NULL, value, 0) : NULL;
    url->failed |= !encoded;
    if (encoded)
        jp_buffer_printf(url, "&%s%s=%s", prefix, name, encoded);
    curl_free(encoded);
}

static void put_url(struct jp_buffer *url, const struct clickhouse *client,
                    const struct clickhouse_statement *statement)
{
    /* With no rows to wait for, the status can tell of every failure. */
    jp_buffer_printf(url, "%s?wait_end_of_query=%d", client->address.endpoint, !statement->read);
    if (!statement->without_database)
        put_field(url, "", "database", client->address.database);
    if (statement->body)
        put_field(url, "", "query", statement->sql);
    for (const struct clickhouse_value *it = statement->settings; it && it->name; it++)
        put_field(url, "", it->name, it->value);
    for (const struct clickhouse_value *it = statement->parameters; it && it->name; it++) {
        JP_AUTO_BUFFER struct jp_buffer escaped = {0};
        if (!it->literal)
            put_escaped(&escaped, it->value);
        url->failed |= escaped.failed;
        put_field(url, "param_", it->name, escaped.data ? escaped.data : it->value);
    }
}

static long status_of(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static void pass_on(struct exchange *self, size_t size)
{
    const struct clickhouse_statement *statement = self->statement;
    if (size == 0)
        return;
    if (statement->read)
        self->result = statement->read(statement->context, self->held.data, size, self->error);
    self->reader_failed = self->result != 0;
    self->held.size -= size;
    memmove(self->held.data, self->held.data + size, self->held.size + 1);
    self->moved_nanos = jp_monotonic_nanos(); /* A slow reader is not a silent server. */
}

static size_t on_body(char *bytes, size_t unit, size_t size, void *context)
{
    struct exchange *self = context;
    jp_buffer_append(&self->held, bytes, size);
    if (self->held.failed) {
        self->result = jp_fail(self->error, -ENOMEM, "out of memory");
    } else if (self->held.size >= 4 * HELD_BACK_BYTES) {
        if (status_of(self->curl) != HTTP_OK)
            return 0;
        pass_on(self, self->held.size - HELD_BACK_BYTES);
    }
    return self->result == 0 ? size : 0;
}

static int on_progress(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    struct exchange *self = context;
    const struct clickhouse_statement *statement = self->statement;
    const int seconds =
        statement->timeout_seconds > 0 ? statement->timeout_seconds : DEFAULT_TIMEOUT_SECONDS;
    const int64_t now = jp_monotonic_nanos();
    if (received + sent != self->moved_bytes) {
        self->moved_bytes = received + sent;
        self->moved_nanos = now;
    }
    if (self->result != 0)
        return 1;
    if ((statement->cancelled && atomic_load(statement->cancelled)) ||
        (statement->abandoned && atomic_load(statement->abandoned)))
        self->result = jp_fail(self->error, -ECANCELED, "the query was cancelled");
    else if (now - self->moved_nanos > seconds * JP_NANOS_PER_SECOND)
        self->result = jp_fail(self->error, -EIO, "ClickHouse was silent for %d s", seconds);
    return self->result != 0;
}

static void configure(const struct clickhouse *client, struct exchange *exchange)
{
    const struct clickhouse_statement *statement = exchange->statement;
    CURL *curl = exchange->curl;
    if (client->address.user) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, client->address.user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, client->address.password);
    }
    if (client->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, client->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, statement->body ? statement->body : statement->sql);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     (curl_off_t)(statement->body ? statement->body_size : strlen(statement->sql)));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "jvmpulse/" JP_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exchange);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

/* Reports the first line of the server's message. */
static int fail_with_message(struct exchange *self, char *message)
{
    static const char prefix[] = "Code: ";
    char *code = strstr(message, prefix);
    if (code) {
        message = code;
        last_code = (int)strtol(code + strlen(prefix), NULL, 10);
    }
    message[strcspn(message, "\r\n")] = '\0';
    for (char *c = message; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = ' ';
    if (code)
        return jp_fail(self->error, -EIO, "ClickHouse failed: %s", message);
    return jp_fail(self->error, -EIO, "the store answered %ld; is that ClickHouse's HTTP port? %s",
                   status_of(self->curl), message);
}

static int conclude(const struct clickhouse *client, struct exchange *self, CURLcode code,
                    const char *cause)
{
    if (self->result != 0)
        return self->result;
    const long status = status_of(self->curl);
    char nothing[] = "";
    if (status != 0 && status != HTTP_OK)
        return fail_with_message(self, self->held.data ? self->held.data : nothing);
    if (code == CURLE_OK) {
        pass_on(self, self->held.size);
        return self->result;
    }
    char *message = self->held.data ? memmem(self->held.data, self->held.size, EXCEPTION_MARK,
                                             strlen(EXCEPTION_MARK))
                                    : NULL;
    if (message)
        return fail_with_message(self, message);
    return jp_fail(self->error, -EIO, "%s %s: %s", status ? "lost" : "cannot reach",
                   client->address.shown, *cause ? cause : curl_easy_strerror(code));
}

int clickhouse_run(struct clickhouse *client, const struct clickhouse_statement *statement,
                   struct jp_error *error)
{
    last_code = 0;
    JP_AUTO_BUFFER struct jp_buffer url = {0};
    put_url(&url, client, statement);
    CURL *curl = url.failed ? NULL : take_handle(client);
    if (!curl)
        return jp_fail(error, -ENOMEM, "out of memory");

    struct exchange exchange = {
        .statement = statement, .curl = curl, .moved_nanos = jp_monotonic_nanos(), .error = error};
    char cause[CURL_ERROR_SIZE] = "";
    configure(client, &exchange);
    curl_easy_setopt(curl, CURLOPT_URL, url.data);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    const CURLcode code = curl_easy_perform(curl);
    const int result = conclude(client, &exchange, code, cause);
    unreachable = result == -EIO && last_code == 0 && !exchange.reader_failed;
    jp_buffer_free(&exchange.held);
    return_handle(client, curl);
    return result;
}

static int gather(void *buffer, const char *bytes, size_t size, struct jp_error *error)
{
    struct jp_buffer *out = buffer;
    jp_buffer_append(out, bytes, size);
    return out->failed ? jp_fail(error, -ENOMEM, "out of memory") : 0;
}

int clickhouse_fetch(struct clickhouse *client, const struct clickhouse_statement *statement,
                     struct jp_buffer *out, struct jp_error *error)
{
    struct clickhouse_statement gathering = *statement;
    gathering.read = gather;
    gathering.context = out;
    const int result = gather(out, "", 0, error);
    return result == 0 ? clickhouse_run(client, &gathering, error) : result;
}

int clickhouse_check_version(struct clickhouse *client, struct jp_error *error)
{
    const struct clickhouse_statement statement = {.sql = "SELECT version() FORMAT TabSeparated",
                                                   .without_database = true};
    JP_AUTO_BUFFER struct jp_buffer version = {0};
    const int result = clickhouse_fetch(client, &statement, &version, error);
    if (result != 0)
        return result;
    char *rest;
    const long year = strtol(version.data, &rest, 10);
    if (*rest != '.')
        return jp_fail(error, -ENOTSUP, "%s is not ClickHouse", client->address.shown);
    if (year > OLDEST_YEAR || (year == OLDEST_YEAR && strtol(rest + 1, NULL, 10) >= OLDEST_MONTH))
        return 0;
    return jp_fail(error, -ENOTSUP, "ClickHouse %.*s is too old; jvmpulse needs %d.%d or later",
                   (int)strspn(version.data, "0123456789."), version.data, OLDEST_YEAR,
                   OLDEST_MONTH);
}
