#include "ship/http.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CONNECT_TIMEOUT_S = 10,
    REQUEST_TIMEOUT_S = 30,
    POLL_MS = 100,
    MULTI_TRIES = 8
};

#define CURL_FUNCTIONS(X)   \
    X(global_init);         \
    X(easy_init);           \
    X(easy_cleanup);        \
    X(slist_free_all);      \
    X(multi_cleanup);       \
    X(easy_setopt);         \
    X(easy_getinfo);        \
    X(easy_strerror);       \
    X(getdate);             \
    X(slist_append);        \
    X(multi_init);          \
    X(multi_add_handle);    \
    X(multi_remove_handle); \
    X(multi_perform);       \
    X(multi_wait);          \
    X(multi_info_read)

static struct {
#define DECLARE(name) __typeof__(&curl_##name) name
    CURL_FUNCTIONS(DECLARE);
#undef DECLARE
    CURLMcode (*multi_wakeup)(CURLM *); /* NULL in a libcurl that has no wake-up sockets. */
} curl;

static char load_error[256];

struct http_client {
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    struct curl_slist authorization; /* Ours, not libcurl's. It leads on to `headers`. */
    char error[CURL_ERROR_SIZE];
};

static void *open_library(void)
{
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};
    for (size_t i = 0; i < JP_COUNT(names); i++) {
        void *library = dlopen(names[i], RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
        if (library) {
            load_error[0] = '\0';
            return library;
        }
        if (i == 0)
            (void)snprintf(load_error, sizeof(load_error), "libcurl is needed: %s", dlerror());
    }
    return NULL;
}

/* OpenSSL would otherwise free its state in exit(), under a thread that is still sending. */
static void keep_openssl_at_exit(void *library)
{
    const uint64_t openssl_init_no_atexit = 0x00080000;
    int (*init)(uint64_t, const void *) = dlsym(library, "OPENSSL_init_crypto");
    if (init)
        init(openssl_init_no_atexit, NULL);
}

static void load_curl(void)
{
    void *library = open_library();
    if (!library)
        return;
    bool complete = true;
#define RESOLVE(name) complete &= (curl.name = dlsym(library, "curl_" #name)) != NULL
    CURL_FUNCTIONS(RESOLVE);
#undef RESOLVE
    curl.multi_wakeup = dlsym(library, "curl_multi_wakeup");
    keep_openssl_at_exit(library);
    if (!complete || curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        (void)snprintf(load_error, sizeof(load_error), "libcurl is too old or failed to start");
}

static curl_socket_t open_socket(void *unused, curlsocktype purpose, struct curl_sockaddr *address)
{
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static size_t keep_reply(char *bytes, size_t size, size_t count, void *argument)
{
    struct http_reply *reply = argument;
    const size_t kept = JP_MIN(size * count, sizeof(reply->body) - 1 - reply->size);
    memcpy(reply->body + reply->size, bytes, kept);
    reply->size += kept;
    return size * count;
}

/* Retry-After holds seconds or a date. */
static size_t read_header(char *bytes, size_t size, size_t count, void *argument)
{
    static const char name[] = "Retry-After:";
    char line[128];
    (void)snprintf(line, sizeof(line), "%.*s", (int)JP_MIN(size * count, sizeof(line)), bytes);
    if (jp_starts_with_ignoring_case(line, name)) {
        const char *value = jp_trim(line + strlen(name));
        const int64_t seconds = value[strspn(value, "0123456789")]
                                    ? curl.getdate(value, NULL) - jp_epoch_millis() / 1000
                                    : strtoll(value, NULL, 10);
        ((struct attempt *)argument)->retry_after_s = JP_MAX(seconds, 0);
    }
    return size * count;
}

static bool configure(struct http_client *client, const char *url, const char *const *headers)
{
    /* Without this, libcurl waits for a go-ahead before it sends a large body. */
    struct curl_slist *list = curl.slist_append(NULL, "Expect:");
    for (; list && *headers; headers++)
        list = curl.slist_append(list, *headers);

    client->headers = list;
    CURL *easy = client->easy;
    curl.easy_setopt(easy, CURLOPT_HTTPHEADER, list);
    curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl.easy_setopt(easy, CURLOPT_TIMEOUT, (long)REQUEST_TIMEOUT_S);
    curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, client->error);
    curl.easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_reply);
    curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, read_header);
    return list && curl.easy_setopt(easy, CURLOPT_USERAGENT, "jvmpulse/" JP_VERSION) == CURLE_OK &&
           curl.easy_setopt(easy, CURLOPT_URL, url) == CURLE_OK;
}

/* libcurl itself verifies certificates and names, and reads the proxy variables. */
static bool secure(CURL *easy, const char *ca_file)
{
    /* Before 7.42.1, the default was to repeat our headers to a proxy, outside its tunnel. */
    curl.easy_setopt(easy, CURLOPT_HEADEROPT, (long)CURLHEADER_SEPARATE);
    curl.easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    if (!ca_file)
        return true;
    curl.easy_setopt(easy, CURLOPT_CAPATH, NULL);
    return curl.easy_setopt(easy, CURLOPT_CAINFO, ca_file) == CURLE_OK;
}

bool http_use_token(struct http_client *client, const char *token)
{
    char *line;
    if (asprintf(&line, "Authorization: Bearer %s", token) < 0)
        return false;
    free(client->authorization.data);
    client->authorization = (struct curl_slist){line, client->headers};
    curl.easy_setopt(client->easy, CURLOPT_HTTPHEADER, &client->authorization);
    return true;
}

/* -1 for what is not a socket. */
static int bytes_in_transit(int fd)
{
    int unread;
    int unsent;
    return ioctl(fd, SIOCOUTQ, &unsent) || ioctl(fd, SIOCINQ, &unread) ? -1 : unread + unsent;
}

/*
 * A multi handle makes a pair of wake-up sockets, which older libcurls let children inherit and
 * none reveals. They get the lowest free numbers, unless the application takes those first; so a
 * descriptor is marked only if a wake-up is seen to pass through it.
 */
static bool create_marked_multi(CURLM **multi)
{
    int pair[2];
    if (!curl.multi_wakeup || pipe2(pair, O_CLOEXEC) != 0) {
        *multi = curl.multi_init();
        return true;
    }
    close(pair[0]);
    close(pair[1]);
    *multi = curl.multi_init();
    return !*multi || (bytes_in_transit(pair[0]) == 0 && bytes_in_transit(pair[1]) == 0 &&
                       curl.multi_wakeup(*multi) == CURLM_OK && bytes_in_transit(pair[0]) == 1 &&
                       bytes_in_transit(pair[1]) > 0 && fcntl(pair[0], F_SETFD, FD_CLOEXEC) == 0 &&
                       fcntl(pair[1], F_SETFD, FD_CLOEXEC) == 0);
}

/* With a libcurl that uses no such sockets, every try fails, and the last handle will do. */
static CURLM *create_multi(void)
{
    CURLM *multi;
    for (int tries = 1; !create_marked_multi(&multi) && tries < MULTI_TRIES; tries++)
        curl.multi_cleanup(multi);
    return multi;
}

void http_close(struct http_client *client)
{
    if (!client)
        return;
    curl.easy_cleanup(client->easy);
    if (client->multi)
        curl.multi_cleanup(client->multi);
    curl.slist_free_all(client->headers);
    free(client->authorization.data);
    free(client);
}

struct http_client *http_open(const char *url, const char *const *headers, const char *ca_file,
                              struct attempt *attempt)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_curl);
    if (load_error[0]) {
        attempt_explain(attempt, "%s", load_error);
        return NULL;
    }

    struct http_client *client = calloc(1, sizeof(*client));
    if (client) {
        client->multi = create_multi();
        client->easy = curl.easy_init();
        if (client->multi && client->easy && configure(client, url, headers) &&
            secure(client->easy, ca_file))
            return client;
    }
    http_close(client);
    attempt_explain(attempt, "libcurl ran out of memory");
    return NULL;
}

/* Returns false at the exit deadline, after which libcurl's libraries may be shutting down. */
static bool run_transfer(struct http_client *client, const struct attempt *attempt)
{
    while (jp_monotonic_nanos() < *attempt->deadline) {
        int running = 0;
        if (curl.multi_perform(client->multi, &running) != CURLM_OK || running == 0)
            return true;
        int ready = 0;
        curl.multi_wait(client->multi, NULL, 0, POLL_MS, &ready);
        if (ready == 0) /* With no socket yet, as during a name lookup, that did not wait. */
            poll(NULL, 0, 2);
    }
    return false;
}

bool http_post(struct http_client *client, const void *body, size_t size, struct http_reply *reply,
               struct attempt *attempt)
{
    *reply = (struct http_reply){0};
    client->error[0] = '\0';
    curl.easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    curl.easy_setopt(client->easy, CURLOPT_POSTFIELDS, body);
    curl.easy_setopt(client->easy, CURLOPT_WRITEDATA, reply);
    curl.easy_setopt(client->easy, CURLOPT_HEADERDATA, attempt);
    curl.multi_add_handle(client->multi, client->easy);
    if (!run_transfer(client, attempt)) {
        attempt_explain(attempt, "no reply within flush_timeout");
        return false;
    }

    int more;
    const CURLMsg *message = curl.multi_info_read(client->multi, &more);
    const CURLcode result = message ? message->data.result : CURLE_FAILED_INIT;
    curl.easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &reply->status);
    curl.multi_remove_handle(client->multi, client->easy);
    if (result != CURLE_OK)
        attempt_explain(attempt, "%s", *client->error ? client->error : curl.easy_strerror(result));
    return result == CURLE_OK;
}

char *http_join(const char *base_url, const char *path)
{
    size_t length = strlen(base_url);
    while (length > 0 && base_url[length - 1] == '/')
        length--;
    char *url;
    return asprintf(&url, "%.*s%s", (int)length, base_url, path) < 0 ? NULL : url;
}

char *http_without_password(const char *url)
{
    const char *authority = strstr(url, "//") + 2;
    const char *at = memrchr(authority, '@', strcspn(authority, "/"));
    const char *host = at ? at + 1 : authority;
    char *shown;
    return asprintf(&shown, "%.*s%s", (int)(authority - url), url, host) < 0 ? NULL : shown;
}
