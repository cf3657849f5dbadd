#include "hotspot/class_notes.h"

#include "hotspot/heap.h"
#include "hotspot/layout.h"
#include "jvm/jvm.h"
#include "support/cost.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <zlib.h>

enum {
    MAX_CLASSES = 1024,
    MAX_TEXTS = 1024,
    KLASS_READINGS = 4,
};

/* A frame with a method key finds its class by the first two, and one with a jmethodID by `id`. */
struct entry {
    _Atomic uintptr_t klass;
    _Atomic uintptr_t name_symbol;
    _Atomic uint64_t id; /* The hash of its signature, above its identity hash code. */
    /* NULL while the others change. Readers check those again after reading it. */
    _Atomic(const char *) text;
    uint64_t last_set;
};

/* For writers, which do not enter the JVM under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry entries[MAX_CLASSES];
static _Atomic size_t entry_count;
static char *texts[MAX_TEXTS];

static uint32_t hash_of(const char *signature)
{
    return (uint32_t)crc32(0, (const Bytef *)signature, (uInt)strlen(signature));
}

static uint64_t id_of(jclass class, const char *signature)
{
    jint code = 0;
    (*jvm_env())->GetObjectHashCode(jvm_env(), class, &code);
    return (uint64_t)hash_of(signature) << 32 | (uint32_t)code;
}

/* The collector may move the class's mirror during a reading, so two must agree. */
static uintptr_t klass_of(jclass class, const char *name)
{
    if (!vm.mirror_klass_offset)
        return 0;
    memory_guard_check(false);
    uintptr_t earlier = 0;
    for (int i = 0; i < KLASS_READINGS; i++) {
        const uintptr_t klass = heap_klass_of(class, name);
        if (klass && klass == earlier)
            return klass;
        earlier = klass;
        jvm_class_has_status(class, JVMTI_CLASS_STATUS_PREPARED); /* It waits out a pause. */
    }
    return 0;
}

static const char *intern(const char *text)
{
    for (size_t i = 0; i < MAX_TEXTS; i++) {
        if (!texts[i] && (texts[i] = strdup(text)))
            cost_add_memory((int64_t)strlen(text) + 1);
        if (!texts[i] || strcmp(texts[i], text) == 0)
            return texts[i];
    }
    return NULL;
}

/* The class's own, or that of an unloaded class whose address it has taken; else the oldest. */
static struct entry *choose_entry(uintptr_t klass, uint64_t id)
{
    struct entry *oldest = entries;
    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (klass ? entry->klass == klass : entry->id == id)
            return entry;
        oldest = entry->last_set < oldest->last_set ? entry : oldest;
    }
    return entry_count < MAX_CLASSES ? &entries[entry_count++] : oldest;
}

bool class_notes_set(jclass class, const char *text)
{
    static uint64_t calls;
    char *signature = NULL;
    if ((*jvm_env())->GetClassSignature(jvm_env(), class, &signature, NULL))
        return true;
    const uint64_t id = id_of(class, signature);
    signature[strlen(signature) - 1] = '\0';
    const uintptr_t klass = klass_of(class, signature + 1);
    const uintptr_t name_symbol = vm_read(klass, vm.klass_name);
    jvm_free(signature);

    pthread_mutex_lock(&lock);
    const char *kept = text ? intern(text) : NULL;
    struct entry *entry = choose_entry(klass, id);
    if (entry->id != id || entry->klass != klass) {
        entry->text = NULL;
        entry->klass = klass;
        entry->name_symbol = name_symbol;
        entry->id = id;
    }
    entry->text = kept;
    entry->last_set = ++calls;
    pthread_mutex_unlock(&lock);
    return kept || !text;
}

void class_notes_clear(void)
{
    for (size_t i = 0; i < entry_count; i++)
        entries[i].text = NULL;
}

const char *class_note_of_klass(uintptr_t klass, uintptr_t name_symbol)
{
    for (const struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->klass == klass) {
            const char *text = entry->text;
            return entry->klass == klass && entry->name_symbol == name_symbol ? text : NULL;
        }
    }
    return NULL;
}

const char *class_note_of_class(jclass class, const char *signature)
{
    const uint32_t hash = entry_count ? hash_of(signature) : 0;
    uint64_t id = 0;
    for (const struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (!id && entry->id >> 32 == hash)
            id = id_of(class, signature);
        const char *text = id && entry->id == id ? entry->text : NULL;
        if (text && entry->id == id)
            return text;
    }
    return NULL;
}
