/* Iceberg tables through Trino, as a dialect and a connection for the SQL store. */
#pragma once

#include "adapters/sql/store.h"

/* Statements carry their values as literals, and a batch is not atomic: Iceberg commits one table
 * at a time. The connection refuses a catalog that is not Iceberg. */
bool trino_connect(const struct settings *settings, enum access access,
                   struct sql_connection **connection, struct error *err);

/* The rows of one reply, in `arena`. */
bool trino_read_rows(const cJSON *reply, struct arena *arena, struct sql_rows *rows,
                     struct error *err);

/* Gives false with the failure that a reply's `error` object describes. */
bool trino_failure(const cJSON *error, struct error *err);

/* Lacks the statements that describe, which depend on the catalog. */
extern const struct sql_dialect trino_dialect;

/* One of sql/statements/trino.sql, with $1 and $2 replaced by SQL. */
const char *trino_fill(struct arena *arena, const char *statement, const char *first,
                       const char *second);

/* Which of a table's snapshots are kept. */
struct trino_retention {
    int64_t ms;        /* the store's `retention`, or the table's own if longer */
    int64_t snapshots; /* so many of the newest, however old */
};
bool trino_retention(struct sql_store *store, const struct table *table,
                     struct trino_retention *retention, struct error *err);

/* Takes deleted rows out of the tables' files, as far as their retention allows. */
bool trino_wipe(struct sql_store *store, struct error *err);
