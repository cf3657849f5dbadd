/*
 * The cause leaves first, then the stack, then the window. Each step needs more of a process that
 * may be broken, and may be the last one that ends.
 */
#include "runtime/last_report.h"

#include "hotspot/java_stack.h"
#include "hotspot/libjvm_data.h"
#include "hotspot/vm_operations.h"
#include "hotspot/walker.h"
#include "jvm/exit_hooks.h"
#include "jvm/jvm.h"
#include "jvmpulse/text.h"
#include "profilers/out_of_memory.h"
#include "runtime/drain.h"
#include "runtime/ending.h"
#include "runtime/fatal_paths.h"
#include "runtime/outflow.h"
#include "runtime/reserve.h"
#include "runtime/windows.h"
#include "sampling/samples.h"
#include "stacks/native/libraries.h"
#include "stacks/native/native.h"

#include <dlfcn.h>
#include <string.h>

#define EXIT_ON_OUT_OF_MEMORY_STATUS 3
#define MESSAGE_SIZE 512
/* Between the handler of a fault and the end of the JVM's report of it. */
#define MAX_FRAMES_IN_HANDLER 256

static struct libjvm_ranges libjvm;
/* glibc's pointer to the last words of malloc() or assert(), which follow their size. */
static uintptr_t abort_message;

struct verdict {
    const char *cause;  /* NULL if nothing is known of it. */
    bool is_java_error; /* An OutOfMemoryError. */
    pid_t tid;          /* 0 if no thread is to blame. */
    char signal[16];
    uintptr_t fault_pc;
    char message[MESSAGE_SIZE];
};

void last_report_prepare(void)
{
    reserve_prepare();
    libjvm_locate(&libjvm);
    abort_message = (uintptr_t)dlsym(RTLD_DEFAULT, "__abort_msg");
}

static void add_words(struct verdict *verdict, const char *separator, const char *text, size_t size)
{
    const size_t held = strlen(verdict->message);
    (void)snprintf(verdict->message + held, MESSAGE_SIZE - held, "%s%.*s", held ? separator : "",
                   (int)size, text);
}

static size_t line_size(const char *text)
{
    return strcspn(text, "\n");
}

/* The head's first paragraph, such as "SIGSEGV (0xb) at pc=0x7f..., pid=1, tid=2", and the frame.
 */
static void read_head(const char *head, struct verdict *verdict)
{
    static const char frame_title[] = "# Problematic frame:\n# ";
    const char *line = head + strspn(head, "# \n");
    if (strncmp(line, "SIG", 3) == 0)
        (void)snprintf(verdict->signal, sizeof(verdict->signal), "%.*s", (int)strcspn(line, " \n"),
                       line);
    const char *pc = memmem(line, line_size(line), "pc=", 3);
    verdict->fault_pc = pc ? strtoull(pc + 3, NULL, 16) : 0;

    while (line_size(line) > 0 && strncmp(line, "Possible reasons", 16) != 0 &&
           strncmp(line, "An error report", 15) != 0) {
        const size_t size = line_size(line);
        const char *ids = memmem(line, size, ", pid=", 6);
        add_words(verdict, ": ", line, ids ? (size_t)(ids - line) : size);
        line += size + (line[size] != '\0');
        line += strspn(line, "# ");
    }
    const char *frame = strstr(head, frame_title);
    if (frame)
        add_words(verdict, " in ", frame + strlen(frame_title),
                  line_size(frame + strlen(frame_title)));
}

static void read_abort_message(struct verdict *verdict)
{
    const uintptr_t message = memory_word(abort_message);
    char text[MESSAGE_SIZE] = "";
    if (message && memory_copy(message + sizeof(unsigned), sizeof(text) - 1, text) == 0)
        add_words(verdict, "", text, line_size(text));
}

static struct verdict judge(const struct failure *failure)
{
    const struct notice *notice = &failure->notice;
    struct verdict verdict = {.cause = ENDING_CRASH, .tid = notice->tid};
    switch (atomic_load(&notice->kind)) {
    case NOTICE_ERROR_ENDS_JVM:
    case NOTICE_ERROR_RUNS_HOOK:
        verdict.cause = ENDING_OUT_OF_MEMORY;
        verdict.is_java_error = true;
        add_words(&verdict, "", notice->text, line_size(notice->text));
        if (notice->kind == NOTICE_ERROR_RUNS_HOOK)
            verdict.tid = vm_operations_requester(&libjvm);
        return verdict;
    case NOTICE_NO_NATIVE_MEMORY:
    case NOTICE_CRASH:
        if (notice->kind == NOTICE_NO_NATIVE_MEMORY)
            verdict.cause = ENDING_OUT_OF_MEMORY;
        read_head(notice->text, &verdict);
        return verdict;
    case NOTICE_NONE:
        break;
    }

    verdict.tid = failure->was_sent ? 0 : failure->tid;
    if (failure->step == FAILURE_SIGABRT) {
        static const char sent[] = "another process sent SIGABRT";
        (void)snprintf(verdict.signal, sizeof(verdict.signal), "SIGABRT");
        if (failure->was_sent)
            add_words(&verdict, "", sent, strlen(sent));
        else
            read_abort_message(&verdict);
    } else if (failure->step == FAILURE_EXIT) {
        /* The JVM's output may be switched off, or go to the program that embeds it. */
        verdict.is_java_error = failure->exit_status == EXIT_ON_OUT_OF_MEMORY_STATUS &&
                                jvm_flag_is_on("ExitOnOutOfMemoryError");
        verdict.cause = verdict.is_java_error ? ENDING_OUT_OF_MEMORY : NULL;
    }
    return verdict;
}

static bool is_in_agent(uintptr_t pc)
{
    struct mapping own;
    return mapping_find((uintptr_t)last_report_serve, &own) && pc >= own.start && pc < own.end;
}

/* The registers at the fault, or else those of the JVM's call that the agent has stopped. */
static void find_context(const struct failure *failure, uintptr_t fault_pc, ucontext_t *context)
{
    *context = failure->context;
    struct registers at = registers_of(context);
    struct stack_bounds bounds = native_stack_bounds(at.sp);
    bounds.may_vanish = true;
    while (failure->step != FAILURE_SIGABRT && is_in_agent(at.pc) &&
           native_step(&at, bounds) == NATIVE_STEPPED)
        registers_store((struct registers){.pc = at.pc - 1, .sp = at.sp, .fp = at.fp}, context);

    for (int i = 0; fault_pc && i < MAX_FRAMES_IN_HANDLER; i++) {
        const uintptr_t saved = context_at_signal_return(at);
        if (native_step(&at, bounds) != NATIVE_STEPPED)
            return;
        if (at.interrupted && at.pc == fault_pc) {
            memory_copy(saved, offsetof(ucontext_t, uc_sigmask), context);
            return;
        }
    }
}

/* To be freed with java_stack_free(). */
static struct stack read_stack(const struct failure *failure, const struct verdict *verdict)
{
    const uint32_t depth = OUT_OF_MEMORY_FRAMES;
    struct frame frames[OUT_OF_MEMORY_FRAMES + 1];
    struct stack stack = {frames, 0};
    const struct thread *thread = verdict->tid ? thread_find(verdict->tid) : NULL;
    JNIEnv *its_jni = thread ? thread->jni : NULL;
    if (!verdict->is_java_error && verdict->tid == failure->tid) {
        ucontext_t context;
        native_refresh();
        find_context(failure, verdict->fault_pc, &context);
        walker_walk_stopped(its_jni, &context, &stack, depth + 1);
    } else if (its_jni && walker.uses_tables) {
        walker_walk_anchor(its_jni, false, &stack, depth + 1);
    }
    stack_truncate(&stack, depth);
    return java_stack_copy(stack);
}

/* Empty if unknown. */
static void read_thread_name(pid_t tid, char name[THREAD_NAME_SIZE])
{
    const struct thread *thread = tid ? thread_find(tid) : NULL;
    if (thread)
        thread_name(thread, name);
    else if (thread_read_file(tid, "comm", name, THREAD_NAME_SIZE))
        name[line_size(name)] = '\0';
    else
        name[0] = '\0';
}

static json_t *text_if_any(const char *text)
{
    return *text ? jp_json_cstring(text) : NULL;
}

static void report(const struct failure *failure)
{
    memory_guard_check(false);
    const struct verdict verdict = judge(failure);
    if (failure->is_certain && !verdict.is_java_error)
        reserve_open();
    const bool is_pending = !failure->is_certain;
    char thread[THREAD_NAME_SIZE];
    read_thread_name(verdict.tid, thread);
    json_auto_t *exit = verdict.cause
                            ? json_pack("{ss so* so* so*}", "cause", verdict.cause, "message",
                                        text_if_any(verdict.message), "thread", text_if_any(thread),
                                        "signal", text_if_any(verdict.signal))
                            : NULL;
    ending_set(exit, is_pending);
    drain_status(true);

    struct stack stack = read_stack(failure, &verdict);
    if (verdict.is_java_error)
        out_of_memory_note_fatal(verdict.tid, thread, verdict.message, stack);
    if (samples_lock_until(failure->deadline)) {
        if (exit && stack.depth > 0) {
            json_object_set_new(exit, "stack", samples_name_stack(NULL, stack));
            ending_set(exit, is_pending);
            drain_status(true);
        }
        if (verdict.is_java_error && out_of_memory_is_of_heap(verdict.message))
            drain_note_full_heap();
        drain_window_for_report(failure->is_certain,
                                verdict.is_java_error ? REPORT_FATAL_ERROR : REPORT_CRASH);
        samples_unlock();
    }
    java_stack_free(&stack);
    outflow_deliver_report(failure->is_certain, failure->deadline);
}

void last_report_on_full_heap(void)
{
    drain_note_full_heap();
    exit_hooks_ask_for_service();
}

/* While the heap is full, the window thread waits for a collection at each call into the JVM. */
static void end_window_of_full_heap(void)
{
    if (!samples_lock_until(jp_monotonic_nanos() + JP_NANOS_PER_SECOND))
        return;
    if (drain_owes_full_heap() && windows_take_reports())
        drain_window_for_report(false, REPORT_FULL_HEAP);
    samples_unlock();
}

void last_report_serve(void)
{
    const struct failure *failure = fatal_paths_take();
    if (failure) {
        if (windows_take_reports())
            report(failure);
        fatal_paths_release();
    }
    if (drain_owes_full_heap())
        end_window_of_full_heap();
}
