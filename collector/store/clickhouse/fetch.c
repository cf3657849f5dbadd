#include "fetch.h"

#include "jvmpulse/intern.h"

#define AIM_BYTES ((size_t)8 << 20)
#define MAX_BYTES (4 * AIM_BYTES)
#define MAX_CHUNK ((size_t)8192)
#define TOO_LARGE 1

struct place {
    uint64_t key;
    size_t start;
    size_t end;
};

struct chunk {
    const struct fetch *fetch;
    size_t count;
    struct jp_intern places;
    struct jp_buffer rows;
};

static int keep_row(void *context, struct wire_row *row, struct jp_error *error)
{
    struct chunk *chunk = context;
    const uint64_t key = wire_number(row);
    const char *start = row->at;
    for (const char *column = chunk->fetch->columns; *column; column++) {
        if (*column == 'n')
            (void)wire_number(row);
        else
            (void)wire_text(row);
    }
    uint32_t number;
    if (row->cut || jp_intern_find(&chunk->places, &key, sizeof(key), &number))
        return 0;
    const size_t size = (size_t)(row->at - start);
    if (chunk->count > 1 && chunk->rows.size + size > MAX_BYTES)
        return TOO_LARGE;
    number = jp_intern(&chunk->places, &key, sizeof(key));
    jp_buffer_append(&chunk->rows, start, size);
    if (chunk->places.failed || chunk->rows.failed)
        return fail_for_memory(error);
    *(struct place *)jp_intern_entry(&chunk->places, number) =
        (struct place){key, chunk->rows.size - size, chunk->rows.size};
    return 0;
}

static int visit_rows(const struct chunk *chunk, size_t first, struct jp_error *error)
{
    const struct fetch *fetch = chunk->fetch;
    int result = 0;
    for (size_t i = first; i < first + chunk->count && result == 0; i++) {
        const uint64_t key = fetch->key(fetch, i);
        uint32_t number;
        if (!jp_intern_find(&chunk->places, &key, sizeof(key), &number))
            continue;
        const struct place *place = jp_intern_entry(&chunk->places, number);
        struct wire_row row = {chunk->rows.data + place->start, chunk->rows.data + place->end,
                               false};
        result = fetch->visit(fetch, i, &row, error);
    }
    return result;
}

int fetch_in_order(const struct fetch *fetch, struct jp_error *error)
{
    int result = 0;
    for (size_t first = 0, wanted = fetch->first_chunk; first < fetch->count && result == 0;) {
        struct chunk chunk = {
            .fetch = fetch,
            .count = JP_MIN(wanted, fetch->count - first),
            .places = {.key_size = sizeof(uint64_t), .entry_size = sizeof(struct place)},
        };
        AUTO_SELECT struct select select = {.reader = fetch->reader};
        fetch->put(fetch, first, first + chunk.count, &select);
        result = select_run(&select, keep_row, &chunk, error);
        if (result == TOO_LARGE) {
            result = 0;
            wanted = chunk.places.count / 4;
        } else if (result == 0) {
            result = visit_rows(&chunk, first, error);
            first += chunk.count;
            wanted = JP_MIN(chunk.count * AIM_BYTES / (chunk.rows.size + 1), MAX_CHUNK);
        }
        wanted = JP_MAX(wanted, 1);
        jp_intern_free(&chunk.places);
        jp_buffer_free(&chunk.rows);
    }
    return result;
}
