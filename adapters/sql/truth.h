/* The truth, written once over a SQL connection. */
#pragma once

#include "adapters/sql/dialect.h"
#include "core/truth.h"

/* `schema`, `table`, `column` and `where`. */
extern const struct setting sql_truth_settings[];

/* Takes over the connection, also on failure. `address` names the database, without credentials. */
bool sql_truth_open(const struct subject_kind *kind, const struct sql_dialect *dialect,
                    struct sql_connection *connection, const char *address, struct truth **truth,
                    struct error *err);
