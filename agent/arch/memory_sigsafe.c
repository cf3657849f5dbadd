#include "arch/memory.h"

#include "arch/arch.h"
#include "jvmpulse/util.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define WORD sizeof(uintptr_t)

/* The kernel's own form. With libjsig, sigaction() would neither show nor set the real handler. */
struct kernel_action {
    void (*sa_handle)(int signo, siginfo_t *info, void *context);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static const int faults[] = {SIGSEGV, SIGBUS};
static struct kernel_action next_actions[JP_COUNT(faults)];
static _Atomic bool installed;
static _Atomic bool guarded;

static void memory_on_fault(int signo, siginfo_t *info, void *context)
{
    /* A signal that a process has sent, with a code of 0 or less, is no fault of the load's. */
    if (info->si_code <= 0 || !guarded_load_recover(context))
        next_actions[signo == SIGBUS].sa_handle(signo, info, context);
}

static bool change_action(int signo, const struct kernel_action *next, struct kernel_action *former)
{
    return syscall(SYS_rt_sigaction, signo, next, former, sizeof(former->mask)) == 0;
}

/* The guard takes over the flags and the mask, so the next handler runs just as it did. */
void memory_guard_install(void)
{
    if (atomic_exchange(&installed, true))
        return;
    for (size_t i = 0; i < JP_COUNT(faults); i++) {
        struct kernel_action *next = &next_actions[i];
        if (!change_action(faults[i], NULL, next) || (uintptr_t)next->sa_handle < MEMORY_PAGE ||
            (next->flags & (SA_SIGINFO | SA_RESETHAND)) != SA_SIGINFO)
            return;
        struct kernel_action guard = *next;
        guard.sa_handle = memory_on_fault;
        change_action(faults[i], &guard, next);
    }
    memory_guard_check(false);
}

bool memory_guard_check(bool in_handler)
{
    bool in_front = installed;
    for (size_t i = 0; in_front && i < JP_COUNT(faults); i++) {
        struct kernel_action action;
        in_front = change_action(faults[i], NULL, &action) && action.sa_handle == memory_on_fault;
    }
    if (guarded != in_front)
        guarded = in_front;

    /* A blocked fault kills the process. The return from the handler restores the mask. */
    if (in_front && in_handler)
        syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){MEMORY_FAULT_MASK}, NULL,
                sizeof(uint64_t));
    return in_front;
}

bool memory_is_guarded(void)
{
    return atomic_load_explicit(&guarded, memory_order_relaxed);
}

static int copy_by_kernel(uintptr_t address, size_t size, void *out)
{
    const struct iovec to = {out, size};
    const struct iovec from = {(void *)address, size};
    /* By thread, as the process's first thread may have ended. */
    const long copied =
        syscall(SYS_process_vm_readv, syscall(SYS_gettid), &to, 1UL, &from, 1UL, 0UL);
    if (copied < 0)
        return -errno;
    return (size_t)copied == size ? 0 : -EFAULT;
}

bool memory_load(uintptr_t address, uintptr_t *word)
{
    if (address < MEMORY_PAGE || address % WORD != 0)
        return false;
    if (!memory_is_guarded())
        return copy_by_kernel(address, WORD, word) == 0;
    const struct loaded_word loaded = guarded_load(address);
    *word = loaded.value;
    return loaded.ok;
}

uint64_t memory_unsigned(uintptr_t address, size_t size)
{
    const uint64_t rest = memory_word(address - address % WORD) >> 8 * (address % WORD);
    return size < WORD ? rest & ((UINT64_C(1) << 8 * size) - 1) : rest;
}

int memory_copy(uintptr_t address, size_t size, void *out)
{
    if (!memory_is_guarded())
        return copy_by_kernel(address, size, out);
    if (size > 0 && (address | size) % WORD == 0 && address >= MEMORY_PAGE)
        return guarded_copy(address, size / WORD, out) ? 0 : -EFAULT;
    for (size_t done = 0; done < size;) {
        const size_t skipped = (address + done) % WORD;
        const size_t taken = JP_MIN(WORD - skipped, size - done);
        uintptr_t word;
        if (!memory_load(address + done - skipped, &word))
            return -EFAULT;
        memcpy((char *)out + done, (char *)&word + skipped, taken);
        done += taken;
    }
    return 0;
}

/* The kernel reads the new mask before it refuses the operation. No sandbox forbids this call. */
bool memory_is_readable(uintptr_t address)
{
    const uintptr_t page = address - address % MEMORY_PAGE;
    return page && syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) != 0 &&
           errno == EINVAL;
}

/* An alternate stack seldom ends in a guard page, but the kernel says where it lies. */
bool memory_has_stack_room(const stack_t *alternate, size_t bytes)
{
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    const uintptr_t left = here - (uintptr_t)alternate->ss_sp;
    if (left < alternate->ss_size)
        return left >= bytes;
    for (size_t below = MEMORY_PAGE; below <= bytes; below += MEMORY_PAGE)
        if (!memory_is_readable(here - below))
            return false;
    return true;
}
