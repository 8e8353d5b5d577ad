#include "base/retry.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/stop.h"

enum { FIRST_WAIT_MS = 400, DOUBLINGS = 6, LONGEST_OBEYED_MS = 15 * 60 * 1000 };

bool retry_wait(struct retry *retry, struct error *err)
{
    uint16_t chance = 0;

    /* A server that asks for a longer rest is left alone until the next run. */
    if (err->kind != ERROR_TRANSIENT || retry->left <= 0 || err->retry_after_ms > LONGEST_OBEYED_MS)
        return false;
    hash_random(&chance, sizeof chance);
    const int64_t half = (FIRST_WAIT_MS / 2) << MIN(retry->made, DOUBLINGS);
    const int64_t wait = MAX(half, err->retry_after_ms) + chance % half;
    retry->left--;
    retry->made++;
    log_detail("%s; trying again in %lld ms", err->message, (long long)wait);
    return stop_sleep(wait, err);
}
