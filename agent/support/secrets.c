#include "support/secrets.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/buffer.h"

#include <string.h>

enum {
    NAME_MAX_SIZE = 256
};

/* Found anywhere in a name, once its separators are gone. */
static const char *const SECRET_PARTS[] = {
    "password", "passwd",     "passphrase",    "secret",    "token",     "credential",
    "apikey",   "accesskey",  "privatekey",    "storepass", "keypass",   "jaasconfig",
    "userinfo", "accountkey", "authorization", "signature", "licensekey"};
/* Too short for that ("bypass", "keyspace"), so they count only as a name's last word. */
static const char *const SECRET_ENDINGS[] = {"pass", "pwd", "pw",  "key",     "keys",   "auth",
                                             "sig",  "pin", "jwt", "headers", "cookie", "dsn"};
/* A name that ends like this tells where a secret is kept, or how it is used. */
static const char *const HARMLESS_ENDINGS[] = {"file", "path", "dir", "enabled", "provider"};

static bool is_name_char(char c)
{
    return jp_is_alnum(c) || c == '.' || c == '_' || c == '-';
}

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

static bool is_listed(const char *word, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(word, list[i]) == 0)
            return true;
    }
    return false;
}

static bool is_secret_name(const char *name, size_t size)
{
    if (size > 2 && name[0] == '-' && name[1] == 'D') {
        name += 2;
        size -= 2;
    }
    char letters[NAME_MAX_SIZE + 1];
    size_t count = 0;
    size_t last_word = 0;
    for (size_t i = size > NAME_MAX_SIZE ? size - NAME_MAX_SIZE : 0; i < size; i++) {
        const char c = name[i];
        const char before = (char)(i > 0 ? name[i - 1] : '.');
        if (!jp_is_alpha(c))
            continue;
        if (!jp_is_alpha(before) || (jp_is_upper(c) && jp_is_lower(before)))
            last_word = count;
        letters[count++] = jp_to_lower(c);
    }
    letters[count] = '\0';
    if (is_listed(letters + last_word, HARMLESS_ENDINGS, JP_COUNT(HARMLESS_ENDINGS)))
        return false;
    for (size_t i = 0; i < JP_COUNT(SECRET_PARTS); i++) {
        if (strstr(letters, SECRET_PARTS[i]))
            return true;
    }
    return is_listed(letters + last_word, SECRET_ENDINGS, JP_COUNT(SECRET_ENDINGS));
}

static const char *skip_name(const char *at)
{
    while (is_name_char(*at))
        at++;
    return at;
}

static bool is_flag(const char *argument)
{
    return argument[0] == '-' && *skip_name(argument) == '\0';
}

/* Where the value of the name that ends at `at` starts, or NULL if it is given none. */
static const char *find_value(const char *name, const char *at)
{
    const char *separator = at + strspn(at, "\\\"' ");
    /* A bare colon also joins a host to its port, and the entries of a class path. */
    const bool colon_assigns = *separator == ':' && (separator > at || separator[1] == ' ');
    if (*separator == '=' || colon_assigns)
        return separator + 1 + strspn(separator + 1, " ");
    return *name == '-' && *at == ' ' ? at + strspn(at, " ") : NULL;
}

static const char *skip_quoted(const char *at)
{
    const char quote = *at++;
    while (*at && *at != quote)
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

/*
 * A password may hold any character, so a value inside a list ends only where the list visibly goes
 * on: at the `separator` that came before its name, followed by another `name=` or a flag.
 */
static const char *skip_nested_value(const char *value, char separator)
{
    const char *at = is_quote(*value) ? skip_quoted(value) : value;
    if (at != value && strchr(" ,;&}", *at))
        return at;
    for (; *at; at++) {
        if (*at != separator || (at > value && at[-1] == '\\'))
            continue;
        const char *next = skip_name(at + 1);
        if (next > at + 1 && (*next == '=' || (separator == ' ' && at[1] == '-')))
            break;
    }
    return at;
}

static char list_separator(char before_name, const char *name)
{
    if (before_name == '?')
        return '&';
    if (strchr(",;& ", before_name))
        return before_name;
    return *name == '-' ? ' ' : ',';
}

/* The '@' that ends the user info of the URL whose authority starts at `at`, or NULL. */
static const char *find_user_info_end(const char *at)
{
    const char *end = NULL;
    const char *colon = at + strcspn(at, ":/ ");
    /* Passwords come unescaped, so unless a port follows the colon, a '/' does not end the search.
     */
    const bool has_password =
        *colon == ':' && !strchr("/?;, ", colon[1 + strspn(colon + 1, "0123456789")]);
    for (; *at && *at != ' ' && strncmp(at, "://", 3) != 0; at++) {
        if (*at == '@')
            end = at;
        else if (strchr("/?;", *at) && (end || !has_password))
            break;
    }
    return end;
}

/* Oracle's URLs read jdbc:oracle:thin:user/password@host. */
static const char *find_oracle_login(const char *at)
{
    static const char prefix[] = "jdbc:oracle:";
    if (strncmp(at, prefix, sizeof prefix - 1) != 0)
        return NULL;
    const char *driver_end = skip_name(at + sizeof prefix - 1);
    return *driver_end == ':' && driver_end[1] != '@' ? driver_end + 1 : NULL;
}

/* The first secret that the text at `at` introduces: returns its start and sets `end`, or NULL. */
static const char *find_secret(const char *text, const char *at, const char **end)
{
    const char *login = find_oracle_login(at);
    if (login && (*end = memrchr(login, '@', strcspn(login, " "))))
        return login;
    if (strncmp(at, "://", 3) == 0)
        return (*end = find_user_info_end(at + 3)) ? at + 3 : NULL;

    const char *name_end = skip_name(at);
    const char *value = name_end > at ? find_value(at, name_end) : NULL;
    if (!value || !*value || !is_secret_name(at, (size_t)(name_end - at)))
        return NULL;
    *end = at == text ? strchr(value, '\0') : skip_nested_value(value, list_separator(at[-1], at));
    return value;
}

static void append_masked(struct jp_buffer *out, const char *text)
{
    const char *copied = text;
    for (const char *at = text; *at;) {
        const char *end = NULL;
        const char *secret = find_secret(text, at, &end);
        if (secret) {
            jp_buffer_append(out, copied, (size_t)(secret - copied));
            jp_buffer_puts(out, SECRETS_MASK);
            copied = at = end;
        } else {
            at = is_name_char(*at) ? skip_name(at) : at + 1;
        }
    }
    jp_buffer_puts(out, copied);
}

static char *take_text(struct jp_buffer *buffer)
{
    if (!buffer->failed && buffer->data)
        return buffer->data;
    const bool failed = buffer->failed;
    jp_buffer_free(buffer);
    return failed ? NULL : strdup("");
}

char *secrets_mask(const char *text)
{
    struct jp_buffer out = {0};
    append_masked(&out, text);
    return take_text(&out);
}

char *secrets_mask_value(const char *name, const char *value)
{
    return is_secret_name(name, strlen(name)) ? strdup(SECRETS_MASK) : secrets_mask(value);
}

char *secrets_mask_arguments(const char *arguments, size_t size)
{
    struct jp_buffer out = {0};
    bool follows_secret_flag = false;
    for (size_t at = 0; at < size;) {
        JP_AUTO_FREE char *argument = strndup(arguments + at, size - at);
        if (!argument) {
            out.failed = true;
            break;
        }
        if (at > 0)
            jp_buffer_puts(&out, " ");
        if (follows_secret_flag)
            jp_buffer_puts(&out, SECRETS_MASK);
        else
            append_masked(&out, argument);
        follows_secret_flag = is_flag(argument) && is_secret_name(argument, strlen(argument));
        at += strlen(argument) + 1;
    }
    return take_text(&out);
}
