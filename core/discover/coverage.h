/* What a catalog lacks: columns that look like keys, or like ids of rows that get erased, and are
 * neither targets nor ignored; and what a night would leave behind. It only ever proposes. Where
 * the evidence is short, a proposal carries a question, which holds all that it could harm. */
#pragma once

#include "core/discover/sampler.h"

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

enum source_role { SOURCE_ID, SOURCE_ADDRESS, SOURCE_FILE };

/* A column that a target of another store could follow. */
struct source {
    enum source_role role;
    const struct store_config *store;
    const char *store_name; /* a draft may put the table into a further store */
    struct column_name name;
    const char *singular; /* of its table */
    size_t table;         /* its place in the schema */
    bool listed;          /* the catalog has the parent target */

    /* Set where a deleted account's row stays, and so can be looked up. */
    const struct subject_kind *kind;
    const char *key;
    bool needs_lookup; /* even with all that is proposed */

    struct values sample;
    bool sampled;
    bool whole; /* the sample has all of the column's values */
};

struct proposal {
    enum advice advice;
    bool gap; /* the catalog is incomplete without it */
    struct column_name place;
    const char *label; /* store.[schema.]table.column */
    const char *note;  /* the reason, as a clause without a capital or a full stop */

    size_t table; /* its place in the schema */

    /* For a target. It has a kind, a parent or a source. */
    const struct subject_kind *kind;
    struct column_name parent;
    size_t parent_table;
    const struct source *source;
    const char *expression;        /* in place of the source's column */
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

    /* For a leftover. One that names files is its own source. */
    bool faint;        /* its name says nothing, so it counts only if the files are found */
    const char *check; /* a fixed word for scripts */
    const char *remedy;
};

struct proposals {
    struct proposal *items; /* parents before their children */
    size_t count;
    const char **unread; /* for each table that could not be sampled, why */
    size_t unread_count;
    struct source *sources; /* of ids and addresses, for coverage_offer() */
    size_t source_count;
};

/* What the surveys of one catalog share. Start with only `checkers` set. */
struct coverage {
    /* By kind; each is prepared, or NULL if that truth cannot be asked. */
    struct absence_checker *const *checkers;
    struct source *sources;
    size_t source_count;
    size_t address_count;
    struct sampler parent;
    struct arena arena;
};
void coverage_free(struct coverage *coverage);

/* All the stores, in the order for their surveys: parents first, and otherwise the truths'. A store
 * is proposed to follow only earlier ones, so no cycle can arise. */
const struct store_config **coverage_order(const struct catalog *catalog, struct arena *arena);

/* Lets later surveys follow a copy of the source. Earlier proposals lose theirs. */
void coverage_offer(struct coverage *coverage, const struct source *offered);

/* The test of every night and request, from names and foreign keys alone. Adds to the array each
 * gap that it lacks, as {name, store, target, column, reason}. */
void coverage_add_gaps(const struct store_config *config, const struct schema *schema, cJSON *gaps);
/* One gap, which has no table or column if it is the store's blind spot. */
void coverage_add_gap(cJSON *gaps, const struct store_config *config, const char *name,
                      const char *table, const char *column, const char *reason);

/* The proposals behind that test. */
struct proposals coverage_by_names(const struct store_config *config, const struct schema *schema,
                                   struct arena *arena);

/* The full survey, which also samples columns and asks the truths. */
bool coverage_survey(struct coverage *coverage, const struct sampler *sampler, struct arena *arena,
                     struct proposals *proposals, struct error *err);

/* Whether the targets of `other` name the tables that `own` sees, which may be an instance. */
bool coverage_shares_tables(const struct store_config *own, const struct store_config *other);

/* The templates of schemas that lie in an ordinary store's database, and the one of them that has
 * the table, or NULL. */
struct values coverage_templates(const struct store_config *config, struct arena *arena);
const char *coverage_template_for(struct values templates, const struct table *table);

/* The table that most likely lists the accounts, in the named schema if there is one; or NULL. If
 * `named` is set, that is the table. `question` is NULL unless another could be. An instance of
 * the templates has none. */
const struct table *coverage_find_accounts(const struct schema *schema, const char *schema_name,
                                           const struct table *named, struct values templates,
                                           struct arena *arena, const char **question);

/* store.[schema.]table.column */
const char *coverage_label(const struct store_config *config, const struct table *table,
                           const char *column, struct arena *arena);

/* How many values of a child are among a parent's. Addresses may differ from those in case. */
struct overlap {
    size_t sampled;
    size_t exact;
    size_t lower_case; /* the parent's value in lower case */
    size_t other_case;
    bool has_capitals;
};
struct overlap coverage_overlap(struct values child, struct values parent);

/* What a sample of a column holds. Each distinct value counts once. */
struct sample_counts {
    size_t malformed;
    size_t keys;
    size_t living;
    int64_t ghost; /* a negative integer in it, as applications use for a former user; else 0 */
};

bool coverage_count_sample(const struct subject_kind *kind, struct absence_checker *checker,
                           struct values sample, struct sample_counts *counts, struct error *err);
