/* libpq's failures in words that quote neither a row nor any part of a connection string. Both
 * give false. */
#pragma once

#include "base/error.h"

#include <libpq-fe.h>

bool postgres_connect_error(const PGconn *server, struct error *err);
bool postgres_statement_error(const PGresult *result, struct error *err);

/* Of a statement that failed, whose result may be NULL: whether other rows might have fared better,
 * and whether it gave up waiting for a lock. */
bool postgres_blames_rows(const PGresult *result);
bool postgres_awaited_lock(const PGresult *result);

/* Whether a row had changed since the transaction's snapshot. */
bool postgres_met_change(const PGresult *result);

/* Whether a connection was refused for want of room, and a statement ended by time or request. */
bool postgres_is_full(const PGconn *server);
bool postgres_was_cancelled(const PGresult *result);
