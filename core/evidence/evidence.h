/* The evidence: a chain of entries, each sealed with a keyed hash of itself and the one before.
 *
 * `origin` is "sweep", "request" or "replay"; only a sweep's subjects are orphans. A TARGET is
 * {id, target, column, action, rows, subjects}, with any `reason`, and `first` on its first sweep.
 * Of its `rows`, any `others_rows` named other people, and any `dangling_rows` went for want of a
 * parent. `attached` is the evidence_digest() of the hashes filed under the entry.
 *
 * start    {actor, catalog, day, full, origin}. A sweep or replay has its lease. Without a `run`
 *          entry of the same run, it was killed or is still at work.
 * intent   store; {origin, subjects, targets: [TARGET], planned_after, parent_ids, attached}.
 *          Written before a batch, with its tombstones. Its counts are a plan: never add them up.
 *          Any `dangling_values` have no tombstones, and are among its parents' ids.
 *          A piece that leaves more has `piece_of`: all its subject's rows that were left to erase.
 *          A request's has `shares`: {TOMBSTONE: {TARGET ID: [rows, others_rows]}}. With `freeze`,
 *          those are its subjects, and it files no tombstone. With `confirmed`, a slow provider has
 *          done what it was sent before, and nothing is sent.
 *          With `undo_until`, its rows are saved.
 * outcome  store, closes, state "verified", "partial", "pending" or "undone"; {origin, subjects,
 *          new_subjects, backlog_subjects, rows, targets: [TARGET], restorable_until, attached},
 *          any `undo_until`, and for a request the `shares` that went, from which receipts are
 *          counted.
 *          What the batch erased, filed with the subjects that survived it. Summing outcomes
 *          counts each row once, and `new_subjects` each subject once; `backlog_subjects` are those
 *          new ones that only first sweeps found. `rows` leaves `retain` targets out.
 * run      state; {origin, day, full, actor, catalog, orphan_subjects, rows, found: {KIND: count},
 *          warnings, errors: [{store, class}], blocks: [{guard, reason, release}], targets:
 *          [{store, target, column, action, state, keys, orphan_keys, malformed_keys, rows}]}.
 *          `rows` are the erased ones. Dry and skipped runs write no entry.
 * request  {actor, catalog, requests: [{id, state, reference, received_at, accepted_at, due_at}]}.
 *          Requests changed state. One with `repeat_at` was accepted again then, and added nothing.
 * hold     state "placed", "lifted" or "expired"; {actor, holds: [what hold_to_json() adds]}
 * undo     store; {actor, instance, runs, subjects, new_subjects, rows, attached}. Rows were put
 *          back. It is filed with its subjects as survivors, which revokes their earlier
 *          tombstones; `new_subjects` had any. A partial one may have `given_up_rows`.
 * pause    {actor, reason}
 * resume   {actor}
 */
#pragma once

#include "core/evidence/session.h"

enum origin { ORIGIN_SWEEP, ORIGIN_REQUEST, ORIGIN_REPLAY };
extern const char *const origin_names[];

/* That of an entry's body. */
enum origin evidence_origin(const cJSON *body);

/* The seal of an entry. `previous` is the hash of the one before, or empty for the first. */
struct hash_text evidence_seal(struct hasher *hasher, const char *previous,
                               const struct entry *entry);

/* Of a sorted list. */
struct hash_text evidence_digest(struct hashes hashes);

/* Writes an entry, of which the caller sets kind, store, state and closes, together with `change`,
 * under the session's lease. Frees `body`, and sets the entry's seq. `conflict` may be NULL if
 * nothing but the chain's head can have moved on. */
bool evidence_append(struct session *session, struct entry *entry, cJSON *body,
                     struct ledger_change change, bool *conflict, struct error *err);

/* The body lives in `arena`. */
bool evidence_parse(const struct entry *entry, struct arena *arena, cJSON **body,
                    struct error *err);

/* Visits the matching entries a page at a time, oldest first, with their parsed bodies. */
typedef bool evidence_visitor(void *context, const struct entry *entry, const cJSON *body,
                              struct error *err);
bool evidence_each(struct session *session, struct entry_filter filter, evidence_visitor *visit,
                   void *context, struct error *err);

/* Reads the chain's newest entry into the session's `head`. */
bool evidence_read_head(struct session *session, struct error *err);

/* The time of the latest entry if that lies in the future, which shows the clock to be slow, or to
 * have been fast. Otherwise 0. */
bool evidence_ahead_of_clock(struct session *session, int64_t *latest, struct error *err);
