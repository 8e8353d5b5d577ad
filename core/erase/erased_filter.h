/* Tells erased subjects from all others, for many keys and in bounded memory. A subject is erased
 * if it has a tombstone and the truth does not show it alive again. */
#pragma once

#include "base/bits.h"
#include "core/evidence/session.h"

/* Start with `session` and `kind` set, and `keys` as key_set() gives it. */
struct sieve {
    struct session *session;
    const struct subject_kind *kind;
    struct set keys;
    size_t judged;
    struct bits erased; /* by the numbers of `keys` */
};

/* Judges the keys added since the last call. */
bool sieve_judge(struct sieve *sieve, struct error *err);

/* Forgets all keys if there are many; their numbers then start again. */
void sieve_trim(struct sieve *sieve);
void sieve_free(struct sieve *sieve);
