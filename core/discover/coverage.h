/* What a catalog lacks: columns that look like keys, or like ids of rows that get erased, and are
 * neither targets nor ignored; and what a night would leave behind. It only ever proposes. Where
 * the evidence is short, a proposal carries a question, which holds all that it could harm. */
#pragma once

#include "core/ports/store.h"

struct absence_checker;

enum advice {
    ADVICE_NONE, /* an answer has made it needless */
    ADVICE_TARGET,
    ADVICE_IGNORE,   /* it looks like one, but the evidence is against it */
    ADVICE_DOUBT,    /* too little speaks for it to make it a target */
    ADVICE_DECIDE,   /* it is one, but only a person can say what should happen to its rows */
    ADVICE_LEFTOVER, /* no target is proposed, but personal data may stay there */
};

/* As the catalog writes it; `schema` may be NULL. */
struct column_name {
    const char *schema;
    const char *table;
    const char *column;
};

struct proposal {
    enum advice advice;
    bool gap; /* the catalog is incomplete without it */
    struct column_name place;
    const char *label; /* store.[schema.]table.column */
    const char *note;  /* the reason, as a clause without a capital or a full stop */

    size_t table; /* its place in the schema */

    /* For a target. It has either a kind or a parent. */
    const struct subject_kind *kind;
    struct column_name parent;
    size_t parent_table;
    const struct foreign_key *key; /* if it has several columns */
    const char *where;
    const char *path;
    const char *pattern;
    enum action action;
    struct assignment *assignments;
    size_t assignment_count;
    const char *reason; /* why rows are retained */
    bool includes_others;
    bool counts_dangling;
    bool can_unlink;
    const char *question; /* the doubt and its evidence, as sentences */

    /* For a leftover. With a kind or a parent, the target above would end it. */
    const char *check; /* a fixed word for scripts */
    const char *remedy;
};

struct proposals {
    struct proposal *items; /* parents before their children */
    size_t count;
    const char **unread; /* for each table that could not be sampled, why */
    size_t unread_count;
};

/* The nightly test, from names and foreign keys alone. Calls `warn` once for each gap. */
void coverage_warn(const struct store_config *config, const struct schema *schema,
                   void (*warn)(void *context, const char *text), void *context);

/* The full survey, which also samples columns and asks the truths. `checkers` goes by kind; each is
 * prepared, or NULL if that truth cannot be asked. */
bool coverage_survey(struct store *store, const struct schema *schema,
                     struct absence_checker *const *checkers, struct arena *arena,
                     struct proposals *proposals, struct error *err);

/* The table that most likely lists the accounts, in the named schema if there is one; or NULL. If
 * `named` is set, that is the table. `question` is NULL unless another could be. */
const struct table *coverage_find_accounts(const struct schema *schema, const char *schema_name,
                                           const struct table *named, struct arena *arena,
                                           const char **question);

/* store.[schema.]table.column */
const char *coverage_label(const struct store_config *config, const struct table *table,
                           const char *column, struct arena *arena);

/* What a sample of a column holds. Each distinct value counts once. */
struct sample_counts {
    size_t malformed;
    size_t keys;
    size_t living;
    int64_t ghost; /* a negative integer in it, as applications use for a former user; else 0 */
};

bool coverage_count_sample(const struct subject_kind *kind, struct absence_checker *checker,
                           struct values sample, struct sample_counts *counts, struct error *err);
