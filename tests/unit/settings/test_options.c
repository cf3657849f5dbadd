#include "jvmpulse/util.h"
#include "settings/options.h"
#include "support/status.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define AUTO_OPTIONS __attribute__((cleanup(options_free)))

/* A flag that names a config file with these bytes, followed by `rest`. */
static const char *with_config(const char *bytes, size_t size, const char *rest)
{
    static char flag[256];
    const int fd = memfd_create("config", MFD_CLOEXEC);
    assert_int_equal(write(fd, bytes, size), size);
    (void)snprintf(flag, sizeof(flag), "config=/proc/self/fd/%d,%s", fd, rest);
    return flag;
}

static bool warned(const char *text)
{
    json_auto_t *status = json_object();
    status_describe(status);
    JP_AUTO_FREE char *all = json_dumps(status, 0);
    return strstr(all, text) != NULL;
}

static void defaults_are_as_documented(void **state)
{
    AUTO_OPTIONS struct options options;
    assert_int_equal(options_load(NULL, NULL, &options), 0);
    json_auto_t *shown = options_describe(&options);
    static const char *const defaults[][2] = {
        {"control", "sampling"},
        {"interval", "10s"},
        {"flush_timeout", "2s"},
        {"cpu", "10ms"},
        {"wall", "100ms"},
        {"alloc", "512k"},
        {"native", "auto"},
        {"lock", "on"},
        {"live", "auto"},
        {"cpu_engine", "auto"},
        {"method_engine", "probes"},
        {"method_window", "60s"},
        {"depth", "1024"},
        {"memory", "32m"},
        {"disk", "256m"},
        {"strict", "off"},
        {"exact_positions", "on"},
        {"pyroscope_sample_labels", "on"},
        {"budget", "2%"},
        {"walker", "auto"},
        {"endpoints", "on"},
        {"spark", "on"},
        {"export_endpoints", "off"},
        {"exceptions", "on"},
        {"pauses", "on"},
        {"peers", "on"},
    };
    json_auto_t *expected = json_object();
    for (size_t i = 0; i < JP_COUNT(defaults); i++)
        json_object_set_new(expected, defaults[i][0], json_string(defaults[i][1]));
    assert_true(json_equal(shown, expected));
}

static void later_sources_win_and_patterns_add_up(void **state)
{
    static const char config[] = "\xEF\xBB\xBF CPU = 1 MS # fast\r\n\r\n# note\r\nwall=2ms\r\n"
                                 "depth=3\r\nmethods=a.*, b.*\r\nservice=\"x,y#1\"\r\nfile=f";
    char *const environment[] = {"JVMPULSE_WALL=off",
                                 "JVMPULSE_DEPTH=4",
                                 "JVMPULSE_METHODS=c.*",
                                 "JVMPULSE_LABEL_TEAM=red",
                                 "JVMPULSE_PORT=tcp://x",
                                 "JVMPULSE_SERVICE_HOST=h",
                                 NULL};
    const char *flag = with_config(config, strlen(config),
                                   "depth=5,methods=d\\,e,file=,Method-Engine=EVENTS,strict,");
    AUTO_OPTIONS struct options options;
    assert_int_equal(options_load(flag, environment, &options), 0);
    assert_int_equal(options.cpu_ns, 1000000);
    assert_int_equal(options.wall_ns, 0);
    assert_int_equal(options.depth, 5);
    assert_int_equal(options.method_engine, METHOD_ENGINE_EVENTS);
    assert_true(options.strict);
    assert_null(options.file);
    assert_string_equal(options.service, "x,y#1");
    assert_string_equal(json_string_value(json_object_get(options.labels, "team")), "red");
    assert_int_equal(options.methods.count, 4);
    assert_string_equal(options.methods.items[1], "b.*");
    assert_string_equal(options.methods.items[3], "d,e");
}

static json_t *settings_of(const char *config)
{
    AUTO_OPTIONS struct options options;
    assert_int_equal(options_load(with_config(config, strlen(config), ""), NULL, &options), 0);
    json_t *settings = options_describe(&options);
    json_object_del(settings, "config");
    return settings;
}

static void an_untidy_file_reads_like_a_clean_one(void **state)
{
    static const char *const configs[] = {
        "cpu=5ms\r\nservice=my shop\r\n",
        "# note\rcpu=5ms\rservice=my shop\r",
        "\xEF\xBB\xBF# note\ncpu=5ms\n\xEF\xBB\xBFservice=my shop",
        "\n\n \t\ncpu=5ms\n\r\nservice=my shop\n\n",
        "  cpu = 5ms \n\tservice\t=\tmy shop\t\n",
    };
    json_auto_t *clean = settings_of("cpu=5ms\nservice=my shop\n");
    assert_string_equal(json_string_value(json_object_get(clean, "cpu")), "5ms");
    assert_string_equal(json_string_value(json_object_get(clean, "service")), "my shop");
    for (size_t i = 0; i < JP_COUNT(configs); i++) {
        json_auto_t *settings = settings_of(configs[i]);
        assert_true(json_equal(settings, clean));
    }
}

static void a_bad_option_changes_nothing(void **state)
{
    static const char *const flags[] = {"cpu=10",
                                        "cpu",
                                        "interval=off",
                                        "interval=1ms",
                                        "depth=1k",
                                        "depth=-1",
                                        "memory=99999999999t",
                                        "budget=2",
                                        "budget=0%",
                                        "budget=101%",
                                        "lock=maybe",
                                        "cpu_engine=x",
                                        "methods=",
                                        "=1",
                                        "collector=host:4747",
                                        "collector=http://",
                                        "collector=http://h:99999",
                                        "label.a"};
    AUTO_OPTIONS struct options plain;
    options_load("", NULL, &plain);
    json_auto_t *defaults = options_describe(&plain);
    for (size_t i = 0; i < JP_COUNT(flags); i++) {
        AUTO_OPTIONS struct options options;
        assert_int_equal(options_load(flags[i], NULL, &options), 1);
        json_auto_t *shown = options_describe(&options);
        assert_true(json_equal(shown, defaults));
    }
}

static void warnings_name_the_cause(void **state)
{
    AUTO_OPTIONS struct options options;
    char *const environment[] = {"JVMPULSE_COLECTOR=x", NULL};
    assert_int_equal(options_load(with_config("c\0p\0", 4, "lable.a=b"), environment, &options), 3);
    assert_true(warned("not UTF-8"));
    assert_true(warned("'collector' (JVMPULSE_COLECTOR"));
    assert_true(warned("'label.KEY' (item 2"));
}

static void no_password_is_repeated(void **state)
{
    AUTO_OPTIONS struct options options;
    assert_int_equal(options_load("collector=http://me:hunter2,hunter2,hunter2@h,tokn=hunter2,"
                                  "collector=http://me:hunter2@[::1]:80/x,label.password=hunter2",
                                  NULL, &options),
                     4);
    json_auto_t *shown = options_describe(&options);
    JP_AUTO_FREE char *text = json_dumps(shown, 0);
    assert_non_null(strstr(text, "[::1]:80/x"));
    assert_null(strstr(text, "hunter2"));
    assert_false(warned("hunter2"));
}

static void only_a_new_value_of_a_fixed_option_forbids_a_change(void **state)
{
    static const struct {
        const char *overrides;
        const char *message;
    } cases[] = {
        {"cpu=1ms,memory=65536k,exact_positions=on", ""},
        {"cpu=1ms,memory=32m", "option memory cannot change once the agent has started\n"},
        {"exact_positions=off",
         "option exact_positions cannot change once the agent has started\n"},
    };
    AUTO_OPTIONS struct options from;
    options_load("memory=64m", NULL, &from);
    for (size_t i = 0; i < JP_COUNT(cases); i++) {
        AUTO_OPTIONS struct options to;
        assert_int_equal(options_override(&from, cases[i].overrides, &to), 0);
        JP_AUTO_BUFFER struct jp_buffer log = {0};
        status_relay(&log);
        assert_int_equal(options_may_change(&from, &to), !*cases[i].message);
        status_relay(NULL);
        assert_string_equal(log.size ? log.data : "", cases[i].message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_as_documented),
        cmocka_unit_test(later_sources_win_and_patterns_add_up),
        cmocka_unit_test(an_untidy_file_reads_like_a_clean_one),
        cmocka_unit_test(a_bad_option_changes_nothing),
        cmocka_unit_test(warnings_name_the_cause),
        cmocka_unit_test(no_password_is_repeated),
        cmocka_unit_test(only_a_new_value_of_a_fixed_option_forbids_a_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
