/* Legal holds in the ledger.
 *
 * A hold and an intent are links of one chain, so one of the two comes first. A batch asks
 * holds_have_changed() after its intent and after each wait, and so obeys every hold that came
 * before. Whoever places a hold calls holds_await_batches(), and so outwaits every intent that came
 * before. Once that has returned, nothing changes a row that the hold covers. */
#pragma once

#include "core/evidence/session.h"

/* The subjects that are held, as of one reading. A zeroed one has not been read. */
struct held_subjects {
    struct subject *items;
    size_t count;
    struct set index;
    struct hash_text revision; /* changes with each hold that is placed or ends */
    bool read;
    struct arena arena;
};

/* Reads them, if they have changed. While it cannot be told who is held, it fails with
 * ERROR_BLOCKED and a block in the diagnostics. */
bool holds_refresh(struct session *session, struct held_subjects *held, struct error *err);
bool holds_have_changed(struct session *session, const struct held_subjects *held, bool *changed,
                        struct error *err);
bool holds_cover(const struct held_subjects *held, const struct subject *subject);
void held_subjects_free(struct held_subjects *held);

/* Oldest first. */
bool holds_in_force(const struct session *session, struct arena *arena, struct legal_holds *holds,
                    struct error *err);

/* A subject has one hold for each reason. `duration_ms` is 0 for none. */
bool holds_place(struct session *session, const struct subject *subjects, size_t count,
                 const char *reason, int64_t duration_ms, struct error *err);

/* `state` is "lifted" or "expired". On a conflict one of them has changed, and none is ended. */
bool holds_end(struct session *session, struct legal_holds holds, const char *state, bool *conflict,
               struct error *err);

/* Ends those that have run out, so that their keys go. */
bool holds_end_expired(struct session *session, struct error *err);

/* Waits for the batches that began before the session's last entry, and whose runs still live.
 * Gives how many it has waited for in vain. */
bool holds_await_batches(struct session *session, size_t *under_way, struct error *err);

/* Adds `hold`, `subject`, `reason`, `placed_at`, `placed_by` and `ends_at`. */
void hold_to_json(const struct legal_hold *hold, cJSON *object);
