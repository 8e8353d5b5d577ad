/* How a token is sent, and which tokens are unfit for a truth. */
#pragma once

#include "adapters/http/http.h"

/* ERROR_BLOCKED for an anonymous key: row security would make the living look deleted. */
bool postgrest_authorize(struct http *http, const char *token, struct error *err);
