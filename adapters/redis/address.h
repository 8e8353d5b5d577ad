/* redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE] and unix://[[USER]:PASSWORD@]/PATH[?db=N] */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct redis_address {
    const char *host; /* NULL for a socket */
    int port;
    const char *socket;
    const char *user;     /* may be NULL */
    const char *password; /* may be NULL */
    const char *database;
};

/* Errors are ERROR_USAGE, and never quote the URL. */
bool redis_address_parse(const char *url, struct arena *arena, struct redis_address *address,
                         struct error *err);
