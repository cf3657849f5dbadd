/*
 * An agent that takes something away from the agents that load after it. Its option is one of:
 *   symbol=NAME   a symbol that libjvm.so exports
 *   type=NAME     every field of a type in the JVM's table of structures
 *   writing       the right to create a file or folder, or to open one for writing, even as root
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define REFUSE(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), RETURN(SECCOMP_RET_ERRNO | EROFS)

/* Spoils the name in the library's own string table. */
static bool hide_symbol(const char *name)
{
    Dl_info found;
    if (!dladdr(dlsym(RTLD_DEFAULT, name), &found) || !found.dli_sname)
        return false;
    char *letter = (char *)found.dli_sname;
    char *page = letter - (uintptr_t)letter % getpagesize();
    if (mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    *letter = '?';
    return !dlsym(RTLD_DEFAULT, name);
}

static bool hide_type(const char *name)
{
    char *const *rows = dlsym(RTLD_DEFAULT, "gHotSpotVMStructs");
    const int64_t *stride = dlsym(RTLD_DEFAULT, "gHotSpotVMStructEntryArrayStride");
    const int64_t *name_at = dlsym(RTLD_DEFAULT, "gHotSpotVMStructEntryTypeNameOffset");
    bool found = false;
    for (char *cell = *rows + *name_at; *(const char **)cell; cell += *stride) {
        if (strcmp(*(const char **)cell, name) == 0) {
            *(const char **)cell = "Hidden";
            found = true;
        }
    }
    return found;
}

static bool forbid_writing(void)
{
    struct sock_filter rules[] = {
        LOAD(nr),
#ifdef SYS_mkdir
        REFUSE(SYS_mkdir),
        REFUSE(SYS_creat),
#endif
        REFUSE(SYS_mkdirat),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
        LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_WRONLY | O_RDWR | O_CREAT, 0, 1),
        RETURN(SECCOMP_RET_ERRNO | EROFS),
        RETURN(SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof(rules) / sizeof(*rules), rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *option, void *reserved)
{
    bool done = false;
    if (strncmp(option, "symbol=", 7) == 0)
        done = hide_symbol(option + 7);
    else if (strncmp(option, "type=", 5) == 0)
        done = hide_type(option + 5);
    else if (strcmp(option, "writing") == 0)
        done = forbid_writing();
    return done ? JNI_OK : JNI_ERR;
}
