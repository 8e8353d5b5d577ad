/* What a request was to cover when it was accepted, against what the catalog covers now. */
#pragma once

#include "core/evidence/job_state.h"
#include "core/request/filing.h"

/* Keeps the list of the catalog's targets in the ledger, once for each digest. */
bool scope_remember(struct session *session, struct error *err);

/* It serves any number of requests. Start with only `session` set. */
struct request_scope {
    struct session *session;
    struct set ids; /* numbers the catalog's targets */
    const struct target **targets;
    struct set digests;
    const cJSON **lists; /* by digest: the targets of that catalog */
    struct arena arena;
};

void request_scope_free(struct request_scope *scope);

/* The line's target if it still erases, or still does not; else NULL. */
const struct target *scope_target_of(struct request_scope *scope, const cJSON *line);

/* Moves the receipt's lines that have no target any more to its `dropped_targets`, and adds the
 * targets that were lost before any attempt reached them. */
bool scope_note_dropped(struct request_scope *scope, const struct request *request, cJSON *receipt,
                        struct error *err);

/* Adds the gaps that the last night saw in the store. */
void scope_add_known_gaps(const struct job_state *job_state, const struct store_config *config,
                          cJSON *gaps);
