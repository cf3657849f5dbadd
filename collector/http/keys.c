#include "keys.h"

#include "jvmpulse/formats/record.h"

#include <errno.h>
#include <gnutls/crypto.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DIGEST_BYTES ((size_t)32)
#define SESSION_VERSION "1."

static void put_hex(const unsigned char bytes[DIGEST_BYTES], char *out)
{
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        (void)snprintf(out + (2 * i), 3, "%02x", bytes[i]);
}

/* Compares digests, so that the time tells nothing of the secret's bytes. */
static bool is_same_secret(const char *a, const char *b)
{
    unsigned char first[DIGEST_BYTES];
    unsigned char second[DIGEST_BYTES];
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, a, strlen(a), first) == 0 &&
           gnutls_hash_fast(GNUTLS_DIG_SHA256, b, strlen(b), second) == 0 &&
           gnutls_memcmp(first, second, DIGEST_BYTES) == 0;
}

static bool is_among(const struct jp_tokens *tokens, const char *token)
{
    bool found = false;
    for (size_t i = 0; i < tokens->count; i++)
        found |= is_same_secret(tokens->items[i], token);
    return found;
}

static int load_file(const char *path, struct jp_tokens *out, struct jp_error *error)
{
    if (path && !jp_tokens_read(path, out))
        return jp_fail(error, -EINVAL, "cannot use the token file %s: %s", path, out->problem);
    return 0;
}

static int load_readers(struct keys *keys, const char *path, struct jp_error *error)
{
    if (load_file(path, &keys->readers, error) != 0)
        return -EINVAL;
    for (size_t i = 0; i < keys->readers.count; i++)
        if (is_among(&keys->agents, keys->readers.items[i]))
            return jp_fail(error, -EINVAL,
                           "a token in %s is also in --token-file, which would let agents read; "
                           "give each file tokens of its own",
                           path);
    return 0;
}

int keys_load(struct keys *keys, const char *agent_file, const char *reader_file,
              struct jp_error *error)
{
    const int result = load_file(agent_file, &keys->agents, error);
    return result != 0 ? result : load_readers(keys, reader_file, error);
}

/* The file gets its name last, so that a crash or a full disk leaves no partial token. */
static int make_token_file(const char *path)
{
    unsigned char random[DIGEST_BYTES];
    char token[(2 * DIGEST_BYTES) + 1];
    if (gnutls_rnd(GNUTLS_RND_KEY, random, sizeof(random)) != 0)
        return -EIO;
    put_hex(random, token);

    JP_AUTO_BUFFER struct jp_buffer draft = {0};
    jp_buffer_printf(&draft, "%s.XXXXXX", path);
    const int fd = draft.failed ? -1 : mkstemp(draft.data);
    if (fd < 0)
        return -errno;
    const bool made =
        dprintf(fd, "%s\n", token) > 0 && fsync(fd) == 0 && rename(draft.data, path) == 0;
    const int result = made ? 0 : -errno;
    close(fd);
    if (!made)
        unlink(draft.data);
    return result;
}

int keys_load_own_reader(struct keys *keys, const char *path, struct jp_error *error)
{
    const int result = access(path, F_OK) != 0 && errno == ENOENT ? make_token_file(path) : 0;
    if (result != 0)
        return jp_fail(error, result, "cannot write a read token to %s: %s", path,
                       strerror(-result));
    return load_readers(keys, path, error);
}

void keys_free(struct keys *keys)
{
    jp_tokens_free(&keys->agents);
    jp_tokens_free(&keys->readers);
}

bool keys_are_required(const struct keys *keys)
{
    return keys->agents.count + keys->readers.count > 0;
}

enum right keys_judge_token(const struct keys *keys, const char *token)
{
    const bool posts = is_among(&keys->agents, token);
    if (is_among(&keys->readers, token))
        return RIGHT_READ;
    return posts ? RIGHT_POST : RIGHT_NONE;
}

bool keys_make_session(const char *read_token, int64_t end, char out[KEYS_SESSION_SIZE])
{
    const size_t length =
        (size_t)snprintf(out, KEYS_SESSION_SIZE, SESSION_VERSION "%" PRId64 ".", end);
    unsigned char mac[DIGEST_BYTES];
    if (gnutls_hmac_fast(GNUTLS_MAC_SHA256, read_token, strlen(read_token), out, length, mac) != 0)
        return false;
    put_hex(mac, out + length);
    return true;
}

bool keys_accept_session(const struct keys *keys, const char *session, int64_t now)
{
    if (strncmp(session, SESSION_VERSION, strlen(SESSION_VERSION)) != 0)
        return false;
    const int64_t end = strtoll(session + strlen(SESSION_VERSION), NULL, 10);
    bool is_signed = false;
    for (size_t i = 0; i < keys->readers.count; i++) {
        char expected[KEYS_SESSION_SIZE];
        is_signed |= keys_make_session(keys->readers.items[i], end, expected) &&
                     is_same_secret(expected, session);
    }
    return is_signed && now < end;
}
