/*
 * Usage: fleet_replay JVMS WINDOWS START_MILLIS all|cpu RECORDING...
 *
 * Makes the batches of a fleet of busy JVMs from real recordings; docs/sizing.md gives the model.
 * Each batch goes to stdout after a line with its size. With `all` it is whole and gzipped, as an
 * agent sends it; with `cpu` it is the plain CPU profile alone. A line "0" and a line of JSON that
 * describes the CPU profiles end the output.
 */
#include "jvmpulse/formats/record.h"
#include "jvmpulse/intern.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

#define WINDOW_MILLIS 10000
#define BUSY_CPU_SAMPLES 1000 /* One core, at the default 10 ms. */
#define MAX_DEPTH 1024
#define MAX_SPLICES 4
#define SEQS_PER_WINDOW 16
#define ITEMS(buffer, type) ((type *)(buffer).data)
#define LENGTH(buffer, type) ((buffer).size / sizeof(type))

static const char *const kinds[] = {"cpu", "wall", "alloc", "lock"};
static const char *const metric_types[] = {"CpuAndMemory", "IO", "ThreadInfo", "AgentStatus"};

/* One frame of a real stack. A step whose frame is END follows the leaf. */
#define END UINT32_MAX
struct step {
    uint32_t frame;
    uint32_t line;
    uint32_t below; /* How many frames follow, with this one. */
};

struct stack {
    size_t first_step;
    uint64_t hash;
    json_t *labels;
    uint64_t weight; /* Of one observation. */
    uint64_t drawn;  /* In the window that is being made. */
    bool is_rare;
};

struct tally {
    uint64_t hash;
    uint64_t count;
};
#define EMPTY_TALLIES ((struct jp_intern){.key_size = 8, .entry_size = sizeof(struct tally)})

/* The real profiles of one kind. */
struct pool {
    json_t *record;
    size_t windows;
    struct jp_intern frames; /* The type's letter, then the name. */
    struct jp_intern tallies;
    struct jp_buffer steps;
    struct jp_buffer stacks;
    struct jp_buffer observations; /* The index of each one's stack. */
    struct jp_buffer *places;      /* For each frame, its steps in rare stacks. */
    uint32_t *numbers;             /* Of the frames in the window, plus one. */
};

static struct pool pools[JP_COUNT(kinds)];
static json_t *others; /* Arrays of records, by type. */
static struct jp_intern made;
static uint64_t made_weight;
static uint64_t random_state;

static size_t draw(size_t bound)
{
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(((random_state >> 32) * bound) >> 32);
}

/* Lines do not count, since a flame graph merges by name. */
static uint64_t hash_stack(const struct step *steps)
{
    uint64_t hash = 0;
    for (; steps->frame != END; steps++)
        hash = (hash + (hash >> 29) + steps->frame + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

static struct tally *find_tally(struct jp_intern *tallies, uint64_t hash)
{
    const uint32_t number = jp_intern(tallies, &hash, sizeof(hash));
    if (tallies->failed)
        errx(1, "out of memory");
    return jp_intern_entry(tallies, number);
}

static void learn_sample(struct pool *pool, const struct jp_block *profile,
                         const struct jp_sample *sample)
{
    struct step steps[MAX_DEPTH + 1];
    size_t first = MAX_DEPTH;
    steps[first] = (struct step){END, 0, 0};
    for (uint32_t at = sample->node; at != 0 && first > 0;
         at = jp_block_node(profile, at)->parent) {
        const struct jp_node *node = jp_block_node(profile, at);
        JP_AUTO_BUFFER struct jp_buffer key = {0};
        jp_buffer_printf(&key, "%c%s", jp_block_frame_type(profile, node->frame),
                         jp_block_frame_name(profile, node->frame));
        first--;
        steps[first] = (struct step){jp_intern(&pool->frames, key.data, key.size), node->line,
                                     (uint32_t)(MAX_DEPTH - first)};
    }
    const struct stack stack = {
        .first_step = LENGTH(pool->steps, struct step),
        .hash = hash_stack(&steps[first]),
        .labels = jp_labels_to_json(jp_block_labels(profile, sample->label_set)),
        .weight = sample->weight / JP_MAX(sample->count, 1),
    };
    const size_t index = LENGTH(pool->stacks, struct stack);
    jp_buffer_append(&pool->steps, &steps[first], (MAX_DEPTH + 1 - first) * sizeof(*steps));
    jp_buffer_append(&pool->stacks, &stack, sizeof(stack));
    for (uint64_t i = 0; i < sample->count; i++)
        jp_buffer_append(&pool->observations, &index, sizeof(index));
    find_tally(&pool->tallies, stack.hash)->count += sample->count;
}

static void learn_record(const struct jp_record *record)
{
    if (!json_object_get(others, record->type))
        json_object_set_new(others, record->type, json_array());
    json_array_append(json_object_get(others, record->type), record->json);
    for (size_t kind = 0; record->kind && kind < JP_COUNT(kinds); kind++) {
        if (strcmp(record->kind, kinds[kind]) != 0)
            continue;
        struct jp_error error;
        if (jp_record_decode(record, JP_COLUMNS_ALL, &error) != 0)
            errx(1, "%s", error.text);
        for (size_t i = 0; i < record->block->samples.count; i++)
            learn_sample(&pools[kind], record->block, jp_block_sample(record->block, i));
        pools[kind].record = record->json;
        pools[kind].windows++;
    }
}

static void learn_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        err(1, "%s", path);
    JP_AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, file)) > 0;) {
        struct jp_record record;
        struct jp_error error;
        if (jp_record_parse(line, (size_t)size, &record, &error) != 0)
            errx(1, "%s: %s", path, error.text);
        learn_record(&record);
        jp_record_free(&record);
    }
    (void)fclose(file);
}

static void find_rare_stacks(struct pool *pool)
{
    pool->places = calloc(pool->frames.count + 1, sizeof(*pool->places));
    pool->numbers = calloc(pool->frames.count + 1, sizeof(*pool->numbers));
    if (!pool->places || !pool->numbers)
        errx(1, "out of memory");
    const struct step *steps = ITEMS(pool->steps, struct step);
    for (size_t i = 0; i < LENGTH(pool->stacks, struct stack); i++) {
        struct stack *stack = &ITEMS(pool->stacks, struct stack)[i];
        stack->is_rare = find_tally(&pool->tallies, stack->hash)->count == 1;
        for (size_t at = stack->first_step; stack->is_rare && steps[at].frame != END; at++)
            jp_buffer_append(&pool->places[steps[at].frame], &at, sizeof(at));
    }
}

/* From a random frame at or after `from`, continues as another rare stack does after that frame. */
static size_t splice(const struct pool *pool, struct step *steps, size_t from)
{
    if (steps[from].frame == END)
        return from;
    const size_t cut = from + draw(steps[from].below);
    const struct jp_buffer *places = &pool->places[steps[cut].frame];
    const struct step *tail =
        ITEMS(pool->steps, struct step) + ITEMS(*places, size_t)[draw(LENGTH(*places, size_t))];
    const size_t length = tail->below;
    if (cut + length <= MAX_DEPTH)
        memcpy(steps + cut, tail, (length + 1) * sizeof(*steps));
    return cut + 1;
}

static void add_stack(struct pool *pool, struct jp_block *profile, const struct stack *stack,
                      const struct step *steps, uint64_t count)
{
    uint32_t node = JP_BLOCK_ROOT;
    for (const struct step *step = steps; step->frame != END; step++) {
        uint32_t *number = &pool->numbers[step->frame];
        if (*number == 0) {
            const char *key = jp_intern_entry(&pool->frames, step->frame);
            *number = jp_block_add_frame(profile, key + 1, (enum jp_frame_type)key[0]) + 1;
        }
        node = jp_block_add_node(profile, node, *number - 1, step->line);
    }
    JP_AUTO_BUFFER struct jp_buffer pairs = {0};
    const uint32_t set =
        jp_block_add_label_set(profile, jp_labels_from_json(stack->labels, &pairs));
    jp_block_add_sample(profile, (struct jp_sample){node, set, stack->weight * count, count});
    if (pool == pools) {
        find_tally(&made, hash_stack(steps))->count += count;
        made_weight += stack->weight * count;
    }
}

static void add_drawn(struct pool *pool, struct jp_block *profile, struct stack *stack)
{
    const struct step *real = ITEMS(pool->steps, struct step) + stack->first_step;
    if (!stack->is_rare)
        add_stack(pool, profile, stack, real, stack->drawn);
    for (uint64_t i = 0; stack->is_rare && i < stack->drawn; i++) {
        struct step steps[MAX_DEPTH + 1];
        memcpy(steps, real, (real->below + 1) * sizeof(*steps));
        for (size_t splices = 0, from = 0; splices < MAX_SPLICES; splices++)
            from = splice(pool, steps, from);
        add_stack(pool, profile, stack, steps, 1);
    }
    stack->drawn = 0;
}

/* Wall samples follow the clock. The other kinds follow the work, so they grow with the CPU's. */
static size_t busy_observations(const struct pool *pool)
{
    const size_t real = LENGTH(pool->observations, size_t);
    if (strcmp(kinds[pool - pools], "wall") == 0)
        return real / pool->windows;
    return real * BUSY_CPU_SAMPLES / LENGTH(pools[0].observations, size_t);
}

static json_t *make_profile(struct pool *pool)
{
    struct stack *stacks = ITEMS(pool->stacks, struct stack);
    const size_t *observations = ITEMS(pool->observations, size_t);
    for (size_t left = busy_observations(pool); left > 0; left--)
        stacks[observations[draw(LENGTH(pool->observations, size_t))]].drawn++;
    memset(pool->numbers, 0, pool->frames.count * sizeof(*pool->numbers));
    JP_AUTO_BLOCK struct jp_block block;
    jp_block_init(&block, jp_kind_find(kinds[pool - pools]));
    for (size_t i = 0; i < LENGTH(pool->stacks, struct stack); i++) {
        if (stacks[i].drawn > 0)
            add_drawn(pool, &block, &stacks[i]);
    }
    if (jp_block_write_columns(&block, pool->record) != 0)
        errx(1, "out of memory");
    return pool->record;
}

static int append_text(const char *text, size_t size, void *batch)
{
    jp_buffer_append(batch, text, size);
    return 0;
}

/* Jansson checks a string a character at a time, which would take a third of the whole run. */
static void put_value(const json_t *value, struct jp_buffer *batch)
{
    static const char escaped[] = "\"\\\b\f\n\r\t";
    const char *text = json_string_value(value);
    if (!text || strpbrk(text, escaped)) {
        json_dump_callback(value, append_text, batch, JSON_COMPACT | JSON_ENCODE_ANY);
        return;
    }
    jp_buffer_puts(batch, "\"");
    jp_buffer_puts(batch, text);
    jp_buffer_puts(batch, "\"");
}

static void put_field(const json_t *value, struct jp_buffer *batch)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        jp_buffer_puts(batch, i == 0 ? "[" : ",");
        put_value(json_array_get(value, i), batch);
    }
    if (json_array_size(value) > 0)
        jp_buffer_puts(batch, "]");
    else
        put_value(value, batch);
}

static void put_record(json_t *record, json_t *stamp, struct jp_buffer *batch)
{
    if (!record)
        errx(1, "the recordings lack a type of record that every agent sends");
    json_object_set_new(stamp, "seq", json_integer(jp_field_integer(stamp, "seq") + 1));
    json_object_update(record, stamp);
    json_object_del(record, JP_IDENTITY_PENDING);
    char separator = '{';
    const char *key;
    json_t *value;
    json_object_foreach (record, key, value) {
        jp_buffer_printf(batch, "%c\"%s\":", separator, key);
        put_field(value, batch);
        separator = ',';
    }
    jp_buffer_puts(batch, "}\n");
}

static json_t *draw_record(const char *type)
{
    const json_t *records = json_object_get(others, type);
    return json_array_get(records, draw(json_array_size(records)));
}

static void write_batch(int jvm, json_int_t window, json_int_t start_millis, bool whole)
{
    const json_int_t start = start_millis + window * WINDOW_MILLIS;
    json_auto_t *stamp =
        json_pack("{so so so ss ss sI sI sI sI}", "processUuid",
                  json_sprintf("00000000-0000-4000-8000-%012d", jvm), "host",
                  json_sprintf("host-%d", jvm / 4), "executor", json_sprintf("%d", jvm), "service",
                  "fleet", "appId", "app-fleet", "seq", window * SEQS_PER_WINDOW, "startMillis",
                  start, "endMillis", start + WINDOW_MILLIS, "epochMillis", start + WINDOW_MILLIS);
    JP_AUTO_BUFFER struct jp_buffer batch = {0};
    JP_AUTO_BUFFER struct jp_buffer packed = {0};
    if (window == 0)
        put_record(draw_record("ProcessInfo"), stamp, &batch);
    for (size_t kind = 0; kind < (whole ? JP_COUNT(kinds) : 1); kind++) {
        if (pools[kind].record)
            put_record(make_profile(&pools[kind]), stamp, &batch);
    }
    for (size_t i = 0; whole && i < JP_COUNT(metric_types); i++)
        put_record(draw_record(metric_types[i]), stamp, &batch);
    if (batch.failed || (whole && jp_gzip(batch.data, batch.size, &packed) != 0))
        errx(1, "out of memory");
    const struct jp_buffer *body = whole ? &packed : &batch;
    printf("%zu\n", body->size);
    if (fwrite(body->data, 1, body->size, stdout) != body->size)
        err(1, "cannot write");
}

static void print_tallies(const char *name, const struct jp_intern *tallies)
{
    unsigned long long samples = 0;
    size_t once = 0;
    for (uint32_t i = 0; i < tallies->count; i++) {
        const struct tally *tally = jp_intern_entry(tallies, i);
        samples += tally->count;
        once += tally->count == 1;
    }
    printf("\"%s\":{\"samples\":%llu,\"distinct\":%u,\"once\":%zu},", name, samples, tallies->count,
           once);
}

int main(int argc, char **argv)
{
    if (argc < 6)
        errx(2, "usage: JVMS WINDOWS START_MILLIS all|cpu RECORDING...");
    const long long jvms = strtoll(argv[1], NULL, 10);
    const long long windows = strtoll(argv[2], NULL, 10);
    const long long start_millis = strtoll(argv[3], NULL, 10);
    others = json_object();
    made = EMPTY_TALLIES;
    for (size_t kind = 0; kind < JP_COUNT(kinds); kind++)
        pools[kind].tallies = EMPTY_TALLIES;
    for (int i = 5; i < argc; i++)
        learn_file(argv[i]);
    if (pools[0].observations.size == 0)
        errx(1, "the recordings have no CPU samples");
    for (size_t kind = 0; kind < JP_COUNT(kinds); kind++)
        find_rare_stacks(&pools[kind]);

    for (long long window = 0; window < windows; window++) {
        for (int jvm = 0; jvm < jvms; jvm++)
            write_batch(jvm, window, start_millis, strcmp(argv[4], "all") == 0);
    }
    printf("0\n{");
    print_tallies("recorded", &pools[0].tallies);
    print_tallies("replayed", &made);
    printf("\"weight\":%llu}\n", (unsigned long long)made_weight);
    return 0;
}
