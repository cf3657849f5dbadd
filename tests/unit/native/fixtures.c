#include "fixtures.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

void fixture_read(const char *kind, struct jp_buffer *out)
{
    JP_AUTO_BUFFER struct jp_buffer path = {0};
    jp_buffer_printf(&path, "%s/libfixture_%s.so", FIXTURES, kind);
    FILE *file = fopen(path.data, "re");
    assert_non_null(file);
    char bytes[4096];
    for (size_t size; (size = fread(bytes, 1, sizeof(bytes), file));)
        jp_buffer_append(out, bytes, size);
    fclose(file);
}

void fixture_write(const char *kind, const char *path)
{
    JP_AUTO_BUFFER struct jp_buffer bytes = {0};
    fixture_read(kind, &bytes);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes.data, 1, bytes.size, file), bytes.size);
    fclose(file);
}

struct fixture fixture_load(const char *kind)
{
    static int copies;
    struct fixture fixture;
    snprintf(fixture.path, sizeof(fixture.path), "./libcopy%d%05d.so", getpid(), copies++);
    fixture_write(kind, fixture.path);
    fixture.handle = dlopen(fixture.path, RTLD_NOW);
    assert_non_null(fixture.handle);
    fixture.run = (void (*)(void (*)(void)))dlsym(fixture.handle, "fixture_run");
    return fixture;
}

void fixture_unload(struct fixture *fixture)
{
    assert_int_equal(dlclose(fixture->handle), 0);
    unlink(fixture->path);
}

struct frame frame_at(uintptr_t pc)
{
    return native_frame(&(struct registers){.pc = pc, .interrupted = true});
}

const char *name_of(struct frame frame)
{
    enum jp_frame_type type;
    return native_name(frame, &type);
}
