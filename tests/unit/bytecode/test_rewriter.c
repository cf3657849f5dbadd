#include "bytecode/rewriter.h"

#include "bytecode/instructions.h"
#include "bytecode/pool.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BYTES(literal) ((struct cursor){(const uint8_t *)(literal), sizeof(literal) - 1, false})

static const char *refusal;

static int choose(void *context, const struct method_name *method, uint32_t access)
{
    return 0x0102;
}

static void refused(void *context, const struct method_name *method, const char *reason)
{
    refusal = reason;
}

static int rewrite(const struct jp_buffer *class, size_t size, struct jp_buffer *out)
{
    static const struct rewriter rewriter = {"Probe", choose, refused, NULL, NULL};
    refusal = NULL;
    return rewrite_class(&rewriter, class->data, size, out);
}

/* Class A with `static void run(int)`, whose code has two locals and may have frames. */
static struct jp_buffer class_with(uint32_t version, struct cursor code, struct cursor frames)
{
    struct pool pool = {.count = 1};
    const uint32_t self = pool_add_class(&pool, cursor_of_text("A"));
    const uint32_t name = pool_add_text(&pool, cursor_of_text("run"));
    const uint32_t descriptor = pool_add_text(&pool, cursor_of_text("(I)V"));
    const uint32_t code_name = pool_add_text(&pool, cursor_of_text("Code"));
    const uint32_t frames_name = pool_add_text(&pool, cursor_of_text("StackMapTable"));

    JP_AUTO_BUFFER struct jp_buffer body = {0};
    put_bytes(&body, BYTES("\0\1\0\2"));
    put_u32(&body, code.left);
    put_bytes(&body, code);
    put_u32(&body, frames.left > 0); /* No handlers, then the number of attributes. */
    if (frames.left) {
        put_u16(&body, frames_name);
        put_u32(&body, frames.left);
        put_bytes(&body, frames);
    }

    struct jp_buffer class = {0};
    put_u32(&class, 0xcafebabe);
    put_u32(&class, version);
    pool_write(&pool, &class);
    const uint32_t fields[] = {0, self, self, 0, 0, 1, ACCESS_STATIC, name, descriptor, 1};
    for (size_t i = 0; i < JP_COUNT(fields); i++)
        put_u16(&class, fields[i]);
    put_attribute(&class, code_name, &body);
    put_u16(&class, 0);
    pool_free(&pool);
    return class;
}

static void assert_holds(const struct jp_buffer *class, struct cursor part)
{
    assert_non_null(memmem(class->data, class->size, part.at, part.left));
}

/* The probes' constants follow the class's six. */
#define ENTER "\xb8\0\x0c\x37\2"
#define RETURNED "\x16\2\x11\1\2\xb8\0\x10"
#define THREW "\x16\2\x11\1\2\xb8\0\x14\xbf"

/* iload_0; tableswitch with case 0 at the first return and the default at the second. */
#define SWITCH BYTES("\x1a\xaa\0\0\0\0\0\x14\0\0\0\0\0\0\0\0\0\0\0\x13\xb1\xb1")
#define SWITCH_FRAMES BYTES("\0\2\x14\0")

static void a_switch_is_padded_anew_and_its_frames_follow(void **state)
{
    JP_AUTO_BUFFER struct jp_buffer class = class_with(69, SWITCH, SWITCH_FRAMES);
    JP_AUTO_BUFFER struct jp_buffer out = {0};
    assert_int_equal(rewrite(&class, class.size, &out), 1);
    assert_holds(&out, BYTES(ENTER "\x1a\xaa\0\0\0\0\x1b\0\0\0\0\0\0\0\0\0\0\0\x12" RETURNED
                                   "\xb1" RETURNED "\xb1" THREW "\0\1\0\5\0\x2a\0\x2a\0\0"));
    assert_holds(&out, BYTES("\0\3"
                             "\xff\0\x18\0\3\1\0\4\0\0"
                             "\xfb\0\x08"
                             "\xff\0\x08\0\3\0\0\4\0\1\7\0\x16"));
}

static void subroutines_and_wide_jumps_move_in_an_old_class(void **state)
{
    /* jsr 9; goto_w 8; return; astore_1; ret 1 */
    JP_AUTO_BUFFER struct jp_buffer class =
        class_with(45, BYTES("\xa8\0\x09\xc8\0\0\0\5\xb1\x4c\xa9\1"), BYTES(""));
    JP_AUTO_BUFFER struct jp_buffer out = {0};
    assert_int_equal(rewrite(&class, class.size, &out), 1);
    assert_holds(&out, BYTES(ENTER "\xa8\0\x11\xc8\0\0\0\5" RETURNED "\xb1\x4c\xa9\1" THREW
                                   "\0\1\0\5\0\x19\0\x19\0\0\0\0"));
}

static void probes_are_not_added_twice(void **state)
{
    JP_AUTO_BUFFER struct jp_buffer class = class_with(52, BYTES("\xb1"), BYTES(""));
    JP_AUTO_BUFFER struct jp_buffer once = {0};
    JP_AUTO_BUFFER struct jp_buffer twice = {0};
    assert_int_equal(rewrite(&class, class.size, &once), 1);
    assert_int_equal(rewrite(&once, once.size, &twice), 0);
    assert_null(refusal);
}

static void assert_refused(struct cursor start, size_t size, const char *reason)
{
    JP_AUTO_FREE uint8_t *code = calloc(size, 1);
    assert_non_null(code);
    memcpy(code, start.at, start.left);
    code[size - 1] = OP_RETURN;
    JP_AUTO_BUFFER struct jp_buffer class =
        class_with(49, (struct cursor){code, size, false}, BYTES(""));
    JP_AUTO_BUFFER struct jp_buffer out = {0};
    assert_int_equal(rewrite(&class, class.size, &out), 0);
    assert_non_null(strstr(refusal, reason));
}

static void what_does_not_fit_is_refused_with_its_reason(void **state)
{
    assert_refused(BYTES(""), UINT16_MAX, "size limit");
    assert_refused(BYTES("\xa7\0\1"), 4, "malformed");
    assert_refused(BYTES("\xfe"), 2, "malformed");
}

static void a_long_must_fit_in_the_pool(void **state)
{
    struct cursor in = BYTES("\0\2\5\0\0\0\0\0\0\0\0");
    struct pool pool = {0};
    assert_int_equal(pool_read(&in, &pool), -EBADMSG);
    pool_free(&pool);
}

static void damaged_classes_are_read_within_bounds(void **state)
{
    JP_AUTO_BUFFER struct jp_buffer class = class_with(52, SWITCH, SWITCH_FRAMES);
    for (size_t at = 0; at < class.size - 2; at++) {
        JP_AUTO_BUFFER struct jp_buffer cut = {0};
        assert_int_equal(rewrite(&class, at, &cut), -EBADMSG);
        const char original = class.data[at];
        for (int value = 0; value <= UINT8_MAX; value++) {
            class.data[at] = (char)value;
            JP_AUTO_BUFFER struct jp_buffer out = {0};
            const int rewritten = rewrite(&class, class.size, &out);
            assert_int_equal(rewritten > 0, out.data != NULL);
        }
        class.data[at] = original;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_switch_is_padded_anew_and_its_frames_follow),
        cmocka_unit_test(subroutines_and_wide_jumps_move_in_an_old_class),
        cmocka_unit_test(probes_are_not_added_twice),
        cmocka_unit_test(what_does_not_fit_is_refused_with_its_reason),
        cmocka_unit_test(a_long_must_fit_in_the_pool),
        cmocka_unit_test(damaged_classes_are_read_within_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
