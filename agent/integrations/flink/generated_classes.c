#include "integrations/flink/generated_classes.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/util.h"

#include <string.h>

/*
 * Flink's planner has Janino compile classes such as `StreamExecCalc$56`, in no package. Only one
 * of these words in the name tells them from an anonymous class.
 */
static const char *const generated_class_words[] = {
    "StreamExec",
    "BatchExec",
    "BatchNestedLoopJoin",
    "LongHashJoinOperator",
    "AggsHandler",
    "AggregateHelper",
    "WithKeys",
    "WithoutKeys",
    "HashWinAgg",
    "Equaliser",
    "KeyProjection",
    "HashPartitioner",
    "SourceConversion",
    "SinkConversion",
    "WatermarkGenerator",
    "LookupFunction",
    "ConditionFunction",
    "ExpressionReducer",
    "TableFunc",
    "TableCalcMapFunction",
    "MatchRecognize",
};

void flink_simplify_class_name(char *name)
{
    size_t length = 0;
    while (jp_is_alpha(name[length]))
        length++;
    if (name[length] != '$')
        return;
    const char *digits = name + length + (name[length + 1] == 'i' ? 2 : 1);
    const char *rest = digits + strspn(digits, "0123456789");
    if (rest == digits || (*rest && *rest != '$'))
        return;
    for (size_t i = 0; i < JP_COUNT(generated_class_words); i++) {
        if (memmem(name, length, generated_class_words[i], strlen(generated_class_words[i]))) {
            memmove(name + length, rest, strlen(rest) + 1);
            return;
        }
    }
}
