/* The addresses that `init` takes: a SQLite file, a PostgreSQL or PostgREST URL, env:NAME or
 * file:PATH for a URL kept there, d1:ACCOUNT/DATABASE, or a folder of uploads. */
#pragma once

#include "cli/command.h"

struct address {
    const char *name; /* for its store */
    bool named;       /* by the user */
    const char *type;
    /* Connection settings. They differ if the address holds a password. */
    cJSON *usable;
    cJSON *printable;
};

/* `text` may start with NAME= to name the store. Errors never quote a URL. The address needs
 * address_free() even after a failure. */
bool address_read(struct invocation *call, const char *text, struct address *address,
                  struct error *err);
void address_free(struct address *address);
