/* The questions of a plan: the rows that the targets match, and those that hang on them. */
#include "adapters/sql/report.h"

#include "adapters/sql/order.h"
#include "base/text.h"

static bool any_target(const struct table_target *target)
{
    return target != NULL;
}

/* Whether the `where` reads nothing but its own row, which nothing changes before its turn. */
static bool where_is_stable(const struct sql_scope *scope, const struct table_target *target)
{
    const struct schema *schema = scope->targets->schema;
    bool stable = !scope->sql.dialect->functions_read_tables && !sql_has_side_effects(scope->store)
                  && !text_mentions(target->target->where, "select");

    for (size_t i = 0; i < schema->table_count; i++)
        stable &= !text_mentions(target->target->where, schema->tables[i].name);
    for (size_t i = 0; i < target->table->foreign_key_count; i++)
        stable &= !schema_lets_go(schema, target->table, &target->table->foreign_keys[i]);
    FOR_EACH_TARGET (other, scope->targets)
        stable &= other == target || other->table != target->table || !table_target_updates(other);
    return stable;
}

/* Pins cost memory by the row. A name that moves is worth its risks only under a `where`. */
static bool needs_pins(struct sql_scope *scope, const struct table_target *target)
{
    const struct sql_row_name name = sql_row_name(scope, target->table);
    const bool may_change = target->target->where && !where_is_stable(scope, target);

    if (!name.lead || scope->store->access == ACCESS_READ || scope->batch->extent == EXTENT_SURVEY
        || !sql_in_play(scope, target) || target->target->action == ACTION_LOOKUP)
        return false;
    return may_change
           || (!name.moves
               && (target->target->action == ACTION_ANONYMIZE || scope->store->has_triggers));
}

/* They tell a trigger's copies from rows that a `where` has come to cover, and rows that have moved
 * from rows that have gone. */
static struct sql_test with_rows_outside(struct sql_scope *scope, const struct table_target *target)
{
    const bool wanted =
        sql_has_side_effects(scope->store) || sql_row_name(scope, target->table).moves;

    return (wanted && sql_capture_of(scope, target)->pinned ? sql_with_value : sql_matched)(scope,
                                                                                            target);
}

static bool report_matched(struct sql_scope *scope, bool settles, struct row_visitor visitor,
                           struct error *err)
{
    FOR_EACH_TARGET (first, scope->targets) {
        size_t count = 0;

        if (!sql_leads_table(scope, first))
            continue;
        const struct sql_test rows =
            sql_rows_in(scope, first->table, any_target, settles ? with_rows_outside : sql_matched);
        FOR_EACH_TARGET (target, scope->targets)
            count += target->table == first->table;
        const struct sql_report report = {.facts = {.relation = ROW_MATCHED, .table = first->table},
                                          .from = sql_from(scope, first->table, rows),
                                          .all_matched = count == 1 && !first->target->where,
                                          .settles = settles};
        if (rows.text && !sql_report(scope, &report, visitor, err))
            return false;
    }
    return true;
}

static struct sql_test has_followed_id(struct sql_scope *scope, const struct table_target *child)
{
    return sql_parent_term_in(&scope->sql, child, sql_capture_of(scope, child)->values);
}

/* A `where` may leave out the children of a shared id, and then nothing of others is at stake. */
static struct sql_test has_children(struct sql_scope *scope, const struct table_target *child)
{
    if (!child->target->where || !scope->sql.dialect->id_part)
        return SQL_ALL_ROWS;
    return sql_has_children(&scope->sql, child, sql_followed(scope, child));
}

/* The ids were read before the rows. At the commit, the parents that go must have just those. */
static bool report_sharing(struct sql_scope *scope, const struct table_target *child,
                           struct row_visitor visitor, struct error *err)
{
    struct sql_builder *sql = &scope->sql;
    const struct sql_term id = sql_parent_term(sql, child);
    const struct column *column = id.column;
    const struct sql_test going = sql_followed_parents(scope, child);

    if (going.text)
        sql_forbid(scope, child->via_table,
                   sql_and(sql, sql_and(sql, going, sql_test(sql, "%s IS NOT NULL", id.text)),
                           sql_not(sql, has_followed_id(scope, child))));
    if (!sql_has_values(scope, child))
        return true;
    const struct sql_test sharing = sql_and(sql, has_followed_id(scope, child),
                                            sql_not(sql, sql_followed_parents(scope, child)));
    /* An untyped column can hold both 7 and '7', however unique. */
    if (column->unique && column->holds != COLUMN_ANY && column->holds != COLUMN_BLOB) {
        sql_forbid(scope, child->via_table, sharing);
        return true;
    }
    const struct sql_report report = {
        .facts = {.relation = ROW_SHARES_ID, .table = child->via_table, .through = child},
        .from =
            sql_from(scope, child->via_table, sql_and(sql, sharing, has_children(scope, child))),
        .owner = id,
        .settles = true};
    return sql_report(scope, &report, visitor, err);
}

/* Rows that a target takes out of the way decide nothing, and may be many. */
static struct sql_test cleared_rows(struct sql_scope *scope, const struct table *table,
                                    const struct foreign_key *key)
{
    struct sql_test rows = SQL_NO_ROWS;

    FOR_EACH_TARGET (target, scope->targets)
        if (target->table == table && sql_in_play(scope, target)
            && table_target_clears(scope->targets->schema, target, key))
            rows = sql_or(&scope->sql, rows, sql_matched(scope, target));
    return rows;
}

/* Whether it could matter that the engine clears such a reference. */
static bool may_be_protected(const struct sql_scope *scope, const struct table *table,
                             const struct foreign_key *key)
{
    FOR_EACH_TARGET (target, scope->targets)
        if (target->table == table
            && (scope->batch->held
                || (table_target_retains(target)
                    && table_target_refers_by(scope->targets->schema, target, key))))
            return true;
    return false;
}

/* The child's table keeps its name, and the parent's columns are hidden under new ones, so that a
 * `where` means here what it means alone. The parent's side comes first: its collation decides. */
static bool report_referring(struct sql_scope *scope, const struct table_target *parent,
                             const struct table *declaring, const struct foreign_key *key,
                             struct row_visitor visitor, struct error *err)
{
    struct sql_builder *sql = &scope->sql;
    const struct table *table = table_targets_listing(scope->targets, declaring);
    const bool lets_go = schema_lets_go(scope->targets->schema, declaring, key);
    const struct sql_term owner = sql_term_of(sql, parent);
    const char *outputs = NULL;
    struct sql_test joined = SQL_ALL_ROWS;

    if (lets_go && !may_be_protected(scope, table, key))
        return true;
    for (size_t i = 0; i < key->column_count; i++) {
        outputs =
            sql_join(sql, outputs, ", ",
                     sql_format(sql, "%s.%s AS sweep_key_%zu", sql_name(sql, parent->table->name),
                                sql_name(sql, key->parent_columns[i]), i));
        joined = sql_and(sql, joined,
                         sql_test(sql, "sweep_parent.sweep_key_%zu = %s.%s", i,
                                  sql_name(sql, table->name), sql_name(sql, key->columns[i])));
    }
    const struct sql_report report = {
        .facts = {ROW_REFERS, table, .through = parent, .key = key, .key_lets_go = lets_go},
        .from = sql_format(
            sql, "FROM (SELECT %s, %s AS sweep_owner %s) AS sweep_parent, %s WHERE %s", outputs,
            owner.text, sql_from(scope, parent->table, sql_matched(scope, parent)),
            sql_table(sql, table),
            sql_text(sql_and(sql, joined, sql_not(sql, cleared_rows(scope, table, key))))),
        .owner = {"sweep_parent.sweep_owner", owner.column},
        .settles = true};
    return sql_report(scope, &report, visitor, err)
           || error_context(err, "following the foreign key of \"%s\"", table->name);
}

static bool report_dependents(struct sql_scope *scope, const struct table_target *target,
                              struct row_visitor visitor, struct error *err)
{
    const struct schema *schema = scope->targets->schema;

    if (table_target_retains(target))
        return sql_count_retained(scope, target, err);
    if (!batch_applies(scope->batch, target->target))
        return true;
    if (target->via_column && !sql_capture_of(scope, target)->joined
        && !report_sharing(scope, target, visitor, err))
        return false;
    if (!table_target_deletes(target) || !sql_capture_of(scope, target)->rows)
        return sql_report_heirs(scope, target, visitor, err);
    for (const struct table *table = schema->tables; table < schema->tables + schema->table_count;
         table++) {
        for (size_t i = 0; i < table->foreign_key_count; i++) {
            const struct foreign_key *key = &table->foreign_keys[i];

            if (key->parent && schema_related(key->parent, target->table)
                && !report_referring(scope, target, table, key, visitor, err))
                return false;
        }
    }
    return true;
}

bool sql_settle_values(struct sql_scope *scope, struct plan *plan, struct error *err)
{
    bool *has_parent = ARENA_NEW(scope->sql.arena, bool, scope->batch->count);

    plan->has_parent = has_parent;
    FOR_EACH_TARGET (target, scope->targets) {
        const struct spellings values = scope->batch->spellings[target->target->index];

        if (target_has_keys(target->target))
            sql_capture_of(scope, target)->values = values;
        else if (target->via_table && values.count
                 && !sql_confirm_dangling(scope, target, has_parent, err))
            return false;
    }
    if (scope->batch->extent == EXTENT_SURVEY)
        sql_join_parents(scope);
    return sql_spell_patterns(scope, false, err)
           && (scope->batch->extent == EXTENT_PIECE ? sql_cut_piece
                                                    : sql_follow_parents)(scope, plan, err);
}

static bool ask_questions(struct sql_store *store, const struct batch *batch, struct arena *arena,
                          struct plan *plan, struct error *err)
{
    struct sql_scope *scope = ARENA_NEW(arena, struct sql_scope, 1);

    *scope =
        (struct sql_scope){.sql = {.dialect = store->database.dialect, .arena = arena},
                           .store = store,
                           .targets = &store->targets,
                           .batch = batch,
                           .captures = ARENA_NEW(arena, struct sql_capture, store->targets.count)};
    plan->captured = scope;
    if (!sql_settle_values(scope, plan, err))
        return false;
    if (batch->values_only)
        return true;
    FOR_EACH_TARGET (target, scope->targets) {
        sql_capture_of(scope, target)->waits |= !batch_applies(batch, target->target);
        sql_capture_of(scope, target)->pinned = needs_pins(scope, target);
    }
    if (!sql_find_held(scope, err) || !report_matched(scope, true, plan->rows, err)
        || !sql_watch_held(scope, err))
        return false;
    FOR_EACH_TARGET (target, scope->targets)
        if (!batch->keys_only && !report_dependents(scope, target, plan->rows, err))
            return false;
    return true;
}

bool sql_plan_failed(struct sql_store *store, struct plan *plan, struct error *err)
{
    const struct sql_connection *connection = store->database.connection;

    plan->setback = connection->blames_rows ? SETBACK_SUBJECT : SETBACK_STORE;
    if (connection->too_long)
        plan->setback = SETBACK_SIZE;
    if (err->kind == ERROR_PERMANENT && sql_store_finds_migration(store))
        error_format(err, ERROR_TRANSIENT, "the schema changed while the erasure was planned");
    return false;
}

bool sql_plan(struct store *base, const struct batch *batch, struct arena *arena, struct plan *plan,
              struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    struct sql_connection *connection = store->database.connection;

    connection->blames_rows = connection->too_long = false;
    return (sql_store_refresh(store, err) && ask_questions(store, batch, arena, plan, err))
           || sql_plan_failed(store, plan, err);
}

bool sql_report_rows(struct store *store, const struct plan *plan, struct row_visitor visitor,
                     struct error *err)
{
    (void)store;
    return sql_spell_patterns(plan->captured, true, err)
           && report_matched(plan->captured, false, visitor, err);
}
