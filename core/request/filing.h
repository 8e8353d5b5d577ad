/* Requests in the ledger. Each change is one version on from the last, so a stale attempt cannot
 * overwrite a newer state. */
#pragma once

#include "core/evidence/session.h"

enum request_state {
    REQUEST_ACCEPTED,
    REQUEST_RUNNING,
    REQUEST_WAITING_RETRY,
    REQUEST_BLOCKED,
    REQUEST_PENDING,
    REQUEST_VERIFIED, /* no run takes up a request in this state or those below */
    REQUEST_FAILED,
    REQUEST_CANCELLED,
};
extern const char *const request_state_names[];

/* Every request id starts so; no run id does. */
#define REQUEST_ID_PREFIX "req-"

enum request_state request_state(const struct request *request);

/* Neither verified nor cancelled: it keeps its key, and its clock runs. */
bool request_is_unfinished(const struct request *request);
#define UNFINISHED_REQUESTS ((struct request_filter){.open = true, .or_state = "failed"})

/* False if it is finished, or the catalog no longer has its kind of key. The subject borrows the
 * request's key. */
bool request_subject(const struct catalog *catalog, const struct request *request,
                     struct subject *subject);

/* The id follows from the subject, so two callers at once file the same request. */
const char *filing_id(const struct session *session, const char *job, struct hash tombstone,
                      struct arena *arena);

/* The subjects' requests in their order; one that has none gets a blank of version 0. */
bool filing_read(struct session *session, const struct subject *subjects, size_t count,
                 struct arena *arena, struct requests *requests, struct error *err);

/* Makes a request accepted and due at once, with all its retries. Its clock is left as it is. */
void filing_open(const struct session *session, const struct subject *subject,
                 struct request *request, struct arena *arena);

/* A finished request loses its key. */
void filing_set_state(struct request *request, enum request_state state);

/* Writes the next version of all or, on a conflict, none. `chosen` may be NULL for all. */
bool filing_write(struct session *session, struct requests requests, const bool *chosen,
                  bool *conflict, struct error *err);

/* Writes those that have not moved on meanwhile. The others come back as waiting for a retry. */
bool filing_write_each(struct session *session, struct requests requests, const bool *chosen,
                       struct error *err);
