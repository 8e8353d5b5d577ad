#include "core/evidence/tombstone.h"

bool tombstones_find(const struct session *session, const struct subject_kind *kind,
                     const struct key *keys, size_t count, bool *tombstoned, struct error *err)
{
    SCOPED(arena) arena = {0};
    const struct hashes hashes = {ARENA_NEW(&arena, struct hash, count), count};
    enum tombstone_state *states = ARENA_NEW(&arena, enum tombstone_state, count);

    for (size_t i = 0; i < count; i++)
        hashes.items[i] = session_hash(session, &(struct subject){kind, keys[i]});
    const bool read = session_tombstones(session, hashes, NULL, states, err);
    for (size_t i = 0; i < count; i++)
        tombstoned[i] = states[i] != TOMBSTONE_NONE;
    return read;
}
