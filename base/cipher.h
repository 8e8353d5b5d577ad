/* Authenticated encryption for what the ledger must keep: AES-256-GCM, written as base64. */
#pragma once

#include "base/hash.h"

/* Both add to `out`. The second adds nothing if the text was altered or is under another key. */
void cipher_seal(struct buffer *out, const struct hash *key, const void *bytes, size_t size);
bool cipher_open(struct buffer *out, const struct hash *key, const char *text);
