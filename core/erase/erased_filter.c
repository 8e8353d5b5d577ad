#include "core/erase/erased_filter.h"

#include "core/absence/absence.h"
#include "core/evidence/tombstone.h"

enum { MEMORY_LIMIT = 8 << 20, KEYS_PER_LOOKUP = 5000 };

bool sieve_judge(struct sieve *sieve, struct error *err)
{
    const size_t count = sieve->keys.count - sieve->judged;
    struct arena arena = {0};
    struct key *keys = ARENA_NEW(&arena, struct key, count);
    bool *buried = ARENA_NEW(&arena, bool, count);
    size_t *numbers = ARENA_NEW(&arena, size_t, count);
    size_t suspects = 0;
    bool ok = true;

    for (size_t i = 0; i < count; i++)
        keys[i] = key_set_member(&sieve->keys, sieve->kind->key_type, sieve->judged + i);
    for (size_t i = 0; ok && i < count; i += KEYS_PER_LOOKUP)
        ok = tombstones_find(sieve->session, sieve->kind, keys + i, MIN(count - i, KEYS_PER_LOOKUP),
                             buried + i, err);
    for (size_t i = 0; ok && i < count; i++) {
        if (buried[i] && !key_set_find(&sieve->kind->keep, &keys[i], NULL)) {
            numbers[suspects] = sieve->judged + i;
            keys[suspects++] = keys[i];
        }
    }
    enum presence *presences = ARENA_NEW(&arena, enum presence, suspects);
    ok = ok
         && oracle_confirm(session_oracle(sieve->session, sieve->kind), keys, suspects, presences,
                           err);
    for (size_t i = 0; ok && i < suspects; i++)
        if (presences[i] == PRESENCE_ABSENT)
            bits_add(&sieve->erased, numbers[i]);
    sieve->judged = sieve->keys.count;
    arena_free(&arena);
    return ok;
}

void sieve_trim(struct sieve *sieve)
{
    if (set_memory(&sieve->keys) > MEMORY_LIMIT)
        sieve_free(sieve);
}

void sieve_free(struct sieve *sieve)
{
    set_free(&sieve->keys);
    bits_free(&sieve->erased);
    sieve->judged = 0;
}
