#include "cli/run/recording.h"

#include "jvmpulse/buffer.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>

/* Every JVM reads it, however it is started, and passes it on to the JVMs that it starts. */
#define JVM_VARIABLE "JAVA_TOOL_OPTIONS"

static void put_file_option(struct jp_buffer *flag, const char *folder)
{
    jp_buffer_puts(flag, "file=");
    for (const char *c = folder; *c; c++) {
        jp_buffer_puts(flag, *c == ',' ? "\\" : *c == '%' ? "%" : "");
        jp_buffer_append(flag, c, 1);
    }
    jp_buffer_puts(flag, "/%p.jsonl");
}

/* The JVM joins adjacent quoted parts as a shell does, but knows no backslash. */
static void put_quoted(struct jp_buffer *out, const char *text)
{
    jp_buffer_puts(out, "'");
    for (const char *c = text; *c; c++) {
        if (*c == '\'')
            jp_buffer_puts(out, "'\"'\"'");
        else
            jp_buffer_append(out, c, 1);
    }
    jp_buffer_puts(out, "'");
}

static int set_variable(const char *folder, const char *agent, const char *options)
{
    JP_AUTO_BUFFER struct jp_buffer flag = {0};
    jp_buffer_printf(&flag, "-agentpath:%s=", agent);
    put_file_option(&flag, folder);
    if (options && *options)
        jp_buffer_printf(&flag, ",%s", options);
    if (flag.failed)
        return -ENOMEM;
    /* Of two copies of the agent the first one runs, so this flag goes before the user's. */
    JP_AUTO_BUFFER struct jp_buffer value = {0};
    put_quoted(&value, flag.data);
    const char *former = getenv(JVM_VARIABLE);
    if (former && *former)
        jp_buffer_printf(&value, " %s", former);
    return value.failed || setenv(JVM_VARIABLE, value.data, 1) != 0 ? -ENOMEM : 0;
}

int recording_open(struct recording *recording, const char *agent, const char *options,
                   struct jp_error *error)
{
    *recording = (struct recording){0};
    if (strchr(agent, '='))
        return jp_fail(error, -EINVAL, "a JVM cannot load an agent whose path has a \"=\": %s",
                       agent);
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    /* Absolute, since the command may change its directory. */
    JP_AUTO_FREE char *absolute = realpath(parent, NULL);
    char *folder = NULL;
    if (absolute && asprintf(&folder, "%s/jvmpulse-XXXXXX", absolute) < 0)
        folder = NULL;
    if (!folder || !mkdtemp(folder)) {
        jp_fail(error, -EIO, "cannot make a folder in %s: %s", parent, strerror(errno));
        free(folder);
        return -EIO;
    }
    recording->folder = folder;
    return set_variable(folder, agent, options) == 0 ? 0 : jp_fail(error, -ENOMEM, "out of memory");
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

int recording_list(struct recording *recording, struct jp_error *error)
{
    struct dirent **entries = NULL;
    const int count = scandir(recording->folder, &entries, is_visible, alphasort);
    if (count < 0)
        return jp_fail(error, -EIO, "cannot read %s: %s", recording->folder, strerror(errno));
    recording->paths = (char **)calloc((size_t)count + 1, sizeof(char *));
    for (int i = 0; i < count; i++) {
        if (recording->paths && asprintf(&recording->paths[recording->count], "%s/%s",
                                         recording->folder, entries[i]->d_name) >= 0)
            recording->count++;
        free(entries[i]);
    }
    free((void *)entries);
    return recording->count == (size_t)count ? 0 : jp_fail(error, -ENOMEM, "out of memory");
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)remove(path);
    return 0;
}

void recording_close(struct recording *recording, bool keep)
{
    if (recording->folder && !keep)
        nftw(recording->folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    for (size_t i = 0; i < recording->count; i++)
        free(recording->paths[i]);
    free((void *)recording->paths);
    free(recording->folder);
}
