/* Which tables a batch's statements can change, themselves or through foreign keys. A table stands
 * for its whole family of partitions and heirs. */
#pragma once

#include "adapters/sql/rows.h"

struct sql_reach {
    struct set deleted_from;
    struct set updated;
    struct set followed_update; /* a foreign key of theirs refers to a column that is assigned */
    struct set assigned;        /* columns */
};

/* After the plan has counted the rows. */
struct sql_reach sql_reach_of(const struct sql_scope *scope);
void sql_reach_free(struct sql_reach *reach);

bool sql_reach_touches(const struct sql_reach *reach, const struct table *table);

/* In a way of which the plan reports no rows: by ON UPDATE, or under a relative's name. */
bool sql_reach_touches_unseen(const struct sql_reach *reach, const struct sql_scope *scope,
                              const struct table *table);
