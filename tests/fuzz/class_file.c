/* Rewrites every method of any input. What comes out must parse, and must need nothing more. */
#include "../unit/bytecode/everywhere.h"
#include "common/input.h"

static int choose(void *context, const struct method_name *method, uint32_t access)
{
    return REWRITER_MAX_ID;
}

/* Reads the names, so that the sanitizer checks their bounds. */
static void refused(void *context, const struct method_name *method, const char *reason)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    put_bytes(&text, method->class_name);
    put_bytes(&text, method->name);
    put_bytes(&text, method->descriptor);
    ++*(int *)context;
}

/* The call and the last argument of some methods, so that both kinds of entry are made. */
static void choose_arguments(const struct method_name *method, uint32_t access,
                             struct captures *out)
{
    const uint32_t last = capture_parameter_count(method->descriptor);
    if (method->name.left % 2 && last <= CAPTURE_MAX_ARGUMENT) {
        out->items[out->count++] = (struct capture){(uint8_t)last, 1};
        out->items[out->count++] = (struct capture){0, 0};
    }
}

/* Every method is timed too, so refused() has been told. */
static void refused_arguments(const struct method_name *method, const char *reason)
{
}

static const struct capturer capturer = {"Arguments", choose_arguments, refused_arguments};

static int rewrite(const void *bytes, size_t size, int *refusals, struct jp_buffer *out)
{
    const struct rewriter rewriter = {.probe_class = "Probe",
                                      .choose = choose,
                                      .refused = refused,
                                      .context = refusals,
                                      .capturer = &capturer};
    return rewrite_class(&rewriter, bytes, size, out);
}

static int refused_hooks;

static void refused_hook(const struct method_name *method, const char *reason)
{
    refused(&refused_hooks, method, reason);
}

static int advise(const void *bytes, size_t size, int *refusals, struct jp_buffer *out)
{
    static const struct adviser adviser = {hook_everywhere, refused_hook};
    refused_hooks = 0;
    const int advised = advise_class(&adviser, bytes, size, out);
    *refusals = refused_hooks;
    return advised;
}

static void change_twice(__typeof__(&rewrite) change, const uint8_t *bytes, size_t size)
{
    int refusals = 0;
    JP_AUTO_BUFFER struct jp_buffer once = {0};
    if (change(bytes, size, &refusals, &once) <= 0)
        return;

    int later_refusals = 0;
    JP_AUTO_BUFFER struct jp_buffer twice = {0};
    const int again = change(once.data, once.size, &later_refusals, &twice);
    /* A refused method may refer to a constant that exists only now. */
    if (again < 0 || again > refusals || later_refusals > refusals)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct renaming renaming = {"java/lang/Object", "Renamed"};
    JP_AUTO_BUFFER struct jp_buffer renamed = {0};
    rename_constants(bytes, size, &renaming, 1, &renamed);
    change_twice(rewrite, bytes, size);
    change_twice(advise, bytes, size);
    return 0;
}
