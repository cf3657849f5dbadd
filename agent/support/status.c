#include "support/status.h"

#include "jvmpulse/text.h"
#include "support/secrets.h"

#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_MESSAGE = 1024,
    MAX_WARNINGS = 64
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *warnings;
static json_t *off;
static json_t *dropped;
static json_t *control;
static _Thread_local struct jp_buffer *relayed;

struct jp_buffer *status_relay(struct jp_buffer *lines)
{
    struct jp_buffer *former = relayed;
    relayed = lines;
    return former;
}

/* One line of bounded length, free of secrets. Masked before it is cut, so no cut hides a URL. */
JP_PRINTF(1, 0) static json_t *format_message(const char *format, va_list arguments)
{
    char *raw;
    if (vasprintf(&raw, format, arguments) < 0)
        return NULL;
    JP_AUTO_FREE char *text = secrets_mask(raw);
    free(raw);
    if (!text)
        return NULL;
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = ' ';
    return jp_json_text(text, strnlen(text, MAX_MESSAGE));
}

/* A single write, so that the line is not interleaved with the application's output. */
static void print_message(const json_t *message)
{
    if (relayed && message) {
        jp_buffer_printf(relayed, "%s\n", json_string_value(message));
        return;
    }
    /* A pipe that nobody reads must hold up neither windows nor exit. */
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&output, 1, 0) == 0) {
        status_dropped("logLines", 1);
        return;
    }
    char *line;
    if (!message || asprintf(&line, "jvmpulse: %s\n", json_string_value(message)) < 0)
        return;
    const ssize_t written = write(STDERR_FILENO, line, strlen(line));
    (void)written; /* There is nowhere to report a failure. */
    free(line);
}

void log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_auto_t *message = format_message(format, arguments);
    va_end(arguments);
    print_message(message);
}

static void lock_status(void)
{
    pthread_mutex_lock(&lock);
    if (!warnings)
        warnings = json_array();
    if (!off)
        off = json_object();
    if (!dropped)
        dropped = json_object();
}

static bool was_warned(const json_t *message)
{
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_equal(json_array_get(warnings, i), message))
            return true;
    return false;
}

void status_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_auto_t *message = format_message(format, arguments);
    va_end(arguments);

    lock_status();
    const bool known = was_warned(message);
    const bool listed = !known && json_array_size(warnings) < MAX_WARNINGS &&
                        json_array_append(warnings, message) == 0;
    pthread_mutex_unlock(&lock);
    if (listed || relayed)
        print_message(message);
    if (!listed && !known)
        status_dropped("warnings", 1);
}

void status_off(const char *feature, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *reason = format_message(format, arguments);
    va_end(arguments);
    if (relayed && reason)
        jp_buffer_printf(relayed, "%s is off: %s\n", feature, json_string_value(reason));

    lock_status();
    json_object_set_new(off, feature, reason);
    pthread_mutex_unlock(&lock);
}

void status_on(const char *feature)
{
    lock_status();
    json_object_del(off, feature);
    pthread_mutex_unlock(&lock);
}

json_t *status_why_off(const char *feature)
{
    lock_status();
    json_t *reason = json_deep_copy(json_object_get(off, feature));
    pthread_mutex_unlock(&lock);
    return reason;
}

void status_control(json_t *report)
{
    lock_status();
    json_decref(control);
    control = report;
    pthread_mutex_unlock(&lock);
}

void status_dropped(const char *what, uint64_t count)
{
    if (count == 0)
        return;
    lock_status();
    const uint64_t before = (uint64_t)json_integer_value(json_object_get(dropped, what));
    const uint64_t total = before + JP_MIN(count, INT64_MAX - before);
    json_object_set_new(dropped, what, json_integer((json_int_t)total));
    pthread_mutex_unlock(&lock);
}

void status_describe(json_t *status)
{
    lock_status();
    json_object_set_new(status, "warnings", json_deep_copy(warnings));
    json_object_set_new(status, "off", json_deep_copy(off));
    json_object_set_new(status, "dropped", json_deep_copy(dropped));
    if (control)
        json_object_set_new(status, "control", json_deep_copy(control));
    pthread_mutex_unlock(&lock);
}
