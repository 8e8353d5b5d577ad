#include "base/hash.h"

#include "base/memory.h"
#include "base/text.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct hasher {
    EVP_MAC_CTX *context;
    pthread_mutex_t lock;
};

/* These calls fail only on a broken installation, where no evidence could be written. */
static void require(bool done)
{
    if (!done) {
        fputs("orphan-sweep: error: libcrypto failed\n", stderr);
        _Exit(1);
    }
}

/* Looking it up takes longer than hashing a row. */
static EVP_MD *sha256;

static void fetch_sha256(void)
{
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
}

struct hash hash_sha256(const void *bytes, size_t size)
{
    static pthread_once_t fetched = PTHREAD_ONCE_INIT;
    struct hash hash = {0};

    pthread_once(&fetched, fetch_sha256);
    require(sha256 && EVP_Digest(bytes, size, hash.bytes, NULL, sha256, NULL));
    return hash;
}

void hash_md5_base64(struct buffer *out, const void *bytes, size_t size)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned digest_size = 0;

    require(EVP_Digest(bytes, size, digest, &digest_size, EVP_md5(), NULL));
    base64_write(out, digest, digest_size);
}

void base64_write(struct buffer *out, const void *bytes, size_t size)
{
    unsigned char *text = memory_zeroed(size / 3 + 2, 4);

    buffer_add(out, text, (size_t)EVP_EncodeBlock(text, bytes, (int)size));
    free(text);
}

bool base64_read(struct buffer *out, const char *text)
{
    const size_t length = strlen(text);
    const size_t padding = length - strcspn(text, "=");
    unsigned char *bytes = memory_zeroed(length + 1, 1);
    const int size = EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)length);
    const bool ok = size >= 0 && padding <= MIN((size_t)size, 2);

    if (ok)
        buffer_add(out, bytes, (size_t)size - padding);
    free(bytes);
    return ok;
}

bool base64url_read(struct buffer *out, const char *text, size_t size)
{
    SCOPED(buffer) padded = {0};

    for (; size--; text++)
        buffer_putc(&padded, (char)(*text == '-' ? '+' : *text == '_' ? '/' : *text));
    buffer_add(&padded, "===", -padded.size % 4);
    return base64_read(out, buffer_text(&padded));
}

struct hash_text hash_to_text(const struct hash *hash)
{
    struct hash_text out;

    text_to_hex(out.text, hash->bytes, HASH_SIZE);
    return out;
}

bool hash_from_text(struct hash *hash, const char *text)
{
    return strlen(text) == 2 * HASH_SIZE && text_from_hex(hash->bytes, text, HASH_SIZE);
}

int hash_compare(const void *a, const void *b)
{
    return memcmp(a, b, HASH_SIZE);
}

struct hash hash_hmac(const void *secret, size_t secret_size, const char *text)
{
    struct hash hash = {0};

    require(EVP_Q_mac(NULL, "HMAC", NULL, "SHA256", NULL, secret, secret_size,
                      (const unsigned char *)text, strlen(text), hash.bytes, HASH_SIZE, NULL)
            != NULL);
    return hash;
}

struct hasher *hasher_new(const void *secret, size_t size)
{
    char digest[] = "SHA256";
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0), OSSL_PARAM_END};
    struct hasher *hasher = memory_zeroed(1, sizeof *hasher);
    EVP_MAC *mac = EVP_MAC_fetch(NULL, "HMAC", NULL);

    hasher->context = mac ? EVP_MAC_CTX_new(mac) : NULL;
    EVP_MAC_free(mac);
    require(hasher->context && EVP_MAC_init(hasher->context, secret, size, parameters));
    pthread_mutex_init(&hasher->lock, NULL);
    return hasher;
}

void hasher_free(struct hasher *hasher)
{
    if (!hasher)
        return;
    EVP_MAC_CTX_free(hasher->context);
    pthread_mutex_destroy(&hasher->lock);
    free(hasher);
}

struct hash hasher_hash(struct hasher *hasher, const char *label, const void *bytes, size_t size)
{
    struct hash hash = {0};
    size_t written = 0;

    pthread_mutex_lock(&hasher->lock);
    require(EVP_MAC_init(hasher->context, NULL, 0, NULL)
            && EVP_MAC_update(hasher->context, (const unsigned char *)label, strlen(label) + 1)
            && EVP_MAC_update(hasher->context, bytes, size)
            && EVP_MAC_final(hasher->context, hash.bytes, &written, HASH_SIZE));
    pthread_mutex_unlock(&hasher->lock);
    return hash;
}

void hash_random(void *bytes, size_t size)
{
    require(RAND_bytes(bytes, (int)size) == 1);
}
