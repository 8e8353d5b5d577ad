/* The copy for undo: a further question of the plan, for the rows of each table that it deletes and
 * for those that it updates. A row of the answer is
 *
 *     checked at the commit    a mark for each target; any place; the values that must not change
 *     not checked              other values that tell the row; what an update will assign
 */
#pragma once

#include "adapters/sql/rows.h"

/* An engine that takes a batch whole is sent all that it gave, in hex, to compare with. */
enum { SENT_ROW_COST = 256, SENT_BYTE_COST = 4 };

/* A column of the saved table; NULL stands for the rowid, or for a link. */
struct chosen_column {
    const struct column *column;
    bool assigned;
    const struct table_target *link;
    const struct column *owner; /* of the link's parent, if that is what it holds */
};

struct saving {
    struct sql_scope *scope;
    size_t most_cost;
    struct set places; /* of rows that were deleted, where two targets' tables can share them */

    /* The query in hand. */
    bool deletes;
    const struct table *table;  /* of the targets */
    const struct table *holder; /* the same, or one that inherits from it */
    const struct saved_table *saved;
    struct chosen_column *columns;
    size_t checked_count; /* of those */
    size_t assigned_count;
    struct sql_term *marks;
    const struct table_target **marked;
    const char **ids; /* of those targets, once needed */
    size_t mark_count;
    size_t mark_cells; /* 0 if the only mark is the value at `mark_at` */
    size_t mark_at;
    bool has_place;
    struct value *cells;
    struct value *after;
    struct values lines;  /* the checked part of each row, if the engine is to compare them */
    struct arena scratch; /* for one row */
    struct error failure;
};

/* With `deletes`, `table` and `holder` set: chooses what to read, and adds the saved table. */
void saving_choose(struct saving *saving);

/* The second has only the checked part, and lacks its answer. */
struct sql_statement saving_query(struct saving *saving);
struct sql_check saving_check(struct saving *saving);
