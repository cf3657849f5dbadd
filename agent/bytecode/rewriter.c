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
    const struct rewriter *rewriter; /* One of the two is NULL. */
    const struct adviser *adviser;
    struct pool pool;
    struct probe_constants constants;
    uint32_t stack_map_name;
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
}

static bool is_own_class(const struct class_rewrite *class, struct cursor name)
{
    if (class->adviser)
        return cursor_is(name, ADVICE_FAILURE_CLASS);
    const struct capturer *capturer = class->rewriter->capturer;
    return cursor_is(name, class->rewriter->probe_class) || cursor_is(name, SUSPEND_CALL_CLASS) ||
           (capturer && cursor_is(name, capturer->counting_class));
}

/* Another agent may redefine a class from bytes that it took after they were rewritten. */
static bool was_rewritten(const struct class_rewrite *class, struct cursor code)
{
    struct cursor in = code;
    for (struct instruction at; instruction_next(code, &in, &at);)
        if (at.opcode == OP_INVOKESTATIC &&
            is_own_class(class, pool_method_class(&class->pool, cursor_u16(&at.operands))))
            return true;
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
    case -EINVAL:
        return "it lacks something that its advice asks for";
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

/* What is to be done to one method. */
struct choice {
    struct method_name name;
    uint32_t access;
    int id;
    struct captures captures;
    const struct hook *hook;
    const char *advice_class;
};

/* Tells whether there is anything. */
static bool choose(const struct class_rewrite *class, struct choice *choice)
{
    const struct rewriter *rewriter = class->rewriter;
    const struct adviser *adviser = class->adviser;
    if (adviser) {
        choice->hook = adviser->choose(&choice->name, choice->access, &choice->advice_class);
        return choice->hook != NULL;
    }
    choice->id = rewriter->choose(rewriter->context, &choice->name, choice->access);
    if (rewriter->capturer)
        rewriter->capturer->choose(&choice->name, choice->access, &choice->captures);
    return choice->id >= 0 || choice->captures.count || is_resume_loop(&choice->name);
}

static int add_probes(struct class_rewrite *class, const struct choice *choice,
                      struct method *method, struct jp_buffer *out)
{
    method->is_untimed = choice->id < 0;
    if (choice->captures.count) {
        method->captures = &choice->captures;
        method->counting_class = class->rewriter->capturer->counting_class;
    }
    if (is_resume_loop(&choice->name)) {
        method->resumption = find_resumption(&class->pool, method->code);
        if (!method->resumption)
            return -ENOTSUP;
    }
    return instrument_method(method, &class->constants, (uint32_t)choice->id, out);
}

/* Returns 0 with a new Code attribute in `out`, or else leaves the pool as it was. */
static int rewrite_code(struct class_rewrite *class, const struct choice *choice,
                        struct cursor code, struct jp_buffer *out)
{
    const struct method_name *name = &choice->name;
    struct method method = {
        .pool = &class->pool,
        .class_version = class->version,
        .this_class = class->this_class,
        .stack_map_name = class->stack_map_name,
        /* Before version 51, a static initialiser's flags were ignored. */
        .is_static = (choice->access & ACCESS_STATIC) || cursor_is(name->name, "<clinit>"),
        .is_constructor = class->has_superclass && cursor_is(name->name, "<init>"),
        .descriptor = name->descriptor,
    };
    int error = read_code(&method, code);
    if (error)
        return error;
    if (was_rewritten(class, method.code))
        return -EALREADY;

    const struct pool earlier = class->pool;
    error = choice->hook ? advise_method(&method, choice->hook, choice->advice_class, out)
                         : add_probes(class, choice, &method, out);
    if (!error && pool_overflowed(&class->pool))
        error = -ENOSPC;
    if (error)
        pool_roll_back(&class->pool, &earlier);
    return error;
}

static void refuse(const struct class_rewrite *class, const struct choice *choice,
                   const char *reason)
{
    const struct rewriter *rewriter = class->rewriter;
    if (class->adviser)
        class->adviser->refused(&choice->name, reason);
    else if (choice->id >= 0 || is_resume_loop(&choice->name))
        rewriter->refused(rewriter->context, &choice->name, reason);
    if (choice->captures.count)
        rewriter->capturer->refused(&choice->name, reason);
}

static void copy_method(struct class_rewrite *class, struct cursor *in)
{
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

    struct choice choice = {.name = name, .access = access};
    const bool is_chosen = choose(class, &choice);
    if (is_chosen && (access & (ACCESS_NATIVE | ACCESS_ABSTRACT)))
        refuse(class, &choice, "it has no bytecode");
    for (; attributes && !in->failed; attributes--) {
        const struct cursor attribute = *in;
        const uint32_t name_index = cursor_u16(in);
        const struct cursor body = cursor_take(in, cursor_u32(in));
        if (is_chosen && cursor_is(pool_text(&class->pool, name_index), "Code")) {
            JP_AUTO_BUFFER struct jp_buffer code = {0};
            const int error = rewrite_code(class, &choice, body, &code);
            if (!error) {
                put_attribute(&class->methods, name_index, &code);
                class->rewritten++;
                continue;
            }
            if (error != -EALREADY)
                refuse(class, &choice, reason_for(error));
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

static int copy_class(const struct rewriter *rewriter, const struct adviser *adviser,
                      const void *bytes, size_t size, struct jp_buffer *out)
{
    __attribute__((cleanup(class_rewrite_free))) struct class_rewrite class = {.rewriter = rewriter,
                                                                               .adviser = adviser};
    struct cursor in = {bytes, size, false};
    if (cursor_u32(&in) != CLASS_MAGIC)
        return -EBADMSG;
    cursor_u16(&in);
    class.version = cursor_u16(&in);
    const int error = pool_read(&in, &class.pool);
    if (error)
        return error;
    if (rewriter)
        add_probe_constants(&class);
    class.stack_map_name = pool_add_text(&class.pool, cursor_of_text("StackMapTable"));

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

int rewrite_class(const struct rewriter *rewriter, const void *bytes, size_t size,
                  struct jp_buffer *out)
{
    return copy_class(rewriter, NULL, bytes, size, out);
}

int advise_class(const struct adviser *adviser, const void *bytes, size_t size,
                 struct jp_buffer *out)
{
    return copy_class(NULL, adviser, bytes, size, out);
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
