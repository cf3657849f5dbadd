#include "query/records.h"
#include "render/json_writer.h"
#include "render/render.h"

#include <errno.h>

static int print_record(void *out, const struct jp_record *record)
{
    const int result = print_json_line(out, record->json);
    return ferror(out) ? -EIO : result;
}

int render_records_lines(const void *result, FILE *out, struct jp_error *error)
{
    return records_visit(result, print_record, out, error);
}
