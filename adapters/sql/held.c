/* The rows of subjects under a legal hold: those that an erasure of theirs would match. The core
 * judges the rows that a plan reports. Wherever else the batch could change one, it watches: it
 * reads them before and after its changes, and they must be the same. */
#include "adapters/sql/reach.h"

#include "adapters/sql/answer.h"
#include "adapters/sql/truth.h"

/* A `description`: for each of a store's tables, where its held rows are found. */
struct held_table {
    const char *schema;
    const char *name;
    struct sql_statement source;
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

/* The end of a query, from its FROM on. Its text is NULL if there can be no such rows. */
static struct sql_statement source_of(struct sql_scope *scope, const struct table *table,
                                      struct sql_test rows)
{
    return sql_finish(&scope->sql, rows.text ? sql_from(scope, table, rows) : NULL);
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
                                    source_of(&scope, table, held_rows(&scope, table, true))};
    }
    return true;
}

/* Of a truth's or a lookup's table, the role may have been granted only some columns. */
static bool list_columns(struct sql_scope *scope, const struct table *table,
                         struct sql_outputs *outputs, struct error *err)
{
    struct sql_builder *sql = &scope->sql;
    const char *readable = sql->dialect->readable_columns;
    struct sql_rows names = {.count = table->column_count};

    if (readable) {
        sql_parameter(sql, value_text(sql_table(sql, table)));
        if (!sql_query(sql, scope->store->database.connection, readable, &names, err))
            return false;
    }
    for (size_t i = 0; i < names.count; i++) {
        const struct column *column =
            readable ? schema_column(scope->targets->schema, table, value_as_text(names.cells[i]))
                     : &table->columns[i];

        if (column)
            sql_output_stored(sql, outputs, sql_column(sql, table, column));
    }
    return true;
}

/* An engine that takes a batch whole cannot hand one statement's answer to another, so there both
 * must equal the plan's. */
static bool watch(struct sql_scope *scope, const struct table *table, struct sql_statement query,
                  struct error *err)
{
    struct sql_builder *sql = &scope->sql;
    struct sql_outputs outputs = {0};
    struct sql_rows answer;

    if (!query.text)
        return true;
    if (!list_columns(scope, table, &outputs, err))
        return false;
    query.text =
        sql_format(sql, "SELECT %s%s %s", sql->dialect->sends_batch_whole ? "DISTINCT " : "",
                   outputs.text, query.text);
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
                   && watch(scope, table, source_of(scope, table, held_rows(scope, table, true)),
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
                || (needed && !watch(scope, table, held->source, err))))
            return false;
    }
    return true;
}

static bool watch_accounts(struct sql_scope *scope, const struct sql_reach *reach, size_t kind,
                           struct error *err)
{
    const struct sql_source *truth = &scope->store->truths[kind];
    bool judged = false;
    bool needed = false;

    FOR_EACH_TARGET (target, scope->targets)
        judged |= target->table == truth->table && target->accounts && target->accounts[kind];
    if (!needs_watching(scope, reach, truth->table, judged, &needed, err))
        return false;
    if (!needed)
        return true;
    const struct sql_test rows = sql_truth_rows(&scope->sql, truth, scope->batch->held, kind);
    return watch(scope, truth->table, source_of(scope, truth->table, rows), err);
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
