#include "jvm/management.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"

#include <unistd.h>

/* Without an object, it only reads a counter. Most of jmm.h's other calls initialise classes. */
typedef jlong get_long_attribute(JNIEnv *jni, jobject object, enum jmm_attribute attribute);

/* A JVM gives its table for its own version only. JDK 9 takes JDK 8's, but has another table. */
static const struct {
    jint version;
    int slot; /* Of GetLongAttribute. */
} jmm_tables[] = {
    {0x20010000, 13}, /* JDK 8 */
    {0x20020000, 11}, /* From JDK 10 */
    {0x20030000, 12}, /* From JDK 14 */
    {0x20040000, 13}, /* From JDK 21 */
    {0x20050000, 13}, /* From JDK 26 */
};

static get_long_attribute *find_attribute_getter(JNIEnv *jni)
{
    get_long_attribute *const *(*get_table)(jint) = jvm_symbol("JVM_GetManagement");
    for (size_t i = jvm_version() == 8 ? 0 : 1; get_table && i < JP_COUNT(jmm_tables); i++) {
        get_long_attribute *const *table = get_table(jmm_tables[i].version);
        if (!table)
            continue;
        get_long_attribute *get = table[jmm_tables[i].slot];
        const bool answers = get && get(jni, NULL, JMM_OS_PROCESS_ID) == getpid();
        return !jvm_clear_exception(jni) && answers ? get : NULL;
    }
    return NULL;
}

int64_t management_read(JNIEnv *jni, enum jmm_attribute attribute)
{
    static bool has_searched;
    static get_long_attribute *get;
    if (!has_searched)
        get = find_attribute_getter(jni);
    has_searched = true;
    return get ? get(jni, NULL, attribute) : -1;
}
