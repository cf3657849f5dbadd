/* The entry points: at the JVM's start, and for each attach. */
#include "jvmpulse/attach.h"
#include "jvmpulse/buffer.h"
#include "runtime/lifecycle.h"
#include "support/c_locale.h"
#include "support/cost.h"
#include "support/instance.h"
#include "support/status.h"

#include <jvmti.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static const char *const outcome_words[] = {
    [OUTCOME_STARTED] = JP_ATTACH_STARTED, [OUTCOME_CHANGED] = JP_ATTACH_CHANGED,
    [OUTCOME_STOPPED] = JP_ATTACH_STOPPED, [OUTCOME_IDLE] = JP_ATTACH_IDLE,
    [OUTCOME_REFUSED] = JP_ATTACH_REFUSED, [OUTCOME_FAILED] = JP_ATTACH_FAILED,
};

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *flag, void *reserved)
{
    C_LOCALE_SCOPE;
    COST_SCOPE;
    if (instance_claim())
        return lifecycle_load(vm, flag);
    log_line("already loaded in this JVM; the second copy stands down and its options are ignored");
    return JNI_OK;
}

static FILE *open_in(const char *folder, const char *name, const char *mode)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof(path), "%s/%s", folder, name);
    return fopen(path, mode);
}

/* NULL if the command has given up waiting and removed it. The caller frees it. */
static char *read_request(const char *folder)
{
    FILE *file = open_in(folder, JP_ATTACH_REQUEST_FILE, "re");
    if (!file)
        return NULL;
    char *text = malloc(JP_ATTACH_MAX_BYTES + 1);
    if (text)
        text[fread(text, 1, JP_ATTACH_MAX_BYTES, file)] = '\0';
    (void)fclose(file);
    return text;
}

static void write_reply(const char *folder, const struct jp_buffer *messages, enum outcome outcome)
{
    FILE *file = open_in(folder, JP_ATTACH_REPLY_FILE, "r+e");
    if (!file)
        return;
    (void)fprintf(file, "%s%s\n", messages->size ? messages->data : "", outcome_words[outcome]);
    (void)fclose(file);
}

static enum outcome dispatch(JavaVM *vm, char *request)
{
    const char *verb = strsep(&request, "\n");
    if (strcmp(verb, JP_ATTACH_APPLY) == 0)
        return lifecycle_apply(vm, request);
    if (strcmp(verb, JP_ATTACH_STOP) == 0)
        return lifecycle_stop();
    log_line("the agent in this JVM, release " JP_VERSION ", does not know this request");
    return OUTCOME_FAILED;
}

static enum outcome answer_command(JavaVM *vm, const char *folder)
{
    JP_AUTO_FREE char *request = read_request(folder);
    if (!request)
        return OUTCOME_FAILED;
    JP_AUTO_BUFFER struct jp_buffer messages = {0};
    status_relay(&messages);
    const enum outcome outcome = dispatch(vm, request);
    status_relay(NULL);
    write_reply(folder, &messages, outcome);
    return outcome;
}

/* Other tools, such as jcmd, give the options themselves. */
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *flag, void *reserved)
{
    C_LOCALE_SCOPE;
    __typeof__(&Agent_OnAttach) other_copy = instance_other_symbol("Agent_OnAttach");
    if (other_copy)
        return other_copy(vm, flag, reserved);

    COST_SCOPE;
    const size_t prefix = strlen(JP_ATTACH_PREFIX);
    const enum outcome outcome = flag && strncmp(flag, JP_ATTACH_PREFIX, prefix) == 0
                                     ? answer_command(vm, flag + prefix)
                                     : lifecycle_apply(vm, flag);
    return outcome == OUTCOME_REFUSED || outcome == OUTCOME_FAILED ? JNI_ERR : JNI_OK;
}
