/* Opening a database's file, and waiting for its locks. */
#include "adapters/sqlite/private.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUSY_POLL_MS = 2,
    STEPS_BETWEEN_LOOKS = 1000, /* at the clock, while a statement runs */
    LOOKS_AT_WORK = 20,         /* the processor's clock is slower to read */
};

/* SQLite's own handler backs off to 100 ms, and so rarely finds a gap between busy writers. */
static int wait_while_busy(void *context, int attempts)
{
    struct sqlite_connection *connection = context;
    struct freshness *freshness = connection->batch ? connection->batch->freshness : NULL;
    const int64_t now = clock_elapsed_ms();
    struct error aged;

    if (!attempts)
        connection->busy_since = now;
    /* A batch that has its lock and waits for readers gives up once it could not commit anyway. */
    if (now - connection->busy_since >= connection->timeout_ms
        || (!sqlite3_get_autocommit(connection->db) && !freshness_holds(freshness, &aged)))
        return 0;
    sqlite3_sleep(BUSY_POLL_MS);
    const int64_t waited_ms = clock_elapsed_ms() - now;
    freshness_wait(freshness, waited_ms);
    return sqlite_hold_may_wait(connection, waited_ms);
}

/* Time spent on the disk does not count: it is bounded by the table, and starting over in halves
 * would only add to it. */
static int is_overdue(void *context)
{
    struct sqlite_connection *connection = context;

    return connection->deadline
           && (sqlite_hold_is_over(connection)
               || (++connection->looks % LOOKS_AT_WORK == 0
                   && clock_worked_ms() > connection->deadline));
}

/* Built into SQLite only from 3.41. */
static void unhex(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    const char *digits = (const char *)sqlite3_value_text(arguments[count - 1]);
    const size_t length = digits ? strlen(digits) : 1;
    char *bytes = memory_zeroed(length / 2 + 1, 1);

    if (length % 2 == 0 && text_from_hex(bytes, digits, length / 2))
        sqlite3_result_blob64(context, bytes, length / 2, free);
    else
        free(bytes);
}

/* A cast would read the bytes in the database's encoding, which may be UTF-16. */
static void text_of_bytes(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    sqlite3_value *bytes = arguments[count - 1];

    if (sqlite3_value_type(bytes) == SQLITE_BLOB)
        sqlite3_result_text(context, sqlite3_value_blob(bytes), sqlite3_value_bytes(bytes),
                            SQLITE_TRANSIENT);
}

/* Sorts and statement journals spill into a temporary folder, which a container may lack. */
static bool has_temporary_folder(sqlite3 *db)
{
    char *name = NULL;

    sqlite3_file_control(db, "main", SQLITE_FCNTL_TEMPFILENAME, &name);
    const bool named = name && *name;
    sqlite3_free(name);
    return named;
}

static bool open_file(struct sqlite_connection *connection, const char *name, int flags,
                      enum access access, struct error *err)
{
    sqlite3_close(connection->db);
    if (sqlite3_open_v2(name, &connection->db, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK) {
        const int cause = sqlite3_system_errno(connection->db);

        return cause ? error_set(err, ERROR_BUSY, "%s", strerror(cause))
                     : sqlite_run_error(connection->db, err);
    }
    sqlite3 *db = connection->db;
    sqlite3_busy_handler(db, wait_while_busy, connection);
    sqlite3_progress_handler(db, STEPS_BETWEEN_LOOKS, is_overdue, connection);
    sqlite3_create_function(db, "unhex", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS,
                            NULL, unhex, NULL, NULL);
    sqlite3_create_function(db, "sweep_text", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                            text_of_bytes, NULL, NULL);
    if (access != ACCESS_READ && sqlite3_db_readonly(db, "main")) {
        error_format(err, ERROR_PERMANENT, "this user may not write the file");
        err->denied = true;
        return false;
    }
    return sqlite_execute(db,
                          access == ACCESS_READ
                              ? "PRAGMA query_only = ON"
                              : "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON",
                          err)
           && (has_temporary_folder(db) || sqlite_execute(db, "PRAGMA temp_store = MEMORY", err))
           && sqlite_execute(db, "SELECT 1 FROM sqlite_master LIMIT 1", err);
}

static bool has_log(const char *path)
{
    SCOPED(buffer) name = {0};
    struct stat status;

    buffer_printf(&name, "%s-wal", path);
    return stat(buffer_text(&name), &status) == 0 && status.st_size > 0;
}

static bool open_without_locks(struct sqlite_connection *connection, const char *path,
                               struct error *err)
{
    SCOPED(buffer) uri = {0};

    buffer_puts(&uri, "file:");
    for (const char *at = path; *at; at++)
        buffer_printf(&uri, "%%%02x", (unsigned char)*at);
    buffer_puts(&uri, "?immutable=1");
    return open_file(connection, buffer_text(&uri), SQLITE_OPEN_READONLY | SQLITE_OPEN_URI,
                     ACCESS_READ, err);
}

static bool open_database(struct sqlite_connection *connection, struct error *err)
{
    const char *path = connection->path;
    const enum access access = connection->access;

    /* A read-only handle leaves behind the log files that it makes, and a writable one folds a log
     * that it finds into the database. Each is used where it changes nothing. */
    if (access == ACCESS_READ && has_log(path))
        return open_file(connection, path, SQLITE_OPEN_READONLY, access, err);
    if (open_file(connection, path, SQLITE_OPEN_READWRITE, access, err))
        return true;
    const int code = sqlite3_extended_errcode(connection->db);
    return access == ACCESS_READ && !connection->needs_locks
           && (code == SQLITE_READONLY_DIRECTORY || code == SQLITE_CANTOPEN)
           && open_without_locks(connection, path, err);
}

/* Counting allocations takes a lock that all threads would share. */
static void configure_library(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

bool sqlite_file_is_replaced(const struct sqlite_connection *connection)
{
    struct stat now;

    return stat(connection->path, &now) != 0 || now.st_dev != connection->opened.st_dev
           || now.st_ino != connection->opened.st_ino;
}

/* The file is identified before it is opened, so that a rename between the two is noticed. */
bool sqlite_open_file(struct sqlite_connection *connection, struct error *err)
{
    static pthread_once_t configured = PTHREAD_ONCE_INIT;

    if (connection->unsynced)
        return error_set(err, ERROR_PERMANENT, "disk I/O error: a commit could not be synced");
    if (connection->db && !sqlite_file_is_replaced(connection))
        return true;
    pthread_once(&configured, configure_library);
    sqlite_checkpoint_finish(connection);
    if (stat(connection->path, &connection->opened) != 0)
        error_format(err, ERROR_BUSY, "%s", strerror(errno));
    else if (open_database(connection, err))
        return true;
    sqlite3_close(connection->db);
    connection->db = NULL;
    return error_context(err, "could not open \"%s\"", connection->path);
}
