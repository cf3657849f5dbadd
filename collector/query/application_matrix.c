/* Ranks an application's stages or operators, and finds their skew. */
#include "query/application.h"

#include <errno.h>
#include <string.h>

#define SKEW_RATIO 2.0

/*
 * For each kind: what one sample weighs at the default rates, which is the least that a mean is
 * taken to be, and the excess below which a difference is noise or not worth a look.
 */
static const struct {
    double resolution;
    double least_excess;
} scales[APPLICATION_KINDS] = {{10e6, 500e6}, {100e6, 1e9}, {10e6, 500e6}, {512 << 10, 32 << 20}};

static void add_amounts(struct amounts *sum, const struct amounts *part)
{
    for (size_t i = 0; i < APPLICATION_KINDS; i++)
        sum->kinds[i] = jp_add_capped(sum->kinds[i], part->kinds[i]);
    for (size_t i = 0; i < ACTIVITIES; i++)
        sum->activities[i] = jp_add_capped(sum->activities[i], part->activities[i]);
}

static int compare_cells(const void *left, const void *right)
{
    const struct matrix_cell *a = left;
    const struct matrix_cell *b = right;
    const int order = strcmp(a->row, b->row);
    return order != 0 ? order : strverscmp(a->name, b->name);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct matrix_row *a = left;
    const struct matrix_row *b = right;
    const size_t kind = *(const size_t *)context;
    if (a->amounts.kinds[kind] != b->amounts.kinds[kind])
        return a->amounts.kinds[kind] > b->amounts.kinds[kind] ? -1 : 1;
    return strverscmp(a->name, b->name);
}

static void merge_cells(struct matrix *matrix)
{
    struct matrix_cell *cells = matrix->cells;
    qsort(cells, matrix->cell_count, sizeof(*cells), compare_cells);
    size_t kept = 0;
    for (size_t i = 0; i < matrix->cell_count; i++) {
        if (kept > 0 && compare_cells(&cells[kept - 1], &cells[i]) == 0)
            add_amounts(&cells[kept - 1].amounts, &cells[i].amounts);
        else
            cells[kept++] = cells[i];
    }
    matrix->cell_count = kept;
}

/* An executor with no sample of the stage has no cell: it may not have existed at the time. */
static void measure_skew(struct matrix_row *row, size_t kind)
{
    const uint64_t total = row->amounts.kinds[kind];
    row->skew = -1;
    if (row->cell_count < 2 || total == 0)
        return;
    for (struct matrix_cell *cell = row->cells; cell < row->cells + row->cell_count; cell++) {
        const uint64_t value = cell->amounts.kinds[kind];
        const double others = (double)(total - value) / (double)(row->cell_count - 1);
        const double ratio = (double)value / JP_MAX(others, scales[kind].resolution);
        cell->skewed = ratio >= SKEW_RATIO && (double)value - others >= scales[kind].least_excess;
        if (!row->largest || value > row->largest->amounts.kinds[kind]) {
            row->largest = cell;
            row->skew = JP_MAX(ratio, 1);
        }
    }
}

int matrix_finish(struct matrix *matrix)
{
    merge_cells(matrix);
    matrix->rows = calloc(matrix->cell_count + 1, sizeof(*matrix->rows));
    if (!matrix->rows)
        return -ENOMEM;
    struct matrix_row *row = NULL;
    for (size_t i = 0; i < matrix->cell_count; i++) {
        struct matrix_cell *cell = &matrix->cells[i];
        if (!row || strcmp(row->name, cell->row) != 0) {
            row = &matrix->rows[matrix->row_count++];
            *row = (struct matrix_row){.name = cell->row, .cells = cell};
        }
        row->cell_count++;
        add_amounts(&row->amounts, &cell->amounts);
    }
    for (size_t i = 0; i < matrix->row_count; i++)
        measure_skew(&matrix->rows[i], matrix->kind);
    qsort_r(matrix->rows, matrix->row_count, sizeof(*matrix->rows), compare_rows, &matrix->kind);
    return 0;
}
