#include "adapters/sql/connection.h"

struct lock_time *sql_lock_time(const struct sql_connection *connection)
{
    return connection->lock_time && connection->lock_time->budget_ms ? connection->lock_time : NULL;
}

bool sql_too_long(struct sql_connection *connection, struct error *err)
{
    connection->too_long = true;
    return error_set(err, ERROR_TOO_LARGE, "the batch is too large for \"lock_budget\"");
}
