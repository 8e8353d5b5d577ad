/* SQLite files, as store, truth and ledger. */
#pragma once

#include "adapters/sql/connection.h"

/* Reads `path` and `timeout`. A missing file is ERROR_BUSY, and one that has been replaced is
 * opened again. */
sql_connector sqlite_connect;

/* The same, but it also reads a WAL database in a folder where no log can be made. It then takes
 * no locks, which a dry run can bear and a truth cannot. */
sql_connector sqlite_connect_store;

/* Empties the write-ahead log, after rebuilding the file if `vacuum` is set. */
bool sqlite_wipe(struct sql_connection *connection, bool vacuum, struct error *err);

bool sqlite_ledger_open(const struct settings *settings, enum access access, struct ledger **ledger,
                        struct error *err);

/* The files that a store's `paths` matches, each once. */
bool sqlite_list_files(const struct store_config *config, struct arena *arena,
                       struct instance_names *names, struct error *err);
