/*
 * NativeLeaks and NativeShapes: every way to take native memory. Unless it says otherwise, a shape
 * keeps the given number of bytes, and takes and gives back as many again.
 */
#include <dlfcn.h>
#include <jni.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>
#include <vector>

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), abort()))

static const size_t BLOCK = 4096;
static const std::align_val_t ALIGNED{128};
static volatile size_t too_much = SIZE_MAX / 4;

/* Copied as the library loads, so that it is the allocator's own if the agent comes later. */
static void (*early_free)(void *);
static void *(*early_malloc)(size_t);
static void (*volatile relocated_free)(void *) = free;

__attribute__((constructor)) static void copy_pointers()
{
    early_free = (void (*)(void *))dlsym(RTLD_DEFAULT, "free");
    early_malloc = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "malloc");
}

/* Keeps the compiler from dropping or pairing the calls. */
template <typename T> static T *used(T *block)
{
    REQUIRE(block != nullptr && block != MAP_FAILED);
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

template <typename Take, typename Give>
static void keep_half(size_t bytes, Take take, Give give, size_t size = BLOCK)
{
    for (size_t kept = 0; kept < bytes; kept += size) {
        errno = EDOM;
        used(take());
        give(used(take()));
        REQUIRE(errno == EDOM || errno == ENOMEM); /* glibc sets that when it changes arenas. */
    }
}

static char *map(size_t bytes, int protection = PROT_READ | PROT_WRITE, void *at = nullptr)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0);
    return used((char *)mmap(at, bytes, protection, flags, -1, 0));
}

static void *aligned_by_posix()
{
    void *block = nullptr;
    return posix_memalign(&block, 64, BLOCK) == 0 ? block : nullptr;
}

static void *grown()
{
    void *block = used(realloc(used(realloc(used(malloc(100)), 3 * BLOCK)), BLOCK));
    void *refused = realloc(used(block), too_much);
    errno = EDOM;
    return refused ? nullptr : block;
}

static void plain_malloc(size_t bytes)
{
    keep_half(bytes, [] { return malloc(BLOCK); }, free);
}

static void copy_texts(size_t bytes)
{
    const std::string text(BLOCK - 1, 'x');
    keep_half(bytes, [&] { return strdup(text.c_str()); }, free);
}

static void throwing_new(size_t bytes)
{
    try {
        used(operator new(too_much));
        REQUIRE(false);
    } catch (const std::bad_alloc &) {
        keep_half(bytes, [] { return operator new(BLOCK); }, [](void *p) { operator delete(p); });
    }
}

/* Keeps nothing. libc grows and frees what this library has allocated, and the other way round. */
static void through_libc(size_t bytes)
{
    std::string text(4 * BLOCK, 'x');
    for (size_t taken = 0; taken < bytes; taken += text.size()) {
        FILE *file = used(fmemopen(&text[0], text.size(), "r"));
        size_t size = BLOCK;
        char *line = used((char *)malloc(size));
        REQUIRE(getline(&line, &size, file) == (ssize_t)text.size());
        free(line);
        fclose(file);
    }
}

/* Keeps nothing. The blocks are all held at once, so that few addresses are used twice. */
static void free_through(size_t bytes, void (*give)(void *))
{
    std::vector<void *> blocks(bytes / BLOCK);
    for (void *&block : blocks)
        block = used(malloc(BLOCK));
    for (void *block : blocks)
        give(block);
}

/* Keeps nothing. */
static void free_unseen(size_t bytes)
{
    for (int round = 0; round < 4; round++)
        free_through(bytes, early_free);
}

static void cut_mapping(size_t bytes)
{
    const size_t part = bytes / 2;
    char *start = map(6 * part);
    REQUIRE(munmap(start + 2 * part, part) == 0);
    REQUIRE(munmap(start, part) == 0);
    REQUIRE(munmap(start + 5 * part, part) == 0);
    REQUIRE(munmap(start + part + 1, part) != 0 && errno == EINVAL);
    map(part, PROT_NONE, start + 3 * part);
}

static void move_mapping(size_t bytes)
{
    void *start = used(mremap(map(BLOCK), BLOCK, 3 * bytes, MREMAP_MAYMOVE));
    start = used(mremap(start, 3 * bytes, bytes, 0));
    REQUIRE(mremap(start, bytes, too_much, 0) == MAP_FAILED);
}

/* Keeps nothing that is anonymous and can be touched. */
static void other_mappings(size_t bytes)
{
    map(bytes, PROT_NONE);
    FILE *file = used(tmpfile());
    used(mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, fileno(file), 0));
    fclose(file);
    REQUIRE(syscall(SYS_munmap, map(bytes), bytes) == 0);
}

static void *native_main(void *bytes)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    plain_malloc((size_t)bytes);
    pthread_sigmask(SIG_SETMASK, nullptr, &all);
    REQUIRE(sigismember(&all, SIGSEGV));
    return nullptr;
}

static void on_native_threads(size_t bytes, size_t count, size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstacksize(&attributes, stack_bytes) == 0);
    for (size_t i = 0; i < count; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, &attributes, native_main, (void *)(bytes / count)) == 0);
        pthread_join(thread, nullptr);
    }
}

/* Nothing guards the stack's end, and most of it must stay as it was. */
static void on_coroutine(size_t bytes)
{
    static size_t wanted;
    static char stack[64 << 10];
    wanted = bytes;
    plain_malloc(BLOCK); /* Binds the symbols, which takes much stack. */
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    sigfillset(&coroutine.uc_sigmask);
    coroutine.uc_stack = {stack, 0, sizeof(stack)};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, [] { plain_malloc(wanted); }, 0);
    swapcontext(&caller, &coroutine);
    size_t untouched = 0;
    while (!stack[untouched])
        untouched++;
    printf("coroutineStackBytes=%zu\n", sizeof(stack) - untouched);
    fflush(stdout);
}

/* Keeps nothing in this process. */
static void in_child(size_t bytes)
{
    const pid_t child = fork();
    if (child == 0) {
        plain_malloc(bytes);
        cut_mapping(bytes);
        _exit(0);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void branch(unsigned path, int depth);

__attribute__((noinline)) static void detour(unsigned path, int depth)
{
    branch(path, depth);
    used(&path);
}

/* Keeps the bytes in blocks that have so many different stacks that no table holds them all. */
__attribute__((noinline)) static void branch(unsigned path, int depth)
{
    if (depth == 0)
        used(malloc(BLOCK));
    else if (path % 2)
        detour(path / 2, depth - 1);
    else
        branch(path / 2, depth - 1);
    used(&path);
}

static void many_stacks(size_t bytes)
{
    for (unsigned path = 0; path < bytes / BLOCK; path++)
        branch(path, 16);
}

/* Each is one jump through a slot, as the entry of a procedure linkage table is. */
__attribute__((noinline)) static void *plain_take(size_t size)
{
    return early_malloc(size);
}

__attribute__((noinline)) static void plain_give(void *block)
{
    early_free(block);
}

template <void *take(size_t), void give(void *)>
__attribute__((noinline, aligned(64))) static void time_round(const char *name, size_t size)
{
    const unsigned pairs = 1 << 20, held = 64;
    void *blocks[held] = {};
    timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (unsigned i = 0; i < pairs; i++) {
        give(blocks[i % held]);
        blocks[i % held] = take(size);
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    for (void *block : blocks)
        give(block);
    printf("%s %f\n", name,
           ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / pairs);
}

/* Keeps nothing. Prints the nanoseconds for a pair of calls, with the hooks and without them. */
static void time_pairs(size_t size)
{
    REQUIRE(early_free != relocated_free);
    for (int round = 0; round < 200; round++) {
        time_round<plain_take, plain_give>("plain", size);
        time_round<malloc, free>("hooked", size);
    }
    fflush(stdout);
}

// clang-format off
static const struct {
    const char *name;
    void (*run)(size_t bytes);
} shapes[] = {
    {"malloc", plain_malloc},
    {"small", [](size_t n) { keep_half(n, [] { return malloc(200); }, free, 200); }},
    {"large", [](size_t n) { keep_half(n, [] { return malloc(4 << 20); }, free, 4 << 20); }},
    {"calloc", [](size_t n) { keep_half(n, [] { return calloc(BLOCK / 8, 8); }, free); }},
    {"realloc", [](size_t n) { keep_half(n, grown, [](void *p) { free(realloc(p, 0)); }); }},
    {"reallocarray", [](size_t n) { keep_half(n, [] { return reallocarray(nullptr, BLOCK / 8, 8); }, free); }},
    {"posix_memalign", [](size_t n) { keep_half(n, aligned_by_posix, free); }},
    {"aligned_alloc", [](size_t n) { keep_half(n, [] { return aligned_alloc(64, BLOCK); }, free); }},
    {"memalign", [](size_t n) { keep_half(n, [] { return memalign(64, BLOCK); }, free); }},
    {"valloc", [](size_t n) { keep_half(n, [] { return valloc(BLOCK); }, free); }},
    {"strdup", copy_texts},
    {"new", throwing_new},
    {"sized_delete", [](size_t n) { keep_half(n, [] { return operator new(BLOCK); }, [](void *p) { operator delete(p, BLOCK); }); }},
    {"new_array", [](size_t n) { keep_half(n, [] { return new (std::nothrow) char[BLOCK]; }, [](char *p) { delete[] p; }); }},
    {"aligned_new", [](size_t n) { keep_half(n, [] { return operator new(BLOCK, ALIGNED); }, [](void *p) { operator delete(p, BLOCK, ALIGNED); }); }},
    {"mmap", [](size_t n) { keep_half(n, [] { return map(1 << 20); }, [](char *p) { munmap(p, 1 << 20); }, 1 << 20); }},
    {"munmap", cut_mapping},
    {"mremap", move_mapping},
    {"coroutine", on_coroutine},
    {"many_stacks", many_stacks},
    {"many_mappings", [](size_t n) { for (int i = 0; i < 700; i++) map(n, PROT_READ); }},
    {"brief_threads", [](size_t n) { on_native_threads(n, n / BLOCK / 4, 256 << 10); }},
    {"small_stack", [](size_t n) { on_native_threads(n, 1, 24 << 10); }},
    {"through_libc", through_libc},
    {"relocated_pointer", [](size_t n) { free_through(n, relocated_free); }},
    {"dlsym_pointer", [](size_t n) { free_through(n, (void (*)(void *))dlsym(RTLD_DEFAULT, "free")); }},
    {"early_pointer", free_unseen},
    {"other_mappings", other_mappings},
    {"child", in_child},
    {"time_pairs", [](size_t n) { time_pairs(n >> 20); }},
};
// clang-format on

extern "C" JNIEXPORT void JNICALL Java_jvmpulse_harness_NativeShapes_run(JNIEnv *jni, jclass,
                                                                         jstring shape, jlong bytes)
{
    const char *name = jni->GetStringUTFChars(shape, nullptr);
    int found = 0;
    for (const auto &row : shapes)
        if (strcmp(row.name, name) == 0 && ++found)
            row.run(bytes);
    REQUIRE(found);
    jni->ReleaseStringUTFChars(shape, name);
}

extern "C" JNIEXPORT jlong JNICALL Java_jvmpulse_harness_NativeLeaks_open(JNIEnv *, jclass,
                                                                          jint bytes)
{
    return (jlong)used(malloc(bytes));
}

extern "C" JNIEXPORT void JNICALL Java_jvmpulse_harness_NativeLeaks_close(JNIEnv *, jclass,
                                                                          jlong handle)
{
    free((void *)handle);
}
