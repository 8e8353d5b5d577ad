/* The truth, written once over a SQL connection. */
#pragma once

#include "adapters/sql/database.h"
#include "core/ports/truth.h"

/* `schema`, `table`, `column` and `where`. */
extern const struct setting sql_truth_settings[];

/* Takes over the connection, also on failure. `address` names the database, without credentials. */
bool sql_truth_open(const struct subject_kind *kind, const struct sql_dialect *dialect,
                    struct sql_connection *connection, const char *address, struct truth **truth,
                    struct error *err);

/* For a store whose database, already described, holds the kind's truth. */
bool sql_truth_find(struct sql_database *database, const struct subject_kind *kind,
                    struct sql_source *source, struct error *err);

/* The rows of the batch's subjects of that kind, whether or not they show them alive. */
struct sql_test sql_truth_rows(struct sql_builder *sql, const struct sql_source *source,
                               const struct batch *batch, size_t kind);

/* A query that gives a row unless all the batch's subjects of that kind are absent. NULL if it has
 * none. */
const char *sql_truth_any_living(struct sql_builder *sql, const struct sql_source *source,
                                 const struct batch *batch, size_t kind);
