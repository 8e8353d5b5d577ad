/* How a job stands now, by its ledger alone. */
#pragma once

#include "core/evidence/evidence.h"

/* A sweep or replay. */
struct past_run {
    const char *id;
    /* As recorded; else "interrupted", or "unfinished" for the newest, which may be at work. */
    const char *state;
    int64_t started; /* 0 if it never had the lease */
    int64_t ended;   /* 0 if it recorded no end */
    int64_t seq;
    const char *head; /* of the chain at its end, or NULL */
    cJSON *body;      /* of its `run` entry, or else of its `start` */
};

struct job_status {
    struct past_run *runs; /* newest first */
    size_t run_count;
    const char *verified_run; /* the last full sweep that was verified or pending, or NULL */
    int64_t verified_at;
    const char *pause_reason;
    struct entries open_intents;
    struct requests requests; /* the unfinished ones, oldest first */
    size_t failed_requests;
    size_t overdue_requests;
    const struct request *oldest_open; /* that has not failed; or NULL */
    struct legal_holds holds;
    struct arena arena;
};

/* The caller frees the arena, even after a failure. */
bool job_status_read(struct session *session, struct job_status *job_status, struct error *err);

/* Only the requests. */
bool job_status_read_requests(struct session *session, struct job_status *job_status,
                              struct error *err);

/* The newest sweep that recorded its end, or NULL. One that verified only some stores is passed
 * over: it does not undo the trouble of a run before it. */
const struct past_run *job_status_last_sweep(const struct job_status *job_status);
