#include "select/process_exit.h"

#include "jvmpulse/text.h"
#include "select/process.h"
#include "support/units.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* The sentence has no more than this of any text that the agent gave. */
#define QUOTED_BYTES 200

static bool has_ended(enum process_status status)
{
    return status == PROCESS_VANISHED || status == PROCESS_EXITED;
}

/* Whether it had under a hundredth of the limit left, or less than it took in a second. */
static bool was_at_memory_limit(const double *numbers)
{
    const double used = numbers[PROCESS_PRESSURE_BYTES];
    const double limit = numbers[PROCESS_PRESSURE_LIMIT_BYTES];
    return numbers[PROCESS_PRESSURE] == PRESSURE_CONTAINER && used > 0 && limit > 0 &&
           (limit - used <= limit / 100 || limit - used <= numbers[PROCESS_PRESSURE_GROWTH]);
}

enum process_cause process_exit_cause(const struct process_row *row, enum process_status status)
{
    const double reported = row->numbers[PROCESS_CAUSE];
    if (!has_ended(status))
        return NO_CAUSE;
    if (!isnan(reported))
        return reported >= 0 && reported < CAUSE_MEMORY_LIMIT ? (enum process_cause)reported
                                                              : CAUSE_UNKNOWN;
    if (status == PROCESS_EXITED)
        return CAUSE_EXITED;
    return was_at_memory_limit(row->numbers) ? CAUSE_MEMORY_LIMIT : CAUSE_UNKNOWN;
}

/* Appends the first line of a field's text between the other two, if it has any. */
static void put_field(struct jp_buffer *out, const char *before, const json_t *exit,
                      const char *key, const char *after)
{
    const char *text = jp_field_text(exit, key);
    const size_t line = text ? strcspn(text, "\r\n") : 0;
    if (line == 0)
        return;
    const size_t size = jp_utf8_prefix(text, JP_MIN(line, QUOTED_BYTES));
    jp_buffer_printf(out, "%s%.*s%s%s", before, (int)size, text, text[size] ? "..." : "", after);
}

static void put_signal(struct jp_buffer *out, const char *before, const json_t *exit)
{
    const json_t *signal = json_object_get(exit, "signal");
    if (json_is_integer(signal))
        jp_buffer_printf(out, "%ssignal %lld", before, json_integer_value(signal));
    put_field(out, before, exit, "signal", "");
}

/* The agent cannot see whether an error shortly before a shutdown was its reason. */
static void explain_error(struct jp_buffer *out, const double *numbers, const json_t *exit)
{
    const bool is_final = numbers[PROCESS_IS_FINAL] > 0;
    const bool is_pending = !is_final && json_is_true(json_object_get(exit, "pending"));
    const char *how = is_final ? "shut down after" : is_pending ? "fell silent after" : "died of";
    jp_buffer_printf(out, "It %s an OutOfMemoryError", how);
    put_field(out, " (", exit, "message", ")");
    put_field(out, " in thread \"", exit, "thread", "\"");
    jp_buffer_puts(out, is_pending ? ", as its OnOutOfMemoryError command was to run" : "");
}

/* The message of a fault only repeats its signal, with addresses. */
static void explain_crash(struct jp_buffer *out, const json_t *exit)
{
    jp_buffer_puts(out, "The JVM crashed");
    if (json_object_get(exit, "signal"))
        put_signal(out, " with ", exit);
    else
        put_field(out, " (", exit, "message", ")");
    put_field(out, " in thread \"", exit, "thread", "\"");
}

static void explain_memory_limit(struct jp_buffer *out, const double *numbers)
{
    const double growth = numbers[PROCESS_PRESSURE_GROWTH];
    jp_buffer_printf(out, "It vanished at its container's memory limit, with %s of %s in use",
                     format_bytes(numbers[PROCESS_PRESSURE_BYTES]).text,
                     format_bytes(numbers[PROCESS_PRESSURE_LIMIT_BYTES]).text);
    if (growth >= 1)
        jp_buffer_printf(out, " and growing by %s a second", format_bytes(growth).text);
}

static void put_memory(struct jp_buffer *out, const char *name, double used, double limit)
{
    if (isnan(used) || used < 0)
        return;
    jp_buffer_printf(out, ", %s %s", name, format_bytes(used).text);
    if (limit > 0)
        jp_buffer_printf(out, " of %s", format_bytes(limit).text);
}

static void explain_unknown(struct jp_buffer *out, const double *numbers, const json_t *reported)
{
    if (reported) {
        jp_buffer_puts(out, "Its agent gave a cause that this version does not know");
        put_field(out, ", \"", reported, "cause", "\"");
        return;
    }
    jp_buffer_puts(out, "No cause was reported: it was cut off or ended abruptly");
    put_memory(out, "last heap", numbers[PROCESS_HEAP_BYTES], numbers[PROCESS_HEAP_MAX_BYTES]);
    put_memory(out, "last RSS", numbers[PROCESS_RSS_BYTES], numbers[PROCESS_MEMORY_LIMIT_BYTES]);
}

static void put_summary(struct jp_buffer *out, enum process_cause cause, const double *numbers,
                        const json_t *reported)
{
    switch (cause) {
    case CAUSE_EXITED:
        jp_buffer_puts(out, "It shut down in an orderly way");
        put_signal(out, " after ", reported);
        break;
    case CAUSE_SIGTERM:
        jp_buffer_puts(out, "It was told to stop");
        put_signal(out, " by ", reported);
        jp_buffer_puts(out, json_object_get(reported, "signal") ? "" : " by SIGTERM");
        break;
    case CAUSE_OUT_OF_MEMORY:
        explain_error(out, numbers, reported);
        break;
    case CAUSE_CRASH:
        explain_crash(out, reported);
        break;
    case CAUSE_MEMORY_LIMIT:
        explain_memory_limit(out, numbers);
        break;
    default:
        explain_unknown(out, numbers, reported);
    }
    jp_buffer_puts(out, ".");
}

/* NULL when memory runs out. */
static json_t *make_evidence(const double *numbers)
{
    static const struct {
        const char *field;
        enum process_number number;
    } figures[] = {{"epochMillis", PROCESS_USAGE_MILLIS},
                   {"usedBytes", PROCESS_PRESSURE_BYTES},
                   {"limitBytes", PROCESS_PRESSURE_LIMIT_BYTES},
                   {"growthBytesPerSecond", PROCESS_PRESSURE_GROWTH}};
    json_auto_t *evidence = json_object();
    for (size_t i = 0; i < JP_COUNT(figures); i++) {
        const double number = numbers[figures[i].number];
        if (fabs(number) <= 0x1p62 &&
            json_object_set_new(evidence, figures[i].field, json_integer((json_int_t)number)) != 0)
            return NULL;
    }
    return json_incref(evidence);
}

/* `reported` is what process_exit_reported() gave, or NULL. */
static int explain(const struct process_row *row, enum process_status status, json_t *reported,
                   json_t **out)
{
    const enum process_cause cause = process_exit_cause(row, status);
    JP_AUTO_BUFFER struct jp_buffer summary = {0};
    put_summary(&summary, cause, row->numbers, reported);
    json_auto_t *exit = summary.failed ? NULL
                                       : json_pack("{ss ss}", "cause", process_cause_names[cause],
                                                   "summary", summary.data);
    if (!exit || (reported && json_object_update_missing(exit, reported) != 0) ||
        (cause == CAUSE_MEMORY_LIMIT &&
         json_object_set_new(exit, "evidence", make_evidence(row->numbers)) != 0))
        return -ENOMEM;
    json_object_del(exit, "pending");
    *out = json_incref(exit);
    return 0;
}

int process_exit_of_row(const struct process_row *row, enum process_status status, json_t **out)
{
    *out = NULL;
    if (!has_ended(status))
        return 0;
    const char *text = row->texts[PROCESS_EXIT];
    json_auto_t *reported = text ? json_loads(text, 0, NULL) : NULL;
    return text && !reported ? -ENOMEM : explain(row, status, reported, out);
}

int process_exit_of_summary(const json_t *summary, enum process_status status, json_t **out)
{
    *out = NULL;
    if (!has_ended(status))
        return 0;
    struct process_row row;
    process_row_read_numbers(summary, &row);
    json_auto_t *reported = NULL;
    const int result = process_exit_reported(json_object_get(summary, SUMMARY_STATUS), &reported);
    return result != 0 ? result : explain(&row, status, reported, out);
}
