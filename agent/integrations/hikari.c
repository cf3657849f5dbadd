/* HikariCP: the waits for its connections, and who has them. The advice is JvmpulseHikari.java. */
#include "integrations/hikari_classes.h"
#include "integrations/integrations.h"
#include "jvmpulse/clock.h"
#include "sampling/loans.h"
#include "sampling/lock_waits.h"
#include "support/cost.h"

#define POOL "com/zaxxer/hikari/pool/HikariPool"
#define BAG "com/zaxxer/hikari/util/ConcurrentBag"
#define ENTRY "L" BAG "$IConcurrentBagEntry;"

JNIEXPORT void JNICALL Java_java_lang_JvmpulseHikari_beginWait(JNIEnv *jni, jclass class, jint pool,
                                                               jint connections);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseHikari_endWait(JNIEnv *jni, jclass class);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseHikari_beginLoan(JNIEnv *jni, jclass class, jint pool,
                                                               jint connection);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseHikari_endLoan(JNIEnv *jni, jclass class, jint pool,
                                                             jint connection);

void Java_java_lang_JvmpulseHikari_beginWait(JNIEnv *jni, jclass class, jint pool, jint connections)
{
    if (!lock_waits_are_timed)
        return;
    const int64_t now = jp_monotonic_nanos();
    const int64_t begun = cost_callback_begin((uint64_t)now);
    const struct awaited awaited = {WAIT_FOR_POOL, (uint32_t)connections, (uint32_t)pool,
                                    .source = WAIT_IN_POOL};
    lock_wait_begin(jni, "L" POOL ";", awaited, now);
    cost_callback_end(begun);
}

void Java_java_lang_JvmpulseHikari_endWait(JNIEnv *jni, jclass class)
{
    lock_wait_end(WAIT_IN_POOL);
}

void Java_java_lang_JvmpulseHikari_beginLoan(JNIEnv *jni, jclass class, jint pool, jint connection)
{
    const int64_t now = jp_monotonic_nanos();
    const int64_t begun = cost_callback_begin((uint64_t)now);
    loan_begin(jni, (uint32_t)pool, (uint32_t)connection, now);
    cost_callback_end(begun);
}

void Java_java_lang_JvmpulseHikari_endLoan(JNIEnv *jni, jclass class, jint pool, jint connection)
{
    loan_end((uint32_t)pool, (uint32_t)connection);
}

static const JNINativeMethod natives[] = {
    {"beginWait", "(II)V", (void *)Java_java_lang_JvmpulseHikari_beginWait},
    {"endWait", "()V", (void *)Java_java_lang_JvmpulseHikari_endWait},
    {"beginLoan", "(II)V", (void *)Java_java_lang_JvmpulseHikari_beginLoan},
    {"endLoan", "(II)V", (void *)Java_java_lang_JvmpulseHikari_endLoan},
    {0},
};

static const struct hook hooks[] = {
    {BAG, "borrow", "(JLjava/util/concurrent/TimeUnit;)" ENTRY, .enter = {"borrowing", ""},
     .exit = {"borrowed", "tor"}},
    {BAG, "requite", "(" ENTRY ")V", .enter = {"givenBack", "t1"}},
    {BAG, "remove", "(" ENTRY ")Z", .enter = {"givenBack", "t1"}},
    {POOL, "addBagItem", "(I)V", .exit = {"askedForMore", "t"}},
};

static bool is_wanted(const struct options *options)
{
    return options->lock;
}

static struct java_class advice = {hikari_classes, natives, .needs = NULL};

const struct hook_set hikari_hooks = {"hikaricp", is_wanted, &advice, hooks, JP_COUNT(hooks)};
