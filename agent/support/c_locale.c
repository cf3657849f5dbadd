#include <locale.h>

/*
 * The linker sends jansson's calls here. glibc's localeconv() fills one buffer for all threads, so
 * the agent and the application would each read the other's decimal point now and then.
 */
struct lconv *agent_localeconv(void) __asm__("__wrap_localeconv");

struct lconv *agent_localeconv(void)
{
    static struct lconv conventions = {.decimal_point = "."};
    return &conventions;
}
