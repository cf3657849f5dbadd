/*
 * Usage: fleet_replay WINDOWS CPU_SAMPLES <RECORDS
 *
 * Makes new windows of profiles from real ones; docs/sizing.md gives the model. Each window goes to
 * stdout as a Profile record of each kind, and then an empty line. The records keep the identity
 * and times of a real one, for the caller to replace. The last line describes the CPU profiles.
 */
#include "jvmpulse/formats/record.h"
#include "jvmpulse/intern.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

#define MAX_DEPTH 1024
#define MAX_SPLICES 4
#define ITEMS(buffer, type) ((type *)(buffer).data)
#define LENGTH(buffer, type) ((buffer).size / sizeof(type))

static const char *const kinds[] = {"cpu", "wall", "alloc", "lock"};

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
static struct jp_intern made;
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
    for (size_t kind = 0; record->kind && kind < JP_COUNT(kinds); kind++) {
        if (strcmp(record->kind, kinds[kind]) != 0)
            continue;
        struct jp_error error;
        if (jp_record_decode(record, JP_COLUMNS_ALL, &error) != 0)
            errx(1, "%s", error.text);
        for (size_t i = 0; i < record->block->samples.count; i++)
            learn_sample(&pools[kind], record->block, jp_block_sample(record->block, i));
        json_decref(pools[kind].record);
        pools[kind].record = json_incref(record->json);
        pools[kind].windows++;
    }
}

static void learn_input(void)
{
    JP_AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;) {
        struct jp_record record;
        struct jp_error error;
        if (jp_record_parse(line, (size_t)size, &record, &error) != 0)
            errx(1, "%s", error.text);
        learn_record(&record);
        jp_record_free(&record);
    }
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
    if (pool == pools)
        find_tally(&made, hash_stack(steps))->count += count;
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
static size_t count_observations(const struct pool *pool, size_t cpu_samples)
{
    const size_t real = LENGTH(pool->observations, size_t);
    if (strcmp(kinds[pool - pools], "wall") == 0)
        return real / pool->windows;
    return real * cpu_samples / LENGTH(pools[0].observations, size_t);
}

static json_t *make_profile(struct pool *pool, size_t cpu_samples)
{
    struct stack *stacks = ITEMS(pool->stacks, struct stack);
    const size_t *observations = ITEMS(pool->observations, size_t);
    for (size_t left = count_observations(pool, cpu_samples); left > 0; left--)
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

static void put_record(json_t *record, struct jp_buffer *batch)
{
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

static void write_window(size_t cpu_samples)
{
    JP_AUTO_BUFFER struct jp_buffer batch = {0};
    for (size_t kind = 0; kind < JP_COUNT(kinds); kind++) {
        if (pools[kind].record)
            put_record(make_profile(&pools[kind], cpu_samples), &batch);
    }
    jp_buffer_puts(&batch, "\n");
    if (batch.failed)
        errx(1, "out of memory");
    if (fwrite(batch.data, 1, batch.size, stdout) != batch.size)
        err(1, "cannot write");
}

static void print_tallies(const struct jp_intern *tallies)
{
    unsigned long long samples = 0;
    size_t once = 0;
    for (uint32_t i = 0; i < tallies->count; i++) {
        const struct tally *tally = jp_intern_entry(tallies, i);
        samples += tally->count;
        once += tally->count == 1;
    }
    printf("{\"samples\":%llu,\"distinct\":%u,\"once\":%zu}", samples, tallies->count, once);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: WINDOWS CPU_SAMPLES <RECORDS");
    const size_t windows = strtoul(argv[1], NULL, 10);
    const size_t cpu_samples = strtoul(argv[2], NULL, 10);
    made = EMPTY_TALLIES;
    for (size_t kind = 0; kind < JP_COUNT(kinds); kind++)
        pools[kind].tallies = EMPTY_TALLIES;
    learn_input();
    if (pools[0].observations.size == 0)
        errx(1, "the recordings have no CPU samples");
    for (size_t kind = 0; kind < JP_COUNT(kinds); kind++)
        find_rare_stacks(&pools[kind]);

    for (size_t window = 0; window < windows; window++)
        write_window(cpu_samples);
    printf("{\"recorded\":");
    print_tallies(&pools[0].tallies);
    printf(",\"made\":");
    print_tallies(&made);
    printf("}\n");
    return 0;
}
