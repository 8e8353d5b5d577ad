/* The ways into and out of an erasure request.
 *
 * A receipt is {rows, reason, targets: [{store, owner, target, column, action, state, result, rows,
 * restorable_until}]} and holds no key. `reason` says why a request is not verified. `result` is
 * erased, already_absent, shared, retained, to_retry or needs_review. A request that a sweep filed,
 * for the stores that cannot list their keys, also has "unlisted_only": true. waiting.h has its
 * member "waiting". */
#pragma once

#include "base/clock.h"
#include "base/turnstile.h"
#include "core/request/waiting.h"

/* For the lease. */
enum { REQUEST_WAIT_MS = 60 * SECOND_MS };

/* The lease under which a job's requests are carried out, and their intents closed. */
bool request_take_lease(struct session *session, int64_t wait_ms, bool *won, struct error *err);

struct request_terms {
    int64_t after_ms;
    bool living;
    struct turnstile *queue; /* its wait counts, and it is left once the lease is won */
};

/* Files a request for each of the distinct subjects, or takes up the one that it has, and carries
 * out those that are due. Gives the requests in the subjects' order, in `arena`. What went wrong in
 * a store or truth is in their states and in the session's diagnostics. */
bool request_erase(struct session *session, const struct subject *subjects, size_t count,
                   struct request_terms terms, struct arena *arena, struct requests *requests,
                   struct error *err);

/* One that is unknown, under way or done is a usage error. */
bool request_cancel(struct session *session, const char *id, struct request *request,
                    struct error *err);

enum serving {
    SERVE_NONE,      /* the run is held for review */
    SERVE_UNBLOCKED, /* the day is done, so only a due request is reason to contact anything */
    SERVE_ALL,
};

/* For a run: reviews the open requests, carries out the due and unfinished ones, and lists those in
 * `served`. */
bool request_serve_due(struct session *session, struct checkers *checkers, enum serving serving,
                       cJSON *served, struct error *err);

/* For a sweep: keeps these keys until the stores that cannot list theirs have erased them. */
bool request_file_unlisted(struct session *session, const struct subject *subjects, size_t count,
                           struct error *err);
