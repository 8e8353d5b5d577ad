/* What a store with tables reports of the rows that a batch concerns. It draws no conclusion:
 * core/erase/decide.h does. Rows that are alike in all of this may come as one report. */
#pragma once

#include "core/ports/table_target.h"

/* A row as one target of its table sees it. */
struct mention {
    const struct table_target *target;
    bool covered;   /* the column is not NULL, and the `where` holds */
    bool matched;   /* and its value is one of the batch's */
    size_t subject; /* if matched: whose, by place in the batch */
    /* If matched, or if it is a key and anyone is under a legal hold or any target may reach
     * others' rows here. Else NULL. With a path or a pattern it is the key alone. */
    struct value value;
};

enum row_relation {
    ROW_MATCHED,   /* a target matches it */
    ROW_SHARES_ID, /* no parent target matches it, yet it has an id that `through` follows */
    ROW_REFERS,    /* by `key`, to a row that `through` deletes */
    ROW_INHERITED, /* `through` would give it to `heir`; it comes without mentions */
};

/* It lasts for one visit. */
struct row_facts {
    enum row_relation relation;
    const struct table *table;
    int64_t rows;
    const struct mention *mentions; /* one for each target of the table, or each key in its list */
    size_t mention_count;
    /* By kind, or NULL: the account's key, where this is the truth's table and others may matter.
     */
    const struct value *accounts;
    bool hangs_from_held; /* a `via` target leads to it from a subject under a legal hold */

    /* Unless ROW_MATCHED. */
    const struct table_target *through;
    size_t subject;
    const struct foreign_key *key;
    bool key_lets_go;    /* the engine would keep the row, and clear or replace the reference */
    struct mention heir; /* its target and the value */
};

#define FOR_EACH_MENTION(item, row)                      \
    for (const struct mention *(item) = (row)->mentions; \
         (item) < (row)->mentions + (row)->mention_count; (item)++)

struct row_visitor {
    void (*visit)(void *context, const struct row_facts *row);
    void *context;
};
