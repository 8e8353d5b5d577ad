/* The questions of a plan: the rows that the targets match, and those that hang on them. */
#include "adapters/sql/report.h"

#include "adapters/sql/order.h"

static bool any_target(const struct table_target *target)
{
    return target != NULL;
}

/* Whether the `where` reads nothing but its own row, which nothing changes before its turn. */
static bool where_is_stable(const struct sql_job *job, const struct table_target *target)
{
    const struct schema *schema = job->targets->schema;
    bool stable = !job->draft.dialect->functions_read_tables && !sql_has_side_effects(job->store)
                  && !sql_mentions(target->target->where, "select");

    for (size_t i = 0; i < schema->table_count; i++)
        stable &= !sql_mentions(target->target->where, schema->tables[i].name);
    for (size_t i = 0; i < target->table->foreign_key_count; i++)
        stable &= !schema_lets_go(schema, target->table, &target->table->foreign_keys[i]);
    FOR_EACH_TARGET (other, job->targets)
        stable &= other == target || other->table != target->table || !table_target_updates(other);
    return stable;
}

/* Pins cost memory by the row. A name that moves is worth its risks only under a `where`. */
static bool needs_pins(struct sql_job *job, const struct table_target *target)
{
    const struct sql_row_name name = sql_row_name(job, target->table);
    const bool may_change = target->target->where && !where_is_stable(job, target);

    if (!name.lead || job->store->access == ACCESS_READ || !sql_in_play(job, target))
        return false;
    return may_change
           || (!name.moves
               && (target->target->action == ACTION_ANONYMIZE || job->store->has_triggers));
}

/* They tell a trigger's copies from rows that a `where` has come to cover, and rows that have moved
 * from rows that have gone. */
static struct sql_test with_bystanders(struct sql_job *job, const struct table_target *target)
{
    const bool wanted = sql_has_side_effects(job->store) || sql_row_name(job, target->table).moves;

    return (wanted && sql_capture_of(job, target)->pinned ? sql_with_value : sql_matched)(job,
                                                                                          target);
}

static bool report_matched(struct sql_job *job, bool settles, struct row_visitor visitor,
                           struct error *err)
{
    FOR_EACH_TARGET (first, job->targets) {
        size_t count = 0;

        if (!sql_leads_table(job, first))
            continue;
        const struct sql_test rows =
            sql_rows_in(job, first->table, any_target, settles ? with_bystanders : sql_matched);
        FOR_EACH_TARGET (target, job->targets)
            count += target->table == first->table;
        const struct sql_report report = {.facts = {.relation = ROW_MATCHED, .table = first->table},
                                          .from = sql_from(job, first->table, rows),
                                          .all_matched = count == 1 && !first->target->where,
                                          .settles = settles};
        if (rows.text && !sql_report(job, &report, visitor, err))
            return false;
    }
    return true;
}

static struct sql_test has_followed_id(struct sql_job *job, const struct table_target *child)
{
    return sql_match(&job->draft, child->via_table, child->via_column,
                     sql_capture_of(job, child)->values);
}

static struct sql_test followed_parents(struct sql_job *job, const struct table_target *child)
{
    struct sql_test rows = SQL_NO_ROWS;

    FOR_EACH_TARGET (parent, job->targets)
        if (sql_in_play(job, parent) && target_follows(child->target, parent->target))
            rows = sql_or(&job->draft, rows, sql_matched(job, parent));
    return rows;
}

/* The ids were read before the rows. At the commit, the parents that go must have just those. */
static bool report_sharing(struct sql_job *job, const struct table_target *child,
                           struct row_visitor visitor, struct error *err)
{
    struct sql_draft *draft = &job->draft;
    const struct column *column = child->via_column;
    const char *id = sql_column(draft, child->via_table, column);
    const struct sql_test going = followed_parents(job, child);

    if (going.text)
        sql_forbid(job, child->via_table,
                   sql_and(draft, sql_and(draft, going, sql_test(draft, "%s IS NOT NULL", id)),
                           sql_not(draft, has_followed_id(job, child))));
    if (!sql_in_play(job, child))
        return true;
    const struct sql_test sharing =
        sql_and(draft, has_followed_id(job, child), sql_not(draft, followed_parents(job, child)));
    /* An untyped column can hold both 7 and '7', however unique. */
    if (column->unique && column->holds != COLUMN_ANY && column->holds != COLUMN_BLOB) {
        sql_forbid(job, child->via_table, sharing);
        return true;
    }
    const struct sql_report report = {
        .facts = {.relation = ROW_SHARES_ID, .table = child->via_table, .through = child},
        .from = sql_from(job, child->via_table, sharing),
        .owner = id,
        .settles = true};
    return sql_report(job, &report, visitor, err);
}

/* Rows that a target takes out of the way decide nothing, and may be many. */
static struct sql_test cleared_rows(struct sql_job *job, const struct table *table,
                                    const struct foreign_key *key)
{
    struct sql_test rows = SQL_NO_ROWS;

    FOR_EACH_TARGET (target, job->targets)
        if (target->table == table && sql_in_play(job, target)
            && table_target_clears(job->targets->schema, target, key))
            rows = sql_or(&job->draft, rows, sql_matched(job, target));
    return rows;
}

static bool is_retained_by(const struct sql_job *job, const struct table *table,
                           const struct foreign_key *key)
{
    FOR_EACH_TARGET (target, job->targets)
        if (target->table == table && table_target_retains(target)
            && table_target_refers_by(job->targets->schema, target, key))
            return true;
    return false;
}

/* The child's table keeps its name, and the parent's columns are hidden under new ones, so that a
 * `where` means here what it means alone. The parent's side comes first: its collation decides. */
static bool report_referring(struct sql_job *job, const struct table_target *parent,
                             const struct table *declaring, const struct foreign_key *key,
                             struct row_visitor visitor, struct error *err)
{
    struct sql_draft *draft = &job->draft;
    const struct table *table = table_targets_listing(job->targets, declaring);
    const bool lets_go = schema_lets_go(job->targets->schema, declaring, key);
    const char *outputs = NULL;
    struct sql_test joined = SQL_ALL_ROWS;

    if (lets_go && !is_retained_by(job, table, key))
        return true;
    for (size_t i = 0; i < key->column_count; i++) {
        outputs = sql_join(draft, outputs, ", ",
                           sql_format(draft, "%s.%s AS sweep_key_%zu",
                                      sql_name(draft, parent->table->name),
                                      sql_name(draft, key->parent_columns[i]), i));
        joined = sql_and(draft, joined,
                         sql_test(draft, "sweep_parent.sweep_key_%zu = %s.%s", i,
                                  sql_name(draft, table->name), sql_name(draft, key->columns[i])));
    }
    const struct sql_report report = {
        .facts = {ROW_REFERS, table, .through = parent, .key = key, .key_lets_go = lets_go},
        .from = sql_format(
            draft, "FROM (SELECT %s, %s AS sweep_owner %s) AS sweep_parent, %s WHERE %s", outputs,
            sql_column(draft, parent->table, parent->column),
            sql_from(job, parent->table, sql_matched(job, parent)), sql_table(draft, table),
            sql_text(sql_and(draft, joined, sql_not(draft, cleared_rows(job, table, key))))),
        .owner = "sweep_parent.sweep_owner",
        .settles = true};
    return sql_report(job, &report, visitor, err)
           || error_context(err, "following the foreign key of \"%s\"", table->name);
}

static bool report_dependents(struct sql_job *job, const struct table_target *target,
                              struct row_visitor visitor, struct error *err)
{
    const struct schema *schema = job->targets->schema;

    if (table_target_retains(target))
        return sql_count_retained(job, target, err);
    if (target->via_column && !report_sharing(job, target, visitor, err))
        return false;
    if (!table_target_deletes(target) || !sql_capture_of(job, target)->rows)
        return true;
    for (const struct table *table = schema->tables; table < schema->tables + schema->table_count;
         table++) {
        for (size_t i = 0; i < table->foreign_key_count; i++) {
            const struct foreign_key *key = &table->foreign_keys[i];

            if (key->parent && schema_related(key->parent, target->table)
                && !report_referring(job, target, table, key, visitor, err))
                return false;
        }
    }
    return true;
}

static bool ask_questions(struct sql_store *store, const struct batch *batch, struct arena *arena,
                          struct plan *plan, struct error *err)
{
    struct sql_job *job = ARENA_NEW(arena, struct sql_job, 1);

    *job = (struct sql_job){.draft = {.dialect = store->database.dialect, .arena = arena},
                            .store = store,
                            .targets = &store->targets,
                            .batch = batch,
                            .captures = ARENA_NEW(arena, struct sql_capture, store->targets.count)};
    plan->captured = job;
    for (size_t i = 0; i < store->targets.count; i++)
        job->captures[i].values = batch->spellings[i];
    if (!sql_follow_parents(job, plan, err))
        return false;
    FOR_EACH_TARGET (target, job->targets)
        sql_capture_of(job, target)->pinned = needs_pins(job, target);
    if (!report_matched(job, true, plan->rows, err))
        return false;
    FOR_EACH_TARGET (target, job->targets)
        if (!batch->keys_only && !report_dependents(job, target, plan->rows, err))
            return false;
    return true;
}

bool sql_plan(struct store *base, const struct batch *batch, struct arena *arena, struct plan *plan,
              struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;

    store->database.connection->blames_rows = false;
    if (sql_store_refresh(store, err) && ask_questions(store, batch, arena, plan, err))
        return true;
    plan->setback = store->database.connection->blames_rows ? SETBACK_SUBJECT : SETBACK_STORE;
    if (err->kind == ERROR_PERMANENT && sql_store_finds_migration(store))
        error_format(err, ERROR_TRANSIENT, "the schema changed while the erasure was planned");
    return false;
}

bool sql_report_rows(struct store *store, const struct plan *plan, struct row_visitor visitor,
                     struct error *err)
{
    (void)store;
    return report_matched(plan->captured, false, visitor, err);
}
