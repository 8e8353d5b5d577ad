#include "adapters/sqlite/sqlite.h"

#include "core/base/clock.h"
#include "core/base/stop.h"
#include "core/base/text.h"

#include <errno.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    BUSY_POLL_MS = 2,
    /* A checkpoint keeps writers out while it waits for readers, so it waits briefly and often. */
    CHECKPOINT_WAIT_MS = 20,
    CHECKPOINT_PAUSE_MS = 100,
    CHECKPOINT_PATIENCE_MS = 3000,
};

struct sqlite_connection {
    struct sql_connection base;
    sqlite3 *db;
    int64_t timeout_ms;
    int64_t busy_since;
};

static bool is_fixed_text(const char *message)
{
    static const char *const fixed[] = {"too many levels of trigger recursion", "malformed JSON",
                                        "integer overflow", NULL};

    return text_index(fixed, message) >= 0;
}

/* For a statement that was running, whose own message could quote a row. */
static bool run_error(sqlite3 *db, struct error *err)
{
    const int code = sqlite3_extended_errcode(db);
    const char *cause = sqlite3_errstr(code);

    switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        error_format(err, ERROR_BUSY, "database is locked");
        return error_hint(err, "Raise \"timeout\", or run when the other program has finished.");
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return error_set(err, ERROR_BUSY, "%s", cause);
    case SQLITE_READONLY:
        error_format(err, ERROR_PERMANENT, "%s", cause);
        return error_hint(err, "This user must be able to write the file and its folder.");
    case SQLITE_TOOBIG:
        return error_set(err, ERROR_TOO_LARGE, "%s", cause);
    case SQLITE_CONSTRAINT:
        return error_set(err, ERROR_PERMANENT, "%s",
                         code == SQLITE_CONSTRAINT_TRIGGER ? "a trigger or foreign key refused it"
                                                           : sqlite3_errmsg(db));
    default:
        return error_set(err, ERROR_PERMANENT, "%s",
                         is_fixed_text(sqlite3_errmsg(db)) ? sqlite3_errmsg(db) : cause);
    }
}

static bool execute(sqlite3 *db, const char *text, struct error *err)
{
    return sqlite3_exec(db, text, NULL, NULL, NULL) == SQLITE_OK || run_error(db, err);
}

static int bind_value(sqlite3_stmt *prepared, int slot, const struct value *value)
{
    switch (value->type) {
    case VALUE_INTEGER:
        return sqlite3_bind_int64(prepared, slot, value->integer);
    case VALUE_REAL:
        return sqlite3_bind_double(prepared, slot, value->real);
    case VALUE_TEXT:
        return sqlite3_bind_text64(prepared, slot, value->bytes, value->size, NULL, SQLITE_UTF8);
    case VALUE_BLOB:
        return sqlite3_bind_blob64(prepared, slot, value->bytes, value->size, NULL);
    case VALUE_NULL:
        break;
    }
    return sqlite3_bind_null(prepared, slot);
}

static bool bind_parameters(sqlite3_stmt *prepared, const struct sql_statement *statement,
                            struct error *err)
{
    for (int slot = 1; slot <= sqlite3_bind_parameter_count(prepared); slot++) {
        const char *name = sqlite3_bind_parameter_name(prepared, slot);
        const size_t number = name ? strtoul(name + 1, NULL, 10) : (size_t)slot;

        if (number < 1 || number > statement->parameter_count)
            return error_set(err, ERROR_PERMANENT, "the statement has a parameter with no value");
        if (bind_value(prepared, slot, &statement->parameters[number - 1]) != SQLITE_OK)
            return run_error(sqlite3_db_handle(prepared), err);
    }
    return true;
}

/* The caller finalizes `prepared`, also after a failure. */
static bool prepare(sqlite3 *db, const struct sql_statement *statement, sqlite3_stmt **prepared,
                    struct error *err)
{
    const char *rest = NULL;
    sqlite3_stmt *second = NULL;
    const int code = sqlite3_prepare_v2(db, statement->text, -1, prepared, &rest);

    if ((code & 0xff) == SQLITE_ERROR)
        return error_set(err, ERROR_PERMANENT, "%s", sqlite3_errmsg(db));
    if (code != SQLITE_OK)
        return run_error(db, err);
    const bool single = sqlite3_prepare_v2(db, rest, -1, &second, NULL) == SQLITE_OK && !second;
    sqlite3_finalize(second);
    if (!*prepared || !single)
        return error_set(err, ERROR_PERMANENT, "expected exactly one statement");
    return bind_parameters(*prepared, statement, err);
}

static struct value read_cell(sqlite3_stmt *prepared, int column, struct arena *arena)
{
    sqlite3_value *cell = sqlite3_column_value(prepared, column);
    const int type = sqlite3_value_type(cell);

    if (type == SQLITE_NULL)
        return (struct value){0};
    if (type == SQLITE_INTEGER)
        return value_integer(sqlite3_value_int64(cell));
    if (type == SQLITE_FLOAT)
        return (struct value){.type = VALUE_REAL, .real = sqlite3_value_double(cell)};
    const void *bytes = type == SQLITE_TEXT ? sqlite3_value_text(cell) : sqlite3_value_blob(cell);
    const size_t size = (size_t)sqlite3_value_bytes(cell);
    return value_copy(arena,
                      value_bytes(type == SQLITE_TEXT ? VALUE_TEXT : VALUE_BLOB, bytes, size));
}

static bool read_rows(sqlite3_stmt *prepared, struct arena *arena, struct sql_rows *rows,
                      struct error *err)
{
    const int width = sqlite3_column_count(prepared);
    const char **names = ARENA_NEW(arena, const char *, (size_t)width);
    struct buffer cells = {0};
    size_t count = 0;
    int code = 0;

    for (; (code = sqlite3_step(prepared)) == SQLITE_ROW; count++) {
        for (int column = 0; column < width; column++) {
            const struct value cell = read_cell(prepared, column, arena);

            buffer_add(&cells, &cell, sizeof cell);
        }
    }
    for (int column = 0; column < width; column++)
        names[column] = arena_string(arena, sqlite3_column_name(prepared, column));
    struct value *kept = ARENA_NEW(arena, struct value, count * (size_t)width);
    memcpy(kept, buffer_text(&cells), cells.size);
    buffer_free(&cells);
    *rows = (struct sql_rows){count, (size_t)width, kept, names};
    return code == SQLITE_DONE || run_error(sqlite3_db_handle(prepared), err);
}

static bool query(struct sql_connection *base, const struct sql_statement *statement,
                  struct arena *arena, struct sql_rows *rows, struct error *err)
{
    sqlite3 *db = ((struct sqlite_connection *)base)->db;
    sqlite3_stmt *prepared = NULL;
    const bool ok = prepare(db, statement, &prepared, err) && read_rows(prepared, arena, rows, err);

    sqlite3_finalize(prepared);
    return ok;
}

static bool run_statement(sqlite3 *db, struct sql_statement *statement, bool *unexpected,
                          struct error *err)
{
    const int64_t before = sqlite3_total_changes64(db);
    sqlite3_stmt *prepared = NULL;
    bool found = false;
    bool ok = prepare(db, statement, &prepared, err);

    if (ok) {
        int code = 0;

        while ((code = sqlite3_step(prepared)) == SQLITE_ROW)
            found = true;
        ok = code == SQLITE_DONE || run_error(db, err);
    }
    sqlite3_finalize(prepared);
    if (!ok)
        return false;
    statement->changes = sqlite3_total_changes64(db) == before ? 0 : sqlite3_changes64(db);
    *unexpected = statement->expect == (found ? SQL_EXPECT_NO_ROW : SQL_EXPECT_ROW);
    return !*unexpected || error_set(err, ERROR_PERMANENT, "the database was not as expected");
}

static bool atomic_batch(struct sql_connection *base, struct sql_batch *batch, struct error *err)
{
    sqlite3 *db = ((struct sqlite_connection *)base)->db;
    bool ok = execute(db, "BEGIN IMMEDIATE", err);

    batch->outcome = ERASE_NOT_DONE;
    batch->unexpected = false;
    batch->failed = batch->count;
    for (size_t i = 0; ok && i < batch->count; i++) {
        ok = run_statement(db, &batch->statements[i], &batch->unexpected, err);
        if (!ok)
            batch->failed = i;
    }
    if (ok) {
        ok = execute(db, "COMMIT", err);
        if (ok)
            batch->outcome = ERASE_DONE;
        else if ((sqlite3_errcode(db) & 0xff) == SQLITE_IOERR)
            batch->outcome = ERASE_UNKNOWN;
    }
    if (!sqlite3_get_autocommit(db))
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    return ok;
}

static void close_connection(struct sql_connection *base)
{
    sqlite3_close(((struct sqlite_connection *)base)->db);
    free(base);
}

static const struct sql_operations operations = {
    .query = query, .atomic_batch = atomic_batch, .close = close_connection};

/* SQLite's own handler backs off to 100 ms, and so rarely finds a gap between busy writers. */
static int wait_while_busy(void *context, int attempts)
{
    struct sqlite_connection *connection = context;

    if (!attempts)
        connection->busy_since = clock_elapsed_ms();
    if (clock_elapsed_ms() - connection->busy_since >= connection->timeout_ms)
        return 0;
    sqlite3_sleep(BUSY_POLL_MS);
    return 1;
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

static bool open_file(struct sqlite_connection *connection, const char *name, int flags,
                      enum access access, struct error *err)
{
    sqlite3_close(connection->db);
    if (sqlite3_open_v2(name, &connection->db, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK) {
        const int cause = sqlite3_system_errno(connection->db);

        return cause ? error_set(err, ERROR_BUSY, "%s", strerror(cause))
                     : run_error(connection->db, err);
    }
    sqlite3 *db = connection->db;
    sqlite3_busy_handler(db, wait_while_busy, connection);
    sqlite3_create_function(db, "unhex", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS,
                            NULL, unhex, NULL, NULL);
    if (access != ACCESS_READ && sqlite3_db_readonly(db, "main"))
        return error_set(err, ERROR_PERMANENT, "this user may not write the file");
    return execute(db,
                   access == ACCESS_READ ? "PRAGMA query_only = ON"
                                         : "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON",
                   err)
           && execute(db, "SELECT 1 FROM sqlite_master LIMIT 1", err);
}

static bool has_log(const char *path)
{
    struct buffer name = {0};
    struct stat status;

    buffer_printf(&name, "%s-wal", path);
    const bool found = stat(buffer_text(&name), &status) == 0 && status.st_size > 0;
    buffer_free(&name);
    return found;
}

static bool open_without_locks(struct sqlite_connection *connection, const char *path,
                               struct error *err)
{
    struct buffer uri = {0};

    buffer_puts(&uri, "file:");
    for (const char *at = path; *at; at++)
        buffer_printf(&uri, "%%%02x", (unsigned char)*at);
    buffer_puts(&uri, "?immutable=1");
    const bool ok = open_file(connection, buffer_text(&uri), SQLITE_OPEN_READONLY | SQLITE_OPEN_URI,
                              ACCESS_READ, err);
    buffer_free(&uri);
    return ok;
}

static bool open_database(struct sqlite_connection *connection, const char *path,
                          enum access access, bool needs_locks, struct error *err)
{
    struct stat status;

    if (access == ACCESS_CREATE)
        return open_file(connection, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, access, err);
    if (stat(path, &status) != 0)
        return error_set(err, ERROR_BUSY, "%s", strerror(errno));
    /* A read-only handle leaves behind the log files that it makes, and a writable one folds a log
     * that it finds into the database. Each is used where it changes nothing. */
    if (access == ACCESS_READ && has_log(path))
        return open_file(connection, path, SQLITE_OPEN_READONLY, access, err);
    if (open_file(connection, path, SQLITE_OPEN_READWRITE, access, err))
        return true;
    const int code = sqlite3_extended_errcode(connection->db);
    return access == ACCESS_READ && !needs_locks
           && (code == SQLITE_READONLY_DIRECTORY || code == SQLITE_CANTOPEN)
           && open_without_locks(connection, path, err);
}

/* Counting allocations takes a lock that all threads would share. */
static void configure_library(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

static bool connect_file(const struct settings *settings, enum access access, bool needs_locks,
                         struct sql_connection **result, struct error *err)
{
    static pthread_once_t configured = PTHREAD_ONCE_INIT;
    struct sqlite_connection *connection = memory_zeroed(1, sizeof *connection);
    const char *path = settings_text(settings, "path");

    pthread_once(&configured, configure_library);
    connection->base.operations = &operations;
    connection->timeout_ms = settings_ms(settings, "timeout");
    if (!open_database(connection, path, access, needs_locks, err)) {
        close_connection(&connection->base);
        return error_context(err, "could not open \"%s\"", path);
    }
    *result = &connection->base;
    return true;
}

bool sqlite_connect(const struct settings *settings, enum access access,
                    struct sql_connection **connection, struct error *err)
{
    return connect_file(settings, access, true, connection, err);
}

bool sqlite_connect_store(const struct settings *settings, enum access access,
                          struct sql_connection **connection, struct error *err)
{
    return connect_file(settings, access, false, connection, err);
}

static int try_checkpoint(struct sqlite_connection *connection)
{
    const int64_t timeout_ms = connection->timeout_ms;

    /* The copying is done first, by the kind of checkpoint that blocks nobody. */
    sqlite3_wal_checkpoint_v2(connection->db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    connection->timeout_ms = CHECKPOINT_WAIT_MS;
    const int code =
        sqlite3_wal_checkpoint_v2(connection->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    connection->timeout_ms = timeout_ms;
    return code;
}

bool sqlite_settle(struct sql_connection *base, bool vacuum, struct error *err)
{
    struct sqlite_connection *connection = (struct sqlite_connection *)base;
    int code = 0;

    if (vacuum && !execute(connection->db, "VACUUM", err))
        return error_context(err, "could not vacuum");
    const int64_t until = clock_elapsed_ms() + MIN(connection->timeout_ms, CHECKPOINT_PATIENCE_MS);
    while ((code = try_checkpoint(connection)) == SQLITE_BUSY) {
        if (clock_elapsed_ms() >= until)
            return error_set(err, ERROR_BUSY,
                             "a reader keeps the write-ahead log (WAL) from being truncated, so "
                             "erased bytes are still in the files");
        if (!stop_sleep(CHECKPOINT_PAUSE_MS, err))
            return false;
    }
    return code == SQLITE_OK || run_error(connection->db, err)
           || error_context(err, "could not empty the write-ahead log (WAL) of erased bytes");
}
