/*
 * Usage: clickhouse_driver [-c CA_FILE] [-p VALUE] [-s MAX_BLOCK_SIZE] [-t SECONDS] [-b] [-x]
 *                          URL SQL...
 * Runs statements through the collector's client, for test_clickhouse_client.py. -p sets the
 * parameters `text` and `list`, -b sends stdin as the body, and -x cancels at the first piece.
 */
#include "store/clickhouse/client.h"

#include <stdio.h>
#include <unistd.h>

static atomic_bool cancelled;

static int print(void *pieces, const char *bytes, size_t size, struct jp_error *error)
{
    ++*(size_t *)pieces;
    cancelled = true;
    return fwrite(bytes, 1, size, stdout) == size ? 0 : jp_fail(error, -1, "cannot write");
}

static void read_body(struct jp_buffer *body, struct clickhouse_statement *statement)
{
    char bytes[4096];
    for (ssize_t size; (size = read(STDIN_FILENO, bytes, sizeof bytes)) > 0;)
        jp_buffer_append(body, bytes, (size_t)size);
    statement->body = body->data;
    statement->body_size = body->size;
}

int main(int argc, char **argv)
{
    JP_AUTO_BUFFER struct jp_buffer body = {0};
    JP_AUTO_BUFFER struct jp_buffer list = {0};
    struct clickhouse_value parameters[3] = {0};
    struct clickhouse_value settings[2] = {0};
    size_t pieces = 0;
    struct clickhouse_statement statement = {
        .parameters = parameters, .settings = settings, .read = print, .context = &pieces};
    const char *ca_file = NULL;
    for (int flag; (flag = getopt(argc, argv, "c:p:s:t:bx")) != -1;) {
        if (flag == 'c') {
            ca_file = optarg;
        } else if (flag == 'p') {
            jp_buffer_puts(&list, "[");
            clickhouse_put_quoted(&list, optarg);
            jp_buffer_puts(&list, "]");
            parameters[0] = (struct clickhouse_value){"text", optarg, false};
            parameters[1] = (struct clickhouse_value){"list", list.data, true};
        } else if (flag == 's') {
            settings[0] = (struct clickhouse_value){"max_block_size", optarg, false};
        } else if (flag == 't') {
            statement.timeout_seconds = (int)strtol(optarg, NULL, 10);
        } else if (flag == 'b') {
            read_body(&body, &statement);
        } else {
            statement.cancelled = &cancelled;
        }
    }

    struct clickhouse *client = NULL;
    struct jp_error error = {""};
    int result = clickhouse_open(argv[optind], ca_file, &client, &error);
    while (result == 0 && ++optind < argc) {
        statement.sql = argv[optind];
        result = clickhouse_run(client, &statement, &error);
    }
    clickhouse_close(client);
    (void)fprintf(stderr, "%zu %d %s", pieces, clickhouse_last_code(), error.text);
    return result != 0;
}
