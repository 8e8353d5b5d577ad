/* A request's receipt is JSON that holds no key. It lasts through all attempts and repeats.
 *
 *     rows              erased in all, as the evidence's outcomes up to `counted_through` have it
 *     targets           [{id, store, owner, target, column, action, reason, state, result, rows,
 *                       restorable_until}]. `result` is erased, already_absent, shared, retained,
 *                       pending, to_retry or needs_review
 *     dropped_targets   the like, for those that the catalog has lost since
 *     gaps              as coverage_add_gaps() gives them
 *     reason, cause     why it is not verified, in words and for the program
 *     last_attempt      {run, shares}: what that command erased
 *     recheck           no store may be passed over for what `targets` says
 *     frozen            its targets that freeze have been applied
 *     undo_seconds      for which sweeps kept copies, at its last attempt
 *     unlisted_only     a sweep filed it, for the stores that cannot list their keys
 *     waiting           see waiting.h
 *
 * A subject has one request, which may be made again after it is verified or cancelled. Each such
 * round has its own clock. The last is in the request itself, and the others under `earlier`. */
#pragma once

#include "core/request/filing.h"

/* Never NULL: a request without its receipt only repeats what it has done. The second frees it. */
cJSON *receipt_open(const struct request *request);
void receipt_close(struct request *request, cJSON *receipt, struct arena *arena);
bool receipt_flag(const struct request *request, const char *name);

/* Before a request is accepted: the first starts a round, and the second goes on with one. The
 * session must have read the evidence's head. */
void receipt_begin_round(const struct session *session, struct request *request, bool by_sweep,
                         struct arena *arena);
void receipt_continue_round(struct request *request, struct arena *arena);

/* The first reference stays the request's own. A clock is only ever set back. Gives whether
 * anything was new. */
bool receipt_note_origin(struct request *request, const char *reference, int64_t received_at,
                         struct arena *arena);

/* For a request that has just been verified: a round that adds nothing to the one before is taken
 * back, so that a mere repeat leaves the dates as they were. */
void receipt_drop_idle_round(struct request *request, cJSON *receipt, struct arena *arena);

/* All rounds, oldest first, each {reference, further_references, state, filed_by, catalog, living,
 * received_at, accepted_at, due_at, ended_at, rows}. The caller frees them. */
cJSON *receipt_rounds(const struct request *request, const cJSON *receipt);
