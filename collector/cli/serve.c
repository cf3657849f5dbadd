/* jvmpulse serve: reads the flags, opens the store, and runs the HTTP server. */
#include "cli/commands.h"
#include "http/address.h"
#include "http/server.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "kafka/kafka.h"
#include "kafka/settings.h"
#include "store/clickhouse/client.h"
#include "store/store.h"
#include "support/message.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define MAX_ALLOWED_HOSTS 64

struct serve_settings {
    struct address listen;
    const char *data;
    bool has_data;
    const char *store;
    const char *store_password_file;
    const char *store_ca_file;
    struct store_limits limits;
    bool has_max_size;
    const char *token_file;
    const char *read_token_file;
    const char *tls_cert;
    const char *tls_key;
    struct kafka_settings kafka;
    bool allow_anonymous;
    bool wants_help;
    struct address allowed_hosts[MAX_ALLOWED_HOSTS];
    size_t allowed_host_count;
};

#define DEFAULT_PORT 4747
#define DEFAULT_RETAIN_MILLIS (INT64_C(14) * 24 * 3600 * 1000)
#define DEFAULT_MAX_BYTES (INT64_C(10) << 30)
#define SMALLEST_MAX_BYTES (INT64_C(1) << 20)
#define KAFKA_FLAG 'K'

static const char serve_help[] =
    "Usage: jvmpulse serve [FLAG]...\n"
    "Receives records from agents, stores them, and serves queries and the page.\n"
    "\n"
    "  --listen HOST:PORT  where to listen (127.0.0.1:4747); port 0 picks a free one\n"
    "  --data DIR          the store's folder (./jvmpulse-data)\n"
    "  --store URL         keep records in ClickHouse, at clickhouse[s]://[USER@]HOST[:PORT]/DB\n"
    "  --store-password-file FILE\n"
    "                      that user's password ($" CLICKHOUSE_PASSWORD_VARIABLE ")\n"
    "  --store-ca-file FILE\n"
    "                      the authorities to trust for clickhouses:// (the system's)\n"
    "  --retain AGE        remove records older than this (14d), or off\n"
    "  --max-size SIZE     remove the oldest records to stay under this (10g), or off\n"
    "  --token-file FILE   the agents' tokens, one a line; they can only post records\n"
    "  --read-token-file FILE\n"
    "                      tokens for reading and control (DIR/read-token, made if missing)\n"
    "  --tls-cert FILE     serve HTTPS with this PEM certificate and its chain\n"
    "  --tls-key FILE      the certificate's private key\n"
    "  --allow-anonymous   permit an address other than loopback without tokens; whoever\n"
    "                      can reach it can read, post and control everything\n"
    "  --allow-host NAME   a DNS name by which browsers and queries reach it; repeatable\n"
    "  --kafka BROKERS     also publish each record to Kafka, at HOST:PORT,HOST:PORT\n"
    "  --kafka-topic-prefix PREFIX\n"
    "                      a record's topic is this and its type (no prefix)\n"
    "  --kafka-config FILE librdkafka's settings, such as for TLS and SASL, as KEY=VALUE lines\n"
    "  --kafka-types LIST  publish only these types of record\n"
    "  --kafka-stacktrace  also publish wall profiles as jvm-profiler's Stacktrace records\n"
    "  --kafka-outbox-size SIZE\n"
    "                      the disk space for records that wait for Kafka (1g)\n"
    "\n"
    "Examples:\n"
    "  jvmpulse serve --data /var/lib/jvmpulse --retain 30d --max-size 50g\n"
    "  jvmpulse serve --listen 0.0.0.0 --token-file agents --tls-cert tls.crt --tls-key tls.key\n";

static int parse_listen(const char *text, struct address *out, struct jp_error *error)
{
    /* The resolver would take a lone number for an IPv4 address. */
    if (text[strspn(text, "0123456789")] == '\0' || !address_parse(text, out))
        return jp_fail(error, -EINVAL, "--listen takes HOST:PORT, such as 127.0.0.1:4747, not '%s'",
                       text);
    if (out->port == ADDRESS_NO_PORT)
        out->port = DEFAULT_PORT;
    return 0;
}

static int parse_retain(const char *text, int64_t *millis, struct jp_error *error)
{
    int64_t nanos = 0;
    if (strcasecmp(text, "off") != 0 &&
        (jp_parse_duration(text, &nanos) != 0 || nanos < JP_NANOS_PER_SECOND))
        return jp_fail(error, -EINVAL,
                       "--retain takes an age of 1s or more, such as 14d, or off, not '%s'", text);
    *millis = nanos / JP_NANOS_PER_MILLI;
    return 0;
}

static int parse_max_size(const char *text, int64_t *bytes, struct jp_error *error)
{
    *bytes = 0;
    if (strcasecmp(text, "off") != 0 &&
        (jp_parse_size(text, bytes) != 0 || *bytes < SMALLEST_MAX_BYTES))
        return jp_fail(error, -EINVAL,
                       "--max-size takes a size of 1m or more, such as 10g, or off, not '%s'",
                       text);
    return 0;
}

static int parse_allowed_host(const char *text, struct serve_settings *settings,
                              struct jp_error *error)
{
    if (settings->allowed_host_count == MAX_ALLOWED_HOSTS)
        return jp_fail(error, -EINVAL, "--allow-host may be given %d times at most",
                       MAX_ALLOWED_HOSTS);
    struct address *address = &settings->allowed_hosts[settings->allowed_host_count++];
    if (!address_parse(text, address) || address->host[0] == '\0' || strpbrk(text, "*/, "))
        return jp_fail(error, -EINVAL,
                       "--allow-host takes one DNS name, such as profiles.example.com, not '%s'",
                       text);
    return 0;
}

static int take_file(const char *word, const char **out, struct jp_error *error)
{
    *out = optarg;
    return optarg[0] ? 0 : jp_fail(error, -EINVAL, "%s needs a file", word);
}

static bool serve_has_tokens(const struct serve_settings *settings)
{
    return settings->token_file || settings->read_token_file;
}

static int check_store_flags(const struct serve_settings *settings, struct jp_error *error)
{
    if (!settings->store && (settings->store_password_file || settings->store_ca_file))
        return jp_fail(error, -EINVAL, "--store-password-file and --store-ca-file need --store");
    if (!settings->store)
        return 0;
    if (settings->has_max_size && settings->limits.max_bytes > 0)
        return jp_fail(error, -EINVAL, "--max-size does not apply to --store; use --retain");
    if (settings->has_data && !settings->kafka.brokers)
        return jp_fail(error, -EINVAL, "with --store, only --kafka keeps anything in --data");
    if (settings->token_file && !settings->read_token_file)
        return jp_fail(error, -EINVAL,
                       "with --store, --token-file needs --read-token-file, so that every "
                       "collector takes the same read tokens");
    return 0;
}

static int check_flags(const struct serve_settings *settings, struct jp_error *error)
{
    if (!settings->tls_cert != !settings->tls_key)
        return jp_fail(error, -EINVAL, "--tls-cert and --tls-key go together");
    if (settings->allow_anonymous && serve_has_tokens(settings))
        return jp_fail(error, -EINVAL, "give either tokens or --allow-anonymous, not both");
    return check_store_flags(settings, error);
}

static int apply_flag(int flag, const char *word, struct serve_settings *settings,
                      struct jp_error *error)
{
    switch (flag) {
    case 'l':
        return parse_listen(optarg, &settings->listen, error);
    case 'd':
        settings->data = optarg;
        settings->has_data = true;
        return optarg[0] ? 0 : jp_fail(error, -EINVAL, "--data needs a folder");
    case 's':
        settings->store = optarg;
        return 0;
    case 'P':
        return take_file(word, &settings->store_password_file, error);
    case 'A':
        return take_file(word, &settings->store_ca_file, error);
    case 'r':
        return parse_retain(optarg, &settings->limits.retain_millis, error);
    case 'm':
        settings->has_max_size = true;
        return parse_max_size(optarg, &settings->limits.max_bytes, error);
    case 't':
        return take_file(word, &settings->token_file, error);
    case 'T':
        return take_file(word, &settings->read_token_file, error);
    case 'c':
        return take_file(word, &settings->tls_cert, error);
    case 'k':
        return take_file(word, &settings->tls_key, error);
    case 'a':
        settings->allow_anonymous = true;
        return 0;
    case 'n':
        return parse_allowed_host(optarg, settings, error);
    case 'h':
        settings->wants_help = true;
        return 0;
    case ':':
        return jp_fail(error, -EINVAL, "%s needs a value", word);
    default:
        return jp_fail(error, -EINVAL, "serve has no flag %s; see jvmpulse serve --help", word);
    }
}

/* Starts from the defaults. Text in `settings` points into `argv`. Returns 0 or -EINVAL. */
static int serve_flags_parse(int argc, char **argv, struct serve_settings *settings,
                             struct jp_error *error)
{
    static const struct option flags[] = {
        {"listen", required_argument, NULL, 'l'},
        {"data", required_argument, NULL, 'd'},
        {"store", required_argument, NULL, 's'},
        {"store-password-file", required_argument, NULL, 'P'},
        {"store-ca-file", required_argument, NULL, 'A'},
        {"retain", required_argument, NULL, 'r'},
        {"max-size", required_argument, NULL, 'm'},
        {"token-file", required_argument, NULL, 't'},
        {"read-token-file", required_argument, NULL, 'T'},
        {"tls-cert", required_argument, NULL, 'c'},
        {"tls-key", required_argument, NULL, 'k'},
        {"allow-anonymous", no_argument, NULL, 'a'},
        {"allow-host", required_argument, NULL, 'n'},
        {"kafka", required_argument, NULL, KAFKA_FLAG},
        {"kafka-topic-prefix", required_argument, NULL, KAFKA_FLAG},
        {"kafka-config", required_argument, NULL, KAFKA_FLAG},
        {"kafka-types", required_argument, NULL, KAFKA_FLAG},
        {"kafka-stacktrace", no_argument, NULL, KAFKA_FLAG},
        {"kafka-outbox-size", required_argument, NULL, KAFKA_FLAG},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    *settings = (struct serve_settings){
        .listen = {"127.0.0.1", DEFAULT_PORT},
        .data = "jvmpulse-data",
        .limits = {DEFAULT_RETAIN_MILLIS, DEFAULT_MAX_BYTES},
    };
    for (optind = 1; optind < argc;) {
        const char *word = argv[optind];
        int index = 0;
        const int flag = getopt_long(argc, argv, "+:h", flags, &index);
        if (flag == -1)
            return jp_fail(error, -EINVAL, "serve takes only flags, not '%s'", word);
        const int result =
            flag == KAFKA_FLAG
                ? kafka_settings_apply(&settings->kafka, flags[index].name, optarg, error)
                : apply_flag(flag, word, settings, error);
        if (result != 0)
            return result;
    }
    const int result = check_flags(settings, error);
    return result != 0 ? result : kafka_settings_finish(&settings->kafka, error);
}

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
static void enforce_limits(struct store *store, const sigset_t *stop_signals)
{
    bool failing = false;
    struct timespec pause;
    do {
        struct jp_error error;
        const int result = store_trim(store, &error);
        if (result < 0 && !failing)
            print_message("cannot remove old records: %s", error.text);
        failing = result < 0;
        pause = jp_timespec(result > 0 ? STORE_TRIM_PAUSE_NANOS : JP_NANOS_PER_SECOND);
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

    /* Blocked before the first thread starts, so that only enforce_limits() receives them. */
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    struct kafka *kafka;
    struct jp_error error;
    if (store_start_compacting(store, &error) != 0 ||
        kafka_start(&settings->kafka, settings->data, &kafka, &error) != 0) {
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
    enforce_limits(store, &stop_signals);
    http_server_stop(server);
    kafka_stop(kafka);
    return EXIT_SUCCESS;
}

static int load_store_password(const char *path, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    const char *problem = jp_read_text_file(path, &text);
    const char *password =
        text.data ? jp_trim((char *)jp_line_content(text.data, text.size).data) : "";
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
