/* The rows of subjects under a legal hold: those that an erasure of theirs would match. The core
 * judges the rows that a plan reports. Wherever else the batch could change one, it watches: it
 * reads them before and after its changes, and they must be the same. */
#include "adapters/sql/reach.h"

#include "adapters/sql/answer.h"
#include "adapters/sql/truth.h"

/* A `description`: for each of a store's tables, the query for its held rows. */
struct held_table {
    const char *schema;
    const char *name;
    struct sql_statement query;
};

struct held_tables {
    struct held_table *items;
    size_t count;
};

static bool settle_held(struct sql_scope *scope, const struct batch *batch, struct error *err)
{
    if (scope->held)
        return true;
    struct sql_scope held = sql_scope_in(scope, scope->sql.arena);
    held.batch = batch;
    held.captures = ARENA_NEW(scope->sql.arena, struct sql_capture, scope->targets->count);
    scope->held = held.captures;
    return sql_settle_values(&held, &(struct plan){0}, err);
}

bool sql_find_held(struct sql_scope *scope, struct error *err)
{
    FOR_EACH_TARGET (target, scope->targets)
        if (scope->batch->held && !target_has_keys(target->target))
            return settle_held(scope, scope->batch->held, err);
    return true;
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

/* Its text is NULL if there can be no such rows. */
static struct sql_statement select_rows(struct sql_scope *scope, const struct table *table,
                                        struct sql_test rows)
{
    struct sql_builder *sql = &scope->sql;
    struct sql_outputs outputs = {0};

    if (!rows.text || table->view)
        return sql_finish(sql, NULL);
    for (size_t i = 0; i < table->column_count; i++)
        sql_output_stored(sql, &outputs, sql_column(sql, table, &table->columns[i]));
    return sql_finish(sql, sql_format(sql, "SELECT %s%s %s",
                                      sql->dialect->sends_batch_whole ? "DISTINCT " : "",
                                      outputs.text, sql_from(scope, table, rows)));
}

bool sql_describe_held(struct store *base, struct batch *held, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    struct arena *arena = &held->arena;
    struct held_tables *tables = ARENA_NEW(arena, struct held_tables, 1);
    struct sql_scope scope = {.sql = {.dialect = store->database.dialect, .arena = arena},
                              .store = store,
                              .targets = &store->targets};

    held->description = tables;
    if (!sql_store_refresh(store, err) || !settle_held(&scope, held, err))
        return false;
    FOR_EACH_TARGET (target, scope.targets) {
        const struct table *table = target->table;

        if (sql_leads_table(&scope, target))
            *ARENA_PUSH(arena, tables->items, tables->count) =
                (struct held_table){table->schema ? arena_string(arena, table->schema) : NULL,
                                    arena_string(arena, table->name),
                                    select_rows(&scope, table, held_rows(&scope, table, true))};
    }
    return true;
}

/* An engine that takes a batch whole cannot hand one statement's answer to another, so there both
 * must equal the plan's. */
static bool watch(struct sql_scope *scope, const struct table *table, struct sql_statement query,
                  struct error *err)
{
    struct sql_builder *sql = &scope->sql;
    struct sql_rows answer;

    if (!query.text)
        return true;
    if (sql->dialect->sends_batch_whole) {
        if (!sql_query_table(scope, table, &query, sql->arena, &answer, err))
            return error_context(err, "could not read \"%s\"", table->name);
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

/* `judged`: the core can tell from a reported row of the table whether it is held. */
static bool needs_watching(struct sql_scope *scope, const struct sql_reach *reach,
                           const struct table *table, bool judged, bool *needed, struct error *err)
{
    *needed =
        judged ? sql_reach_touches_unseen(reach, scope, table) : sql_reach_touches(reach, table);
    return *needed || sql_is_exposed(scope, table, SQL_ANY_CHANGE, needed, err);
}

static bool watch_own(struct sql_scope *scope, const struct sql_reach *reach,
                      const struct table *table, struct error *err)
{
    bool needed = false;

    return needs_watching(scope, reach, table, true, &needed, err)
           && (!needed
               || (settle_held(scope, scope->batch->held, err)
                   && watch(scope, table, select_rows(scope, table, held_rows(scope, table, true)),
                            err)));
}

static bool watch_neighbours(struct sql_scope *scope, const struct sql_reach *reach,
                             const struct held_tables *tables, struct error *err)
{
    for (const struct held_table *held = tables->items; held < tables->items + tables->count;
         held++) {
        const struct table *table = schema_table(scope->targets->schema, held->schema, held->name);
        bool needed = false;

        if (table
            && (!needs_watching(scope, reach, table, false, &needed, err)
                || (needed && !watch(scope, table, held->query, err))))
            return false;
    }
    return true;
}

/* Of the truth's table, the role may have been granted only some columns. */
static bool keep_readable(struct sql_scope *scope, struct table *table, struct error *err)
{
    struct sql_builder *sql = &scope->sql;
    const struct table whole = *table;
    struct sql_rows names;

    if (!sql->dialect->readable_columns)
        return true;
    sql_parameter(sql, value_text(sql_table(sql, table)));
    if (!sql_query(sql, scope->store->database.connection, sql->dialect->readable_columns, &names,
                   err))
        return false;
    table->columns = NULL;
    table->column_count = 0;
    for (size_t i = 0; i < names.count; i++) {
        const struct column *column =
            schema_column(scope->targets->schema, &whole, value_as_text(names.cells[i]));

        if (column)
            *ARENA_PUSH(sql->arena, table->columns, table->column_count) = *column;
    }
    return true;
}

static bool watch_accounts(struct sql_scope *scope, const struct sql_reach *reach, size_t kind,
                           struct error *err)
{
    const struct sql_source *truth = &scope->store->truths[kind];
    struct table readable = *truth->table;
    bool judged = false;
    bool needed = false;

    FOR_EACH_TARGET (target, scope->targets)
        judged |= target->table == truth->table && target->accounts && target->accounts[kind];
    if (!needs_watching(scope, reach, truth->table, judged, &needed, err))
        return false;
    return !needed
           || (keep_readable(scope, &readable, err)
               && watch(scope, truth->table,
                        select_rows(scope, &readable,
                                    sql_truth_rows(&scope->sql, truth, scope->batch->held, kind)),
                        err));
}

bool sql_watch_held(struct sql_scope *scope, struct error *err)
{
    const struct batch *held = scope->batch->held;

    if (!held || scope->store->access == ACCESS_READ)
        return true;
    SCOPED(sql_reach) reach = sql_reach_of(scope);
    FOR_EACH_TARGET (target, scope->targets)
        if (sql_leads_table(scope, target) && !watch_own(scope, &reach, target->table, err))
            return false;
    for (const struct batch *other = held->beside; other; other = other->beside)
        if (!watch_neighbours(scope, &reach, other->description, err))
            return false;
    for (size_t k = 0; k < held->config->catalog->kind_count; k++)
        if (scope->store->truths[k].table && !watch_accounts(scope, &reach, k, err))
            return false;
    return true;
}
