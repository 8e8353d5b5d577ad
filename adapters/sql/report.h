/* The one query by which a plan learns about rows: how each target of their table sees them. */
#pragma once

#include "adapters/sql/rows.h"

struct sql_report {
    struct row_facts facts; /* what all its rows have in common; `rows` and `mentions` are read */
    const char *from;       /* "FROM ... WHERE ...", in which the table has its own name */
    struct sql_term owner;  /* with `through`: it has one of that target's values */
    bool all_matched;       /* by the table's only target */
    bool settles;           /* it is the plan's: its answer becomes a check, and its rows pins */

    /* For an export: each row comes by itself with all its keys, and with these cells in `read`. */
    const char *const *cells;
    size_t cell_count;
    const struct value **read;
};

bool sql_report(struct sql_scope *scope, const struct sql_report *report,
                struct row_visitor visitor, struct error *err);
