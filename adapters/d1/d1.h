/* Cloudflare D1 through its REST API, as store and truth. */
#pragma once

#include "adapters/sql/connection.h"

/* Contacts nothing. Parameters are written ?1, ?2 ... and must be text. Numbers in results must be
 * small integers: D1 rounds the others. A batch gives no `changes`, and cannot expect an answer. */
sql_connector d1_connect;

/* The database's URL. */
const char *d1_address(const struct sql_connection *connection);
