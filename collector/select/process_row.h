/*
 * A row of the index of processes: the little of a summary that it takes to select, sort and list a
 * process. A whole summary is some fifty times as large, and has to be parsed.
 */
#pragma once

#include "jvmpulse/formats/record.h"

/* Stores hold these numbers, so each of the next two lists may grow only at its end. */
enum process_text {
    PROCESS_UUID,
    PROCESS_SERVICE,
    PROCESS_HOST,
    PROCESS_APP_ID,
    PROCESS_ROLE,
    PROCESS_EXECUTOR,
    PROCESS_POD,
    PROCESS_CONTAINER,
    PROCESS_AGENT,
    PROCESS_CONTROL,  /* The option `control`; "" if an AgentStatus has come without it. */
    PROCESS_PROBLEMS, /* As JSON, the fields of AgentStatus that tell of any. */
    PROCESS_EXIT,     /* As JSON, the start of AgentStatus's `exit`; see process_exit.h. */
    PROCESS_TEXTS
};

enum process_number {
    PROCESS_PID,
    PROCESS_START_MILLIS,
    PROCESS_STATUS_MILLIS, /* When its latest AgentStatus was made. */
    PROCESS_INTERVAL_MILLIS,
    PROCESS_IS_FINAL,
    PROCESS_IS_STOPPED,
    PROCESS_PROBLEM_COUNT,
    PROCESS_AGENT_CPU_NANOS,
    PROCESS_AGENT_BYTES,
    PROCESS_USAGE_MILLIS, /* When its latest CpuAndMemory was made. */
    PROCESS_CORES,
    PROCESS_HEAP_BYTES,
    PROCESS_HEAP_MAX_BYTES,
    PROCESS_RSS_BYTES,
    PROCESS_MEMORY_LIMIT_BYTES,
    PROCESS_PAUSE_MILLIS,
    PROCESS_CAUSE,    /* The enum process_cause in its latest AgentStatus. */
    PROCESS_IS_DYING, /* That `exit` is not pending. */
    PROCESS_PRESSURE, /* An enum process_pressure. The next three are the figures of it. */
    PROCESS_PRESSURE_BYTES,
    PROCESS_PRESSURE_LIMIT_BYTES,
    PROCESS_PRESSURE_GROWTH, /* In bytes a second. */
    PROCESS_NUMBERS
};

/* Why a process ended. Stores hold these too. An agent reports only those before the memory limit.
 */
enum process_cause {
    CAUSE_UNKNOWN,
    CAUSE_EXITED,
    CAUSE_SIGTERM,
    CAUSE_OUT_OF_MEMORY,
    CAUSE_CRASH,
    CAUSE_MEMORY_LIMIT,
    PROCESS_CAUSES
};
/* Ends with a NULL. */
extern const char *const process_cause_names[PROCESS_CAUSES + 1];

/* The memory that was running out, as of the latest CpuAndMemory. */
enum process_pressure {
    PRESSURE_CONTAINER = 1,
    PRESSURE_HEAP,
};

/* It borrows its texts. */
struct process_row {
    const char *texts[PROCESS_TEXTS]; /* NULL where there is none. */
    struct jp_labels labels;
    double numbers[PROCESS_NUMBERS]; /* NAN where it is not known. */
    /* By the clock of the process's host. */
    int64_t first_millis;
    int64_t last_millis;
    /* When a new record of it first and last came, by a collector's clock; 0 if not known. */
    int64_t first_arrival_millis;
    int64_t last_arrival_millis;
};

/* The field of a summary, and of a brief listing, that has this text. */
const char *process_text_field(enum process_text text);

/* The same, but "" where there is none. */
static inline const char *process_text(const struct process_row *row, enum process_text text)
{
    return row->texts[text] ? row->texts[text] : "";
}

/* A row of which nothing is known. */
void process_row_init(struct process_row *row);
/* A row with only the numbers and times of a summary. */
void process_row_read_numbers(const json_t *summary, struct process_row *row);
/* The row borrows from the summary, and from `scratch`, which it overwrites. 0 or -ENOMEM. */
int process_row_of(const json_t *summary, struct jp_buffer *scratch, struct process_row *row);
/* One allocation, of `*size` bytes, with all its texts. NULL when memory runs out. */
struct process_row *process_row_copy(const struct process_row *row, size_t *size);

/*
 * But for its four times, a row is stored in parts, each of which a later record replaces whole.
 * The parts up to PROCESS_CONTAINER are those texts, one each.
 */
enum process_part {
    PROCESS_PART_LABELS = PROCESS_CONTAINER + 1,
    PROCESS_PART_INFO,
    PROCESS_PART_STATUS,
    PROCESS_PART_USAGE,
    PROCESS_PARTS
};

/* Appends a part, or nothing if nothing of it is known. */
void process_row_encode(const struct process_row *row, int part, struct jp_buffer *out);
/* Adds any number of parts, one after the other, to a row. False if they are damaged. */
bool process_row_decode(struct process_row *row, const void *parts, size_t size);

/* In the order in which lists show them. */
enum process_status {
    PROCESS_LIVE,
    PROCESS_VANISHED,
    PROCESS_STOPPED,
    PROCESS_EXITED,
    PROCESS_STATUSES
};
extern const char *const process_status_names[PROCESS_STATUSES];

enum process_status process_row_status(const struct process_row *row, int64_t now_millis);
enum process_status process_status(const json_t *summary, int64_t now_millis);
/* Whether the process would have reported within so long a time, were it live. */
bool process_silence_is_long(const json_t *summary, int64_t silence_millis);

/* A count among the problems of its latest AgentStatus, such as DEADLOCKED_THREADS, or 0. */
int64_t process_problem_count(const struct process_row *row, const char *field);

/* Of the time since it started, and of one core since its first report. NAN if not known. */
double process_pause_share(const struct process_row *row);
double process_agent_cpu_share(const struct process_row *row);
