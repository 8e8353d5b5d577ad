/* The one retry policy: transient errors only, with backoff, jitter and the server's own wish.
 *
 *     struct retry retry = {.left = retries};
 *     while (!step(err))
 *         if (!retry_wait(&retry, err))
 *             return false;
 */
#pragma once

#include "base/error.h"

struct retry {
    int64_t left;
    int made;
};

/* Waits and gives true if the step that failed with `err` should be tried again. */
bool retry_wait(struct retry *retry, struct error *err);
