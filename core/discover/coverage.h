/* Which columns of a database look like keys, or like ids of rows that get erased, and are neither
 * targets nor ignored. It only ever proposes: nothing is erased that the catalog does not list. */
#pragma once

#include "core/ports/store.h"

struct absence_checker;

enum advice {
    ADVICE_TARGET,
    ADVICE_IGNORE, /* it looks like one, but the evidence is against it */
    ADVICE_DOUBT,  /* too little speaks for it to make it a target */
    ADVICE_DECIDE, /* it is one, but only a person can say what should happen to its rows */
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

    /* For a target. It has either a kind or a parent. */
    const struct subject_kind *kind;
    struct column_name parent;
    const char *where;
    enum action action;
    int64_t stand_in; /* what ACTION_ANONYMIZE writes in place of the key */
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
