/* Erasure requests: their states, and how they are filed.
 *
 * A receipt is {rows, reason, targets: [{store, owner, target, column, action, state, result, rows,
 * restorable_until}]} and holds no key. `reason` says why a request is not verified. `result` is
 * erased, already_absent, retained, to_retry or needs_review. A request that a sweep filed, for the
 * stores that cannot list their keys, also has "unlisted_only": true. */
#pragma once

#include "core/session.h"

enum request_state {
    REQUEST_ACCEPTED,
    REQUEST_RUNNING,
    REQUEST_WAITING_RETRY,
    REQUEST_BLOCKED,
    REQUEST_VERIFIED, /* this state and those below end a request */
    REQUEST_FAILED,
    REQUEST_CANCELLED,
};
extern const char *const request_state_names[];

/* Every request id starts so; no run id does. */
#define REQUEST_ID_PREFIX "req-"

enum request_state request_state(const struct request *request);
