#include "tls.h"

#include "support/message.h"

#include <errno.h>
#include <gnutls/x509.h>
#include <string.h>
#include <time.h>

static gnutls_datum_t datum_of(const struct jp_buffer *text)
{
    return (gnutls_datum_t){(unsigned char *)text->data, (unsigned)text->size};
}

static const char *check_chain(const struct jp_buffer *text, const char *path)
{
    if (!text->data || !strstr(text->data, "-----BEGIN CERTIFICATE-----"))
        return "it holds no certificate in PEM form";
    gnutls_x509_crt_t leaf;
    const gnutls_datum_t pem = datum_of(text);
    int code = gnutls_x509_crt_init(&leaf);
    if (code < 0)
        return gnutls_strerror(code);
    code = gnutls_x509_crt_import(leaf, &pem, GNUTLS_X509_FMT_PEM);
    if (code >= 0 && gnutls_x509_crt_get_expiration_time(leaf) < time(NULL))
        print_message("the certificate in %s has expired, so clients will refuse it", path);
    gnutls_x509_crt_deinit(leaf);
    return code < 0 ? gnutls_strerror(code) : NULL;
}

static const char *check_key(const struct jp_buffer *text)
{
    if (!text->data || !strstr(text->data, "PRIVATE KEY-----"))
        return "it holds no private key in PEM form";
    if (strstr(text->data, "BEGIN ENCRYPTED") || strstr(text->data, ",ENCRYPTED"))
        return "the key is encrypted; decrypt it with 'openssl pkey'";
    return NULL;
}

static const char *check_pair(const struct tls_identity *identity)
{
    gnutls_certificate_credentials_t credentials;
    int code = gnutls_certificate_allocate_credentials(&credentials);
    if (code < 0)
        return gnutls_strerror(code);
    const gnutls_datum_t chain = datum_of(&identity->chain);
    const gnutls_datum_t key = datum_of(&identity->key);
    code = gnutls_certificate_set_x509_key_mem(credentials, &chain, &key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(credentials);
    if (code == GNUTLS_E_CERTIFICATE_KEY_MISMATCH)
        return "the key is not that of the first certificate";
    return code < 0 ? gnutls_strerror(code) : NULL;
}

int tls_identity_load(struct tls_identity *identity, const char *chain_file, const char *key_file,
                      struct jp_error *error)
{
    const char *problem = jp_read_text_file(chain_file, &identity->chain);
    if (!problem)
        problem = check_chain(&identity->chain, chain_file);
    if (problem)
        return jp_fail(error, -EINVAL, "cannot use --tls-cert %s: %s", chain_file, problem);

    problem = jp_read_text_file(key_file, &identity->key);
    if (!problem)
        problem = check_key(&identity->key);
    if (problem)
        return jp_fail(error, -EINVAL, "cannot use --tls-key %s: %s", key_file, problem);

    problem = check_pair(identity);
    if (problem)
        return jp_fail(error, -EINVAL, "cannot use --tls-cert %s with --tls-key %s: %s", chain_file,
                       key_file, problem);
    return 0;
}

void tls_identity_free(struct tls_identity *identity)
{
    jp_buffer_free(&identity->chain);
    jp_buffer_free(&identity->key);
}
