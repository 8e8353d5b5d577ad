/* A request with --living may erase the account's own row, and so free its key for a newcomer. If
 * that attempt does not end the request, the next must know whether the key is still the same
 * person's. The truth cannot tell; a keyed hash of the account's row can. */
#pragma once

#include "core/session.h"
#include "core/store.h"

/* For each of the distinct subjects, in `arena`: the hash of its rows in the targets that have one
 * row a subject, or an empty text if it has none. If they cannot be read, a hash that nothing
 * equals. */
struct hash_text *account_hashes(const struct session *session, struct store *store,
                                 const struct subject *subjects, size_t count, struct arena *arena);
