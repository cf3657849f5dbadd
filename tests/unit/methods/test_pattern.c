#include "profilers/methods/pattern.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static bool matches(const char *pattern, const char *class_name, const char *method)
{
    return pattern_matches(pattern, cursor_of_text(class_name), cursor_of_text(method), NULL);
}

static bool takes(const char *pattern, const char *descriptor)
{
    const struct cursor types = cursor_of_text(descriptor);
    return pattern_matches(pattern, cursor_of_text("a/B"), cursor_of_text("f"), &types);
}

static void the_whole_name_must_match(void **state)
{
    assert_true(matches("com.acme.Dao.find", "com/acme/Dao", "find"));
    assert_true(matches("com.acme.Dao::find", "com/acme/Dao", "find"));
    assert_false(matches("Dao.find", "com/acme/Dao", "find"));
    assert_false(matches("com.acme.Dao.find", "com/acme/Dao", "findAll"));
    assert_false(matches("com.acme.Dao.findAll", "com/acme/Dao", "find"));
    assert_false(matches("com.acme.Dao", "com/acme/Dao", "find"));
    assert_false(matches("com.acme.Dao.find", "com/acmeXDao", "find"));
}

static void a_star_matches_any_run(void **state)
{
    assert_true(matches("*", "A", "<init>"));
    assert_true(matches("com.*.find*", "com/acme/db/Dao", "find"));
    assert_true(matches("**a*b", "aab/ab", "ab"));
    assert_false(matches("com.acme.Dao.*", "com/acme/DaoTest", "find"));
    assert_false(
        matches("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "a"));
}

static void a_dot_stands_for_a_dollar(void **state)
{
    assert_true(matches("a.Outer.Inner.run", "a/Outer$Inner", "run"));
    assert_true(matches("a.Outer$Inner.run", "a/Outer$Inner", "run"));
    assert_true(matches("a.Job.run", "a/Job$", "run"));
    assert_true(matches("a.Job$.run", "a/Job$", "run"));
    assert_false(matches("a.Job$.run", "a/Job", "run"));
}

static void classes_are_ruled_out_by_name(void **state)
{
    assert_true(pattern_may_match_class("a.B.run", cursor_of_text("a/B")));
    assert_true(pattern_may_match_class("*.run", cursor_of_text("x/Y")));
    assert_false(pattern_may_match_class("a.B.run", cursor_of_text("a/Bc")));
}

static void parameter_types_choose_an_overload(void **state)
{
    static const char *const descriptors[] = {
        "()V",
        "(I)V",
        "([I)V",
        "(ILjava/lang/String;)I",
        "(ILa/MyString;)I",
        "(I[Ljava/lang/String;)I",
        "(Ljava/util/Map$Entry;J[[D)V",
    };
    /* With a mark for each descriptor that the pattern matches. */
    static const char *const cases[][2] = {
        {"a.B.f", "xxxxxxx"},
        {"a.B.f(..)", "xxxxxxx"},
        {"a.B.f()", "x......"},
        {"a.B.*( )", "x......"},
        {"a.B.f(int)", ".x....."},
        {"a.B.f(int[])", "..x...."},
        {"a.B.f(*)", ".xx...."},
        {"a.B::f(int,String)", "...x..."},
        {"*.f(int, java.lang.String)", "...x..."},
        {"a.B.f(int,*String)", "...xx.."},
        {"a.B.f(int,String...)", ".....x."},
        {"a.B.f(int,..)", ".x.xxx."},
        {"a.B.f(*,*,..)", "...xxxx"},
        {"a.B.f(Map.Entry<K, List<V>>, long, double[][])", "......x"},
        {"a.B.f(Entry,long,double[])", "......."},
        {"a.B.f(ang.String,int)", "......."},
        {"a.B.f(int,ang.String)", "......."},
        {"a.B.g(int)", "......."},
        {"a.B.f(int", "......."},
    };
    for (size_t i = 0; i < JP_COUNT(cases); i++) {
        char found[JP_COUNT(descriptors) + 1] = "";
        for (size_t j = 0; j < JP_COUNT(descriptors); j++)
            found[j] = takes(cases[i][0], descriptors[j]) ? 'x' : '.';
        if (strcmp(found, cases[i][1]) != 0)
            fail_msg("%s matches %s", cases[i][0], found);
    }
    assert_true(matches("a.B.f(int)", "a/B", "f"));
    assert_true(matches("a.B.adds (twice)", "a/B", "adds (twice)"));
    assert_false(takes("a.B.f(int)", "(Lunfinished"));
    assert_false(takes("a.B.f(int)", ""));
}

static void a_letter_above_ffff_matches_its_surrogates(void **state)
{
    assert_true(matches("a.\U0001d4b3.\U00020000*", "a/\xed\xa0\xb5\xed\xb2\xb3",
                        "\xed\xa1\x80\xed\xb0\x80s"));
    assert_false(matches("a.\U0001d4b4.*", "a/\xed\xa0\xb5\xed\xb2\xb3", "f"));
    assert_true(takes("a.B.f(\U0001d4b3)", "(La/\xed\xa0\xb5\xed\xb2\xb3;)V"));
    assert_true(matches("a.\u00e9\ud55c.f", "a/\u00e9\ud55c", "f"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_whole_name_must_match),
        cmocka_unit_test(a_star_matches_any_run),
        cmocka_unit_test(a_dot_stands_for_a_dollar),
        cmocka_unit_test(classes_are_ruled_out_by_name),
        cmocka_unit_test(parameter_types_choose_an_overload),
        cmocka_unit_test(a_letter_above_ffff_matches_its_surrogates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
