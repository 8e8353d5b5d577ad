/* A trigger or an `after` statement could take anyone's retained rows, not only the batch's. That
 * shows only in a count of the whole table, which is made where something could write to it. */
#include "adapters/sql/rows.h"

#include "adapters/sql/order.h"
#include "base/text.h"

#include <inttypes.h>

enum { MOST_CASCADES = 3 };

/* A key other than the primary one may be updated, and its references with it. */
static bool passes_on(const struct schema *schema, const struct foreign_key *key,
                      enum sql_harm harm)
{
    if (harm == SQL_LOSS)
        return key->on_delete == REACTION_CASCADE;
    const struct column *column = schema_column(schema, key->parent, key->parent_columns[0]);
    return key->on_delete != REACTION_REFUSE || (column && !column->primary);
}

static bool is_exposed(struct sql_scope *scope, const struct table *table, enum sql_harm harm,
                       int cascades, bool *exposed, struct error *err)
{
    const cJSON *after = json_member(scope->batch->config->settings.json, "after");
    const struct schema *schema = scope->targets->schema;
    struct sql_rows rows = {0};

    FOR_EACH_JSON (item, after)
        for (const struct table *kin = schema->tables; kin < schema->tables + schema->table_count;
             kin++)
            *exposed |= schema_related(kin, table) && text_mentions(item->valuestring, kin->name);
    if (*exposed)
        return true;
    sql_parameter(&scope->sql, value_text(table->name));
    sql_parameter(&scope->sql, value_text(harm == SQL_ANY_CHANGE ? "updates" : ""));
    if (!sql_query(&scope->sql, scope->store->database.connection,
                   scope->sql.dialect->deleting_code, &rows, err))
        return error_context(err, "could not read the triggers");
    *exposed = rows.count > 0;
    for (size_t i = 0; cascades < MOST_CASCADES && i < table->foreign_key_count; i++) {
        const struct foreign_key *key = &table->foreign_keys[i];

        if (key->parent && key->parent != table && passes_on(schema, key, harm)
            && !is_exposed(scope, key->parent, harm, cascades + 1, exposed, err))
            return false;
    }
    return true;
}

bool sql_is_exposed(struct sql_scope *scope, const struct table *table, enum sql_harm harm,
                    bool *exposed, struct error *err)
{
    *exposed = false;
    return !scope->sql.dialect->deleting_code || scope->store->access == ACCESS_READ
           || !sql_has_side_effects(scope->store)
           || is_exposed(scope, table, harm, 0, exposed, err);
}

/* Rows that the application adds meanwhile must not hide a loss. */
static struct sql_test counted_rows(struct sql_scope *scope, const struct table_target *target)
{
    const struct value newest = sql_capture_of(scope, target)->whole_table.newest;

    if (newest.type == VALUE_NULL)
        return SQL_ALL_ROWS;
    return sql_test(&scope->sql, "%s <= %s",
                    sql_column(&scope->sql, target->table, sql_row_name(scope, target->table).lead),
                    scope->sql.dialect->value(&scope->sql, newest));
}

static struct sql_test covered_rows(struct sql_scope *scope, const struct table_target *target)
{
    struct sql_builder *sql = &scope->sql;

    return sql_and(sql, sql_has_term(sql, target), sql_where(sql, target->target->where));
}

static struct sql_test fewer(struct sql_scope *scope, const struct table_target *target,
                             struct sql_test rows, int64_t least)
{
    return sql_test(
        &scope->sql, "(SELECT count(*) %s) < %" PRId64,
        sql_from(scope, target->table, sql_and(&scope->sql, counted_rows(scope, target), rows)),
        least);
}

/* Either count alone may fall with no harm done: the `where` may read what the batch changes, and
 * rows that are not retained may go. */
static struct sql_test has_shrunk(struct sql_scope *scope, const struct table_target *target,
                                  int64_t deleted)
{
    const struct sql_table_count count = sql_capture_of(scope, target)->whole_table;

    return sql_and(&scope->sql, fewer(scope, target, SQL_ALL_ROWS, count.rows - deleted),
                   fewer(scope, target, covered_rows(scope, target), count.covered));
}

bool sql_count_retained(struct sql_scope *scope, const struct table_target *target,
                        struct error *err)
{
    struct sql_builder *sql = &scope->sql;
    const struct column *lead = sql_row_name(scope, target->table).lead;
    struct sql_table_count *count = &sql_capture_of(scope, target)->whole_table;
    struct sql_outputs outputs = {0};
    struct sql_rows rows;
    bool exposed = false;

    if (!sql_is_exposed(scope, target->table, SQL_LOSS, &exposed, err))
        return false;
    if (!exposed)
        return true;
    sql_output(sql, &outputs, "count(*)");
    sql_output(
        sql, &outputs,
        sql_format(sql, "count(CASE WHEN %s THEN 1 END)", sql_text(covered_rows(scope, target))));
    if (lead && lead->holds == COLUMN_INTEGER)
        sql_output_stored(sql, &outputs,
                          sql_format(sql, "max(%s)", sql_column(sql, target->table, lead)));
    if (!sql_ask(scope, target,
                 sql_format(sql, "SELECT %s FROM %s", outputs.text, sql_table(sql, target->table)),
                 &rows, err))
        return false;
    count->rows = value_as_integer(rows.cells[0]);
    count->covered = value_as_integer(rows.cells[1]);
    count->newest = rows.width > 2 ? sql_read(sql, lead, rows.cells[2]) : (struct value){0};
    struct sql_statement check = sql_finish(
        sql, sql_format(sql, "SELECT 1 WHERE %s", sql_text(has_shrunk(scope, target, 0))));
    check.expect = SQL_EXPECT_NO_ROW;
    sql_add_check(scope, target->table, check);
    return true;
}

struct sql_test sql_lost_retained(struct sql_scope *scope, const struct table_target *target)
{
    int64_t deleted = 0;

    if (!sql_capture_of(scope, target)->whole_table.covered)
        return SQL_NO_ROWS;
    FOR_EACH_TARGET (other, scope->targets)
        if (other->table == target->table && table_target_deletes(other))
            deleted += sql_capture_of(scope, other)->rows;
    return has_shrunk(scope, target, deleted);
}
