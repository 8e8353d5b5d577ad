#include "core/erase/erased_filter.h"

#include "core/evidence/tombstone.h"

enum { MEMORY_LIMIT = 8 << 20, KEYS_PER_LOOKUP = 5000 };

bool erased_filter_judge(struct erased_filter *filter, struct error *err)
{
    const size_t count = filter->keys.count - filter->judged;
    SCOPED(arena) arena = {0};
    struct key *keys = ARENA_NEW(&arena, struct key, count);
    bool *tombstoned = ARENA_NEW(&arena, bool, count);
    size_t *numbers = ARENA_NEW(&arena, size_t, count);
    size_t suspects = 0;
    bool ok = true;

    for (size_t i = 0; i < count; i++)
        keys[i] = key_set_member(&filter->keys, filter->kind->key_type, filter->judged + i);
    for (size_t i = 0; ok && i < count; i += KEYS_PER_LOOKUP)
        ok = tombstones_find(filter->session, filter->kind, keys + i,
                             MIN(count - i, KEYS_PER_LOOKUP), tombstoned + i, err);
    for (size_t i = 0; ok && i < count; i++) {
        if (tombstoned[i] && !key_set_find(&filter->kind->keep, &keys[i], NULL)) {
            numbers[suspects] = filter->judged + i;
            keys[suspects++] = keys[i];
        }
    }
    enum presence *presences = ARENA_NEW(&arena, enum presence, suspects);
    ok = ok && absence_confirm(filter->checker, keys, suspects, presences, err);
    for (size_t i = 0; ok && i < suspects; i++)
        if (presences[i] == PRESENCE_ABSENT)
            bits_add(&filter->erased, numbers[i]);
    filter->judged = filter->keys.count;
    return ok;
}

void erased_filter_trim(struct erased_filter *filter)
{
    if (set_memory(&filter->keys) > MEMORY_LIMIT)
        erased_filter_free(filter);
}

void erased_filter_free(struct erased_filter *filter)
{
    set_free(&filter->keys);
    bits_free(&filter->erased);
    filter->judged = 0;
}
