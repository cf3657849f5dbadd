#include "cli/remote.h"

#include "jvmpulse/buffer.h"
#include "jvmpulse/text.h"
#include "jvmpulse/tokens.h"
#include "query/names.h"
#include "query/run.h"
#include "support/message.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>

#define CONNECT_TIMEOUT_SECONDS 10L
#define SILENCE_TIMEOUT_SECONDS 300L
#define MAX_ERROR_BYTES 4096
#define HTTP_OK 200
#define HTTP_BAD_REQUEST 400
#define HTTP_UNAUTHORIZED 401
#define HTTP_UNAVAILABLE 503

struct reply {
    CURL *curl;
    FILE *out;
    struct jp_buffer error_body;
};

static const char *token_file;
static const char *ca_file;

int remote_flag_find(const char *name)
{
    static const struct option flags[] = {REMOTE_FLAGS};
    for (size_t i = 0; i < JP_COUNT(flags); i++)
        if (strcmp(name, flags[i].name) == 0)
            return flags[i].val;
    return 0;
}

bool remote_flag_take(int flag, const char *value)
{
    if (flag != REMOTE_FLAG_TOKEN_FILE && flag != REMOTE_FLAG_CA_FILE)
        return false;
    *(flag == REMOTE_FLAG_TOKEN_FILE ? &token_file : &ca_file) = value;
    return true;
}

bool is_url(const char *source)
{
    return strncasecmp(source, "http://", 7) == 0 || strncasecmp(source, "https://", 8) == 0;
}

static long status_of(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_body(char *bytes, size_t unit, size_t size, void *context)
{
    struct reply *reply = context;
    if (status_of(reply->curl) == HTTP_OK)
        return fwrite(bytes, 1, size, reply->out);
    jp_buffer_append(&reply->error_body, bytes, size);
    return reply->error_body.size <= MAX_ERROR_BYTES ? size : 0;
}

static size_t on_header(char *bytes, size_t unit, size_t size, void *context)
{
    static const char prefix[] = QUERY_NOTICE_HEADER ":";
    const size_t skipped = strlen(prefix);
    if (size > skipped && strncasecmp(bytes, prefix, skipped) == 0) {
        JP_AUTO_FREE char *notice = strndup(bytes + skipped, size - skipped);
        if (notice)
            print_message("%s", jp_trim(notice));
    }
    return size;
}

static void put_url(struct jp_buffer *url, CURL *curl, const char *base_url,
                    const struct remote_call *call)
{
    const struct query_parameter *parameters = call->parameters;
    size_t size = strlen(base_url);
    while (base_url[size - 1] == '/')
        size--;
    jp_buffer_printf(url, "%.*s/v1/%s", (int)size, base_url, call->route);
    for (size_t i = 0; i < call->parameter_count; i++) {
        char *value = curl_easy_escape(curl, parameters[i].value ? parameters[i].value : "1", 0);
        url->failed |= !value;
        if (value)
            jp_buffer_printf(url, "%c%s=%s", i == 0 ? '?' : '&', parameters[i].name, value);
        curl_free(value);
    }
}

static int fail_with_status(const struct reply *reply, long status, struct jp_error *error)
{
    const struct jp_buffer *body = &reply->error_body;
    json_auto_t *json = body->data ? json_loadb(body->data, body->size, 0, NULL) : NULL;
    const char *cause = jp_field_text(json, "error");
    /* Only the collector can tell a mistyped kind or key. It reads as it would for files. */
    if (status == HTTP_BAD_REQUEST && cause && names_is_failure(cause))
        return jp_fail(error, -EINVAL, "%s", cause);
    return jp_fail(error, status == HTTP_UNAVAILABLE ? -EAGAIN : -EIO,
                   "the server answered %ld: %s%s", status,
                   cause ? cause : "is this a collector's address?",
                   status == HTTP_UNAUTHORIZED ? "; see --token-file and " JP_TOKEN_VARIABLE : "");
}

static int present_token(CURL *curl, struct jp_error *error)
{
    const char *variable = getenv(JP_TOKEN_VARIABLE);
    if (!token_file && (!variable || !*variable))
        return 0;
    JP_AUTO_TOKENS struct jp_tokens tokens = {0};
    if (token_file ? !jp_tokens_read(token_file, &tokens) : !jp_tokens_parse(variable, &tokens))
        return jp_fail(error, -EACCES, "cannot take a token from %s: %s",
                       token_file ? token_file : JP_TOKEN_VARIABLE, tokens.problem);
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, tokens.items[0]);
    return 0;
}

static const char *advice_for(CURLcode code)
{
    if (code == CURLE_PEER_FAILED_VERIFICATION && !ca_file)
        return "; name a private authority's certificate with --ca-file";
    return code == CURLE_GOT_NOTHING ? "; if it serves TLS, use https://" : "";
}

static int fetch(struct reply *reply, const char *url, struct jp_error *error)
{
    char cause[CURL_ERROR_SIZE] = "";
    CURL *curl = reply->curl;
    if (present_token(curl, error) != 0)
        return -EACCES;
    if (ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "jvmpulse/" JP_VERSION);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SILENCE_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    const CURLcode code = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);

    const long status = status_of(curl);
    if (status != 0 && status != HTTP_OK)
        return fail_with_status(reply, status, error);
    if (fflush(reply->out) != 0 || ferror(reply->out))
        return jp_fail(error, -EIO, "cannot write the result: %s", strerror(errno));
    if (code != CURLE_OK)
        return jp_fail(error, -EIO, "cannot read from the collector: %s%s",
                       cause[0] ? cause : curl_easy_strerror(code), advice_for(code));
    return 0;
}

static int exchange(struct reply *reply, const char *base_url, const struct remote_call *call,
                    struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer url = {0};
    put_url(&url, reply->curl, base_url, call);
    JP_AUTO_FREE char *body = call->body ? json_dumps(call->body, JSON_COMPACT) : NULL;
    if (url.failed || (call->body && !body))
        return jp_fail(error, -ENOMEM, "out of memory");
    const struct jp_buffer *gzip = call->gzip_body;
    struct curl_slist *headers = curl_slist_append(NULL, gzip ? "Content-Type: application/gzip"
                                                              : "Content-Type: application/json");
    /* A collector refuses before it reads the body, and its reply is lost if one is under way. */
    if (gzip && headers)
        curl_slist_append(headers, "Expect: 100-continue");
    if (body || gzip) {
        curl_easy_setopt(reply->curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(reply->curl, CURLOPT_POSTFIELDS, gzip ? gzip->data : body);
        curl_easy_setopt(reply->curl, CURLOPT_POSTFIELDSIZE,
                         (long)(gzip ? gzip->size : strlen(body)));
    }
    const int result = fetch(reply, url.data, error);
    curl_slist_free_all(headers);
    return status_of(reply->curl) == HTTP_BAD_REQUEST ? -EINVAL : result;
}

int remote_send(const char *base_url, const struct remote_call *call, FILE *out,
                struct jp_error *error)
{
    struct reply reply = {.curl = curl_easy_init(), .out = out};
    const int result = reply.curl ? exchange(&reply, base_url, call, error)
                                  : jp_fail(error, -ENOMEM, "cannot start libcurl");
    jp_buffer_free(&reply.error_body);
    curl_easy_cleanup(reply.curl);
    return result;
}

int remote_json(const char *base_url, const struct remote_call *call, json_t **out,
                struct jp_error *error)
{
    JP_AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *body = open_memstream(&text, &size);
    if (!body)
        return jp_fail(error, -ENOMEM, "out of memory");
    const int result = remote_send(base_url, call, body, error);
    fclose(body);
    if (result != 0)
        return result;
    *out = json_loadb(text, size, 0, NULL);
    return *out ? 0 : jp_fail(error, -EIO, "the reply is not JSON; is this a collector's address?");
}
