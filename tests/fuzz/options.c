/*
 * A line each for the flag, an attach's options and two variables, and then the config file. An
 * untidy copy of that file must give the same settings.
 */
#include "settings/options.h"

#include "common/input.h"
#include "support/status.h"

#include <stdio.h>
#include <string.h>

#define AUTO_OPTIONS __attribute__((cleanup(options_free)))

static json_t *settings_from(const void *config, size_t size, int *problems)
{
    char flag[64];
    snprintf(flag, sizeof(flag), "config=%s", input_file(config, size));
    AUTO_OPTIONS struct options options;
    *problems = options_load(flag, NULL, &options);
    return options_describe(&options);
}

static void check_config(struct input config)
{
    int problems, untidy_problems;
    json_auto_t *settings = settings_from(config.bytes, config.size, &problems);
    JP_AUTO_BUFFER struct jp_buffer untidy = {0};
    if (config.size == 0 || !input_untidy(config, &untidy))
        return;
    json_auto_t *untidy_settings = settings_from(untidy.data, untidy.size, &untidy_problems);
    REQUIRE(json_equal(settings, untidy_settings) && problems == untidy_problems);
}

static void check_flags(const char *flag, const char *overrides, char *const *environment)
{
    AUTO_OPTIONS struct options base;
    AUTO_OPTIONS struct options overridden;
    options_load(flag, environment, &base);
    options_override(&base, overrides, &overridden);
    for (size_t i = 0; i < overridden.arguments.count; i++)
        REQUIRE(options_split_argument(overridden.arguments.items[i], &(uint32_t){0}) > 0);
    json_auto_t *settings = options_describe(&overridden);
    JP_AUTO_FREE char *text = json_dumps(settings, 0);
    REQUIRE(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    char *lines[5] = {0};
    bool names_a_file = false; /* No input may choose which file is opened. */
    for (size_t i = 0; i < 4; i++) {
        lines[i] = input_take(&input, '\n');
        names_a_file |= strcasestr(lines[i], "config") != NULL;
    }

    JP_AUTO_BUFFER struct jp_buffer log = {0};
    status_relay(&log);
    if (!names_a_file)
        check_flags(lines[0], lines[1], lines + 2);
    check_config(input);
    status_relay(NULL);
    for (size_t i = 0; i < 4; i++)
        free(lines[i]);
    return 0;
}
