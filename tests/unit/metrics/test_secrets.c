#include "jvmpulse/util.h"
#include "support/secrets.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static void check_taken(char *masked, const char *expected)
{
    assert_string_equal(masked, expected);
    free(masked);
}

static void check(const char *text, const char *expected)
{
    check_taken(secrets_mask(text), expected);
}

static void masks_a_whole_value(void **state)
{
    check("-Ddb.password=a b,c=d;e", "-Ddb.password=***");
    check("-Djavax.net.ssl.keyStorePassword=x", "-Djavax.net.ssl.keyStorePassword=***");
    check("-Dpass=x", "-Dpass=***");
    check("--API-KEY=x", "--API-KEY=***");
    check("AWS_SECRET_ACCESS_KEY=x", "AWS_SECRET_ACCESS_KEY=***");
    check("-DsigningKey2=x", "-DsigningKey2=***");
    check("Authorization: Bearer x", "Authorization: ***");
    check("-Dotel.exporter.otlp.headers=a=x", "-Dotel.exporter.otlp.headers=***");
}

static void masks_inside_another_value(void **state)
{
    check("-agentpath:/a/lib.so=token=x,service=s", "-agentpath:/a/lib.so=token=***,service=s");
    check("-javaagent:a.jar=a=1,secret=x,y\\,z=w,b=2", "-javaagent:a.jar=a=1,secret=***,b=2");
    check("opts=-Dpassword=x y -Xmx1g", "opts=-Dpassword=*** -Xmx1g");
    check("opts=-Da=1 --token x -Db=2", "opts=-Da=1 --token *** -Db=2");
    check("opts=-Dpassword='x -Dy=z' -Db=2", "opts=-Dpassword=*** -Db=2");
    check("-Dj={\"password\": \"x\\\"y\",\"a\":1}", "-Dj={\"password\": ***,\"a\":1}");
    check("-Dj={\"password\":1234}", "-Dj={\"password\":***");
}

static void masks_urls(void **state)
{
    check("http://u:x@h:1/a@b", "http://***@h:1/a@b");
    check("https://x@h", "https://***@h");
    check("-Du=amqp://u:x/y?z@w@h/v", "-Du=amqp://***@h/v");
    check("a=http://h,b=http://u:x@h", "a=http://h,b=http://***@h");
    check("jdbc:pg://h/d?password=x&ssl=1", "jdbc:pg://h/d?password=***&ssl=1");
    check("https://h/?a=1&sig=x", "https://h/?a=1&sig=***");
    check("jdbc:sqlserver://h;pwd=x;user=u", "jdbc:sqlserver://h;pwd=***;user=u");
    check("jdbc:oracle:thin:u/x@h:1521", "jdbc:oracle:thin:***@h:1521");
}

static void keeps_harmless_text(void **state)
{
    static const char *const texts[] = {"",
                                        "-Xmx1g",
                                        "-Dkeyspace=a",
                                        "-Dbypass=1",
                                        "token_file=/run/token",
                                        "-Dpassword=",
                                        "http://auth:8080/a@b",
                                        "-Dmail=a@b",
                                        "jdbc:oracle:thin:@h",
                                        "-XX:+UseG1GC",
                                        "/lib/secret.jar:/lib/token.jar",
                                        "/lib/oauth-token-1.jar:lib/b.jar",
                                        "://",
                                        "--token"};
    for (size_t i = 0; i < JP_COUNT(texts); i++)
        check(texts[i], texts[i]);
}

static void masks_the_argument_after_a_flag(void **state)
{
    static const char line[] = "java\0--password\0-x y\0--user\0u\0\0--conf\0a.secret=x";
    check_taken(secrets_mask_arguments(line, sizeof line),
                "java --password *** --user u  --conf a.secret=***");
    check_taken(secrets_mask_arguments("--token=xyz", 9), "--token=***");
    check_taken(secrets_mask_arguments(NULL, 0), "");
}

static void masks_a_value_by_its_name(void **state)
{
    check_taken(secrets_mask_value("label.apiKey", "x"), "***");
    check_taken(secrets_mask_value("collector", "http://u:x@h"), "http://***@h");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masks_a_whole_value),
        cmocka_unit_test(masks_inside_another_value),
        cmocka_unit_test(masks_urls),
        cmocka_unit_test(keeps_harmless_text),
        cmocka_unit_test(masks_the_argument_after_a_flag),
        cmocka_unit_test(masks_a_value_by_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
