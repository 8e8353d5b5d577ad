/* One attempt at some requests, under the requests' lease. */
#pragma once

#include "core/evidence/holds.h"
#include "core/evidence/job_state.h"
#include "core/request/waiting.h"

enum occasion {
    OCCASION_CALL, /* of `erase`, which no pause stops */
    OCCASION_NIGHT,
    OCCASION_BETWEEN_NIGHTS, /* it may come every minute, so a short outage fails no request */
};

/* Applies the targets that freeze, for whoever still wants that. Then erases for those that are
 * running or pending. Writes each request's new state and receipt; one that has moved on meanwhile
 * keeps its newer state. */
bool attempt_requests(struct session *session, struct checkers *checkers, enum occasion occasion,
                      struct requests requests, struct arena *arena, struct error *err);

bool request_wants_freeze(const struct catalog *catalog, const struct request *request);

/* A receipt's `cause` for a subject who is alive, and for one whom just these holds stop. */
extern const char alive_cause[];
const char *attempt_hold_cause(const struct held_subjects *held, struct arena *arena);
bool request_is_on_hold(const struct request *request);

/* Adds the gaps that the last night saw in the store. */
void results_add_known_gaps(const struct job_state *job_state, const struct store_config *config,
                            cJSON *gaps);
