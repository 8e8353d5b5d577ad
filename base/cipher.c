#include "base/cipher.h"

#include "base/memory.h"

#include <openssl/evp.h>
#include <stdlib.h>

/* A sealed text is the nonce, the tag, and the encrypted bytes. */
enum { NONCE_SIZE = 12, TAG_SIZE = 16, HEAD_SIZE = NONCE_SIZE + TAG_SIZE };

static bool transform(bool seals, const struct hash *key, unsigned char *head, const void *in,
                      size_t size, unsigned char *out)
{
    EVP_CIPHER_CTX *context = memory_check(EVP_CIPHER_CTX_new());
    unsigned char *tag = head + NONCE_SIZE;
    int written = 0;
    const bool done =
        EVP_CipherInit_ex(context, EVP_aes_256_gcm(), NULL, key->bytes, head, seals)
        && EVP_CipherUpdate(context, out, &written, in, (int)size)
        && (seals || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, tag))
        && EVP_CipherFinal_ex(context, out + written, &written)
        && (!seals || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag));

    EVP_CIPHER_CTX_free(context);
    return done;
}

void cipher_seal(struct buffer *out, const struct hash *key, const void *bytes, size_t size)
{
    unsigned char *sealed = memory_zeroed(HEAD_SIZE + size + 1, 1);

    hash_random(sealed, NONCE_SIZE);
    memory_check(transform(true, key, sealed, bytes, size, sealed + HEAD_SIZE) ? sealed : NULL);
    base64_write(out, sealed, HEAD_SIZE + size);
    free(sealed);
}

bool cipher_open(struct buffer *out, const struct hash *key, const char *text)
{
    SCOPED(buffer) sealed = {0};
    bool opened = base64_read(&sealed, text) && sealed.size >= HEAD_SIZE;

    if (opened) {
        const size_t size = sealed.size - HEAD_SIZE;
        unsigned char *bytes = memory_zeroed(size + 1, 1);

        opened = transform(false, key, (unsigned char *)sealed.bytes, sealed.bytes + HEAD_SIZE,
                           size, bytes);
        if (opened)
            buffer_add(out, bytes, size);
        free(bytes);
    }
    return opened;
}
