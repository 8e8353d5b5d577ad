/* An expression under `set` may give another value each time, as a random placeholder does. So an
 * update with one returns its rows, and they correct what the copy for undo foresaw. */
#pragma once

#include "adapters/sql/rows.h"

struct sql_returning {
    const char *text; /* ends the update; empty if it need return nothing */
    struct sql_sink sink;
};

struct sql_returning sql_returning_for(struct sql_scope *scope, const struct table *table);
