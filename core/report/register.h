/* Requests as people are told of them: against the deadline, and as lines of the register. */
#pragma once

#include "core/evidence/job_state.h"
#include "core/request/receipt.h"
#include "core/request/scope.h"

enum timeliness {
    TIMELINESS_NONE, /* there is no deadline, or a sweep filed it, or it was cancelled */
    TIMELINESS_TIMELY,
    TIMELINESS_NEAR,    /* unfinished, in the last quarter of its time */
    TIMELINESS_OVERDUE, /* unfinished */
    TIMELINESS_LATE,    /* verified, but after the deadline */
};

/* By today's catalog, at the session's start. */
enum timeliness request_timeliness(const struct session *session, const struct request *request);

/* Adds `reference`, `received_at`, `seconds` (so far, or until it was finished), `deadline_at`,
 * `timeliness` and `overdue`. */
void request_add_clock(const struct session *session, const struct request *request, cJSON *object);

/* A line for each round of each request that was unfinished at some time from `since` to `until`,
 * in the order received. The caller frees them, even after a failure. */
bool register_read(struct session *session, int64_t since, int64_t until, cJSON **lines,
                   struct error *err);

/* It serves any number of requests. Start with only `scope.session` set. */
struct receipt_reader {
    struct request_scope scope;
    struct job_state job_state;
};

/* The receipt as things stand: one that is unfinished has today's dropped targets and, before its
 * first attempt, the last night's gaps. It also has the latest `restorable_until`. The caller frees
 * it, even after a failure. */
bool receipt_read(struct receipt_reader *reader, const struct request *request, cJSON **receipt,
                  struct error *err);
void receipt_reader_free(struct receipt_reader *reader);
