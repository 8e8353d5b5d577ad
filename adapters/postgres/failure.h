/* libpq's failures in words that quote neither a row nor any part of a connection string. Both
 * give false. */
#pragma once

#include "core/base/error.h"

#include <libpq-fe.h>

bool postgres_connect_error(const PGconn *server, struct error *err);
bool postgres_statement_error(const PGresult *result, struct error *err);
