/* The ways into and out of an erasure request. One lease lets one process at a time work on a job's
 * requests, beside any sweep. receipt.h says what is kept of each. */
#pragma once

#include "base/clock.h"
#include "base/turnstile.h"
#include "core/request/attempt.h"

/* For the lease. */
enum { REQUEST_WAIT_MS = 60 * SECOND_MS };

/* The lease under which a job's requests are carried out, and their intents closed. */
bool request_take_lease(struct session *session, int64_t wait_ms, bool *won, struct error *err);

struct request_terms {
    int64_t after_ms;
    bool living;
    bool no_wait;            /* it is only filed: no store or truth is contacted */
    bool retry;              /* the terms that it has stay, and a finished one stays finished */
    const char *reference;   /* may be NULL */
    int64_t received_at;     /* or 0 */
    struct turnstile *queue; /* its wait counts, and it is left once the lease is won */
};

/* Files a request for each of the distinct subjects, or takes up the one that it has, and carries
 * out what is due. Gives the requests in the subjects' order, in `arena`. What went wrong in a
 * store or truth is in their states and in the session's diagnostics. */
bool request_erase(struct session *session, const struct subject *subjects, size_t count,
                   struct request_terms terms, struct arena *arena, struct requests *requests,
                   struct error *err);

/* One that is unknown is a usage error. It lives in the session's arena. */
bool request_find(struct session *session, const char *id, struct request *request,
                  struct error *err);

/* So is one that is under way, at a provider, or done. */
bool request_cancel(struct session *session, const char *id, struct request *request,
                    struct error *err);

/* For a sweep: keeps these keys until the stores that cannot list theirs have erased them. */
bool request_file_unlisted(struct session *session, const struct subject *subjects, size_t count,
                           struct error *err);

/* Counts an attempt, and makes it too late to cancel. Unwritten. */
void request_start(struct request *request);
