#include "serve.h"

#include "cli/query_command.h"
#include "cli/serve_flags.h"
#include "http/server.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "kafka/kafka.h"
#include "store/clickhouse/client.h"
#include "store/store.h"
#include "support/message.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define OWN_READ_TOKEN_FILE "read-token"

struct secrets {
    struct keys keys;
    struct tls_identity tls;
};

static int report(int exit_code, const struct jp_error *error)
{
    print_message("%s", error->text);
    return exit_code;
}

/* Keeps the store within its limits until one of the signals arrives. */
static void tend(struct store *store, const sigset_t *stop_signals)
{
    bool failing = false;
    struct timespec pause;
    do {
        struct jp_error error;
        const int result = store_trim(store, &error);
        if (result < 0 && !failing)
            print_message("cannot remove old records: %s", error.text);
        failing = result < 0;
        /* Even with more to remove, the pause lets waiting batches have their turn. */
        pause = jp_timespec(result > 0 ? 10 * JP_NANOS_PER_MILLI : JP_NANOS_PER_SECOND);
    } while (sigtimedwait(stop_signals, NULL, &pause) < 0);
}

static int load_secrets(const struct serve_settings *settings, struct secrets *out,
                        struct jp_error *error)
{
    const int result =
        keys_load(&out->keys, settings->token_file, settings->read_token_file, error);
    if (result != 0 || !settings->tls_cert)
        return result;
    return tls_identity_load(&out->tls, settings->tls_cert, settings->tls_key, error);
}

/* Needs the data folder, which opening the store makes. */
static int provide_read_token(const struct serve_settings *settings, struct keys *keys,
                              struct jp_error *error)
{
    if (!settings->token_file || settings->read_token_file)
        return 0;
    JP_AUTO_BUFFER struct jp_buffer path = {0};
    jp_buffer_printf(&path, "%s/" OWN_READ_TOKEN_FILE, settings->data);
    const int result = path.failed ? jp_fail(error, -ENOMEM, "out of memory")
                                   : keys_load_own_reader(keys, path.data, error);
    if (result == 0)
        print_message("the read token, for the page and for queries, is in %s", path.data);
    return result;
}

static int run_server(const struct serve_settings *settings, const struct secrets *secrets,
                      const struct endpoint *endpoint, int listener, struct store *store)
{
    char machine[HOST_NAME_MAX + 1] = "";
    (void)gethostname(machine, sizeof(machine) - 1);
    const char *hosts[MAX_ALLOWED_HOSTS + 2] = {settings->listen.host, machine};
    for (size_t i = 0; i < settings->allowed_host_count; i++)
        hosts[i + 2] = settings->allowed_hosts[i].host;
    const struct http_access access = {
        .guard = {hosts, settings->allowed_host_count + 2, endpoint_is_loopback(endpoint)},
        .keys = &secrets->keys,
        .tls = settings->tls_cert ? &secrets->tls : NULL,
    };
    if (serve_has_tokens(settings) && !access.tls && !access.guard.loopback)
        print_message("without --tls-cert, tokens and records cross the network unencrypted");

    /* Blocked before the first thread starts, so that only tend() receives them. */
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    struct kafka *kafka;
    struct jp_error error;
    if (kafka_start(&settings->kafka, settings->data, &kafka, &error) != 0) {
        close(listener);
        return report(EXIT_FAILURE, &error);
    }
    struct http_server *server = http_server_start(listener, &access, store, kafka);
    if (!server) {
        kafka_stop(kafka);
        print_message("cannot start the HTTP server");
        return EXIT_FAILURE;
    }
    char address[ENDPOINT_TEXT_SIZE];
    endpoint_format(endpoint, address, sizeof(address));
    print_message("listening on %s://%s", access.tls ? "https" : "http", address);
    tend(store, &stop_signals);
    http_server_stop(server);
    kafka_stop(kafka);
    return EXIT_SUCCESS;
}

static int load_store_password(const char *path, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    const char *problem = jp_read_text_file(path, &text);
    char *start = text.data;
    if (start && strncmp(start, "\xEF\xBB\xBF", 3) == 0)
        start += 3;
    const char *password = start ? jp_trim(start) : "";
    if (!problem && !*password)
        problem = "it is empty";
    if (!problem && setenv(CLICKHOUSE_PASSWORD_VARIABLE, password, 1) != 0)
        problem = strerror(errno);
    return problem ? jp_fail(error, -EIO, "cannot read the password in %s: %s", path, problem) : 0;
}

static int open_store(const struct serve_settings *settings, struct store **out,
                      struct jp_error *error)
{
    if (!settings->store)
        return store_open_sqlite(settings->data, &settings->limits, out, error);
    if (settings->store_password_file &&
        load_store_password(settings->store_password_file, error) != 0)
        return -EIO;
    return store_open_clickhouse(settings->store, settings->store_ca_file,
                                 settings->limits.retain_millis, out, error);
}

static int serve(const struct serve_settings *settings, struct secrets *secrets,
                 struct endpoint *endpoint)
{
    struct jp_error error;
    char address[ENDPOINT_TEXT_SIZE];
    endpoint_format(endpoint, address, sizeof(address));
    if (!endpoint_is_loopback(endpoint) && !serve_has_tokens(settings) &&
        !settings->allow_anonymous) {
        jp_fail(&error, -EINVAL,
                "%s is not a loopback address, so whoever can reach it could read and post "
                "everything; add --token-file FILE, or --allow-anonymous if the network is trusted",
                address);
        return report(EXIT_WRONG_CALL, &error);
    }
    if (load_secrets(settings, secrets, &error) != 0)
        return report(EXIT_FAILURE, &error);
    const int listener = endpoint_listen(endpoint);
    if (listener < 0) {
        jp_fail(&error, listener, "cannot listen on %s: %s; choose another address with --listen",
                address, strerror(-listener));
        return report(EXIT_FAILURE, &error);
    }
    struct store *store = NULL;
    const int result = open_store(settings, &store, &error);
    if (result != 0) {
        close(listener);
        return report(settings->store && result == -EINVAL ? EXIT_WRONG_CALL : EXIT_FAILURE,
                      &error);
    }
    int exit_code;
    if (provide_read_token(settings, &secrets->keys, &error) == 0) {
        exit_code = run_server(settings, secrets, endpoint, listener, store);
    } else {
        close(listener);
        exit_code = report(EXIT_FAILURE, &error);
    }
    store_close(store);
    return exit_code;
}

int serve_main(int argc, char **argv)
{
    struct serve_settings settings;
    struct jp_error error;
    if (serve_flags_parse(argc, argv, &settings, &error) != 0)
        return report(EXIT_WRONG_CALL, &error);
    if (settings.wants_help)
        return fputs(serve_help, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;

    struct endpoint endpoint;
    const int code = address_resolve(&settings.listen, &endpoint);
    if (code != 0) {
        jp_fail(&error, -EINVAL, "cannot listen on %s: %s", settings.listen.host,
                gai_strerror(code));
        return report(EXIT_FAILURE, &error);
    }
    /* A client that leaves, or a limit on file size, fails one write instead of the process. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    struct secrets secrets = {0};
    const int exit_code = serve(&settings, &secrets, &endpoint);
    keys_free(&secrets.keys);
    tls_identity_free(&secrets.tls);
    return exit_code;
}
