/* Digests, keyed hashes, base64 and random bytes, from libcrypto. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stddef.h>

enum { HASH_SIZE = 32 };

struct hash {
    unsigned char bytes[HASH_SIZE];
};

struct hash_text {
    char text[2 * HASH_SIZE + 1];
};

struct hash hash_sha256(const void *bytes, size_t size);
struct hash_text hash_to_text(const struct hash *hash);
bool hash_from_text(struct hash *hash, const char *text);

/* Adds the checksum that S3 wants in Content-MD5. */
void hash_md5_base64(struct buffer *out, const void *bytes, size_t size);

/* These add to `out`; those that read add nothing if the text is not base64. */
void base64_write(struct buffer *out, const void *bytes, size_t size);
bool base64_read(struct buffer *out, const char *text);
bool base64url_read(struct buffer *out, const char *text, size_t size);

/* For qsort and bsearch over arrays of hashes. */
int hash_compare(const void *a, const void *b);

struct hash hash_hmac(const void *secret, size_t secret_size, const char *text);

/* HMAC-SHA-256 under one secret. Threads may share it. */
struct hasher;
struct hasher *hasher_new(const void *secret, size_t size);
void hasher_free(struct hasher *hasher);

/* The keyed hash of `label`, a NUL and the bytes. */
struct hash hasher_hash(struct hasher *hasher, const char *label, const void *bytes, size_t size);

void hash_random(void *bytes, size_t size);
