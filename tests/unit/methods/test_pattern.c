#include "profilers/methods/pattern.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static bool matches(const char *pattern, const char *class_name, const char *method)
{
    return pattern_matches(pattern, cursor_of_text(class_name), cursor_of_text(method));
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_whole_name_must_match),
        cmocka_unit_test(a_star_matches_any_run),
        cmocka_unit_test(a_dot_stands_for_a_dollar),
        cmocka_unit_test(classes_are_ruled_out_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
