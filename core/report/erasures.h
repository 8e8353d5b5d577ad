/* When a subject was erased, as the tombstones tell. */
#pragma once

#include "core/evidence/session.h"

/* It answers for a list of subjects. */
struct erasure_history {
    struct session *session;
    struct hashes subjects;
    struct past_erasures batches; /* by subject, and then oldest first */
    struct set outcomes;          /* numbers the two below, by seq */
    const char **origins;
    const char **copies_until;
    struct bits frozen; /* by place: a freeze has taken rows, and no erasure has followed */
    struct bits sent;   /* likewise: a provider has the erasure, and has not confirmed it */
    struct arena arena;
};

/* It needs erasure_history_free() even after a failure. */
bool erasure_history_read(struct erasure_history *history, struct session *session,
                          const struct subject *subjects, size_t count, struct error *err);
void erasure_history_free(struct erasure_history *history);

/* Adds `erasures`, one {at, origin, run, request, stores, restorable_until} for each command that
 * took the subject at that place, with `undone_at` if it was taken back, and `erased_at`, the time
 * of the last. Then the flags `frozen` and `at_provider`. */
void erasure_history_add(const struct erasure_history *history, size_t subject, cJSON *object);
