/* Statements that fail the transaction unless it has done just what was planned. The engines' own
 * counts of changed rows cannot tell, under cascades and triggers. */
#include "adapters/sql/script.h"

#include <inttypes.h>

static void forbid_rows(struct sql_script *script, enum sql_purpose purpose,
                        const struct table *table, struct sql_test rows)
{
    if (rows.text)
        sql_script_add(script,
                       sql_format(&script->job->draft, "SELECT 1 %s LIMIT 1",
                                  sql_from(script->job, table, rows)),
                       sql_script_remark(script, purpose, table));
}

static void forbid(struct sql_script *script, enum sql_purpose purpose, const struct table *table,
                   struct sql_test condition)
{
    if (condition.text)
        sql_script_add(script,
                       sql_format(&script->job->draft, "SELECT 1 WHERE %s", sql_text(condition)),
                       sql_script_remark(script, purpose, table));
}

static const char *counted(struct sql_job *job, const struct table *table, struct sql_test rows)
{
    return sql_format(&job->draft, "(SELECT count(*) %s)", sql_from(job, table, rows));
}

static bool changes_rows(const struct sql_job *job, const struct table_target *target)
{
    return !table_target_retains(target) && sql_capture_of(job, target)->rows;
}

/* A pinned row that is missing has either gone, with a cascade or trigger, or been updated. */
static struct sql_test has_moved(struct sql_job *job, const struct table_target *target)
{
    const struct sql_capture *capture = sql_capture_of(job, target);
    const char *pinned = counted(job, target->table, sql_pinned(job, target->table, capture->pins));

    return sql_test(&job->draft, "%s <> %" PRId64 " AND %s - %s > %" PRId64, pinned, capture->rows,
                    counted(job, target->table, sql_with_value(job, target)), pinned,
                    capture->rows_with_value - capture->rows);
}

/* Without pins, the statement would take whatever a trigger has brought into reach. */
static struct sql_test has_gained_rows(struct sql_job *job, const struct table_target *target)
{
    struct sql_draft *draft = &job->draft;
    const struct sql_test unjudged =
        sql_and(draft, sql_matched(job, target), sql_not(draft, sql_copies(job, target)));

    return sql_test(draft, "%s > %" PRId64 " AND EXISTS (SELECT 1 %s)",
                    counted(job, target->table, sql_matched(job, target)),
                    sql_capture_of(job, target)->rows_with_value,
                    sql_from(job, target->table, unjudged));
}

/* A pinned row without a key has lost it, or is another row under the same name. */
static void prove_same_owner(struct sql_script *script, const struct table_target *target)
{
    struct sql_job *job = script->job;
    struct sql_draft *draft = &job->draft;
    const struct sql_pins pins = sql_capture_of(job, target)->pins;
    const struct sql_test has_key =
        sql_test(draft, "%s IS NOT NULL", sql_column(draft, target->table, target->column));

    forbid_rows(script, SQL_PROVE_UNGIVEN, target->table,
                sql_and(draft, sql_and(draft, sql_pinned(job, target->table, pins), has_key),
                        sql_not(draft, sql_with_value(job, target))));
    forbid_rows(script, SQL_PROVE_UNMOVED, target->table,
                sql_and(draft, sql_pinned(job, target->table, pins), sql_not(draft, has_key)));
}

void sql_prove_unmoved(struct sql_script *script, const struct table *table)
{
    struct sql_job *job = script->job;
    struct sql_draft *draft = &job->draft;

    FOR_EACH_TARGET (target, job->targets) {
        const struct sql_capture *capture = sql_capture_of(job, target);

        if (target->table != table || !changes_rows(job, target))
            continue;
        if (!capture->pinned && target->target->where && table_target_deletes(target))
            forbid(script, SQL_PROVE_UNMOVED, table,
                   sql_test(draft, "%s <> %" PRId64, counted(job, table, sql_matched(job, target)),
                            capture->rows));
        else if (!capture->pinned && job->store->has_triggers)
            forbid(script, SQL_PROVE_UNGIVEN, table, has_gained_rows(job, target));
        else if (capture->pinned && sql_row_name(job, table).moves)
            forbid(script, SQL_PROVE_UNMOVED, table, has_moved(job, target));
        else if (capture->pinned && job->store->has_triggers && table_target_destroys(target))
            prove_same_owner(script, target);
    }
}

/* Where two targets give one column different values, either may stand. */
static struct sql_test differs_from_all(struct sql_job *job, const struct table *table,
                                        const struct column *column)
{
    struct sql_draft *draft = &job->draft;
    struct sql_test differs = SQL_ALL_ROWS;

    FOR_EACH_TARGET (target, job->targets)
        for (size_t i = 0; i < target->change_count; i++)
            if (target->changes[i].column == column)
                differs = sql_and(draft, differs,
                                  (struct sql_test){draft->dialect->differs(
                                      draft, sql_column(draft, table, column), column,
                                      target->changes[i].value)});
    return differs;
}

/* Planned rows that still have the value or, if anonymized, lack one of those set. */
static struct sql_test unchanged(struct sql_job *job, const struct table_target *target)
{
    struct sql_draft *draft = &job->draft;
    const struct sql_capture *capture = sql_capture_of(job, target);

    if (!capture->pinned)
        return sql_matched(job, target);
    struct sql_test kept = sql_with_value(job, target);
    for (size_t i = 0; target->target->action == ACTION_ANONYMIZE && i < target->change_count; i++)
        kept = sql_or(draft, kept, differs_from_all(job, target->table, target->changes[i].column));
    return sql_and(draft, sql_pinned(job, target->table, capture->pins), kept);
}

/* A trigger that keeps a row may also move it, or take it out of the `where`. */
static struct sql_test outnumbers_bystanders(struct sql_job *job, const struct table_target *target)
{
    const struct sql_capture *capture = sql_capture_of(job, target);

    return sql_test(&job->draft, "%s > %zu",
                    counted(job, target->table,
                            sql_and(&job->draft, sql_with_value(job, target),
                                    sql_not(&job->draft, sql_copies(job, target)))),
                    capture->bystanders.count);
}

void sql_prove_changed(struct sql_script *script, const struct table *table)
{
    struct sql_job *job = script->job;

    FOR_EACH_TARGET (target, job->targets) {
        if (target->table != table || !changes_rows(job, target)
            || !sql_capture_of(job, target)->pinned)
            continue;
        forbid_rows(script, SQL_PROVE_GONE, table, unchanged(job, target));
        if (job->store->has_triggers && sql_row_name(job, table).moves)
            forbid(script, SQL_PROVE_GONE, table, outnumbers_bystanders(job, target));
    }
}

static bool has_dependents(const struct sql_job *job, const struct table_target *target)
{
    FOR_EACH_TARGET (child, job->targets)
        if (target_follows(child->target, target->target))
            return true;
    return table_target_deletes(target)
           && schema_is_referred_to(job->targets->schema, target->table);
}

/* Any row about which the core would have something to decide is left for a further batch. */
struct sql_test sql_copies(struct sql_job *job, const struct table_target *target)
{
    struct sql_draft *draft = &job->draft;
    const struct sql_capture *capture = sql_capture_of(job, target);
    const bool reaches_others = table_target_reaches_others(job->targets, target);
    /* A row that the `where` has only come to cover is no copy, and must be known from one. */
    const bool tells_bystanders =
        capture->pinned ? !capture->bystanders.count || !sql_row_name(job, target->table).moves
                        : !target->target->where;

    if (!tells_bystanders || has_dependents(job, target))
        return SQL_NO_ROWS;
    struct sql_test needs_judging = sql_pinned(job, target->table, capture->bystanders);
    FOR_EACH_TARGET (other, job->targets) {
        const bool names_owner = reaches_others && table_target_names_owner(other, target);

        if (other->table != target->table || !(names_owner || table_target_retains(other)))
            continue;
        struct sql_test rows = sql_and(
            draft,
            sql_test(draft, "%s IS NOT NULL", sql_column(draft, other->table, other->column)),
            sql_where(draft, other->target->where));
        if (!table_target_retains(other))
            rows = sql_and(draft, rows, sql_not(draft, sql_with_value(job, other)));
        needs_judging = sql_or(draft, needs_judging, rows);
    }
    return sql_and(draft, sql_matched(job, target), sql_not(draft, needs_judging));
}

/* An update may have moved the rows, or the batch have changed what the `where` reads. */
static struct sql_test has_lost_rows(struct sql_job *job, const struct table_target *target)
{
    struct sql_draft *draft = &job->draft;
    const struct sql_capture *capture = sql_capture_of(job, target);
    const bool moves = sql_row_name(job, target->table).moves;
    struct sql_test lost = SQL_ALL_ROWS;

    if (!capture->pinned || moves)
        lost = sql_test(draft, "%s < %" PRId64,
                        counted(job, target->table, sql_matched(job, target)), capture->rows);
    if (!capture->pinned)
        return lost;
    const struct sql_test pinned =
        sql_and(draft, sql_pinned(job, target->table, capture->pins), sql_with_value(job, target));
    return sql_and(
        draft, lost,
        sql_test(draft, "%s < %" PRId64, counted(job, target->table, pinned), capture->rows));
}

void sql_prove_result(struct sql_script *script)
{
    struct sql_job *job = script->job;

    FOR_EACH_TARGET (target, job->targets) {
        const struct sql_capture *capture = sql_capture_of(job, target);

        if (table_target_retains(target) && capture->rows)
            forbid(script, SQL_PROVE_RETAINED, target->table, has_lost_rows(job, target));
        forbid(script, SQL_PROVE_RETAINED, target->table, sql_lost_retained(job, target));
        if (table_target_retains(target) || !sql_in_play(job, target))
            continue;
        if (capture->rows)
            forbid_rows(script, SQL_PROVE_GONE, target->table, unchanged(job, target));
        if (capture->pinned || !capture->rows)
            forbid_rows(script, SQL_PROVE_GONE, target->table, sql_copies(job, target));
    }
}
