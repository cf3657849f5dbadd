#include "query/generated_frames.h"

#include <errno.h>

#define CLASS_PREFIX "$GeneratedIteratorForCodegenStage"
#define MAX_DIGITS 6

/* Of a frame such as "...$GeneratedIteratorForCodegenStage3.processNext [Sort]". */
struct generated_class {
    struct jp_span operators;
    long number;
    struct jp_span digits;
    long new_number;
};

/* A frame of an agent that does not name the operators gives no evidence. */
static bool parse(const char *name, struct generated_class *out)
{
    const char *prefix = strstr(name, CLASS_PREFIX);
    const char *digits = prefix ? prefix + strlen(CLASS_PREFIX) : "";
    const size_t count = strspn(digits, "0123456789");
    const char *start = strstr(digits, " [");
    const char *end = start ? strrchr(start, ']') : NULL;
    if (count == 0 || count > MAX_DIGITS || !end)
        return false;
    const long number = strtol(digits, NULL, 10);
    *out =
        (struct generated_class){{start, (size_t)(end - start)}, number, {digits, count}, number};
    return true;
}

static int compare_operators(const struct generated_class *a, const struct generated_class *b)
{
    return a->operators.size != b->operators.size
               ? JP_COMPARE(a->operators.size, b->operators.size)
               : memcmp(a->operators.data, b->operators.data, a->operators.size);
}

static int compare_classes(const void *left, const void *right)
{
    const struct generated_class *a = left;
    const struct generated_class *b = right;
    const int order = compare_operators(a, b);
    return order != 0 ? order : JP_COMPARE(a->number, b->number);
}

/* Some classes, in order and each once. */
struct classes {
    struct generated_class *items;
    size_t count;
};

static struct classes list_classes(const struct jp_intern *names, struct jp_buffer *list)
{
    struct generated_class each;
    for (uint32_t i = 0; i < names->count; i++) {
        if (parse(jp_intern_entry(names, i), &each))
            jp_buffer_append(list, &each, sizeof(each));
    }
    JP_SORT(*list, struct generated_class, compare_classes);
    struct classes classes = {JP_ITEMS(*list, struct generated_class), 0};
    for (size_t i = 0; i < JP_LENGTH(*list, struct generated_class); i++) {
        if (i == 0 || compare_classes(&classes.items[classes.count - 1], &classes.items[i]) != 0)
            classes.items[classes.count++] = classes.items[i];
    }
    return classes;
}

static const struct generated_class *find(struct classes classes, const struct generated_class *key)
{
    return classes.count > 0
               ? bsearch(key, classes.items, classes.count, sizeof(*key), compare_classes)
               : NULL;
}

/* Takes those that have the operators of `key` off the front, and drops any before them. */
static struct classes take_group(struct classes *rest, const struct generated_class *key)
{
    for (; rest->count > 0 && compare_operators(rest->items, key) < 0; rest->count--)
        rest->items++;
    struct classes group = {rest->items, 0};
    for (; rest->count > 0 && compare_operators(rest->items, key) == 0; rest->count--) {
        rest->items++;
        group.count++;
    }
    return group;
}

/* Equally many pair in order. Otherwise one had no sample, and a number that both have stays. */
static void renumber(struct classes own, struct classes base)
{
    const bool pairs_all = own.count == base.count;
    for (size_t i = 0, next = 0; i < base.count; i++) {
        if (!pairs_all && find(own, &base.items[i]))
            continue;
        while (!pairs_all && next < own.count && find(base, &own.items[next]))
            next++;
        if (next < own.count)
            base.items[i].new_number = own.items[next++].number;
    }
}

int generated_frames_match(const struct jp_intern *names, const struct jp_intern *base_names,
                           json_t *renames)
{
    JP_AUTO_BUFFER struct jp_buffer own_list = {0};
    JP_AUTO_BUFFER struct jp_buffer base_list = {0};
    struct classes own = list_classes(names, &own_list);
    const struct classes base = list_classes(base_names, &base_list);
    if (own_list.failed || base_list.failed || !renames)
        return -ENOMEM;
    for (struct classes rest = base; rest.count > 0;) {
        const struct generated_class *key = rest.items;
        const struct classes group = take_group(&rest, key);
        renumber(take_group(&own, key), group);
    }
    for (uint32_t i = 0; i < base_names->count; i++) {
        const char *name = jp_intern_entry(base_names, i);
        struct generated_class each;
        const struct generated_class *class = parse(name, &each) ? find(base, &each) : NULL;
        if (!class || class->new_number == class->number)
            continue;
        json_t *renamed = json_sprintf("%.*s%ld%s", (int)(each.digits.data - name), name,
                                       class->new_number, each.digits.data + each.digits.size);
        if (json_object_set_new(renames, name, renamed) != 0)
            return -ENOMEM;
    }
    return 0;
}

const char *generated_frame_rename(const json_t *renames, const char *name)
{
    const char *renamed = json_string_value(json_object_get(renames, name));
    return renamed ? renamed : name;
}
