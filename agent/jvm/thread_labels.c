#include "jvm/thread_labels.h"

#include <ctype.h>
#include <string.h>

#define SEPARATORS "-_#.: /"

/*
 * A counter is a number that ends a word: `pool-1-thread-3`, `GC Thread#0`, `qtp1234-56`. Digits
 * within a word stay (`Log4j`), as does a single one after a letter in mid-name (`C2 Compiler`).
 */
static size_t counter_length(const char *name, const char *at)
{
    const size_t digits = strspn(at, "0123456789");
    if (digits == 0 || isalpha((unsigned char)at[digits]))
        return 0;
    const int joined = at > name && isalpha((unsigned char)at[-1]);
    return joined && digits == 1 && at[1] ? 0 : digits;
}

static void drop_counters(char *name)
{
    char *out = name;
    const char *in = name;
    while (*in) {
        const size_t counter = counter_length(name, in);
        if (counter == 0) {
            const size_t digits = strspn(in, "0123456789");
            const size_t kept = digits ? digits : 1;
            memmove(out, in, kept);
            out += kept;
            in += kept;
            continue;
        }
        in += counter;
        if (out > name && strchr(SEPARATORS, out[-1]))
            out--;
        else if (out == name)
            in += strspn(in, SEPARATORS);
    }
    /* A name that is all counters stays whole, and nothing has been written over it. */
    if (out > name)
        *out = '\0';
}

size_t thread_labels(char *name, struct jp_label labels[THREAD_LABELS_MAX])
{
    drop_counters(name);
    labels[0] = (struct jp_label){"thread", name};
    return 1;
}
