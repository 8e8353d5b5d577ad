/* Whether a confirmation is still good to act on. Work does not age it, since a large batch could
 * then never commit. Waiting does, and so does being stopped.
 *
 *     struct freshness freshness = freshness_start();   before the truth is asked
 *     freshness_wait(&freshness, ms);                   after each wait, by whoever waited
 *     freshness_holds(&freshness, err)                  as the last thing before a commit
 */
#pragma once

#include "base/error.h"

enum { FRESH_FOR_MS = 1000 };

struct freshness {
    int64_t pauses; /* of the process, at the start */
    int64_t waited_ms;
};

struct freshness freshness_start(void);

/* Both accept NULL, which never ages. The error is transient. */
void freshness_wait(struct freshness *freshness, int64_t ms);
bool freshness_holds(const struct freshness *freshness, struct error *err);
