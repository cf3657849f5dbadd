#include "render/render.h"

#include <errno.h>
#include <string.h>

int render_result(struct query *query, FILE *out, struct jp_error *error)
{
    struct limited_output output = {&query->limits, out};
    FILE *limited = query_limits_open_output(&output);
    const int result = limited ? query->format->render(query->result, limited, error) : -ENOMEM;
    if (limited)
        (void)fclose(limited); /* A failure shows in the limits or in `out`. */
    if (fflush(out) != 0 || ferror(out))
        return jp_fail(error, -EIO, "cannot write the result: %s", strerror(errno));
    return query_outcome(query, result, error);
}

int render_query(struct query *query, struct source *source, FILE *out, struct jp_error *error)
{
    int result = query_run(query, source, error);
    if (result == 0)
        result = render_result(query, out, error);
    /* Last, because a result that streams is known to be empty only once it is written. */
    return result == 0 ? query_explain(query, source, error) : result;
}
