/* Which rows a batch means. Planning, counting and erasing all take their conditions from here, so
 * that what is guarded, what is counted and what goes cannot differ. */
#pragma once

#include "adapters/sql/store.h"

#define FOR_EACH_TARGET(item, store)                         \
    for (const struct sql_target *(item) = (store)->targets; \
         (item) < (store)->targets + (store)->target_count; (item)++)

/* What a plan captures for one target. Parents' ids and identities are in sql_sort()'s order. */
struct sql_capture {
    struct spellings values;     /* keys, or for `via` the parents' ids, each with its subject */
    struct spellings identities; /* of the rows to anonymize */
    struct spellings tolerated; /* its keys that were seen, and no obstacle, in rows met by `via` */
};

/* One call's work on a batch. */
struct sql_job {
    struct sql_draft draft;
    struct sql_store *store;
    const struct batch *batch;
    struct sql_capture *captures; /* by target index */
};

struct sql_job sql_job(struct store *store, const struct batch *batch, const struct plan *plan,
                       struct arena *arena);
struct sql_capture *sql_capture_of(const struct sql_job *job, const struct sql_target *target);

bool sql_deletes(const struct sql_target *target);
bool sql_updates(const struct sql_target *target);
bool sql_retains(const struct sql_target *target);
bool sql_assigns(const struct sql_target *target, const struct column *column);

/* Whether the batch has any value for the target to match. */
bool sql_in_play(const struct sql_job *job, const struct sql_target *target);

/* The rows that the target matches. */
const char *sql_rows_of(struct sql_job *job, const struct sql_target *target);

/* The rows of a table that any target of a sort matches; NULL if none is in play. */
typedef bool sql_sort_of_target(const struct sql_target *target);
const char *sql_rows_in(struct sql_job *job, const struct table *table, sql_sort_of_target *sort);

/* Anonymized rows that have lost their key and kept something else; NULL if none could be told. */
const char *sql_rows_unchanged(struct sql_job *job, const struct sql_target *target);

void sql_sort(struct spelling *items, size_t count);

/* The subject to whom a value that a query returned belongs. */
bool sql_owner_in(struct spellings sorted, struct value value, size_t *subject, struct error *err);
bool sql_owner(struct sql_job *job, const struct sql_target *target, struct value cell,
               size_t *subject, struct error *err);

/* Runs a query about a target, whose name an error gets. */
bool sql_ask(struct sql_job *job, const struct sql_target *target, const char *text,
             struct sql_rows *rows, struct error *err);
bool sql_read_error(const struct target *target, struct error *err);

/* The operations of the store. */
bool sql_plan(struct store *store, const struct batch *batch, struct arena *arena,
              struct plan *plan, struct error *err);
bool sql_count(struct store *store, const struct batch *batch, const struct plan *plan,
               struct tally *tally, struct error *err);
bool sql_export(struct store *store, const struct batch *batch, const struct plan *plan,
                export_visitor *visit, void *context, struct error *err);
bool sql_erase(struct store *store, const struct batch *batch, const struct plan *plan,
               struct erase_result *result, struct error *err);
