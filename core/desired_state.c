#include "jvmpulse/desired_state.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"

#include <inttypes.h>
#include <string.h>

#define OPENING "jvmpulse-orders " JP_ORDERS_VERSION " "
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

const struct jp_run_mode jp_run_modes[] = {
    {
        .name = "cpu",
        .kind = "cpu",
        .title = "CPU",
        .meaning = "Where threads use the processor. It needs no privileges. The rate is the CPU "
                   "time between samples.",
        .parse_rate = jp_parse_duration,
        .unit = "ns",
        .default_rate = "5ms",
        .min_period = JP_NANOS_PER_MILLI,
        .max_period = JP_NANOS_PER_SECOND,
        .bad_rate = "the rate of a cpu run is a duration from 1ms to 1s",
    },
    {
        .name = "itimer",
        .kind = "cpu",
        .title = "ITIMER",
        .meaning = "Where threads use the processor, by one timer for the whole process. The rate "
                   "is the CPU time between samples.",
        .parse_rate = jp_parse_duration,
        .unit = "ns",
        .default_rate = "5ms",
        .min_period = JP_NANOS_PER_MILLI,
        .max_period = JP_NANOS_PER_SECOND,
        .bad_rate = "the rate of an itimer run is a duration from 1ms to 1s",
    },
    {
        .name = "wall",
        .kind = "wall",
        .title = "Wall clock",
        .meaning =
            "Where threads spend their time, running or not. The rate is the time between samples.",
        .parse_rate = jp_parse_duration,
        .unit = "ns",
        .default_rate = "20ms",
        .min_period = 5 * JP_NANOS_PER_MILLI,
        .max_period = JP_NANOS_PER_SECOND,
        .bad_rate = "the rate of a wall run is a duration from 5ms to 1s",
    },
    {
        .name = "lock",
        .kind = "lock",
        .title = "Locks",
        .meaning = "Where threads wait for a lock. Every wait is timed, so there is no rate.",
        .bad_rate = "a lock run times every wait and takes no rate",
    },
    {
        .name = "alloc",
        .kind = "alloc",
        .title = "Allocation",
        .meaning =
            "Where heap memory is allocated. The rate is the bytes allocated between samples.",
        .parse_rate = jp_parse_size,
        .unit = "",
        .default_rate = "64k",
        .min_period = 16 << 10,
        .max_period = 64 << 20,
        .bad_rate = "the rate of an alloc run is a size from 16k to 64m",
    },
    {0},
};

const struct jp_run_mode *jp_run_mode_find(const char *name)
{
    for (const struct jp_run_mode *mode = jp_run_modes; mode->name; mode++)
        if (strcmp(mode->name, name) == 0)
            return mode;
    return NULL;
}

const char *jp_run_validate(const struct jp_desired_run *run)
{
    const struct jp_run_mode *mode = jp_run_mode_find(run->mode);
    if (!mode)
        return "the mode of a run is cpu, itimer, wall, lock or alloc";
    if (run->period < mode->min_period || run->period > mode->max_period)
        return mode->bad_rate;
    if (run->seconds < 1 || run->seconds > JP_RUN_MAX_SECONDS)
        return "a run lasts a whole number of seconds, from 1 to 300";
    return NULL;
}

const char *jp_probe_validate(const char *pattern)
{
    if (strlen(pattern) > JP_PROBE_MAX_BYTES)
        return "a pattern has at most 400 bytes";
    const char *types = strchrnul(pattern, '(');
    for (const char *c = pattern; *c; c++) {
        if ((unsigned char)*c < ' ' || strchr("=\x7f", *c))
            return "a pattern has no equals sign or control character";
        if (c < types && strchr(" ,", *c))
            return "a pattern has no space or comma, except among its parameter types";
    }
    if (*types && types[strlen(types) - 1] != ')')
        return "parameter types end a pattern, as in com.acme.Dao.find(int,String)";
    if (pattern + strspn(pattern, "*.:") == types)
        return "a pattern must name something, as com.acme.Dao.* does";
    return NULL;
}

struct input {
    const char *at;
    size_t left;
};

static bool take_literal(struct input *in, const char *literal)
{
    const size_t size = strlen(literal);
    if (in->left < size || memcmp(in->at, literal, size) != 0)
        return false;
    in->at += size;
    in->left -= size;
    return true;
}

/* Copies the text before `ending`, which is not empty and fits, and passes both. */
static bool take_text(struct input *in, char ending, char *out, size_t capacity)
{
    const char *end = memchr(in->at, ending, JP_MIN(in->left, capacity));
    const size_t size = end ? (size_t)(end - in->at) : 0;
    if (size == 0 || memchr(in->at, '\0', size))
        return false;
    memcpy(out, in->at, size);
    out[size] = '\0';
    in->at += size + 1;
    in->left -= size + 1;
    return true;
}

static bool take_word(struct input *in, char *out, size_t capacity)
{
    return take_text(in, ' ', out, capacity) && !out[strspn(out, DIGITS LETTERS)];
}

static bool take_number(struct input *in, char ending, int64_t *out)
{
    char digits[16];
    if (!take_text(in, ending, digits, sizeof(digits)) || digits[strspn(digits, DIGITS)])
        return false;
    *out = strtoll(digits, NULL, 10);
    return true;
}

static bool take_run(struct input *in, struct jp_desired_run *run)
{
    return take_word(in, run->id, sizeof(run->id)) && take_word(in, run->mode, sizeof(run->mode)) &&
           take_number(in, ' ', &run->period) && take_number(in, '\n', &run->seconds);
}

static bool take_probe(struct input *in, struct jp_desired_probes *probes)
{
    return probes->count < JP_MAX_PROBES &&
           take_text(in, '\n', probes->patterns[probes->count++], sizeof(probes->patterns[0]));
}

bool jp_desired_state_parse(const char *bytes, size_t size, const char *process_uuid,
                            struct jp_desired_state *out)
{
    struct input in = {bytes, size};
    memset(out, 0, sizeof(*out));
    if (!take_literal(&in, OPENING) || !take_literal(&in, process_uuid) || !take_literal(&in, "\n"))
        return false;
    if (take_literal(&in, "run ") && !take_run(&in, &out->run))
        return false;
    while (take_literal(&in, "probe "))
        if (!take_probe(&in, &out->probes))
            return false;
    return take_literal(&in, "end\n") && in.left == 0;
}

void jp_desired_state_write(const struct jp_desired_state *desired, const char *process_uuid,
                            struct jp_buffer *out)
{
    const struct jp_desired_run *run = &desired->run;
    jp_buffer_printf(out, OPENING "%s\n", process_uuid);
    if (run->id[0])
        jp_buffer_printf(out, "run %s %s %" PRId64 " %" PRId64 "\n", run->id, run->mode,
                         run->period, run->seconds);
    for (size_t i = 0; i < desired->probes.count; i++)
        jp_buffer_printf(out, "probe %s\n", desired->probes.patterns[i]);
    jp_buffer_puts(out, "end\n");
}
