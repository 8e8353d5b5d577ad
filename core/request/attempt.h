/* One attempt at some running requests, under the requests' lease. */
#pragma once

#include "core/evidence/job_state.h"
#include "core/request/waiting.h"

/* From best to worst. */
enum progress { PROGRESS_DONE, PROGRESS_PENDING, PROGRESS_RETRY, PROGRESS_FAILED, PROGRESS_REVIEW };

/* One request's share of the attempt. */
struct request_task {
    struct request *request;
    struct subject subject;
    cJSON *earlier; /* the receipt so far */
    struct waiting_state waiting;
    bool account_is_fresh; /* noted for the store in hand */
    bool stopped;          /* before any store */
    enum progress progress;
    const char *reason;
    struct task_store *stores;
};

struct task_store {
    bool wanted; /* this attempt is to erase here */
    enum progress progress;
    int64_t *rows; /* by target */
    int64_t restorable_until;
};

/* Erases, and leaves in each request its new state and receipt, unwritten. Those that a run has
 * taken up stop at a pause. */
void attempt_requests(struct session *session, const struct job_state *job_state, bool in_run,
                      struct requests requests, struct arena *arena);

/* Whether an earlier attempt has verified every target of the store. That no longer holds once the
 * request has been blocked, since its subject may have lived on. */
bool receipt_covers(const struct request_task *task, const struct store_config *config);

/* Whether the target can hold rows of the task's subject. */
bool receipt_concerns(const struct request_task *task, const struct target *target);
const char *receipt_write(const struct catalog *catalog, const struct request_task *task,
                          struct arena *arena);
