/* What connection.c and file.c share. */
#pragma once

#include "adapters/sqlite/sqlite.h"

#include <sqlite3.h>
#include <sys/stat.h>

struct sqlite_connection {
    struct sql_connection base;
    sqlite3 *db;
    int64_t timeout_ms;
    int64_t busy_since;
    int64_t deadline;        /* of the statement that is running; 0 if it has none */
    struct sql_batch *batch; /* while it runs */

    /* To open the file again when another has taken its name. */
    const char *path;
    enum access access;
    bool needs_locks;
    struct stat opened;
};

/* Opens the file that has the name now, unless that one is open. */
bool sqlite_open_file(struct sqlite_connection *connection, struct error *err);
bool sqlite_file_is_replaced(const struct sqlite_connection *connection);

bool sqlite_execute(sqlite3 *db, const char *text, struct error *err);
bool sqlite_run_error(sqlite3 *db, struct error *err);
