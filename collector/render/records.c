#include "query/records.h"
#include "render/json_writer.h"
#include "render/render.h"

#include <errno.h>

struct printer {
    FILE *out;
    struct jp_error *error;
};

static int print_record(void *context, const struct jp_record *record)
{
    const struct printer *printer = context;
    json_auto_t *json = NULL;
    int result = jp_record_to_json(record, &json, printer->error);
    if (result != 0)
        return result;
    result = print_json_line(printer->out, json);
    return ferror(printer->out) ? -EIO : result;
}

int render_records_lines(const void *result, FILE *out, struct jp_error *error)
{
    return records_visit(result, print_record, &(struct printer){out, error}, error);
}
