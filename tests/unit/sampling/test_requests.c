#include "sampling/labels.h"
#include "sampling/requests.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum {
    THREADS = 4,
    ROUNDS = 20000
};

static void names_are_bounded_and_cut_between_characters(void **state)
{
    char name[ENDPOINT_NAME_SIZE + 8] = "";
    memset(name, 'a', ENDPOINT_NAME_SIZE - 2);
    memcpy(name + ENDPOINT_NAME_SIZE - 2, "\xc3\xa4", sizeof("\xc3\xa4"));
    const uint32_t first = endpoint_named(name);
    assert_int_equal(strlen(endpoint_name(first)), ENDPOINT_NAME_SIZE - 2);

    for (int i = 1; i < ENDPOINTS_MAX; i++) {
        (void)snprintf(name, sizeof(name), "GET /%d", i);
        assert_string_equal(endpoint_name(endpoint_named(name)), name);
    }
    assert_string_equal(endpoint_name(endpoint_named("GET /")), LABEL_OTHER);
    assert_int_equal(endpoint_named("GET /1"), first + 1);
    assert_null(endpoint_name(0));
}

/* These threads all want the same place. */
static int64_t java_id(int number)
{
    return 7 + (int64_t)number * REQUEST_BINDINGS;
}

static void threads_that_share_a_place_are_told_apart_until_room_runs_out(void **state)
{
    for (int i = 0; i < REQUEST_REACH; i++)
        assert_true(request_bind(java_id(i), 100 + i, 2) >= 0);
    assert_int_equal(request_bind(java_id(REQUEST_REACH), 1, 2), -1);
    assert_int_equal(unbound_requests, 1);
    for (int i = 0; i < REQUEST_REACH; i++) {
        assert_int_equal(request_of_thread(java_id(i)).request, 100 + i);
        request_unbind(java_id(i));
        assert_int_equal(request_of_thread(java_id(i)).request, 0);
    }
}

static _Atomic int serving = THREADS;

/* A request's number tells its thread and its endpoint. */
static void *serve(void *number)
{
    const int own = (int)(intptr_t)number;
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        request_bind(java_id(own), round * THREADS + own, (uint32_t)round);
        if (round % 2 == 0)
            request_unbind(java_id(own));
    }
    serving--;
    return NULL;
}

static void a_reader_never_mixes_two_requests(void **state)
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, serve, (void *)i), 0);
    for (int i = 0; serving > 0; i = (i + 1) % THREADS) {
        const struct request_binding seen = request_of_thread(java_id(i));
        if (seen.request)
            assert_int_equal(seen.request, (uint64_t)seen.endpoint * THREADS + i);
    }
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_int_equal(request_find(java_id(i)), -1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_bounded_and_cut_between_characters),
        cmocka_unit_test(threads_that_share_a_place_are_told_apart_until_room_runs_out),
        cmocka_unit_test(a_reader_never_mixes_two_requests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
