/* PostgreSQL through libpq, as store, truth and ledger. Nothing outlives a transaction on the
 * server, so a pooler in transaction mode will do. */
#pragma once

#include "adapters/sql/connection.h"

/* Reads `url` and `timeout`. A handle that writes refuses a standby. */
sql_connector postgres_connect;

/* For a truth, which only reads but must not lag: a standby is ERROR_BLOCKED. */
sql_connector postgres_connect_primary;

/* User, database, host and port, as libpq resolved them. */
const char *postgres_address(const struct sql_connection *base);

/* Runs a statement that cannot be in a transaction. A warning from the server fails it. */
bool postgres_maintain(struct sql_connection *connection, const char *text, struct error *err);

bool postgres_ledger_open(const struct settings *settings, enum access access,
                          struct ledger **ledger, struct error *err);

struct sql_json;
extern const struct sql_json postgres_json;
struct sql_transport;
extern const struct sql_transport postgres_transport;
