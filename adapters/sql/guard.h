/* The rows that stand in a batch's way. A plan reads them to name the subjects held; the erasing
 * transaction then demands that there still are none. Each sql_*_rows() gives the "FROM ... WHERE
 * ..." of those rows, or NULL if there can be none. */
#pragma once

#include "adapters/sql/rows.h"

/* Retained rows that the target would erase. */
const char *sql_retained_rows(struct sql_job *job, const struct sql_target *target);

/* Parent rows that stay, yet hold an id that a `via` target is about to match. */
const char *sql_sharing_rows(struct sql_job *job, const struct sql_target *child);

/* Rows with keys of their own that a `via` target would destroy, or whose children would go with
 * an unlinking; and those among them with a key that was not tolerated. */
const char *sql_reached_rows(struct sql_job *job, const struct sql_target *child);
const char *sql_unjudged_rows(struct sql_job *job, const struct sql_target *child);

/* Rows of the parent whose id was not captured for the child. */
const char *sql_uncaptured_rows(struct sql_job *job, const struct sql_target *parent,
                                const struct sql_target *child);

/* Rows of `table` that refer by `key` to a row that `parent` deletes, and that no target takes out
 * of the way. `sweep_parent.sweep_owner` is the parent's own column. */
const char *sql_referring_rows(struct sql_job *job, const struct sql_target *parent,
                               const struct table *table, const struct foreign_key *key);

/* The condition on `table` for retained rows that `reaching` may not touch; NULL if none. */
const char *sql_kept_from(struct sql_job *job, const struct table *table,
                          const struct sql_target *reaching);

const struct table *sql_parent_table(const struct sql_job *job, const struct sql_target *child);

/* A partition's rows are erased through the ancestor that the catalog lists. */
const struct table *sql_listed_as(const struct sql_job *job, const struct table *table);

/* Whether `keyed` could name the owner of a row in `table`, of a kind that `reaching` erases. */
bool sql_names_owners(const struct sql_target *keyed, const struct table *table,
                      const struct sql_target *reaching);

/* Adds the plan's obstacles, and captures the keys tolerated, in `arena`. */
bool sql_find_obstacles(struct sql_job *job, struct arena *arena, struct plan *plan,
                        struct error *err);
