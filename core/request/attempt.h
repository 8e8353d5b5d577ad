/* One attempt at some requests, under the requests' lease. */
#pragma once

#include "core/request/cause.h"
#include "core/request/occasion.h"
#include "core/request/waiting.h"

/* Applies the targets that freeze, for whoever still wants that. Then erases for those that are
 * running or pending. Writes each request's new state and receipt; one that has moved on meanwhile
 * keeps its newer state. */
bool attempt_requests(struct session *session, struct checkers *checkers, enum occasion occasion,
                      struct requests requests, struct arena *arena, struct error *err);

bool request_wants_freeze(const struct catalog *catalog, const struct request *request);
