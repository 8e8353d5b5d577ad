/* One attempt at some running requests, under the requests' lease. */
#pragma once

#include "core/request/waiting.h"

/* Erases, and writes each request's new state and receipt. One that has moved on meanwhile keeps
 * its newer state. Those that a run has taken up stop at a pause. */
bool attempt_requests(struct session *session, struct checkers *checkers, bool in_run,
                      struct requests requests, struct arena *arena, struct error *err);
