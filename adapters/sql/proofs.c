/* Statements that fail the transaction unless it has done just what was planned. The engines' own
 * counts of changed rows cannot tell, under cascades and triggers. */
#include "adapters/sql/script.h"

#include <inttypes.h>

static void forbid_rows(struct sql_script *script, enum sql_purpose purpose,
                        const struct table *table, struct sql_test rows)
{
    if (rows.text)
        sql_script_add(script,
                       sql_format(&script->scope->sql, "SELECT 1 %s LIMIT 1",
                                  sql_from(script->scope, table, rows)),
                       sql_script_label(script, purpose, table));
}

static void forbid(struct sql_script *script, enum sql_purpose purpose, const struct table *table,
                   struct sql_test condition)
{
    if (condition.text)
        sql_script_add(script,
                       sql_format(&script->scope->sql, "SELECT 1 WHERE %s", sql_text(condition)),
                       sql_script_label(script, purpose, table));
}

static const char *counted(struct sql_scope *scope, const struct table *table, struct sql_test rows)
{
    return sql_format(&scope->sql, "(SELECT count(*) %s)", sql_from(scope, table, rows));
}

static bool changes_rows(const struct sql_scope *scope, const struct table_target *target)
{
    return table_target_changes(target) && sql_capture_of(scope, target)->rows;
}

/* A pinned row that is missing has either gone, with a cascade or trigger, or been updated. */
static struct sql_test has_moved(struct sql_scope *scope, const struct table_target *target)
{
    const struct sql_capture *capture = sql_capture_of(scope, target);
    const char *pinned =
        counted(scope, target->table, sql_pinned(scope, target->table, capture->pins));

    return sql_test(&scope->sql, "%s <> %" PRId64 " AND %s - %s > %" PRId64, pinned, capture->rows,
                    counted(scope, target->table, sql_with_value(scope, target)), pinned,
                    capture->rows_with_value - capture->rows);
}

/* Without pins, the statement would take whatever a trigger has brought into reach. */
static struct sql_test has_gained_rows(struct sql_scope *scope, const struct table_target *target)
{
    struct sql_builder *sql = &scope->sql;
    const struct sql_test unjudged =
        sql_and(sql, sql_matched(scope, target), sql_not(sql, sql_copies(scope, target)));

    return sql_test(sql, "%s > %" PRId64 " AND EXISTS (SELECT 1 %s)",
                    counted(scope, target->table, sql_matched(scope, target)),
                    sql_capture_of(scope, target)->rows_with_value,
                    sql_from(scope, target->table, unjudged));
}

/* A pinned row without a key has lost it, or is another row under the same name. */
static void prove_same_owner(struct sql_script *script, const struct table_target *target)
{
    struct sql_scope *scope = script->scope;
    struct sql_builder *sql = &scope->sql;
    const struct sql_pins pins = sql_capture_of(scope, target)->pins;
    const struct sql_test has_key = sql_has_term(sql, target);

    forbid_rows(script, SQL_PROVE_UNGIVEN, target->table,
                sql_and(sql, sql_and(sql, sql_pinned(scope, target->table, pins), has_key),
                        sql_not(sql, sql_with_value(scope, target))));
    forbid_rows(script, SQL_PROVE_UNMOVED, target->table,
                sql_and(sql, sql_pinned(scope, target->table, pins), sql_not(sql, has_key)));
}

void sql_prove_unmoved(struct sql_script *script, const struct table *table)
{
    struct sql_scope *scope = script->scope;
    struct sql_builder *sql = &scope->sql;

    FOR_EACH_TARGET (target, scope->targets) {
        const struct sql_capture *capture = sql_capture_of(scope, target);

        if (target->table != table || !changes_rows(scope, target))
            continue;
        if (!capture->pinned && target->target->where && table_target_deletes(target))
            forbid(script, SQL_PROVE_UNMOVED, table,
                   sql_test(sql, "%s <> %" PRId64,
                            counted(scope, table, sql_matched(scope, target)), capture->rows));
        else if (!capture->pinned && scope->store->has_triggers)
            forbid(script, SQL_PROVE_UNGIVEN, table, has_gained_rows(scope, target));
        else if (capture->pinned && sql_row_name(scope, table).moves)
            forbid(script, SQL_PROVE_UNMOVED, table, has_moved(scope, target));
        else if (capture->pinned && scope->store->has_triggers && table_target_destroys(target))
            prove_same_owner(script, target);
    }
}

/* Where two targets give one column different values, either may stand. What an expression or an
 * edit has left cannot be told afterwards. */
static struct sql_test differs_from_all(struct sql_scope *scope, const struct table *table,
                                        const struct column *column)
{
    struct sql_builder *sql = &scope->sql;
    struct sql_test differs = SQL_ALL_ROWS;

    FOR_EACH_TARGET (target, scope->targets)
        for (size_t i = 0; i < target->change_count; i++)
            if (target->changes[i].column == column
                && (target->changes[i].expression || target->changes[i].edits))
                return SQL_NO_ROWS;
    FOR_EACH_TARGET (target, scope->targets)
        for (size_t i = 0; i < target->change_count; i++)
            if (target->changes[i].column == column)
                differs =
                    sql_and(sql, differs, sql_change_differs(sql, table, &target->changes[i]));
    return differs;
}

/* Planned rows that still have the value or, if anonymized, lack one of those set. */
static struct sql_test unchanged(struct sql_scope *scope, const struct table_target *target)
{
    struct sql_builder *sql = &scope->sql;
    const struct sql_capture *capture = sql_capture_of(scope, target);

    if (!capture->pinned)
        return sql_matched(scope, target);
    const size_t count = target->target->action == ACTION_ANONYMIZE ? target->change_count : 0;
    struct sql_test *kept = ARENA_NEW(sql->arena, struct sql_test, count + 1);
    kept[0] = sql_with_value(scope, target);
    for (size_t i = 0; i < count; i++)
        kept[i + 1] = differs_from_all(scope, target->table, target->changes[i].column);
    return sql_and(sql, sql_pinned(scope, target->table, capture->pins),
                   sql_any(sql, kept, count + 1));
}

/* A trigger that keeps a row may also move it, or take it out of the `where`. */
static struct sql_test outnumbers_rows_outside(struct sql_scope *scope,
                                               const struct table_target *target)
{
    const struct sql_capture *capture = sql_capture_of(scope, target);

    return sql_test(&scope->sql, "%s > %zu",
                    counted(scope, target->table,
                            sql_and(&scope->sql, sql_with_value(scope, target),
                                    sql_not(&scope->sql, sql_copies(scope, target)))),
                    capture->outside.count);
}

void sql_prove_changed(struct sql_script *script, const struct table *table)
{
    struct sql_scope *scope = script->scope;

    FOR_EACH_TARGET (target, scope->targets) {
        const bool scrubs = target->target->action == ACTION_SCRUB;
        const bool pinned = sql_capture_of(scope, target)->pinned;

        if (target->table != table || !changes_rows(scope, target) || !(pinned || scrubs))
            continue;
        forbid_rows(script, scrubs ? SQL_PROVE_SCRUBBED : SQL_PROVE_GONE, table,
                    unchanged(scope, target));
        if (pinned && scope->store->has_triggers && sql_row_name(scope, table).moves)
            forbid(script, SQL_PROVE_GONE, table, outnumbers_rows_outside(scope, target));
    }
}

static bool has_dependents(const struct sql_scope *scope, const struct table_target *target)
{
    return target_has_children(target->target)
           || (table_target_deletes(target)
               && schema_is_referred_to(scope->targets->schema, target->table));
}

/* Any row about which the core would have something to decide is left for a further batch. */
struct sql_test sql_copies(struct sql_scope *scope, const struct table_target *target)
{
    struct sql_builder *sql = &scope->sql;
    const struct sql_capture *capture = sql_capture_of(scope, target);
    const bool reaches_others = table_target_reaches_others(scope->targets, target);
    /* A row that the `where` has only come to cover is no copy, and must be known from one. */
    const bool tells_rows_outside =
        capture->pinned ? !capture->outside.count || !sql_row_name(scope, target->table).moves
                        : !target->target->where;

    if (!tells_rows_outside || has_dependents(scope, target) || target->target->review
        || table_target_bequeaths(scope->targets, target)
        || (reaches_others && table_target_has_accounts(target)))
        return SQL_NO_ROWS;
    struct sql_test needs_judging = sql_pinned(scope, target->table, capture->outside);
    FOR_EACH_TARGET (other, scope->targets) {
        const bool names_owner = reaches_others
                                 && (table_target_names_owner(other, target)
                                     || (target->via_table && other->target->pointer));
        const bool protects = table_target_retains(other) || other->target->review;

        if (other->table != target->table || !(names_owner || protects))
            continue;
        struct sql_test rows =
            sql_and(sql, sql_has_term(sql, other), sql_where(sql, other->target->where));
        if (!protects && !target_has_list(other->target))
            rows = sql_and(sql, rows, sql_not(sql, sql_with_value(scope, other)));
        needs_judging = sql_or(sql, needs_judging, rows);
    }
    return sql_and(sql, sql_matched(scope, target), sql_not(sql, needs_judging));
}

/* An update may have moved the rows, or the batch have changed what the `where` reads. */
static struct sql_test has_lost_rows(struct sql_scope *scope, const struct table_target *target)
{
    struct sql_builder *sql = &scope->sql;
    const struct sql_capture *capture = sql_capture_of(scope, target);
    const bool moves = sql_row_name(scope, target->table).moves;
    struct sql_test lost = SQL_ALL_ROWS;

    if (!capture->pinned || moves)
        lost = sql_test(sql, "%s < %" PRId64,
                        counted(scope, target->table, sql_matched(scope, target)), capture->rows);
    if (!capture->pinned)
        return lost;
    const struct sql_test pinned = sql_and(sql, sql_pinned(scope, target->table, capture->pins),
                                           sql_with_value(scope, target));
    return sql_and(
        sql, lost,
        sql_test(sql, "%s < %" PRId64, counted(scope, target->table, pinned), capture->rows));
}

void sql_prove_result(struct sql_script *script)
{
    struct sql_scope *scope = script->scope;

    FOR_EACH_TARGET (target, scope->targets) {
        const struct sql_capture *capture = sql_capture_of(scope, target);

        if (table_target_retains(target) && capture->rows)
            forbid(script, SQL_PROVE_RETAINED, target->table, has_lost_rows(scope, target));
        forbid(script, SQL_PROVE_RETAINED, target->table, sql_lost_retained(scope, target));
        forbid(script, SQL_PROVE_WAITING, target->via_table, sql_lost_waiting(scope, target));
        if (!table_target_changes(target) || !sql_in_play(scope, target))
            continue;
        if (capture->rows)
            forbid_rows(script, SQL_PROVE_GONE, target->table, unchanged(scope, target));
        if (capture->pinned || !capture->rows)
            forbid_rows(script, SQL_PROVE_GONE, target->table, sql_copies(scope, target));
    }
}
