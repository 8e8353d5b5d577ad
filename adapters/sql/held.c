/* The rows of subjects under a legal hold: those that an erasure of theirs would match. The core
 * reads a row's own keys itself, so only parents and side effects need queries. */
#include "adapters/sql/rows.h"

#include "adapters/sql/answer.h"

static bool needs_queries(const struct sql_scope *scope)
{
    FOR_EACH_TARGET (target, scope->targets)
        if (!target_has_keys(target->target))
            return true;
    return scope->store->access != ACCESS_READ && sql_has_side_effects(scope->store);
}

bool sql_find_held(struct sql_scope *scope, struct error *err)
{
    if (!scope->batch->held || !needs_queries(scope))
        return true;
    struct sql_scope held = sql_scope_in(scope, scope->sql.arena);
    held.batch = scope->batch->held;
    held.captures = ARENA_NEW(scope->sql.arena, struct sql_capture, scope->targets->count);
    scope->held = held.captures;
    return sql_settle_values(&held, &(struct plan){0}, err);
}

/* It is written with the scope's own builder, whose statement it will be part of. */
static struct sql_test held_rows(struct sql_scope *scope, const struct table *table, bool by_key)
{
    struct sql_builder *sql = &scope->sql;
    struct sql_capture *own = scope->captures;
    struct sql_test rows = SQL_NO_ROWS;

    scope->captures = scope->held;
    FOR_EACH_TARGET (target, scope->targets)
        if (scope->held && target->table == table && sql_has_values(scope, target)
            && (by_key || !target_has_keys(target->target)))
            rows = sql_or(
                sql, rows,
                sql_and(sql, sql_has_value(scope, target), sql_where(sql, target->target->where)));
    scope->captures = own;
    return rows;
}

struct sql_test sql_hanging_from_held(struct sql_scope *scope, const struct table *table)
{
    return held_rows(scope, table, false);
}

/* An engine that takes a batch whole cannot hand one statement's answer to another, so there both
 * must equal the plan's. */
static bool watch_table(struct sql_scope *scope, const struct table_target *first,
                        struct error *err)
{
    struct sql_builder *sql = &scope->sql;
    const struct table *table = first->table;
    const struct sql_test rows = held_rows(scope, table, true);
    struct sql_outputs outputs = {0};
    struct sql_rows answer;

    if (!rows.text)
        return true;
    for (size_t i = 0; i < table->column_count; i++)
        sql_output_stored(sql, &outputs, sql_column(sql, table, &table->columns[i]));
    struct sql_statement query = sql_finish(
        sql, sql_format(sql, "SELECT %s%s %s", sql->dialect->sends_batch_whole ? "DISTINCT " : "",
                        outputs.text, sql_from(scope, table, rows)));
    if (sql->dialect->sends_batch_whole) {
        if (!sql_query_table(scope, table, &query, sql->arena, &answer, err))
            return sql_read_error(first->target, err);
        query = sql_same_answer(sql, query, &answer);
        sql_add_check(scope, table, query);
    } else {
        query.expect = SQL_EXPECT_ANSWER;
        query.noted = ARENA_NEW(sql->arena, struct sql_digest, 1);
    }
    *ARENA_PUSH(sql->arena, scope->unchanged, scope->unchanged_count) =
        (struct sql_check){.statement = query, .table = table};
    return true;
}

bool sql_watch_held(struct sql_scope *scope, struct error *err)
{
    FOR_EACH_TARGET (target, scope->targets) {
        bool exposed = false;

        if (scope->held && sql_leads_table(scope, target)
            && (!sql_is_exposed(scope, target, SQL_ANY_CHANGE, &exposed, err)
                || (exposed && !watch_table(scope, target, err))))
            return false;
    }
    return true;
}
