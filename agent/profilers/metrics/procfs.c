#include "profilers/metrics/procfs.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/buffer.h"
#include "jvmpulse/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The columns of a CPU's row in /proc/stat. The guest columns after them repeat user time. */
enum {
    USER,
    NICE,
    SYSTEM,
    IDLE,
    IOWAIT,
    IRQ,
    SOFTIRQ,
    STEAL,
    COLUMN_COUNT
};

enum {
    FILE_MAX_SIZE = 8 << 20
};

struct cpu_row {
    char name[16];
    int64_t ticks[COLUMN_COUNT];
};

char *procfs_read(const char *folder, const char *name, size_t *size)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return NULL;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct jp_buffer text = {0};
    ssize_t count = 0;
    do {
        char chunk[4096];
        count = TEMP_FAILURE_RETRY(read(file, chunk, sizeof chunk));
        if (count > 0)
            jp_buffer_append(&text, chunk, (size_t)count);
    } while (count > 0 && !text.failed && text.size <= FILE_MAX_SIZE);
    close(file);
    if (count != 0) {
        jp_buffer_free(&text);
        return NULL;
    }
    if (size)
        *size = text.size;
    return text.data;
}

int64_t procfs_number(const char *text, const char *key)
{
    const size_t key_size = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, key_size) != 0)
            continue;
        const char *digits = line + key_size + strspn(line + key_size, ": \t");
        if (jp_is_digit(*digits))
            return strtoll(digits, NULL, 10);
    }
    return PROCFS_UNKNOWN;
}

void procfs_set_known(json_t *object, const char *field, int64_t value)
{
    if (value >= 0)
        json_object_set_new(object, field, json_integer(value));
}

void procfs_list_ids(const char *folder, void (*visit)(void *context, pid_t id, ino_t inode),
                     void *context)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (jp_is_digit(*entry->d_name))
            visit(context, (pid_t)strtol(entry->d_name, NULL, 10), entry->d_ino);
    closedir(entries);
}

/* Reads one row and moves `text` past it. False after the last CPU. */
static bool next_cpu_row(char **text, struct cpu_row *row)
{
    char *line = strsep(text, "\n");
    if (!line || strncmp(line, "cpu", 3) != 0)
        return false;
    snprintf(row->name, sizeof row->name, "%s", strsep(&line, " "));
    for (int column = 0; column < COLUMN_COUNT; column++)
        row->ticks[column] = line ? strtoll(line, &line, 10) : 0;
    return true;
}

struct host_ticks procfs_host_ticks(void)
{
    JP_AUTO_FREE char *text = procfs_read("/proc", "stat", NULL);
    char *rest = text;
    struct cpu_row all;
    if (!next_cpu_row(&rest, &all))
        return (struct host_ticks){PROCFS_UNKNOWN, PROCFS_UNKNOWN};
    int64_t total = 0;
    for (int column = 0; column < COLUMN_COUNT; column++)
        total += all.ticks[column];
    return (struct host_ticks){total - all.ticks[IDLE] - all.ticks[IOWAIT], total};
}

int64_t procfs_process_start_millis(void)
{
    enum {
        FIELDS_FROM_NAME_TO_START_TIME = 20
    };
    JP_AUTO_FREE char *text = procfs_read("/proc/self", "stat", NULL);
    const char *field = text ? strrchr(text, ')') : NULL;
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START_TIME; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return PROCFS_UNKNOWN;
    const int64_t after_boot_ms = strtoll(field, NULL, 10) * 1000 / sysconf(_SC_CLK_TCK);
    return jp_epoch_millis() - jp_clock_nanos(CLOCK_BOOTTIME) / JP_NANOS_PER_MILLI + after_boot_ms;
}

void procfs_describe_memory(json_t *record, const char *status)
{
    procfs_set_known(record, "vmRSS", procfs_number(status, "VmRSS") * 1024);
    procfs_set_known(record, "vmHWM", procfs_number(status, "VmHWM") * 1024);
    procfs_set_known(record, "vmSize", procfs_number(status, "VmSize") * 1024);
    procfs_set_known(record, "vmPeak", procfs_number(status, "VmPeak") * 1024);
}

static json_t *process_io(void)
{
    static const char *const counters[] = {"rchar", "wchar", "read_bytes", "write_bytes"};
    JP_AUTO_FREE char *text = procfs_read("/proc/self", "io", NULL);
    json_t *io = json_object();
    for (size_t i = 0; i < JP_COUNT(counters); i++) {
        const int64_t bytes = procfs_number(text, counters[i]);
        json_object_set_new(io, counters[i], bytes >= 0 ? json_integer(bytes) : json_null());
    }
    return io;
}

static json_t *cpu_rows(void)
{
    static const char *const columns[] = {"user", "nice", "system", "idle", "iowait"};
    JP_AUTO_FREE char *text = procfs_read("/proc", "stat", NULL);
    char *rest = text;
    json_t *rows = json_array();
    for (struct cpu_row row; next_cpu_row(&rest, &row);) {
        json_t *fields = json_pack("{ss}", "cpu", row.name);
        for (size_t column = 0; column < JP_COUNT(columns); column++)
            procfs_set_known(fields, columns[column], row.ticks[column]);
        json_array_append_new(rows, fields);
    }
    return rows;
}

void procfs_describe_io(json_t *record)
{
    json_object_set_new(record, "self", json_pack("{so}", "io", process_io()));
    json_object_set_new(record, "stat", cpu_rows());
}
