/* Sends recordings to a collector. Lines are checked here, since one bad line fails its batch. */
#include "cli/commands.h"
#include "cli/remote.h"
#include "files/line_reader.h"
#include "http/bounds.h"
#include "support/message.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Small enough that agents' batches do not wait long behind one. A longer line goes alone. */
#define BATCH_BYTES (2 * HTTP_MIB)
#define BATCH_RECORDS (HTTP_MAX_BATCH_RECORDS / 10)
#define MAX_NAMED_LINES 100
#define BUSY_ATTEMPTS 6
#define BUSY_PAUSE_SECONDS 5

static const char usage[] =
    "Usage: jvmpulse import FILE... --to URL\n\n"
    "Sends files written by the agent, plain or gzip, to a collector; - is stdin. A record that\n"
    "the collector already has changes nothing, so an import can safely be repeated.\n\n"
    "Options:\n"
    "  --to URL              the collector\n" REMOTE_HELP "\n"
    "Examples:\n"
    "  jvmpulse import jvmpulse-*.jsonl --to http://127.0.0.1:4747\n"
    "  ssh worker7 cat /var/log/app.jsonl.gz | jvmpulse import - --to http://127.0.0.1:4747\n";

struct import {
    const char *url;
    struct jp_buffer batch;
    size_t batch_records;
    int64_t stored;
    int64_t duplicates;
    int64_t expired;
    size_t bad_lines;
    size_t bad_files;
    bool progress_shown; /* The terminal's last line holds progress, and has no newline yet. */
};

static void clear_progress(struct import *import)
{
    if (import->progress_shown)
        fputs("\r\033[K", stderr);
    import->progress_shown = false;
}

static void show_progress(struct import *import, const char *path, struct line_reader *reader)
{
    struct stat info;
    char share[16] = "";
    if (stat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_size > 0)
        snprintf(share, sizeof(share), "%.0f%%, ",
                 100.0 * (double)reader->input.offset / (double)info.st_size);
    clear_progress(import);
    fputs("jvmpulse: ", stderr);
    print_plain(stderr, basename(path));
    fprintf(stderr, ": %s%" PRId64 " records sent", share,
            import->stored + import->duplicates + import->expired);
    import->progress_shown = isatty(STDERR_FILENO);
    if (!import->progress_shown)
        fputc('\n', stderr);
}

static int post(struct import *import, const struct jp_buffer *body, json_t **reply,
                struct jp_error *error)
{
    const struct remote_call call = {.route = "records", .gzip_body = body};
    for (int attempt = 1;; attempt++) {
        const int result = remote_json(import->url, &call, reply, error);
        if (result != -EAGAIN || attempt == BUSY_ATTEMPTS)
            return result;
        clear_progress(import);
        print_message("%s; trying again in %d seconds", error->text, BUSY_PAUSE_SECONDS);
        sleep(BUSY_PAUSE_SECONDS);
    }
}

static int send_batch(struct import *import, struct jp_error *error)
{
    if (import->batch_records == 0)
        return 0;
    JP_AUTO_BUFFER struct jp_buffer body = {0};
    if (import->batch.failed || jp_gzip(import->batch.data, import->batch.size, &body) != 0)
        return jp_fail(error, -ENOMEM, "out of memory");
    json_auto_t *reply = NULL;
    const int result = post(import, &body, &reply, error);
    if (result != 0)
        return result;
    if (!json_is_integer(json_object_get(reply, "stored")))
        return jp_fail(error, -EIO, "the server's answer is not a collector's; check --to");
    import->stored += jp_field_integer(reply, "stored");
    import->duplicates += jp_field_integer(reply, "duplicates");
    import->expired += jp_field_integer(reply, "expired");
    import->batch.size = 0;
    import->batch_records = 0;
    return 0;
}

static int check_line(struct line_reader *reader, struct jp_error *error)
{
    if (reader->size > HTTP_MAX_LINE_BYTES)
        return jp_fail(error, -E2BIG, "a collector takes lines of %zu MiB at most",
                       HTTP_MAX_LINE_BYTES / HTTP_MIB);
    struct jp_record record __attribute__((cleanup(jp_record_free))) = {0};
    const int result = line_reader_parse(reader, &record, error);
    return result != 0 ? result : jp_record_validate(&record, error);
}

/* Fails only if the collector does. */
static int add_line(struct import *import, const char *path, struct line_reader *reader,
                    struct jp_error *error)
{
    struct jp_error cause;
    const int verdict = check_line(reader, &cause);
    if (verdict != 0) {
        clear_progress(import);
        if (verdict != -ENODATA && ++import->bad_lines <= MAX_NAMED_LINES)
            print_message("%s: line %zu: %s", path, reader->number, cause.text);
        return 0;
    }
    const bool is_full =
        import->batch.size + reader->size >= BATCH_BYTES || import->batch_records == BATCH_RECORDS;
    if (is_full && import->batch_records > 0) {
        const int result = send_batch(import, error);
        if (result != 0)
            return result;
        show_progress(import, path, reader);
    }
    jp_buffer_append(&import->batch, reader->line, reader->size);
    jp_buffer_puts(&import->batch, "\n");
    import->batch_records++;
    return 0;
}

/* Fails only if the collector does: a file that cannot be read does not hold up the others. */
static int send_file(struct import *import, const char *path, struct jp_error *error)
{
    struct line_reader reader;
    struct jp_error cause = {"out of memory"};
    clear_progress(import);
    if (line_reader_open(&reader, path, &cause) != 0) {
        print_message("%s", cause.text);
        import->bad_files++;
        return 0;
    }
    int result = 0;
    int status = 0;
    while (result == 0 && (status = line_reader_next(&reader, &cause)) > 0)
        result = add_line(import, path, &reader, error);
    if (result == 0)
        result = send_batch(import, error);
    clear_progress(import);
    import->bad_files += status < 0;
    if (status < 0)
        print_message("%s: line %zu: %s; the rest of this file was not read", path, reader.number,
                      cause.text);
    else if (reader.cut_off)
        line_reader_warn_of_cut(path);
    if (result == 0 && status == 0)
        show_progress(import, path, &reader);
    line_reader_close(&reader);
    return result;
}

static void print_summary(const struct import *import)
{
    printf("%" PRId64 " stored, %" PRId64 " duplicate, %" PRId64 " expired\n", import->stored,
           import->duplicates, import->expired);
    fflush(stdout);
    if (import->expired > 0)
        print_message("expired records are older than the collector keeps; start it with a longer "
                      "--retain, or --retain off, and import again");
    if (import->bad_lines > 0)
        print_message("bad lines skipped: %zu", import->bad_lines);
    if (import->bad_files > 0)
        print_message("files that could not be read to their end: %zu", import->bad_files);
}

static int send_files(const char *url, char **paths)
{
    struct import import = {.url = url};
    struct jp_error error;
    int result = 0;
    for (; *paths && result == 0; paths++)
        result = send_file(&import, *paths, &error);
    clear_progress(&import);
    print_summary(&import);
    if (result != 0) {
        print_message("%s", error.text);
        print_message("the import stopped early; it is safe to run it again");
    }
    jp_buffer_free(&import.batch);
    return result == 0 && import.bad_lines + import.bad_files == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int refuse(const char *problem, const char *argument)
{
    struct jp_error error;
    jp_fail(&error, -EINVAL, "%s%s", problem, argument);
    return wrong_call("import", &error);
}

int import_main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"to", required_argument, NULL, 't'}, REMOTE_FLAGS, {"help", no_argument, NULL, 'h'}, {0}};
    const char *url = NULL;
    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        if (flag == 'h') {
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        }
        if (remote_flag_take(flag, optarg))
            continue;
        if (flag != 't')
            return refuse(flag == ':' ? "a value must follow " : "unknown option ",
                          argv[optind - 1]);
        url = optarg;
    }
    if (!url || !is_url(url))
        return refuse("--to needs a collector's URL, such as ", "http://127.0.0.1:4747");
    if (optind == argc)
        return refuse("name a FILE to import", "");
    return send_files(url, argv + optind);
}
