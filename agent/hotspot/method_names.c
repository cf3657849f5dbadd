#include "hotspot/method_names.h"

#include "hotspot/class_notes.h"
#include "hotspot/layout.h"
#include "hotspot/methods.h"
#include "jvm/class_names.h"
#include "jvm/jvm.h"
#include "jvmpulse/buffer.h"
#include "support/cost.h"
#include "support/status.h"

#include <stdio.h>
#include <uthash.h>

#define HAS_LINE_NUMBER_TABLE 1
#define LONG_LINE_ENTRY 0xff
/* That byte and two numbers. */
#define LINE_ENTRY_BYTES_MAX 11
#define LINE_TABLE_BYTES_MAX (LINE_ENTRY_BYTES_MAX << 16)

struct line_start {
    uint16_t bci;
    uint16_t line;
};

struct method {
    struct frame id; /* With a bci of 0. */
    UT_hash_handle hh;
    const char *note; /* Its class's, or NULL. */
    uint32_t bytes;
    uint32_t checked_in; /* The `epoch` in which its lines were last read. */
    uint32_t line_count;
    struct line_start lines[]; /* The name follows. */
};

/* What a method is read into. */
struct description {
    char signature[CLASS_NAME_SIZE];
    char name[CLASS_NAME_SIZE];
    const char *note;
    struct jp_buffer lines;
};

static struct method *methods; /* Oldest first. */
static int64_t cached_bytes;
static int64_t max_cached_bytes;
static uint32_t epoch; /* Grows about once a second. */

static char *name_of(struct method *method)
{
    return (char *)&method->lines[method->line_count];
}

static void evict(struct method *method)
{
    HASH_DEL(methods, method);
    cached_bytes -= method->bytes;
    cost_add_memory(-(int64_t)method->bytes);
    free(method);
}

static void shrink_to(int64_t bytes)
{
    while (methods && cached_bytes > bytes)
        evict(methods);
}

/* A jmethodID outlasts a retransformation, which moves its method's lines. A key does not. */
void method_names_reset(int64_t max_bytes)
{
    struct method *method;
    struct method *next;
    HASH_ITER (hh, methods, method, next)
        if (method->id.type == FRAME_METHOD_ID)
            evict(method);
    epoch++;
    max_cached_bytes = max_bytes;
    shrink_to(max_bytes);
}

static void add_line(struct jp_buffer *lines, int64_t bci, int64_t line)
{
    const struct line_start start = {(uint16_t)bci, (uint16_t)line};
    jp_buffer_append(lines, &start, sizeof(start));
}

static int32_t signed5_read(const uint8_t **at)
{
    const uint32_t zigzag = unsigned5_read(at);
    return (int32_t)(zigzag >> 1 ^ -(zigzag & 1));
}

/*
 * The table follows the bytecodes, and ends with a 0. An entry is a step from the one before: five
 * bits for the bci and three for the line, or LONG_LINE_ENTRY and two signed numbers.
 */
static void read_lines(const struct method_view *view, struct jp_buffer *lines)
{
    const uintptr_t begin = view->bytecodes + view->code_size;
    const uintptr_t end =
        view->const_method + vm_read(view->const_method, vm.const_words) * sizeof(uintptr_t);
    if (!(vm_read(view->const_method, vm.const_flags) & HAS_LINE_NUMBER_TABLE) || end <= begin)
        return;
    const size_t size = JP_MIN(end - begin, LINE_TABLE_BYTES_MAX);
    JP_AUTO_FREE uint8_t *table = calloc(size + LINE_ENTRY_BYTES_MAX, 1);
    if (!table || memory_copy(begin, size, table) != 0)
        return;
    int64_t bci = 0;
    int64_t line = 0;
    for (const uint8_t *at = table; at < table + size && *at;) {
        const uint8_t step = *at++;
        bci += step == LONG_LINE_ENTRY ? signed5_read(&at) : step >> 3;
        line += step == LONG_LINE_ENTRY ? signed5_read(&at) : step & 7;
        add_line(lines, bci, line);
    }
}

static bool describe_key(uintptr_t key, struct description *description)
{
    struct method_view view;
    char *signature = description->signature;
    if (!method_view_of_key(key, &view) ||
        !symbol_read(view.class_symbol, sizeof(description->signature) - 2, signature + 1) ||
        !symbol_read(view.name_symbol, sizeof(description->name), description->name))
        return false;
    signature[0] = 'L';
    memcpy(signature + strlen(signature), ";", sizeof(";"));
    description->note = class_note_of_klass(view.klass, view.class_symbol);
    read_lines(&view, &description->lines);
    /* What was copied counts only if the method was still there afterwards. */
    atomic_thread_fence(memory_order_acquire);
    return method_view_of_key(key, &view);
}

static void ask_for_lines(jvmtiEnv *env, jmethodID id, struct description *description)
{
    static bool asked;
    if (!asked && (*env)->AddCapabilities(env, &(jvmtiCapabilities){.can_get_line_numbers = 1}))
        status_off("lineNumbers", "this JVM does not give line numbers");
    asked = true;
    jint count = 0;
    jvmtiLineNumberEntry *lines = NULL;
    if ((*env)->GetLineNumberTable(env, id, &count, &lines))
        return;
    for (jint i = 0; i < count; i++)
        add_line(&description->lines, lines[i].start_location, lines[i].line_number);
    jvm_free(lines);
}

/* The class comes first: the reference to it keeps the method from being unloaded meanwhile. */
static bool describe_id(JNIEnv *jni, jmethodID id, struct description *description)
{
    jvmtiEnv *env = jvm_env();
    jclass class = NULL;
    if (!jni || (*env)->GetMethodDeclaringClass(env, id, &class) || !class)
        return false;

    char *signature = NULL;
    char *name = NULL;
    const bool named = !(*env)->GetClassSignature(env, class, &signature, NULL) &&
                       !(*env)->GetMethodName(env, id, &name, NULL, NULL);
    if (named) {
        (void)snprintf(description->signature, sizeof(description->signature), "%s", signature);
        (void)snprintf(description->name, sizeof(description->name), "%s", name);
        description->note = class_note_of_class(class, signature);
        ask_for_lines(env, id, description);
    }
    jvm_free(signature);
    jvm_free(name);
    (*jni)->DeleteLocalRef(jni, class);
    return named;
}

static struct method *create(struct frame id, struct description *description)
{
    char class[CLASS_NAME_SIZE];
    class_name(description->signature, class);
    drop_generated_method_parts(description->name);
    const size_t line_bytes = description->lines.failed ? 0 : description->lines.size;
    const char *note = description->note;
    const size_t note_size = note ? strlen(note) + strlen(" []") : 0;
    const size_t name_size = strlen(class) + 1 + strlen(description->name) + note_size + 1;
    const size_t bytes = sizeof(struct method) + line_bytes + name_size;
    struct method *method = malloc(bytes);
    if (!method)
        return NULL;
    *method = (struct method){.id = id,
                              .note = note,
                              .bytes = bytes,
                              .checked_in = epoch,
                              .line_count = line_bytes / sizeof(struct line_start)};
    if (line_bytes)
        memcpy(method->lines, description->lines.data, line_bytes);
    (void)snprintf(name_of(method), name_size, "%s.%s%s%s%s", class, description->name,
                   note ? " [" : "", note ? note : "", note ? "]" : "");
    return method;
}

static struct method *resolve(JNIEnv *jni, struct frame id)
{
    struct description description;
    description.lines = (struct jp_buffer){0};
    const bool described = id.type == FRAME_JAVA ? describe_key(id.id, &description)
                                                 : describe_id(jni, (jmethodID)id.id, &description);
    struct method *method = described ? create(id, &description) : NULL;
    jp_buffer_free(&description.lines);
    return method;
}

static struct method *look_up(JNIEnv *jni, struct frame id)
{
    struct method *method = NULL;
    id.bci = 0;
    HASH_FIND(hh, methods, &id, sizeof(id), method);
    if (method || !(method = resolve(jni, id)))
        return method;

    shrink_to(max_cached_bytes - method->bytes);
    HASH_ADD(hh, methods, id, sizeof(id), method);
    if (!method->hh.tbl) {
        free(method);
        return NULL;
    }
    cached_bytes += method->bytes;
    cost_add_memory(method->bytes);
    return method;
}

/*
 * A later version of a redefined or reloaded method can get the address of an earlier one, and so
 * its key. The names are then the same, but the lines and the class's note need not be.
 */
static bool has_changed(struct method *method)
{
    if (method->id.type != FRAME_JAVA || method->checked_in == epoch)
        return false;
    method->checked_in = epoch;
    struct method_view view;
    if (!method_view_of_key(method->id.id, &view))
        return false;
    JP_AUTO_BUFFER struct jp_buffer lines = {0};
    read_lines(&view, &lines);
    const bool is_same =
        (!method->note || method->note == class_note_of_klass(view.klass, view.class_symbol)) &&
        lines.size == method->line_count * sizeof(struct line_start) &&
        (lines.size == 0 || memcmp(lines.data, method->lines, lines.size) == 0);
    return !is_same && !lines.failed && method_view_of_key(method->id.id, &view);
}

void method_names_copy_seen(void)
{
    epoch++;
    for (size_t i = 0; i < JP_COUNT(methods_seen); i++) {
        const uintptr_t key = methods_seen[i] ? atomic_exchange(&methods_seen[i], 0) : 0;
        if (key)
            look_up(NULL, (struct frame){.type = FRAME_JAVA, .id = key});
    }
}

/* A line table is in no particular order. */
static uint32_t line_at(const struct method *method, int32_t bci)
{
    const struct line_start *best = NULL;
    for (uint32_t i = 0; i < method->line_count; i++) {
        const struct line_start *start = &method->lines[i];
        if (start->bci <= bci && (!best || start->bci >= best->bci))
            best = start;
    }
    return best ? best->line : 0;
}

const char *method_name(JNIEnv *jni, struct frame frame, uint32_t *line)
{
    *line = 0;
    if (!frame.id)
        return "[unknown_method]";
    struct method *found = look_up(jni, frame);
    if (found && has_changed(found)) {
        evict(found);
        found = look_up(jni, frame);
    }
    if (!found)
        return jni || frame.type == FRAME_JAVA ? "[unloaded]" : "[unknown_method]";
    *line = line_at(found, frame.bci);
    return name_of(found);
}
