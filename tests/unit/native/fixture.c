/* A chain of calls with frames of different shapes, built with and without unwind tables. */
#include <alloca.h>
#include <stddef.h>

#ifndef PREFIX
#define PREFIX fixture_
#endif
#define JOIN(a, b) a##b
#define EXPAND(a, b) JOIN(a, b)
#define NAME(name) EXPAND(PREFIX, name)
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

void NAME(leaf)(void);
void NAME(outer)(void (*callback)(void));
void fixture_run(void (*callback)(void));

__attribute__((noinline)) void NAME(leaf)(void)
{
    KEEP(NULL);
}

__attribute__((noinline)) static void NAME(hidden)(void (*callback)(void))
{
    char large[20000];
    KEEP(large);
    NAME(leaf)(); /* Through the PLT. */
    callback();
}

__attribute__((noinline)) void NAME(outer)(void (*callback)(void))
{
    volatile size_t size = 100;
    KEEP(alloca(size));
    NAME(hidden)(callback);
}

void fixture_run(void (*callback)(void))
{
    NAME(outer)(callback);
}
