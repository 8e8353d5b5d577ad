/* Without an index, a statement reads the whole table, and a smaller batch would only do so more
 * often. The plan has read the same tables for the same values, so it tells what that takes. */
#include "adapters/sql/script.h"

static bool lacks_index(const struct sql_scope *scope, const struct table *table)
{
    FOR_EACH_TARGET (target, scope->targets)
        if (target->table == table && !table->view && sql_has_values(scope, target)
            && !sql_capture_of(scope, target)->cut
            && (!target->column->indexed || target->target->path))
            return true;
    return false;
}

bool sql_query_to_the_end(struct sql_connection *connection, const struct sql_statement *statement,
                          struct arena *arena, struct sql_rows *rows, struct error *err)
{
    struct lock_time *time = connection->lock_time;
    const int64_t limit_ms = time->limit_ms;

    time->limit_ms = 0;
    const bool ok = connection->operations->query(connection, statement, arena, rows, err);
    time->limit_ms = limit_ms;
    return ok;
}

bool sql_query_table(struct sql_scope *scope, const struct table *table,
                     const struct sql_statement *statement, struct arena *arena,
                     struct sql_rows *rows, struct error *err)
{
    struct sql_connection *connection = scope->store->database.connection;

    if (!sql_lock_time(connection) || !lacks_index(scope, table))
        return connection->operations->query(connection, statement, arena, rows, err);
    const bool ok = sql_query_to_the_end(connection, statement, arena, rows, err);
    FOR_EACH_TARGET (target, scope->targets) {
        struct sql_capture *capture = sql_capture_of(scope, target);

        if (target->table == table)
            capture->scan_ms = MAX(capture->scan_ms, connection->query_ms);
    }
    return ok;
}

/* Past the checks, about half of the statements find pinned rows by their names. */
static int64_t scan_ms(const struct sql_script *script, size_t index)
{
    int64_t ms = 0;

    FOR_EACH_TARGET (target, script->scope->targets) {
        const struct sql_capture *capture = sql_capture_of(script->scope, target);
        const bool pinned = capture->pinned && index >= script->batch.checks;

        if (target->table == script->labels[index].table)
            ms = MAX(ms, pinned ? capture->scan_ms / 2 : capture->scan_ms);
    }
    return ms;
}

void sql_allow_for_scans(const struct sql_script *script)
{
    struct lock_time *time = sql_lock_time(script->scope->store->database.connection);
    int64_t ms = 0;

    if (!time)
        return;
    for (size_t i = 0; i < script->batch.count; i++)
        ms += scan_ms(script, i);
    FOR_EACH_TARGET (target, script->scope->targets)
        ms += sql_capture_of(script->scope, target)->waiting_ms;
    /* A statement that changes rows takes longer over them than one that counts. */
    time->scan_ms = ms * 3 / 2;
    if (time->limit_ms)
        time->limit_ms = MAX(time->limit_ms, 2 * time->scan_ms);
}
