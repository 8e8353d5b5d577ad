/* Judges PostgREST's replies. A server's words may quote keys, so only its codes are passed on. */
#pragma once

#include "adapters/http/http.h"
#include "core/ports/truth.h"

struct postgrest_expectation {
    const char *column; /* of a row; NULL for its only one */
    bool function;      /* the array may be one value, and hold bare ids */
    bool blobs;         /* \x... is a bytea, not text */
    bool counted;       /* the reply must prove that it is whole */
    bool secret_key;    /* the token that the server judges is the gateway's */
    bool divisible;     /* a smaller request is possible */
};

/* `refused` is set only for a counted reply. */
bool postgrest_read_reply(struct http *http, const struct http_reply *reply,
                          const struct postgrest_expectation *expected, struct arena *arena,
                          struct truth_answer *answer, struct error *err);
