#include "core/evidence/tombstone.h"

bool tombstones_find(const struct session *session, const struct subject_kind *kind,
                     const struct key *keys, size_t count, bool *buried, struct error *err)
{
    struct arena arena = {0};
    const struct hashes hashes = {ARENA_NEW(&arena, struct hash, count), count};
    enum burial *burials = ARENA_NEW(&arena, enum burial, count);

    for (size_t i = 0; i < count; i++)
        hashes.items[i] = session_hash(session, &(struct subject){kind, keys[i]});
    const bool read =
        session->ledger->operations->burials(session->ledger, hashes, NULL, burials, err);
    for (size_t i = 0; i < count; i++)
        buried[i] = burials[i] != BURIAL_NONE;
    arena_free(&arena);
    return read;
}
