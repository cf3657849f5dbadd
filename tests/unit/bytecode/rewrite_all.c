/* The rewriter as a library, for integration tests that feed it whole jars. */
#include "everywhere.h"

typedef void receiver(const char *bytes, size_t size);

int rewrite_all(const void *bytes, size_t size, receiver *on_class, receiver *on_refusal);
int advise_all(const void *bytes, size_t size, receiver *on_class, receiver *on_refusal);

static int choose(void *context, const struct method_name *method, uint32_t access)
{
    return access & (ACCESS_NATIVE | ACCESS_ABSTRACT) ? -1 : REWRITER_MAX_ID;
}

static void refused(void *context, const struct method_name *method, const char *reason)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    put_bytes(&text, method->class_name);
    put_u8(&text, '.');
    put_bytes(&text, method->name);
    jp_buffer_printf(&text, ": %s", reason);
    (**(receiver **)context)(text.data, text.size);
}

/* Returns what rewrite_class() does. */
int rewrite_all(const void *bytes, size_t size, receiver *on_class, receiver *on_refusal)
{
    const struct rewriter rewriter = {.probe_class = "java/lang/IdleProbe",
                                      .choose = choose,
                                      .refused = refused,
                                      .context = (void *)&on_refusal};
    JP_AUTO_BUFFER struct jp_buffer out = {0};
    const int rewritten = rewrite_class(&rewriter, bytes, size, &out);
    if (rewritten > 0)
        on_class(out.data, out.size);
    return rewritten;
}

static receiver *on_refused_advice;

static void refused_advice(const struct method_name *method, const char *reason)
{
    refused((void *)&on_refused_advice, method, reason);
}

int advise_all(const void *bytes, size_t size, receiver *on_class, receiver *on_refusal)
{
    static const struct adviser adviser = {hook_everywhere, refused_advice};
    on_refused_advice = on_refusal;
    JP_AUTO_BUFFER struct jp_buffer out = {0};
    const int advised = advise_class(&adviser, bytes, size, &out);
    if (advised > 0)
        on_class(out.data, out.size);
    return advised;
}
