#include "jvm/class_names.h"

#include "jvmpulse/util.h"

#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

static const char *primitive_name(char code)
{
    static const char codes[] = "ZBCSIJFD";
    static const char *const names[] = {"boolean", "byte", "char",  "short",
                                        "int",     "long", "float", "double"};
    const char *found = code ? strchr(codes, code) : NULL;
    return found ? names[found - codes] : "?";
}

/* A hidden class ends in its address or hash code; no Java name part starts with a digit. */
static void drop_hidden_suffix(char *name)
{
    char *last = strrchr(name, '.');
    if (last && strspn(last + 1, DIGITS) > 0 && !last[1 + strspn(last + 1, DIGITS "abcdefx")])
        *last = '\0';
}

static void drop_counters(char *name)
{
    static const char *const numbered[] = {
        "jdk.proxy",
        "$Proxy",
        "reflect.GeneratedMethodAccessor",
        "reflect.GeneratedConstructorAccessor",
        "reflect.GeneratedSerializationConstructorAccessor",
    };
    for (size_t i = 0; i < JP_COUNT(numbered); i++) {
        char *found = strstr(name, numbered[i]);
        if (found) {
            char *counter = found + strlen(numbered[i]);
            const char *rest = counter + strspn(counter, DIGITS);
            memmove(counter, rest, strlen(rest) + 1);
        }
    }
}

/* What follows these is a counter, a hash or a random string. */
static void drop_generated_tail(char *name)
{
    static const char *const endings[] = {
        "$$Lambda",           "$$EnhancerByCGLIB",        "$$EnhancerBySpringCGLIB",
        "$$FastClassByCGLIB", "$$FastClassBySpringCGLIB", "$$SpringCGLIB",
        "$ByteBuddy",         "$HibernateProxy",
    };
    for (size_t i = 0; i < JP_COUNT(endings); i++) {
        char *found = strstr(name, endings[i]);
        if (found && found[strlen(endings[i])] == '$')
            found[strlen(endings[i])] = '\0';
    }
}

void class_name(const char *signature, char name[CLASS_NAME_SIZE])
{
    const size_t dimensions = strspn(signature, "[");
    const char *element = signature + dimensions;
    if (*element == 'L') {
        snprintf(name, CLASS_NAME_SIZE, "%.*s", (int)strcspn(element + 1, ";"), element + 1);
        for (char *slash = strchr(name, '/'); slash; slash = strchr(slash, '/'))
            *slash = '.';
        drop_hidden_suffix(name);
        drop_counters(name);
        drop_generated_tail(name);
    } else {
        snprintf(name, CLASS_NAME_SIZE, "%s", primitive_name(*element));
    }

    size_t size = strlen(name);
    for (size_t i = 0; i < dimensions && size + sizeof("[]") <= CLASS_NAME_SIZE; i++, size += 2)
        memcpy(name + size, "[]", sizeof("[]"));
}
