/* Which rows a batch means. A plan asks its questions outside any transaction, and keeps each with
 * its answer as a check; the erasing transaction commits only if all of them still hold for the
 * database as it was before the batch. The batch's own statements can change what a `where` or a
 * trigger's column shows, so there the rows are pinned: named one by one. */
#pragma once

#include "adapters/sql/store.h"

/* Rows by their key. `tuples` is needed only where the first column does not tell them apart. */
struct sql_pins {
    struct spelling *leads;
    struct spelling *tuples;
    size_t count;
};

struct sql_table_count {
    int64_t rows;
    int64_t covered;     /* by the target, whoever they belong to */
    struct value newest; /* the highest integer key among them, if they have one */
};

/* What a plan has settled for one target. */
struct sql_capture {
    /* Keys or, in sql_sort()'s order, the parents' ids of a `via` or the texts of a pattern. */
    struct spellings values;
    struct spellings dangling; /* those of the ids that have no parent */
    int64_t rows;              /* that it matches and, unless it retains, is to change */
    int64_t rows_with_value;   /* also those outside its `where`, if the plan has read them */
    bool counts_itself;        /* its statement must change just so many, in place of a check */
    const struct sql_check *returns; /* and must return the rows of this one, in its place */
    bool pinned;
    struct sql_pins pins;
    struct sql_pins outside; /* they have one of the values, but lie outside its `where` */
    struct sql_table_count whole_table; /* for a target that retains, if it was counted */
    struct sql_statement *heirs;        /* checks that its expressions still give the same keys */
    size_t heir_count;
    int64_t scan_ms; /* what a query took, if it had to read the whole table */

    bool joined; /* in a survey: the engine finds its parents' ids, beside those in `values` */
    bool cut;    /* in a piece: it sees only the rows of its table's `window` */
    struct sql_pins window;
    bool waits;              /* likewise: its rows stay for now, and only lead to their children */
    int64_t waiting_parents; /* likewise: the subject's rows in its `via` table that stay */
    int64_t waiting_ms;      /* what it took to count them */
};

struct sql_check {
    struct sql_statement statement;
    const struct table *table;
    bool only_counts;    /* the rows that the table's one target matches by their values */
    const char *outputs; /* if set, it reads just these, of the rows that its table is to lose */
};

/* A plan's `captured`. Everything lives in the plan's arena. */
struct sql_scope {
    struct sql_builder sql;
    struct sql_store *store;
    const struct table_targets *targets;
    const struct batch *batch;
    struct sql_capture *captures; /* by target index */
    struct sql_capture *held;     /* likewise, of the batch's `held`; NULL if no query needs them */
    struct sql_check *checks;
    size_t check_count;
    struct sql_check *unchanged; /* queries for held rows, whose answers the batch must not alter */
    size_t unchanged_count;
    struct saved_rows *saved; /* NULL unless they have been saved for undo */
    bool corrected;           /* by what an update returned */
};

struct sql_capture *sql_capture_of(const struct sql_scope *scope,
                                   const struct table_target *target);

/* Whether the batch has any value for the target to match, and whether it is also to act on them.
 */
bool sql_has_values(const struct sql_scope *scope, const struct table_target *target);
bool sql_in_play(const struct sql_scope *scope, const struct table_target *target);

/* Whether the target is the first on its table, so that a loop takes each table once. */
bool sql_leads_table(const struct sql_scope *scope, const struct table_target *target);

/* Some of a target's rows. */
typedef struct sql_test sql_choice(struct sql_scope *scope, const struct table_target *target);
sql_choice sql_has_value;        /* it has one of the batch's values */
sql_choice sql_with_value;       /* and the batch acts on that, and it is not yet scrubbed */
sql_choice sql_matched;          /* and its `where` holds, as things stand */
sql_choice sql_followed;         /* matched or, by its key, scrubbed already: its children go */
sql_choice sql_planned;          /* the plan found them matched */
sql_choice sql_followed_parents; /* the rows of the table that its `via` names, which it follows */

/* The chosen rows of all targets of a sort that are in play on the table. */
typedef bool sql_sort_of_target(const struct table_target *target);
struct sql_test sql_rows_in(struct sql_scope *scope, const struct table *table,
                            sql_sort_of_target *sort, sql_choice *choice);

/* What tells the table's rows apart. `lead` is NULL if nothing does. */
struct sql_row_name {
    const struct column *lead;
    const char *tuple; /* an expression; NULL if `lead` is enough */
    bool moves;        /* an update gives the row another */
};
struct sql_row_name sql_row_name(struct sql_scope *scope, const struct table *table);
struct sql_test sql_pinned(struct sql_scope *scope, const struct table *table,
                           struct sql_pins pins);

/* "FROM table WHERE test" */
const char *sql_from(struct sql_scope *scope, const struct table *table, struct sql_test test);

void sql_sort(struct spelling *items, size_t count);

/* The target's term for rows that it matches, and the subject to whom a value of it belongs. */
struct sql_term sql_matched_term(struct sql_scope *scope, const struct table_target *target);
bool sql_owner(const struct sql_scope *scope, const struct table_target *target, struct value value,
               size_t *subject, struct error *err);

/* Runs a query about a target, whose name an error gets. The rows are in the builder's arena. */
bool sql_ask(struct sql_scope *scope, const struct table_target *target, const char *text,
             struct sql_rows *rows, struct error *err);

/* What ends a query whose rows are all kept, and then whether so many were few enough. */
const char *sql_row_limit(struct sql_scope *scope);
bool sql_within_limit(const struct sql_scope *scope, size_t rows, struct error *err);

/* A copy of the scope whose statements and rows live in another arena. */
struct sql_scope sql_scope_in(const struct sql_scope *scope, struct arena *arena);
void sql_add_check(struct sql_scope *scope, const struct table *table,
                   struct sql_statement statement);

/* A check that no row meets the test. */
void sql_forbid(struct sql_scope *scope, const struct table *table, struct sql_test test);

/* parents.c: finds the ids that `via` targets follow. */
bool sql_follow_parents(struct sql_scope *scope, struct plan *plan, struct error *err);

/* survey.c: before the parents are followed, lets the engine do so where it would find the same. */
void sql_join_parents(struct sql_scope *scope);

/* pieces.c: follows the parents, and narrows the plan to a piece if the subject has more. */
bool sql_cut_piece(struct sql_scope *scope, struct plan *plan, struct error *err);

/* fixed_cost.c: run a plan's query. The first is for one that no smaller batch would shorten, and
 * lifts the limit on time. The second does so if the table lacks an index, and notes the time. */
bool sql_query_to_the_end(struct sql_connection *connection, const struct sql_statement *statement,
                          struct arena *arena, struct sql_rows *rows, struct error *err);
bool sql_query_table(struct sql_scope *scope, const struct table *table,
                     const struct sql_statement *statement, struct arena *arena,
                     struct sql_rows *rows, struct error *err);

/* waiting.c: the first is part of a piece's plan, and the second holds if the piece has since cut
 * the way to the child's rows that it leaves for later. */
bool sql_count_waiting(struct sql_scope *scope, struct error *err);
struct sql_test sql_lost_waiting(struct sql_scope *scope, const struct table_target *child);

/* patterns.c: finds the texts that hold the batch's keys; with `again`, those that are read. */
bool sql_spell_patterns(struct sql_scope *scope, bool again, struct error *err);

/* dangling.c: sets `dangling` to those of the batch's values that still have no parent, with a
 * check, and notes the others in `has_parent`, by place. */
bool sql_confirm_dangling(struct sql_scope *scope, const struct table_target *target,
                          bool *has_parent, struct error *err);

/* expression.c: reports who would get the target's planned rows. */
bool sql_report_heirs(struct sql_scope *scope, const struct table_target *target,
                      struct row_visitor visitor, struct error *err);

/* script.c: what an update gives the column; NULL if no target in play assigns it. */
const char *sql_new_value(struct sql_scope *scope, const struct table *table,
                          const struct column *column, sql_choice *choice);

/* plan.c: gives a failed question its setback, and gives false. */
bool sql_plan_failed(struct sql_store *store, struct plan *plan, struct error *err);

/* plan.c: finds the values that the scope's targets are to match. */
bool sql_settle_values(struct sql_scope *scope, struct plan *plan, struct error *err);

/* held.c: the first and last are parts of a plan. The second gives the rows to which `via` targets
 * lead from subjects under a legal hold. */
bool sql_find_held(struct sql_scope *scope, struct error *err);
struct sql_test sql_hanging_from_held(struct sql_scope *scope, const struct table *table);
bool sql_watch_held(struct sql_scope *scope, struct error *err);

/* retained.c: whether a trigger or an `after` statement of the batch could do that to the
 * table, itself or by a cascade. */
enum sql_harm { SQL_LOSS, SQL_ANY_CHANGE };
bool sql_is_exposed(struct sql_scope *scope, const struct table *table, enum sql_harm harm,
                    bool *exposed, struct error *err);

/* Likewise: the first is part of a plan, and the second holds if the batch has since lost any. */
bool sql_count_retained(struct sql_scope *scope, const struct table_target *target,
                        struct error *err);
struct sql_test sql_lost_retained(struct sql_scope *scope, const struct table_target *target);
