#include "render/application_text.h"

#include "render/application_changes.h"
#include "render/application_words.h"
#include "support/message.h"

#include <inttypes.h>

/* A wider matrix does not fit a terminal; the ranking still names each row's largest cell. */
#define MAX_COLUMNS 16
#define MAX_OTHERS_NAMED 5
/* Of the rows that have something to remark on, so many get a paragraph. */
#define MAX_REMARKS 5

static void print_heading(const json_t *applications, FILE *out)
{
    const size_t count = json_array_size(applications);
    print_application(json_array_get(applications, 0), out);
    if (count > 1)
        fprintf(out, ", the latest of %zu applications. --where chooses another:", count);
    for (size_t i = 1; i < count && i <= MAX_OTHERS_NAMED; i++) {
        fputs("\n  ", out);
        print_application(json_array_get(applications, i), out);
    }
    fputs(count > MAX_OTHERS_NAMED + 1 ? "\n  ...\n\n" : "\n\n", out);
}

static void add_skew(struct table *table, const struct matrix *matrix, const struct matrix_row *row)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    if (row->largest)
        jp_buffer_printf(&text, "%.1fx", row->skew);
    if (row->largest && row->largest->skewed)
        jp_buffer_printf(&text, " * %s %s", matrix->across, row->largest->name);
    table->cells.failed |= text.failed;
    table_add(table, text.data);
}

/* Returns whether the job has a column. */
static bool add_name_columns(struct table *table, const struct matrix *matrix)
{
    const bool has_jobs = has_several_jobs(matrix);
    if (has_jobs)
        add_column(table, "l", "job");
    add_column(table, "l", matrix->by);
    return has_jobs;
}

static void add_names(struct table *table, const struct matrix_row *row, bool has_jobs)
{
    if (has_jobs)
        table_add(table, *row->job ? row->job : NULL);
    table_add(table, row->name);
}

static const char *weight_name(const struct matrix *matrix)
{
    return matrix->kind == JP_KIND_CPU && has_python(matrix) ? "cpu and python"
                                                             : jp_kinds[matrix->kind].name;
}

/* The kinds that most jobs lack have a column only where they tell something. */
static bool has_column(const struct matrix *matrix, size_t kind)
{
    bool is_shown = kind <= JP_KIND_ALLOC || kind == matrix->kind;
    for (size_t i = 0; !is_shown && i < matrix->rows_shown; i++)
        is_shown = matrix->rows[i].amounts.kinds[kind] > 0;
    return is_shown;
}

static int print_ranking(const struct matrix *matrix, FILE *out)
{
    const size_t share_count = matrix_has_stages(matrix) ? 0 : ACTIVITIES;
    struct table table = {0};
    const bool has_jobs = add_name_columns(&table, matrix);
    bool columns[JP_KIND_COUNT];
    for (size_t i = 0; i < JP_KIND_COUNT; i++) {
        columns[i] = has_column(matrix, i);
        if (columns[i])
            add_column(&table, "r", jp_kinds[i].name);
    }
    for (size_t i = 0; i < share_count; i++)
        add_column(&table, "r", activity_names[i].heading);
    add_column(&table, "l", "SKEW");
    for (const struct matrix_row *row = matrix->rows; row < matrix->rows + matrix->rows_shown;
         row++) {
        const uint64_t total = (uint64_t)JP_MIN(task_time(&row->amounts), (double)INT64_MAX);
        add_names(&table, row, has_jobs);
        for (size_t i = 0; i < JP_KIND_COUNT; i++) {
            if (columns[i])
                table_add(&table, format_kind(&row->amounts, i).text);
        }
        for (size_t i = 0; i < share_count; i++)
            table_add(&table, total ? format_share(row->amounts.activities[i], total).text : NULL);
        add_skew(&table, matrix, row);
    }
    return table_finish(&table, out);
}

static void add_tasks(struct table *table, const struct stage *stage)
{
    if (!stage || !stage->has_tasks) {
        for (int i = 0; i < 4; i++)
            table_add(table, NULL);
        return;
    }
    char text[2 * sizeof(struct short_text)];
    if (stage->running > 0)
        snprintf(text, sizeof(text), "%" PRIu64 "+%" PRIu64, stage->tasks.sums[SUM_SUCCEEDED],
                 stage->running);
    else
        snprintf(text, sizeof(text), "%" PRIu64, stage->tasks.sums[SUM_SUCCEEDED]);
    table_add(table, text);
    table_add(table, format_millis(stage->median_millis).text);
    snprintf(text, sizeof(text), "%s%s", stage->is_skewed ? "* " : "",
             format_millis(stage->longest.run_millis).text);
    table_add(table, text);
    table_add(table, format_bytes((double)stage->tasks.sums[SUM_SPILL_BYTES]).text);
}

static int print_stages(const struct matrix *matrix, FILE *out)
{
    bool columns[JP_KIND_COUNT] = {[JP_KIND_CPU] = true, [JP_KIND_PYTHON] = has_python(matrix)};
    columns[matrix->kind] = true;
    struct table table = {0};
    table_add_columns(&table, "lr", "STAGE", "QUERY");
    for (size_t i = 0; i < JP_KIND_COUNT; i++) {
        if (columns[i])
            add_column(&table, "r", jp_kinds[i].name);
    }
    table_add_columns(&table, "rrrrl", "TASKS", "MEDIAN", "LONGEST", "SPILL", "WHAT");
    for (const struct matrix_row *row = matrix->rows; row < matrix->rows + matrix->rows_shown;
         row++) {
        table_add(&table, row->name);
        if (row->query != NOT_KNOWN)
            table_add_number(&table, (uint64_t)row->query);
        else
            table_add(&table, NULL);
        for (size_t i = 0; i < JP_KIND_COUNT; i++) {
            if (columns[i])
                table_add(&table, format_kind(&row->amounts, i).text);
        }
        add_tasks(&table, row->stage);
        add_summary(&table, matrix, row);
    }
    return table_finish(&table, out);
}

/* Fills `names` in order. Returns their number, or MAX_COLUMNS + 1 if there are more. */
static size_t find_columns(const struct matrix *matrix, const char *names[MAX_COLUMNS + 1])
{
    size_t count = 0;
    for (size_t i = 0; i < matrix->cell_count && count <= MAX_COLUMNS; i++) {
        const char *name = matrix->cells[i].name;
        size_t at = 0;
        while (at < count && strverscmp(names[at], name) < 0)
            at++;
        if (at < count && strcmp(names[at], name) == 0)
            continue;
        memmove(&names[at + 1], &names[at], (count++ - at) * sizeof(*names));
        names[at] = name;
    }
    return count;
}

static void add_cell(struct table *table, const struct matrix *matrix,
                     const struct matrix_cell *cell)
{
    char text[sizeof(struct short_text) + 2];
    snprintf(text, sizeof(text), "%s%s", cell->skewed ? "* " : "",
             format_value(jp_kinds[matrix->kind].unit, matrix_weight(matrix, &cell->amounts)).text);
    table_add(table, text);
}

static int print_matrix(const struct matrix *matrix, size_t least_columns, FILE *out)
{
    const char *names[MAX_COLUMNS + 1];
    const size_t count = find_columns(matrix, names);
    if (count < least_columns)
        return 0;
    if (count > MAX_COLUMNS) {
        fprintf(out, "\nThere are over %d %ss: --format json and the page show each.\n",
                MAX_COLUMNS, matrix->across);
        return 0;
    }
    fprintf(out, "\n%s by %s (* is skewed):\n", weight_name(matrix), matrix->across);
    struct table table = {0};
    const bool has_jobs = add_name_columns(&table, matrix);
    for (size_t i = 0; i < count; i++)
        table_add_columns(&table, "r", *names[i] ? names[i] : NULL);
    for (const struct matrix_row *row = matrix->rows; row < matrix->rows + matrix->rows_shown;
         row++) {
        add_names(&table, row, has_jobs);
        for (size_t i = 0, next = 0; i < count; i++) {
            if (next < row->cell_count && strcmp(row->cells[next].name, names[i]) == 0)
                add_cell(&table, matrix, &row->cells[next++]);
            else
                table_add(&table, NULL);
        }
    }
    return table_finish(&table, out);
}

static void put_skewed_task(struct jp_buffer *text, const struct stages *stages,
                            const struct stage *stage)
{
    const struct spark_task *task = &stage->longest;
    jp_buffer_printf(text, "Stage %" PRId64 " is skewed: ", stage->id);
    if (task->index != NOT_KNOWN)
        jp_buffer_printf(text, "task %" PRId64, task->index);
    else
        jp_buffer_puts(text, "a task");
    if (strcmp(stages_text(stages, stage->longest_executor), "driver") == 0)
        jp_buffer_puts(text, " in the driver");
    else if (stage->longest_executor != 0)
        jp_buffer_printf(text, " on executor %s", stages_text(stages, stage->longest_executor));
    jp_buffer_printf(text, " %s %s, %.1f times the median of the others.",
                     stage->is_longest_running ? "was still running after" : "took",
                     format_millis(task->run_millis).text, stage->skew);
    const uint64_t read = stage_longest_read_bytes(stage);
    const uint64_t all = stage_read_bytes(stage);
    if (read > 0 && read <= all)
        jp_buffer_printf(text, " It read %s, %s of the stage's input.",
                         format_bytes((double)read).text, format_share(read, all).text);
    if (task->spill_bytes > 0)
        jp_buffer_printf(text, " It spilled %s.", format_bytes((double)task->spill_bytes).text);
    if (task->gc_millis > task->run_millis / 4)
        jp_buffer_printf(text, " Garbage collection took %s.", format_millis(task->gc_millis).text);
}

static void put_python_share(struct jp_buffer *text, const struct amounts *amounts)
{
    const uint64_t python = amounts->kinds[JP_KIND_PYTHON];
    const uint64_t jvm = amounts->kinds[JP_KIND_CPU];
    if (python > jvm)
        jp_buffer_printf(
            text, " Python workers used %s of the stage's CPU time. Their stacks are not sampled.",
            format_share(python, jp_add_capped(python, jvm)).text);
}

/* A task that mostly waited has little to show in a CPU profile. */
static void print_task_commands(const struct matrix *matrix, const struct matrix_row *row,
                                FILE *out)
{
    const struct spark_task *task = &row->stage->longest;
    const bool has_waited =
        task->cpu_nanos != NOT_KNOWN && task->cpu_nanos / 1000000 < task->run_millis / 4;
    const struct selection whole = application_whole(&matrix->choice);
    char index[24];
    snprintf(index, sizeof(index), "%" PRId64, task->index);
    for (int sides = 1; sides <= 2; sides++) {
        print_command(sides == 1 ? "profile" : "diff", out);
        fputs(has_waited ? " --kind wall" : "", out);
        for (int side = 0; side < sides; side++) {
            const char *prefix = side == 0 ? "" : "base-";
            fputs(side == 0 ? "" : " \\\n   ", out);
            print_selection(prefix, &whole, out);
            print_filter(prefix, &(struct filter){.key = "stage", .value = row->name}, out);
            print_filter(prefix, &(struct filter){"task", index, .excludes = side == 1}, out);
        }
        fputs(" --limit 20\n", out);
    }
}

static void put_failures(struct jp_buffer *text, const struct stages *stages,
                         const struct stage *stage)
{
    const bool has_failed = strcmp(stages_text(stages, stage->status), "failed") == 0;
    if (has_failed)
        jp_buffer_printf(text, " Stage %" PRId64 " failed.", stage->id);
    if (stage_failed_tasks(stage) == 0)
        return;
    jp_buffer_printf(text, " Task attempts that failed in stage %" PRId64 ": %" PRIu64, stage->id,
                     stage_failed_tasks(stage));
    if (stage->lost_tasks > 0)
        jp_buffer_printf(text, " (%" PRIu64 " lost with an executor)", stage->lost_tasks);
    if (*stage_failure(stage))
        jp_buffer_printf(text, ", the latest with %s", stage_failure(stage));
    jp_buffer_puts(text, ".");
}

static void put_back_pressure(struct jp_buffer *text, const struct matrix_row *row)
{
    jp_buffer_printf(text, "Back pressure comes from \"%s\"", row->name);
    if (*row->job)
        jp_buffer_printf(text, " in the job \"%s\"", row->job);
    jp_buffer_puts(text, ". It holds up");
    for (size_t i = 0; i < json_array_size(row->holds_up); i++)
        jp_buffer_printf(text, "%s \"%s\"", i > 0 ? "," : "",
                         json_string_value(json_array_get(row->holds_up, i)));
    jp_buffer_puts(text, ".");
}

static void put_remark(struct jp_buffer *text, const struct matrix *matrix,
                       const struct matrix_row *row)
{
    if (json_array_size(row->holds_up) > 0)
        put_back_pressure(text, row);
    if (!row->stage)
        return;
    if (row->stage->is_skewed) {
        put_skewed_task(text, matrix_stages(matrix), row->stage);
        put_python_share(text, &row->amounts);
    } else if (row->largest && row->largest->skewed) {
        jp_buffer_printf(text, "In stage %s, executor %s has %.1f times the others' mean of %s.",
                         row->name, row->largest->name, row->skew, weight_name(matrix));
    }
    put_failures(text, matrix_stages(matrix), row->stage);
}

/* The cause of back pressure may use little CPU, so it is named whatever the limit. */
static int print_remarks(const struct matrix *matrix, FILE *out)
{
    const size_t rows = matrix_has_stages(matrix) ? matrix->rows_shown : matrix->row_count;
    size_t count = 0;
    for (const struct matrix_row *row = matrix->rows; row < matrix->rows + rows; row++) {
        JP_AUTO_BUFFER struct jp_buffer text = {0};
        put_remark(&text, matrix, row);
        if ((text.size == 0 && !text.failed) || ++count > MAX_REMARKS)
            continue;
        fputc('\n', out);
        const int status = print_paragraph(&text, out);
        if (status != 0)
            return status;
        if (row->stage && row->stage->is_skewed && row->stage->longest.index != NOT_KNOWN)
            print_task_commands(matrix, row, out);
        if (json_array_size(row->holds_up) > 0) {
            print_command("profile", out);
            fputs(" --kind wall", out);
            print_row_selection("", matrix, row, out);
            fputs(" --limit 20\n", out);
        }
    }
    if (count > MAX_REMARKS)
        fprintf(out, "\nThere are remarks on %zu more. --where %s=%s shows those on one.\n",
                count - MAX_REMARKS, matrix->by, matrix_has_stages(matrix) ? "ID" : "NAME");
    return 0;
}

static bool has_stage_records(const struct matrix *matrix)
{
    for (size_t i = 0; i < matrix->row_count; i++) {
        if (matrix->rows[i].stage)
            return true;
    }
    return false;
}

static bool has_task_records(const struct matrix *matrix)
{
    for (size_t i = 0; i < matrix->row_count; i++) {
        if (matrix->rows[i].stage && matrix->rows[i].stage->has_tasks)
            return true;
    }
    return false;
}

static void print_size_command(const struct matrix *matrix, FILE *out)
{
    const struct selection whole = application_whole(&matrix->choice);
    fputc('\n', out);
    print_command("size", out);
    print_selection("", &whole, out);
    fputs("  # are the executors the right size?\n", out);
}

int application_render_text(const void *result, FILE *out, struct jp_error *error)
{
    const struct application_report *report = result;
    const struct matrix *matrix = &report->matrix;
    if (matrix->row_count == 0)
        return 0;
    if (report_has_base(report))
        return print_changes(report, out);
    const bool has_records = has_stage_records(matrix);
    print_heading(matrix->applications, out);
    if (*matrix->rows[0].job && !has_several_jobs(matrix)) {
        fputs("job=", out);
        print_plain(out, matrix->rows[0].job);
        fputs("\n\n", out);
    }
    int status = has_records ? print_stages(matrix, out) : print_ranking(matrix, out);
    if (status == 0)
        status = print_remarks(matrix, out);
    if (status == 0)
        status = print_matrix(matrix, has_records ? 2 : 1, out);
    /* The table of an application whose agents are too old has no column that needs an excuse. */
    if (status == 0 && (has_records || report->has_fault || report->wants_base))
        status = print_missing(report, out);
    if (status == 0 && has_task_records(matrix))
        print_size_command(matrix, out);
    return status;
}
