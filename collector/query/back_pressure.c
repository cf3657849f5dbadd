#include "query/back_pressure.h"

int back_pressure_find(struct query *query, struct source *source, struct matrix *matrix,
                       struct jp_error *error)
{
    return 0;
}
