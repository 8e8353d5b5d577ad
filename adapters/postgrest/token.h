/* How a token is sent, and which tokens are unfit for a truth. */
#pragma once

#include "adapters/http/http.h"

/* ERROR_BLOCKED for an anonymous key: row security would make the living look deleted. */
bool postgrest_authorize(struct http *http, const char *token, struct error *err);

/* For such a key Supabase's gateway makes a token itself. `token` may be NULL. */
bool postgrest_is_secret_key(const char *token);
