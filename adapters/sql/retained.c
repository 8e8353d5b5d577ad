/* A trigger or an `after` statement could take anyone's retained rows, not only the batch's. That
 * shows only in a count of the whole table, which is made where something could write to it. */
#include "adapters/sql/rows.h"

#include "adapters/sql/order.h"

#include <inttypes.h>

enum { MOST_CASCADES = 3 };

/* Whether code names the table, or one whose deletes cascade into it. */
static bool is_exposed(struct sql_job *job, const struct table_target *target,
                       const struct table *table, int cascades, bool *exposed, struct error *err)
{
    const cJSON *after = json_member(job->batch->config->settings.json, "after");
    struct sql_rows rows = {0};

    for (const cJSON *item = after->child; item; item = item->next)
        *exposed |= sql_mentions(item->valuestring, table->name);
    if (*exposed)
        return true;
    sql_parameter(&job->draft, value_text(table->name));
    if (!sql_ask(job, target, job->draft.dialect->deleting_code, &rows, err))
        return false;
    *exposed = rows.count > 0;
    for (size_t i = 0; cascades < MOST_CASCADES && i < table->foreign_key_count; i++) {
        const struct foreign_key *key = &table->foreign_keys[i];

        if (key->parent && key->parent != table && key->on_delete == REACTION_CASCADE
            && !is_exposed(job, target, key->parent, cascades + 1, exposed, err))
            return false;
    }
    return true;
}

/* Rows that the application adds meanwhile must not hide a loss. */
static struct sql_test counted_rows(struct sql_job *job, const struct table_target *target)
{
    const struct value newest = sql_capture_of(job, target)->whole_table.newest;

    if (newest.type == VALUE_NULL)
        return SQL_ALL_ROWS;
    return sql_test(&job->draft, "%s <= %s",
                    sql_column(&job->draft, target->table, sql_row_name(job, target->table).lead),
                    job->draft.dialect->value(&job->draft, newest));
}

static struct sql_test covered_rows(struct sql_job *job, const struct table_target *target)
{
    struct sql_draft *draft = &job->draft;

    return sql_and(
        draft, sql_test(draft, "%s IS NOT NULL", sql_column(draft, target->table, target->column)),
        sql_where(draft, target->target->where));
}

static struct sql_test fewer(struct sql_job *job, const struct table_target *target,
                             struct sql_test rows, int64_t least)
{
    return sql_test(
        &job->draft, "(SELECT count(*) %s) < %" PRId64,
        sql_from(job, target->table, sql_and(&job->draft, counted_rows(job, target), rows)), least);
}

/* Either count alone may fall with no harm done: the `where` may read what the batch changes, and
 * rows that are not retained may go. */
static struct sql_test has_shrunk(struct sql_job *job, const struct table_target *target,
                                  int64_t deleted)
{
    const struct sql_table_count count = sql_capture_of(job, target)->whole_table;

    return sql_and(&job->draft, fewer(job, target, SQL_ALL_ROWS, count.rows - deleted),
                   fewer(job, target, covered_rows(job, target), count.covered));
}

bool sql_count_retained(struct sql_job *job, const struct table_target *target, struct error *err)
{
    struct sql_draft *draft = &job->draft;
    const struct column *lead = sql_row_name(job, target->table).lead;
    struct sql_table_count *count = &sql_capture_of(job, target)->whole_table;
    struct sql_outputs outputs = {0};
    struct sql_rows rows;
    bool exposed = false;

    if (!draft->dialect->deleting_code || job->store->access == ACCESS_READ
        || !sql_has_side_effects(job->store))
        return true;
    if (!is_exposed(job, target, target->table, 0, &exposed, err))
        return false;
    if (!exposed)
        return true;
    sql_output(draft, &outputs, "count(*)");
    sql_output(
        draft, &outputs,
        sql_format(draft, "count(CASE WHEN %s THEN 1 END)", sql_text(covered_rows(job, target))));
    if (lead && lead->holds == COLUMN_INTEGER)
        sql_output_stored(draft, &outputs,
                          sql_format(draft, "max(%s)", sql_column(draft, target->table, lead)));
    if (!sql_ask(
            job, target,
            sql_format(draft, "SELECT %s FROM %s", outputs.text, sql_table(draft, target->table)),
            &rows, err))
        return false;
    count->rows = value_as_integer(rows.cells[0]);
    count->covered = value_as_integer(rows.cells[1]);
    count->newest = rows.width > 2 ? sql_read(draft, lead, rows.cells[2]) : (struct value){0};
    struct sql_statement check = sql_finish(
        draft, sql_format(draft, "SELECT 1 WHERE %s", sql_text(has_shrunk(job, target, 0))));
    check.expect = SQL_EXPECT_NO_ROW;
    sql_add_check(job, target->table, check);
    return true;
}

struct sql_test sql_lost_retained(struct sql_job *job, const struct table_target *target)
{
    int64_t deleted = 0;

    if (!sql_capture_of(job, target)->whole_table.covered)
        return SQL_NO_ROWS;
    FOR_EACH_TARGET (other, job->targets)
        if (other->table == target->table && table_target_deletes(other))
            deleted += sql_capture_of(job, other)->rows;
    return has_shrunk(job, target, deleted);
}
