#include "fixtures.h"
#include "stacks/native/import_slots.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#define ANSWER (-17)

static pid_t answer(void)
{
    return ANSWER;
}

static pid_t call(const struct fixture *fixture, const char *name)
{
    return ((pid_t(*)(void))dlsym(fixture->handle, name))();
}

static void one_library_is_redirected_however_it_is_bound(void **state)
{
    const struct import_redirect redirects[] = {{"getppid", getppid, answer},
                                                {"getsid", getsid, answer}};
    for (const char *const *kind = (const char *const[]){"lazy", "now", NULL}; *kind; kind++) {
        struct fixture changed = fixture_load(*kind), other = fixture_load(*kind);
        for (int again = 0; again < 2; again++)
            assert_int_equal(import_slots_redirect(changed.run, redirects, 2), 2);
        assert_int_equal(call(&changed, "importer_call"), ANSWER);
        assert_int_equal(call(&changed, "importer_call_pointer"), ANSWER);
        assert_int_equal(call(&changed, "importer_call_other"), getpid());
        assert_int_equal(call(&other, "importer_call"), getppid());
        fixture_unload(&changed);
        fixture_unload(&other);
    }
}

static void a_slot_that_leads_elsewhere_is_left(void **state)
{
    struct fixture fixture = fixture_load("now");
    const struct import_redirect redirect = {"getppid", getpid, answer};
    assert_int_equal(import_slots_redirect(fixture.run, &redirect, 1), 0);
    assert_int_equal(import_slots_redirect_exports(&redirect, 1), -ENOENT);
    assert_int_equal(call(&fixture, "importer_call"), getppid());
    fixture_unload(&fixture);
}

static void every_library_is_redirected_and_so_are_later_ones(void **state)
{
    struct fixture bound = fixture_load("now"), lazy = fixture_load("lazy");
    const struct import_redirect redirect = {"getppid", dlsym(RTLD_DEFAULT, "getppid"), answer};
    assert_int_equal(import_slots_redirect_exports(&redirect, 1), 0);
    assert_true(import_slots_redirect_all(&redirect, 1) > 0);
    assert_int_equal(call(&bound, "importer_call"), ANSWER);
    assert_int_equal(call(&lazy, "importer_call"), ANSWER);
    struct fixture later = fixture_load("now");
    assert_int_equal(call(&later, "importer_call"), ANSWER);
    assert_ptr_equal(dlsym(RTLD_DEFAULT, "getppid"), answer);
    fixture_unload(&bound);
    fixture_unload(&lazy);
    fixture_unload(&later);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_library_is_redirected_however_it_is_bound),
        cmocka_unit_test(a_slot_that_leads_elsewhere_is_left),
        cmocka_unit_test(every_library_is_redirected_and_so_are_later_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
