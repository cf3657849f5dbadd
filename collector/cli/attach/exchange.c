#include "cli/attach/exchange.h"

#include "cli/agent_path.h"
#include "cli/attach/files.h"
#include "cli/attach/hotspot.h"
#include "jvmpulse/attach.h"
#include "jvmpulse/text.h"
#include "support/message.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    MAX_ARGUMENT = 1024 /* HotSpot's limit. */
};

/* Paths are as the JVM sees them. Without their first slash, they are right for this process. */
struct exchange {
    const struct target *target;
    const char *agent;
    struct stat agent_info;
    struct jp_buffer agent_bytes;
    char path[64];
    int folder;
};

static bool forbids_code(const char *path)
{
    struct statvfs mount;
    return statvfs(path + 1, &mount) != 0 || (mount.f_flag & ST_NOEXEC);
}

static int make_folder_in(struct exchange *exchange, const char *parent)
{
    snprintf(exchange->path, sizeof(exchange->path), "%s/.jvmpulse-XXXXXX", parent);
    if (!mkdtemp(exchange->path + 1))
        return -errno;
    exchange->folder = open(exchange->path + 1, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return exchange->folder < 0 ? -errno : 0;
}

/* Where a copy of the agent could run, if there is such a place. */
static int make_folder(struct exchange *exchange)
{
    static const char *const parents[] = {"/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < JP_COUNT(parents); i++)
        if (!forbids_code(parents[i]) && make_folder_in(exchange, parents[i]) == 0)
            return 0;
    return make_folder_in(exchange, parents[0]);
}

static void remove_folder(const struct exchange *exchange)
{
    static const char *const names[] = {JP_ATTACH_REQUEST_FILE, JP_ATTACH_REPLY_FILE,
                                        AGENT_FILE_NAME};
    for (size_t i = 0; i < JP_COUNT(names); i++)
        unlinkat(exchange->folder, names[i], 0);
    close(exchange->folder);
    rmdir(exchange->path + 1);
}

static bool put_file(const struct exchange *exchange, const char *name,
                     const struct jp_buffer *content)
{
    const int fd = openat(exchange->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRWXU);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    bool written = file && (!content || fwrite(content->data, content->size, 1, file) == 1);
    if (file)
        written &= fclose(file) == 0;
    if (!written)
        print_message("cannot write to %s of process %d: %s", exchange->path, exchange->target->pid,
                      strerror(errno));
    return written;
}

static bool target_sees_agent(const struct exchange *exchange)
{
    const char *path = exchange->agent;
    struct stat seen;
    return strlen(path) < MAX_ARGUMENT && stat(path + 1, &seen) == 0 &&
           seen.st_dev == exchange->agent_info.st_dev &&
           seen.st_ino == exchange->agent_info.st_ino &&
           faccessat(AT_FDCWD, path + 1, R_OK, AT_EACCESS) == 0 && !forbids_code(path);
}

/* False if the JVM did not answer. `reply` stays empty if it did, but the agent did not run. */
static bool call_agent(const struct exchange *exchange, const char *library,
                       struct jp_buffer *answer, struct jp_buffer *reply)
{
    char options[MAX_ARGUMENT];
    snprintf(options, sizeof(options), JP_ATTACH_PREFIX "%s", exchange->path);
    jp_buffer_free(answer);
    if (!hotspot_load_agent(exchange->target, library, options, answer))
        return false;
    read_file_at(exchange->folder, JP_ATTACH_REPLY_FILE, reply);
    return true;
}

static void explain_no_agent(const struct exchange *exchange, char *answer)
{
    for (char *c = answer; (c = strchr(c, '\n'));)
        *c = ' ';
    /* The first word is the protocol's status. JDK 8 gives no reason. */
    print_message("process %d did not load the agent %s; its answer: %s", exchange->target->pid,
                  exchange->agent, jp_trim(strchrnul(answer, ' ')));
}

static bool load_agent(const struct exchange *exchange, bool prefers_loaded,
                       struct jp_buffer *reply)
{
    JP_AUTO_BUFFER struct jp_buffer answer = {0};
    /* The dynamic linker knows a loaded library by its bare name, even once its file is gone. */
    if (prefers_loaded && !call_agent(exchange, AGENT_FILE_NAME, &answer, reply))
        return false;
    if (reply->size > 0)
        return true;

    char copy[MAX_ARGUMENT];
    snprintf(copy, sizeof(copy), "%s/" AGENT_FILE_NAME, exchange->path);
    const bool needs_copy = !target_sees_agent(exchange);
    if ((needs_copy && !put_file(exchange, AGENT_FILE_NAME, &exchange->agent_bytes)) ||
        !call_agent(exchange, needs_copy ? copy : exchange->agent, &answer, reply))
        return false;
    if (reply->size == 0)
        explain_no_agent(exchange, answer.data);
    return reply->size > 0;
}

static bool run_in_folder(struct exchange *exchange, bool prefers_loaded,
                          const struct jp_buffer *request, struct jp_buffer *reply)
{
    const int error = make_folder(exchange);
    if (error) {
        print_message("cannot write to /tmp of process %d: %s", exchange->target->pid,
                      strerror(-error));
        return false;
    }
    const bool replied = put_file(exchange, JP_ATTACH_REQUEST_FILE, request) &&
                         put_file(exchange, JP_ATTACH_REPLY_FILE, NULL) &&
                         load_agent(exchange, prefers_loaded, reply);
    remove_folder(exchange);
    return replied;
}

/* Any other file would make the JVM print warnings on the application's output. */
static bool read_agent(struct exchange *exchange)
{
    struct jp_buffer *bytes = &exchange->agent_bytes;
    int error = stat(exchange->agent, &exchange->agent_info) == 0 ? 0 : -errno;
    if (!error)
        error = read_file_at(AT_FDCWD, exchange->agent, bytes);
    const bool is_elf = !error && bytes->data && strncmp(bytes->data, ELFMAG, SELFMAG) == 0;
    if (!is_elf)
        print_message("cannot use the agent %s: %s", exchange->agent,
                      error ? strerror(-error) : "it is not a shared library");
    return is_elf;
}

bool exchange_run(const struct target *target, const char *agent, bool prefers_loaded,
                  const struct jp_buffer *request, struct jp_buffer *reply)
{
    /* Read first: the file may be out of reach once the target is entered. */
    struct exchange exchange = {.target = target, .agent = agent};
    const bool replied = read_agent(&exchange) && target_enter(target) &&
                         run_in_folder(&exchange, prefers_loaded, request, reply);
    jp_buffer_free(&exchange.agent_bytes);
    return replied;
}
