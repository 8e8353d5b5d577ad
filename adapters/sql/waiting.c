/* The rows that a piece leaves for later are found again only through their parents, which a
 * trigger or an `after` statement could remove or give away. So where there are such, a piece
 * counts all of the subject's other parent rows, and must leave as many. */
#include "adapters/sql/rows.h"

#include <inttypes.h>

/* The same captures without their windows. */
static struct sql_capture *widened(const struct sql_scope *scope)
{
    struct sql_scope whole = *scope;

    whole.captures = ARENA_NEW(scope->sql.arena, struct sql_capture, scope->targets->count);
    for (size_t i = 0; i < scope->targets->count; i++) {
        whole.captures[i] = scope->captures[i];
        whole.captures[i].cut = false;
    }
    sql_join_parents(&whole);
    return whole.captures;
}

static struct sql_test all_parents(struct sql_scope *scope, const struct table_target *child)
{
    struct sql_capture *narrow = scope->captures;

    scope->captures = widened(scope);
    const struct sql_test rows = sql_followed_parents(scope, child);
    scope->captures = narrow;
    return rows;
}

static bool leads_siblings(const struct sql_scope *scope, const struct table_target *child)
{
    for (const struct table_target *earlier = scope->targets->items; earlier < child; earlier++)
        if (earlier->via_table == child->via_table && earlier->target->kind == child->target->kind
            && table_target_changes(earlier))
            return false;
    return child->via_table && table_target_changes(child);
}

bool sql_count_waiting(struct sql_scope *scope, struct error *err)
{
    struct sql_connection *connection = scope->store->database.connection;
    struct sql_builder *sql = &scope->sql;

    FOR_EACH_TARGET (child, scope->targets) {
        struct sql_rows rows;

        if (!sql_has_side_effects(scope->store) || !leads_siblings(scope, child))
            continue;
        const struct sql_test parents = all_parents(scope, child);
        if (!parents.text)
            continue;
        const struct sql_test going =
            sql_rows_in(scope, child->via_table, table_target_changes, sql_matched);
        const struct sql_statement count =
            sql_finish(sql, sql_format(sql, "SELECT count(*) %s",
                                       sql_from(scope, child->via_table,
                                                sql_and(sql, parents, sql_not(sql, going)))));
        if (!sql_query_to_the_end(connection, &count, sql->arena, &rows, err))
            return sql_read_error(child->target, err);
        sql_capture_of(scope, child)->waiting_ms = connection->query_ms;
        sql_capture_of(scope, child)->waiting_parents = value_as_integer(rows.cells[0]);
    }
    return true;
}

struct sql_test sql_lost_waiting(struct sql_scope *scope, const struct table_target *child)
{
    const int64_t least = sql_capture_of(scope, child)->waiting_parents;

    if (!least)
        return SQL_NO_ROWS;
    return sql_test(&scope->sql, "(SELECT count(*) %s) < %" PRId64,
                    sql_from(scope, child->via_table, all_parents(scope, child)), least);
}
