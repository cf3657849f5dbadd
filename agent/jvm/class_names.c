#include "jvm/class_names.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/descriptor.h"
#include "jvmpulse/util.h"

#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

/*
 * The names that generators of classes make. What a form has in braces differs from one process to
 * the next, and is dropped. A form is looked for anywhere in a name, and has these marks:
 *
 *     #  a digit      %  a hex digit      @  a letter or digit      ?  any character
 *     +  as many more of the character before as there are; none is ever given back
 *     ^  the start of the name            !  its end, or the `$` of a nested class
 */
static const char *const generated_forms[] = {
    /* The JDK. A lambda in a hidden class has that class's address in its name. */
    "{_0x%%%%%%%%+}$$Lambda",
    "$$Lambda{$?+}",
    "^jdk.proxy{#+}.",
    "^com.sun.proxy.jdk.proxy{#+}.",
    "^jdk.MHProxy{#+}.",
    ".$Proxy{#+}!",
    "^$Proxy{#+}!",
    ".reflect.GeneratedMethodAccessor{#+}!",
    ".reflect.GeneratedConstructorAccessor{#+}!",
    ".reflect.GeneratedSerializationConstructorAccessor{#+}!",
    /* CGLIB and its copies, which add a hash or a counter, and Guice 5, which kept their form. */
    "ByCGLIB{$$?+}",
    "BySpringCGLIB{$$?+}",
    "ByMockitoWithCGLIB{$$?+}",
    "$$SpringCGLIB{$?+}",
    "$$EnhancerByGuice{$?+}",
    "$$FastClassByGuice{$?+}",
    /* Byte Buddy, and what is built on it, add random letters. */
    "$ByteBuddy{$?+}",
    "$auxiliary{$@@@@@@@+}!",
    "$MockitoMock{$?+}",
    "$HibernateProxy{$?+}",
    "$HibernateBasicProxy{$?+}",
    "$HibernateInstantiator{$?+}",
    "$HibernateAccessOptimizer{$?+}",
    /* Javassist, now and before 3.17. */
    "_$$_jvst{%+_%+}!",
    "_$$_javassist{_%+}!",
    /* Weld adds the hash of a bean's identifier. */
    "{$#####+}$Proxy$_$$_Weld",
    /* Spring's expression compiler and Spring Data. */
    "^spel.Ex{#+}!",
    ".spel.generated.CompiledExpression{#+}!",
    "__Accessor{_@+}!",
    "__Instantiator{_@+}!",
    /* Jackson Afterburner adds a checksum. Blackbird makes ordinary lambdas. */
    "4JacksonSerializer{%%%%%%%%}!",
    "4JacksonDeserializer{%%%%%%%%}!",
    /* Groovy's scripts without a file, its templates and its proxies. */
    "^Script{#+}!",
    "^script{#+}!",
    "^Script{_%%%%%%%%%%%%%%%%+}!",
    "^SimpleTemplateScript{#+}!",
    "^groovy.tmp.templates.GStringTemplateScript{#+}!",
    "^groovy.tmp.templates.StreamingTemplateScript{#+}!",
    "{#+}_groovyProxy!",
    /* Nashorn numbers its compilations. */
    ".nashorn.internal.scripts.Script$Recompilation{$#+}$",
    ".nashorn.internal.scripts.Script{$#+}$",
};

static const char *const generated_method_forms[] = {
    /* Byte Buddy's random letters. */
    "$accessor{$@@@@@@@@}!",
    "$original{$@@@@@@@@}!",
};

static void (*simplify)(char *name);

/*
 * A hidden class ends in its address, after a `+` inside HotSpot and a dot or slash outside, or
 * before JDK 15 in a hash code. No part of a Java name starts with a digit.
 */
static void drop_hidden_suffix(char *name)
{
    char *plus = strrchr(name, '+');
    char *last = plus && strncmp(plus, "+0x", 3) == 0 ? plus : strrchr(name, '.');
    if (last && strspn(last + 1, DIGITS) > 0 && !last[1 + strspn(last + 1, HEX_DIGITS "x")])
        *last = '\0';
}

static bool fits_mark(char mark, char c)
{
    switch (mark) {
    case '#':
        return jp_is_digit(c);
    case '%':
        return c && strchr(HEX_DIGITS, c);
    case '@':
        return jp_is_alnum(c);
    case '?':
        return c != '\0';
    default:
        return c == mark;
    }
}

/* If the text at `at` has the form, drops the part in braces. */
static bool drop_at(char *at, const char *form)
{
    char *from = at;
    char *to = at;
    for (; *form; form++) {
        if (*form == '{') {
            from = at;
        } else if (*form == '}') {
            to = at;
        } else if (*form == '+') {
            while (fits_mark(form[-1], *at))
                at++;
        } else if (*form == '!' ? *at && *at != '$' : !fits_mark(*form, *at++)) {
            return false;
        }
    }
    memmove(from, to, strlen(to) + 1);
    return true;
}

static void drop_varying_part(char *name, const char *form)
{
    if (*form == '^') {
        drop_at(name, form + 1);
        return;
    }
    const char first = form[*form == '{'];
    for (char *at = name; *at; at++)
        if (fits_mark(first, *at) && drop_at(at, form))
            return;
}

void class_names_set_simplifier(void (*function)(char *name))
{
    simplify = function;
}

static void drop_generated_parts(char *name)
{
    drop_hidden_suffix(name);
    if (!strpbrk(name, DIGITS "$_"))
        return;
    for (size_t i = 0; i < JP_COUNT(generated_forms); i++)
        drop_varying_part(name, generated_forms[i]);
    if (simplify)
        simplify(name);
}

void class_name(const char *signature, char name[CLASS_NAME_SIZE])
{
    const size_t dimensions = strspn(signature, "[");
    const char *element = signature + dimensions;
    if (*element == 'L') {
        snprintf(name, CLASS_NAME_SIZE, "%.*s", (int)strcspn(element + 1, ";"), element + 1);
        for (char *slash = strchr(name, '/'); slash; slash = strchr(slash, '/'))
            *slash = '.';
        drop_generated_parts(name);
    } else {
        const char *primitive = jp_primitive_name(*element);
        snprintf(name, CLASS_NAME_SIZE, "%s", primitive ? primitive : "?");
    }

    size_t size = strlen(name);
    for (size_t i = 0; i < dimensions && size + sizeof("[]") <= CLASS_NAME_SIZE; i++, size += 2)
        memcpy(name + size, "[]", sizeof("[]"));
}

void drop_generated_method_parts(char *name)
{
    for (size_t i = 0; i < JP_COUNT(generated_method_forms); i++)
        drop_varying_part(name, generated_method_forms[i]);
    /* CGLIB numbers the methods in the order of reflection, which differs between processes. */
    if (strncmp(name, "CGLIB$", strlen("CGLIB$")) == 0)
        drop_varying_part(name, "{$#+}!");
}
