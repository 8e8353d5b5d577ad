/* The pace of calls to Cloudflare, shared by every connection of the process. Cloudflare counts
 * calls by user, and locks one who makes too many out of its whole API. */
#pragma once

#include "base/error.h"

/* Waits for the caller's turn. A minute's worth of calls may be made at once. */
bool d1_wait_turn(int64_t calls_per_minute, struct error *err);

/* Waits only for the end of a lockout. */
bool d1_wait_open(struct error *err);

/* After a 429: nobody's turn comes for this long. */
void d1_hold_off(int64_t ms);
