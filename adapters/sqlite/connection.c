#include "adapters/sqlite/private.h"

#include "adapters/sql/answer.h"
#include "base/clock.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static bool is_fixed_text(const char *message)
{
    static const char *const fixed[] = {"too many levels of trigger recursion",
                                        "triggers nested too deep",
                                        "malformed JSON",
                                        "integer overflow",
                                        "FOREIGN KEY constraint failed",
                                        NULL};

    return text_index(fixed, message) >= 0;
}

static bool locked(struct error *err)
{
    error_format(err, ERROR_BUSY, "database is locked");
    return error_hint(err, "Raise \"timeout\", or run when the other program has finished.");
}

/* For a statement that was running, whose own message could quote a row. */
bool sqlite_run_error(sqlite3 *db, struct error *err)
{
    const int code = sqlite3_extended_errcode(db);
    const char *cause = sqlite3_errstr(code);

    switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return locked(err);
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return error_set(err, ERROR_BUSY, "%s", cause);
    case SQLITE_READONLY:
        error_format(err, ERROR_PERMANENT, "%s", cause);
        err->denied = true;
        return error_hint(err, "This user must be able to write the file and its folder.");
    case SQLITE_TOOBIG:
        return error_set(err, ERROR_TOO_LARGE, "%s", cause);
    case SQLITE_INTERRUPT:
        error_format(err, ERROR_TOO_LARGE, "the statement timed out");
        return error_hint(err, "Raise \"timeout\", or add the indexes that \"check\" prints.");
    case SQLITE_CONSTRAINT:
        return error_set(err, ERROR_PERMANENT, "%s",
                         code == SQLITE_CONSTRAINT_TRIGGER && !is_fixed_text(sqlite3_errmsg(db))
                             ? "a trigger refused it"
                             : sqlite3_errmsg(db));
    default:
        return error_set(err, ERROR_PERMANENT, "%s",
                         is_fixed_text(sqlite3_errmsg(db)) ? sqlite3_errmsg(db) : cause);
    }
}

bool sqlite_execute(sqlite3 *db, const char *text, struct error *err)
{
    return sqlite3_exec(db, text, NULL, NULL, NULL) == SQLITE_OK || sqlite_run_error(db, err);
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
            return sqlite_run_error(sqlite3_db_handle(prepared), err);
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
        return sqlite_run_error(db, err);
    const bool single = sqlite3_prepare_v2(db, rest, -1, &second, NULL) == SQLITE_OK && !second;
    sqlite3_finalize(second);
    if (!*prepared || !single)
        return error_set(err, ERROR_PERMANENT, "expected exactly one statement");
    return bind_parameters(*prepared, statement, err);
}

/* It lasts until the next step. */
static struct value read_cell(sqlite3_stmt *prepared, int column)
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
    return value_bytes(type == SQLITE_TEXT ? VALUE_TEXT : VALUE_BLOB, bytes, size);
}

static bool sink_rows(sqlite3_stmt *prepared, const struct sql_statement *statement,
                      struct arena *arena, struct sql_rows *rows, struct error *err)
{
    const int width = sqlite3_column_count(prepared);
    struct value *row = ARENA_NEW(arena, struct value, (size_t)width);
    int code = 0;

    *rows = (struct sql_rows){0};
    while ((code = sqlite3_step(prepared)) == SQLITE_ROW) {
        for (int column = 0; column < width; column++)
            row[column] = read_cell(prepared, column);
        if (!sql_sink_row(statement, row, rows))
            return error_set(err, ERROR_PERMANENT, "its rows were refused");
    }
    return code == SQLITE_DONE || sqlite_run_error(sqlite3_db_handle(prepared), err);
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
            const struct value cell = value_copy(arena, read_cell(prepared, column));

            buffer_add(&cells, &cell, sizeof cell);
        }
    }
    for (int column = 0; column < width; column++)
        names[column] = arena_string(arena, sqlite3_column_name(prepared, column));
    struct value *kept = ARENA_NEW(arena, struct value, count * (size_t)width);
    memcpy(kept, buffer_text(&cells), cells.size);
    buffer_free(&cells);
    *rows = (struct sql_rows){count, (size_t)width, kept, .names = names};
    return code == SQLITE_DONE || sqlite_run_error(sqlite3_db_handle(prepared), err);
}

/* Whether a statement that was running might have fared better with other rows. */
static bool blames_rows(sqlite3 *db)
{
    const int code = sqlite3_errcode(db) & 0xff;

    return code == SQLITE_CONSTRAINT || code == SQLITE_INTERRUPT || code == SQLITE_TOOBIG
           || code == SQLITE_MISMATCH || code == SQLITE_ERROR;
}

static bool run(struct sqlite_connection *connection, const struct sql_statement *statement,
                struct arena *arena, struct sql_rows *rows, struct error *err)
{
    sqlite3_stmt *prepared = NULL;

    connection->deadline = clock_worked_ms() + connection->timeout_ms;
    connection->base.too_long = false;
    const bool runs = prepare(connection->db, statement, &prepared, err);
    const bool ok = runs
                    && (sql_has_sink(statement) ? sink_rows(prepared, statement, arena, rows, err)
                                                : read_rows(prepared, arena, rows, err));
    connection->deadline = 0;
    connection->base.blames_rows = runs && !ok && blames_rows(connection->db);
    if (connection->batch && connection->base.blames_rows)
        connection->batch->setback = SETBACK_SUBJECT;
    sqlite3_finalize(prepared);
    return ok || (connection->base.too_long && sql_too_long(&connection->base, err));
}

static bool query(struct sql_connection *base, const struct sql_statement *statement,
                  struct arena *arena, struct sql_rows *rows, struct error *err)
{
    struct sqlite_connection *connection = (struct sqlite_connection *)base;

    if (!sqlite_open_file(connection, err))
        return false;
    sqlite_hold_for_reading(connection);
    const int64_t start = clock_worked_ms();
    const bool ok = run(connection, statement, arena, rows, err);
    base->query_ms = clock_worked_ms() - start;
    sqlite_hold_end(connection);
    return ok;
}

static bool run_statement(struct sqlite_connection *connection, struct sql_statement *statement,
                          struct error *err)
{
    sqlite3 *db = connection->db;
    const int64_t before = sqlite3_total_changes64(db);
    struct arena arena = {0};
    struct sql_rows rows;
    const bool ok = run(connection, statement, &arena, &rows, err);

    statement->changes = sqlite3_total_changes64(db) == before ? 0 : sqlite3_changes64(db);
    connection->batch->unexpected = ok && !sql_as_expected(statement, &rows);
    arena_free(&arena);
    if (!ok)
        return false;
    return !connection->batch->unexpected
           || error_set(err, ERROR_PERMANENT, "the database was not as expected");
}

/* The file may be replaced during the wait for its lock. */
static bool begin(struct sqlite_connection *connection, struct error *err)
{
    sqlite_end_pause(connection);
    do {
        if (!sqlite_open_file(connection, err) || !sqlite_hold_prepare(connection, err)
            || !sqlite_execute(connection->db, "BEGIN IMMEDIATE", err))
            return false;
    } while (sqlite_file_is_replaced(connection));
    sqlite_hold_for_writing(connection);
    return true;
}

static enum erase_outcome commit(struct sqlite_connection *connection, struct error *err)
{
    if (sqlite_execute(connection->db, "COMMIT", err))
        return sqlite_make_up_sync(connection, err) ? ERASE_DONE : ERASE_UNKNOWN;
    if (blames_rows(connection->db))
        connection->batch->setback = SETBACK_SUBJECT;
    return (sqlite3_errcode(connection->db) & 0xff) == SQLITE_IOERR ? ERASE_UNKNOWN
                                                                    : ERASE_NOT_DONE;
}

static bool atomic_batch(struct sql_connection *base, struct sql_batch *batch, struct error *err)
{
    struct sqlite_connection *connection = (struct sqlite_connection *)base;
    struct error aged;

    batch->unexpected = false;
    batch->setback = SETBACK_STORE;
    batch->failed = batch->count;
    base->too_long = false;
    connection->batch = batch;
    const bool begun = begin(connection, err);
    bool ok = begun && freshness_holds(batch->freshness, err);
    for (size_t i = 0; ok && i < batch->count; i++) {
        ok = (!sqlite_hold_is_over(connection) || sql_too_long(base, err))
             && run_statement(connection, &batch->statements[i], err);
        if (!ok)
            batch->failed = i;
    }
    ok = ok && freshness_holds(batch->freshness, err);
    batch->outcome = ok ? commit(connection, err) : ERASE_NOT_DONE;
    connection->batch = NULL;
    if (connection->db && !sqlite3_get_autocommit(connection->db))
        sqlite3_exec(connection->db, "ROLLBACK", NULL, NULL, NULL);
    if (begun && batch->outcome == ERASE_NOT_DONE && !batch->unexpected) {
        if (connection->hold.yields)
            locked(err);
        if (connection->hold.yields || !freshness_holds(batch->freshness, &aged))
            batch->setback = SETBACK_WAITED;
        else if (base->too_long)
            batch->setback = SETBACK_SIZE;
    }
    sqlite_hold_end(connection);
    sqlite_checkpoint_bound_log(connection);
    return batch->outcome == ERASE_DONE;
}

static void close_connection(struct sql_connection *base)
{
    struct sqlite_connection *connection = (struct sqlite_connection *)base;

    sqlite_checkpoint_finish(connection);
    pthread_mutex_destroy(&connection->checkpoints.mutex);
    sqlite3_close(connection->db);
    free(base);
}

static const struct sql_operations operations = {.query = query,
                                                 .atomic_batch = atomic_batch,
                                                 .await_turn = sqlite_await_turn,
                                                 .close = close_connection};

static bool connect_file(const struct settings *settings, enum access access, bool needs_locks,
                         struct sql_connection **result, struct error *err)
{
    struct sqlite_connection *connection = memory_zeroed(1, sizeof *connection);
    const char *path = settings_text(settings, "path");

    pthread_mutex_init(&connection->checkpoints.mutex, NULL);
    connection->path = path;
    connection->access = access;
    connection->needs_locks = needs_locks;
    connection->base.operations = &operations;
    connection->timeout_ms = settings_ms(settings, "timeout");
    if (!sqlite_open_file(connection, err)) {
        close_connection(&connection->base);
        return false;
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
