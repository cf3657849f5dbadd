#include "http/address.h"
#include "http/guard.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static const char *const hosts[] = {"profiles.example"};

#define VERDICT(on_loopback, ...) \
    guard_check(&(struct guard){hosts, 1, on_loopback}, &(struct guard_request){__VA_ARGS__})

static void test_hosts_that_no_other_site_owns_pass(void **state)
{
    assert_int_equal(VERDICT(true, .host = "LocalHost:4747"), GUARD_PASS);
    assert_int_equal(VERDICT(true, .host = "127.0.0.1"), GUARD_PASS);
    assert_int_equal(VERDICT(true, .host = "[::1]:80"), GUARD_PASS);
    assert_int_equal(VERDICT(true, .host = "profiles.example:443"), GUARD_PASS);
    assert_int_equal(VERDICT(true, .host = "127.0.0.1.other.example"), GUARD_UNKNOWN_HOST);
    assert_int_equal(VERDICT(true, .host = "localhost:80@other.example"), GUARD_UNKNOWN_HOST);
}

static void test_only_agents_reach_a_shared_collector_by_any_name(void **state)
{
    assert_int_equal(VERDICT(false, .host = "any", .is_post = true), GUARD_PASS);
    assert_int_equal(VERDICT(true, .host = "any", .is_post = true), GUARD_UNKNOWN_HOST);
    assert_int_equal(VERDICT(false, .host = "any"), GUARD_UNKNOWN_HOST);
    assert_int_equal(VERDICT(false, .host = "any", .origin = "http://any", .is_post = true),
                     GUARD_UNKNOWN_HOST);
}

static void test_another_site_may_only_link_here(void **state)
{
    assert_int_equal(VERDICT(true, .host = "localhost:1", .origin = "http://localhost:2"),
                     GUARD_OTHER_SITE);
    assert_int_equal(VERDICT(true, .fetch_site = "cross-site", .fetch_mode = "navigate"),
                     GUARD_PASS);
    assert_int_equal(
        VERDICT(true, .fetch_site = "cross-site", .fetch_mode = "navigate", .is_post = true),
        GUARD_OTHER_SITE);
}

static void test_addresses_split_into_host_and_port(void **state)
{
    struct address address;
    assert_true(address_parse("[::1]:65535", &address));
    assert_string_equal(address.host, "::1");
    assert_int_equal(address.port, 65535);
    assert_false(address_parse("box:65536", &address));
    assert_false(address_parse("box:", &address));
    assert_false(address_parse("[::1", &address));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_hosts_that_no_other_site_owns_pass),
        cmocka_unit_test(test_only_agents_reach_a_shared_collector_by_any_name),
        cmocka_unit_test(test_another_site_may_only_link_here),
        cmocka_unit_test(test_addresses_split_into_host_and_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
