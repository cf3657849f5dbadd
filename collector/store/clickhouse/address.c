#include "address.h"

#include "client.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>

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
    return endpoint.failed || shown.failed ? jp_fail(error, -ENOMEM, "out of memory") : 0;
}

int clickhouse_address_parse(const char *url, struct clickhouse_address *out,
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

void clickhouse_address_free(struct clickhouse_address *address)
{
    free(address->endpoint);
    free(address->shown);
    free(address->database);
    free(address->user);
    free(address->password);
}
