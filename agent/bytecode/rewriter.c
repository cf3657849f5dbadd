#include "bytecode/rewriter.h"

#include "bytecode/coroutines.h"
#include "bytecode/instructions.h"
#include "bytecode/instrument.h"

#include <errno.h>

#define CLASS_MAGIC 0xcafebabeU

enum {
    HEADER_SIZE = 8,
    MEMBER_HEADER_SIZE = 6
};

struct class_rewrite {
    const struct rewriter *rewriter;
    struct pool pool;
    struct probe_constants constants;
    uint32_t version;
    uint32_t this_class;
    bool has_superclass;
    int rewritten;
    struct jp_buffer methods;
};

static void class_rewrite_free(struct class_rewrite *class)
{
    pool_free(&class->pool);
    jp_buffer_free(&class->methods);
}

static void add_probe_constants(struct class_rewrite *class)
{
    struct pool *pool = &class->pool;
    const uint32_t probe = pool_add_class(pool, cursor_of_text(class->rewriter->probe_class));
    class->constants.enter = pool_add_method(pool, probe, "enter", "()J");
    class->constants.returned = pool_add_method(pool, probe, "returned", "(JI)V");
    class->constants.threw = pool_add_method(pool, probe, "threw", "(JI)V");
    class->constants.throwable = pool_add_class(pool, cursor_of_text("java/lang/Throwable"));
    class->constants.stack_map_name = pool_add_text(pool, cursor_of_text("StackMapTable"));
}

/* Another agent may redefine a class from bytes that it took after they were rewritten. */
static bool has_probes(const struct class_rewrite *class, struct cursor code)
{
    const struct capturer *capturer = class->rewriter->capturer;
    struct cursor in = code;
    for (struct instruction at; instruction_next(code, &in, &at);) {
        if (at.opcode != OP_INVOKESTATIC)
            continue;
        const struct cursor owner = pool_method_class(&class->pool, cursor_u16(&at.operands));
        if (cursor_is(owner, class->rewriter->probe_class) ||
            cursor_is(owner, SUSPEND_CALL_CLASS) ||
            (capturer && cursor_is(owner, capturer->counting_class)))
            return true;
    }
    return false;
}

static bool is_resume_loop(const struct method_name *name)
{
    return cursor_is(name->class_name, RESUME_LOOP_CLASS) &&
           cursor_is(name->name, RESUME_LOOP_METHOD);
}

static const char *reason_for(int error)
{
    switch (error) {
    case -E2BIG:
        return "it would pass the size limit of a method";
    case -ERANGE:
        return "one of its conditional jumps would pass 32,767 bytes";
    case -ENOSPC:
        return "its class has no room for more constants";
    case -ENOTSUP:
        return "this version of Kotlin resumes coroutines in an unknown way";
    case -ENOMEM:
        return "memory ran out";
    default:
        return "its bytecode is malformed";
    }
}

/* Fills the fields from `max_stack` on. Returns 0 or -EBADMSG. */
static int read_code(struct method *method, struct cursor attribute)
{
    struct cursor *in = &attribute;
    method->max_stack = cursor_u16(in);
    method->max_locals = cursor_u16(in);
    method->code = cursor_take(in, cursor_u32(in));
    method->handlers = cursor_take(in, (size_t)cursor_u16(in) * HANDLER_SIZE);
    method->attributes = *in;
    for (uint32_t left = cursor_u16(in); left && !in->failed; left--) {
        const struct cursor name = pool_text(method->pool, cursor_u16(in));
        const struct cursor body = cursor_take(in, cursor_u32(in));
        if (cursor_is(name, "StackMapTable") && method->class_version >= FIRST_VERSION_WITH_FRAMES)
            method->stack_map = body;
    }
    const bool fits = method->code.left > 0 && method->code.left <= UINT16_MAX;
    return fits && !in->failed && !in->left ? 0 : -EBADMSG;
}

/* Returns 0 with a new Code attribute in `out`, or else leaves the pool as it was. */
static int rewrite_code(struct class_rewrite *class, const struct method_name *name,
                        uint32_t access, int id, const struct captures *captures,
                        struct cursor code, struct jp_buffer *out)
{
    struct method method = {
        .pool = &class->pool,
        .class_version = class->version,
        .this_class = class->this_class,
        /* Before version 51, a static initialiser's flags were ignored. */
        .is_static = (access & ACCESS_STATIC) || cursor_is(name->name, "<clinit>"),
        .is_constructor = class->has_superclass && cursor_is(name->name, "<init>"),
        .descriptor = name->descriptor,
        .is_untimed = id < 0,
        .captures = captures->count ? captures : NULL,
        .counting_class = captures->count ? class->rewriter->capturer->counting_class : NULL,
    };
    int error = read_code(&method, code);
    if (error)
        return error;
    if (has_probes(class, method.code))
        return -EALREADY;
    method.resumption = is_resume_loop(name) ? find_resumption(&class->pool, method.code) : 0;
    if (is_resume_loop(name) && !method.resumption)
        return -ENOTSUP;

    const struct pool earlier = class->pool;
    error = instrument_method(&method, &class->constants, (uint32_t)id, out);
    if (!error && pool_overflowed(&class->pool))
        error = -ENOSPC;
    if (error)
        pool_roll_back(&class->pool, &earlier);
    return error;
}

static void refuse(const struct rewriter *rewriter, const struct method_name *name, int id,
                   const struct captures *captures, const char *reason)
{
    if (id >= 0 || is_resume_loop(name))
        rewriter->refused(rewriter->context, name, reason);
    if (captures->count)
        rewriter->capturer->refused(name, reason);
}

static void copy_method(struct class_rewrite *class, struct cursor *in)
{
    const struct rewriter *rewriter = class->rewriter;
    const struct cursor start = *in;
    const uint32_t access = cursor_u16(in);
    struct method_name name = {.class_name = pool_class_name(&class->pool, class->this_class)};
    name.name = pool_text(&class->pool, cursor_u16(in));
    name.descriptor = pool_text(&class->pool, cursor_u16(in));
    uint32_t attributes = cursor_u16(in);
    in->failed |= name.class_name.failed || name.name.failed || name.descriptor.failed;
    if (in->failed)
        return;
    put_bytes(&class->methods, cursor_since(in, start));

    const int id = rewriter->choose(rewriter->context, &name, access);
    struct captures captures = {0};
    if (rewriter->capturer)
        rewriter->capturer->choose(&name, access, &captures);
    const bool is_chosen = id >= 0 || captures.count || is_resume_loop(&name);
    if (is_chosen && (access & (ACCESS_NATIVE | ACCESS_ABSTRACT)))
        refuse(rewriter, &name, id, &captures, "it has no bytecode");
    for (; attributes && !in->failed; attributes--) {
        const struct cursor attribute = *in;
        const uint32_t name_index = cursor_u16(in);
        const struct cursor body = cursor_take(in, cursor_u32(in));
        if (is_chosen && cursor_is(pool_text(&class->pool, name_index), "Code")) {
            JP_AUTO_BUFFER struct jp_buffer code = {0};
            const int error = rewrite_code(class, &name, access, id, &captures, body, &code);
            if (!error) {
                put_attribute(&class->methods, name_index, &code);
                class->rewritten++;
                continue;
            }
            if (error != -EALREADY)
                refuse(rewriter, &name, id, &captures, reason_for(error));
        }
        put_bytes(&class->methods, cursor_since(in, attribute));
    }
}

/* Reads from the class's flags to the end of its fields. */
static void read_declaration(struct class_rewrite *class, struct cursor *in)
{
    cursor_u16(in);
    class->this_class = cursor_u16(in);
    class->has_superclass = cursor_u16(in) != 0;
    cursor_take(in, (size_t)cursor_u16(in) * 2); /* Interfaces. */
    for (uint32_t fields = cursor_u16(in); fields && !in->failed; fields--) {
        cursor_take(in, MEMBER_HEADER_SIZE);
        for (uint32_t attributes = cursor_u16(in); attributes && !in->failed; attributes--) {
            cursor_u16(in);
            cursor_take(in, cursor_u32(in));
        }
    }
}

int rewrite_class(const struct rewriter *rewriter, const void *bytes, size_t size,
                  struct jp_buffer *out)
{
    __attribute__((cleanup(class_rewrite_free))) struct class_rewrite class = {.rewriter =
                                                                                   rewriter};
    struct cursor in = {bytes, size, false};
    if (cursor_u32(&in) != CLASS_MAGIC)
        return -EBADMSG;
    cursor_u16(&in);
    class.version = cursor_u16(&in);
    const int error = pool_read(&in, &class.pool);
    if (error)
        return error;
    add_probe_constants(&class);

    const struct cursor after_pool = in;
    read_declaration(&class, &in);
    uint32_t methods = cursor_u16(&in);
    const struct cursor declaration = cursor_since(&in, after_pool);
    for (; methods && !in.failed; methods--)
        copy_method(&class, &in);
    if (in.failed)
        return -EBADMSG;
    if (!class.rewritten)
        return 0;

    jp_buffer_append(out, bytes, HEADER_SIZE);
    pool_write(&class.pool, out);
    put_bytes(out, declaration);
    put_buffer(out, &class.methods);
    put_bytes(out, in);
    return out->failed ? -ENOMEM : class.rewritten;
}

static const char *new_name(struct cursor entry, const struct renaming *renamings, size_t count)
{
    if (cursor_u8(&entry) != CONSTANT_UTF8)
        return NULL;
    cursor_u16(&entry);
    for (size_t i = 0; i < count; i++)
        if (cursor_is(entry, renamings[i].from))
            return renamings[i].to;
    return NULL;
}

int rename_constants(const void *bytes, size_t size, const struct renaming *renamings, size_t count,
                     struct jp_buffer *out)
{
    struct cursor in = {bytes, size, false};
    put_bytes(out, cursor_take(&in, HEADER_SIZE));
    const uint32_t pool_count = cursor_u16(&in);
    put_u16(out, pool_count);
    for (uint32_t index = 1; index < pool_count;) {
        const struct cursor start = in;
        const uint32_t taken = pool_skip_entry(&in);
        if (!taken)
            return -EBADMSG;
        index += taken;
        const struct cursor entry = cursor_since(&in, start);
        const char *name = new_name(entry, renamings, count);
        if (name) {
            put_u8(out, CONSTANT_UTF8);
            put_u16(out, (uint32_t)strlen(name));
        }
        put_bytes(out, name ? cursor_of_text(name) : entry);
    }
    put_bytes(out, in);
    if (in.failed)
        return -EBADMSG;
    return out->failed ? -ENOMEM : 0;
}
