/* The {"sql": ...} values of a `set`: whether they compile, whom they make heir, and whether a
 * scrub comes to rest. */
#include "adapters/sql/answer.h"
#include "adapters/sql/order.h"
#include "adapters/sql/rows.h"
#include "base/text.h"

#include <string.h>

enum { TRIED_ROWS = 1000 };

bool sql_expression_error(const struct sql_store *store, const char *place, struct error *err)
{
    if (err->kind != ERROR_PERMANENT || strstr(err->message, "permission denied"))
        return false;
    err->kind = ERROR_CATALOG;
    return error_context(err, "%s: %s.sql", store->base.config->catalog->path, place);
}

/* In a condition, because a query's result would let an aggregate pass. */
bool sql_try_expressions(struct sql_store *store, const struct table_target *target,
                         struct arena *arena, struct error *err)
{
    struct sql_builder sql = {.dialect = store->database.dialect, .arena = arena};
    struct sql_rows rows;

    for (size_t i = 0; i < target->target->assignment_count; i++) {
        const struct column_change *change = &target->changes[i];

        if (!change->expression
            || sql_query(&sql, store->database.connection,
                         sql_format(&sql, "SELECT 1 FROM %s WHERE %s IS NULL LIMIT 0",
                                    sql_table(&sql, target->table), sql_change_value(&sql, change)),
                         &rows, err))
            continue;
        return sql_expression_error(store,
                                    sql_format(&sql, "%s.set.%s", target->target->settings.place,
                                               target->target->assignments[i].column),
                                    err);
    }
    return true;
}

static bool report_heirs_of(struct sql_scope *scope, struct row_facts facts,
                            const struct column_change *change, struct row_visitor visitor,
                            struct error *err)
{
    struct sql_builder *sql = &scope->sql;
    struct sql_connection *connection = scope->store->database.connection;
    const struct table_target *target = facts.through;
    struct sql_capture *capture = sql_capture_of(scope, target);
    const struct sql_term owner = sql_matched_term(scope, target);
    const struct sql_test deleted =
        sql_rows_in(scope, target->table, table_target_deletes, sql_planned);
    const struct sql_test updated = sql_and(sql, sql_planned(scope, target), sql_not(sql, deleted));
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    sql_output_stored(sql, &outputs, owner.text);
    const struct sql_term heir =
        sql_term_over(sql, facts.heir.target, sql_change_value(sql, change));
    sql_output_stored(sql, &outputs, heir.text);
    const struct sql_statement query =
        sql_finish(sql, sql_format(sql, "SELECT DISTINCT %s %s", outputs.text,
                                   sql_from(scope, target->table, updated)));
    if (!connection->operations->query(connection, &query, sql->arena, &rows, err))
        return sql_read_error(target->target, err);
    for (size_t i = 0; i < rows.count; i++) {
        const struct value *row = sql_row(&rows, i);

        if (!sql_owner(scope, target, sql_read(sql, owner.column, row[0]), &facts.subject, err))
            return false;
        const struct values keys = sql_term_keys(facts.heir.target->target,
                                                 sql_read(sql, heir.column, row[1]), sql->arena);
        facts.heir.value = keys.count ? keys.items[0] : (struct value){0};
        facts.heir.covered = row[1].type != VALUE_NULL || facts.heir.target->target->path;
        visitor.visit(visitor.context, &facts);
    }
    const struct sql_statement check = sql_same_answer(sql, query, &rows);
    *ARENA_PUSH(sql->arena, capture->heirs, capture->heir_count) = check;
    sql_add_check(scope, target->table, check);
    return true;
}

bool sql_report_heirs(struct sql_scope *scope, const struct table_target *target,
                      struct row_visitor visitor, struct error *err)
{
    for (size_t i = 0; sql_capture_of(scope, target)->rows && i < target->change_count; i++) {
        const struct row_facts facts = {
            .relation = ROW_INHERITED,
            .table = target->table,
            .through = target,
            .heir.target = table_target_heir(scope->targets, target, &target->changes[i])};

        if (facts.heir.target && !report_heirs_of(scope, facts, &target->changes[i], visitor, err))
            return false;
    }
    return true;
}

/* One statement sees one time, so a clock shows only in the text. Its own column may hold it back,
 * as in coalesce(deleted_at, now()). */
static bool follows_the_clock(const struct column_change *change)
{
    static const char *const clocks[] = {
        "now",          "current_timestamp",     "current_date",
        "current_time", "localtimestamp",        "localtime",
        "unixepoch",    "transaction_timestamp", "statement_timestamp"};

    for (size_t i = 0; i < LENGTH(clocks); i++)
        if (text_mentions(change->expression, clocks[i]))
            return !text_mentions(change->expression, change->column->name);
    return false;
}

/* The columns that the expressions use, as the scrub would leave them. */
static const char *scrubbed_columns(struct sql_store *store, struct sql_builder *sql,
                                    const struct table_target *target)
{
    const struct table *table = target->table;
    const struct column **key = NULL;
    const char *columns = NULL;

    if (sql_row_key(&store->database, table, sql->arena, &key) && table->locator == LOCATOR_ROWID)
        columns = sql_format(sql, "%s AS %s", sql_column(sql, table, key[0]),
                             sql_name(sql, key[0]->name));
    for (const struct column *column = table->columns;
         column < table->columns + table->column_count; column++) {
        const char *value = NULL;

        for (const struct column_change *change = target->changes;
             change < target->changes + target->change_count; change++)
            if (change->column == column)
                value = sql->dialect->typed(sql, sql_change_value(sql, change), column);
            else if (!value && text_mentions(change->expression, column->name))
                value = sql_column(sql, table, column);
        if (value)
            columns = sql_join(sql, columns, ", ",
                               sql_format(sql, "%s AS %s", value, sql_name(sql, column->name)));
    }
    return columns;
}

bool sql_try_scrub(struct store *base, const struct target *target, const char **column,
                   struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    const struct table_target *found = &store->targets.items[target->index];
    SCOPED(arena) arena = {0};
    struct sql_builder sql = {.dialect = store->database.dialect, .arena = &arena};
    struct sql_rows rows = {0};

    *column = NULL;
    for (size_t i = 0; !*column && i < found->change_count; i++) {
        const struct column_change *change = &found->changes[i];

        if (!change->expression)
            continue;
        const char *text = sql_format(
            &sql, "SELECT 1 FROM (SELECT %s FROM %s WHERE %s LIMIT %d) AS %s WHERE %s LIMIT 1",
            scrubbed_columns(store, &sql, found), sql_table(&sql, found->table),
            sql_text(sql_and(&sql, sql_has_term(&sql, found), sql_where(&sql, target->where))),
            TRIED_ROWS, sql_name(&sql, found->table->name),
            sql_text(sql_change_differs(&sql, found->table, change)));
        if (!sql_query(&sql, store->database.connection, text, &rows, err))
            return sql_read_error(target, err);
        if (rows.count || follows_the_clock(change))
            *column = change->column->name;
    }
    return true;
}
