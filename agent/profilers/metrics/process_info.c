#include "profilers/metrics/process_info.h"

#include "jvm/identity.h"
#include "jvm/jvm.h"
#include "jvm/vm_structs.h"
#include "jvmpulse/buffer.h"
#include "jvmpulse/text.h"
#include "profilers/metrics/procfs.h"
#include "support/secrets.h"

#include <string.h>
#include <unistd.h>

enum {
    TEXT_MAX_SIZE = 128 * 1024
};

/* Takes over `masked`. Text is cut only after masking, since half a URL would hide its secret. */
static void set_text(json_t *record, const char *field, char *masked)
{
    const size_t size = masked ? strlen(masked) : 0;
    json_object_set_new(record, field,
                        jp_json_text(masked ? masked : "", JP_MIN(size, TEXT_MAX_SIZE)));
    if (size > TEXT_MAX_SIZE)
        json_object_set_new(record, "truncated", json_true());
    free(masked);
}

static void set_known_text(json_t *record, const char *field, const char *text)
{
    if (text)
        set_text(record, field, secrets_mask(text));
}

/* The JVM's own list also has what came from JAVA_TOOL_OPTIONS and from argument files. */
static void describe_jvm_arguments(json_t *record)
{
    char **const *arguments = vm_static("Arguments", "_jvm_args_array");
    const int *count = vm_static("Arguments", "_num_jvm_args");
    JP_AUTO_BUFFER struct jp_buffer list = {0};
    for (int i = 0; arguments && count && i < *count; i++) {
        const char *argument = (*arguments)[i];
        jp_buffer_append(&list, argument, strlen(argument) + 1);
        int64_t bytes = 0;
        if (strncmp(argument, "-Xmx", 4) == 0 && jp_parse_size(argument + 4, &bytes) == 0)
            procfs_set_known(record, "xmxBytes", bytes);
    }
    set_text(record, "jvmInputArguments", secrets_mask_arguments(list.data, list.size));
}

static void describe_command_line(json_t *record)
{
    size_t size = 0;
    JP_AUTO_FREE char *arguments = procfs_read("/proc/self", "cmdline", &size);
    set_text(record, "cmdline", secrets_mask_arguments(arguments, size));
    json_object_set_new(record, "appJar", json_null());
    json_object_set_new(record, "appClass", json_null());
    const char *flag = "";
    for (size_t at = 0; at < size; at += strlen(flag) + 1) {
        if (strcmp(flag, "--jar") == 0)
            set_known_text(record, "appJar", arguments + at);
        if (strcmp(flag, "--class") == 0)
            set_known_text(record, "appClass", arguments + at);
        flag = arguments + at;
    }
}

/* JDK 8's HotSpot calls itself 25.x, and names the Java release only in its long description. */
static char *runtime_version(void)
{
    const char *const *description = vm_static("Abstract_VM_Version", "_s_internal_vm_info_string");
    const char *release = description && *description ? strstr(*description, "(1.8.") : NULL;
    if (jvm_version() == 8 && release)
        return strndup(release + 1, strcspn(release + 1, ")"));
    return identity_property("java.vm.version");
}

void process_info_describe(json_t *record)
{
    JP_AUTO_FREE char *class_path = identity_property("java.class.path");
    json_object_set_new(record, "agentVersion", json_string(JP_VERSION));
    procfs_set_known(record, "pid", getpid());
    procfs_set_known(record, "processStartMillis", procfs_process_start_millis());
    set_text(record, "jvmName", identity_property("java.vm.name"));
    set_text(record, "jvmVersion", runtime_version());
    set_known_text(record, "mainClass", identity_main_class());
    set_known_text(record, "mainJar", identity_main_jar());
    set_known_text(record, "jvmClassPath", class_path ? class_path : "");
    describe_jvm_arguments(record);
    describe_command_line(record);
}
