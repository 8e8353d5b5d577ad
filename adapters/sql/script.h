/* The erasing transaction. It is written out in full before it starts, since D1 can only take it
 * whole: the plan's checks, the changes, the `after` statements, and proofs of the result. */
#pragma once

#include "adapters/sql/rows.h"

enum sql_purpose {
    SQL_CHECK_SCHEMA,
    SQL_CHECK_TRUTH,
    SQL_CHECK_ROWS,
    SQL_CHANGE,
    SQL_AFTER,
    SQL_SETTING,
    SQL_PROVE_UNMOVED, /* the planned rows are still to be found */
    SQL_PROVE_UNGIVEN, /* and no trigger has changed whose they are */
    SQL_PROVE_HEIRS,
    SQL_PROVE_GONE,
    SQL_PROVE_SCRUBBED,
    SQL_PROVE_RETAINED,
    SQL_PROVE_HELD,    /* rows under a legal hold are as they were */
    SQL_PROVE_WAITING, /* the rest of a split subject can still be found */
};

struct sql_label {
    enum sql_purpose purpose;
    const struct table *table;         /* may be NULL */
    const char *place;                 /* for messages */
    const struct table_target *counts; /* set if the rows changed are exactly this target's */
};

struct sql_script {
    struct sql_scope *scope;
    struct sql_batch batch;
    struct sql_label *labels; /* by statement */
    bool deferred;
};

struct sql_script sql_script_write(struct sql_scope *scope, const struct erase_terms *terms);

/* After a failure: if a trigger moved a table's planned rows before their turn, lets that table go
 * first from now on, where no foreign key forbids it. Gives whether that is new. */
bool sql_script_reorder(const struct sql_script *script);

/* The parts of a script. */
void sql_script_add(struct sql_script *script, const char *text, struct sql_label label);
struct sql_label sql_script_label(const struct sql_script *script, enum sql_purpose purpose,
                                  const struct table *table);

/* fixed_cost.c: raises the store's limit on time to what no smaller batch could spare. */
void sql_allow_for_scans(const struct sql_script *script);

/* proofs.c: before a table is changed, after it, and at the end. */
void sql_prove_unmoved(struct sql_script *script, const struct table *table);
void sql_prove_changed(struct sql_script *script, const struct table *table);
void sql_prove_result(struct sql_script *script);

/* Rows that were not planned, but can harm nobody by going: what a trigger has copied there. */
sql_choice sql_copies;
