#include "adapters/sql/script.h"

#include "adapters/sql/order.h"
#include "adapters/sql/truth.h"

/* A copy's own removal may be copied, as by an audit of the audit table. */
enum { MOST_COPY_ROUNDS = 3 };

static void add_statement(struct sql_script *script, struct sql_statement statement,
                          struct sql_remark remark)
{
    struct arena *arena = script->job->draft.arena;
    size_t count = script->batch.count;

    *ARENA_PUSH(arena, script->remarks, count) = remark;
    *ARENA_PUSH(arena, script->batch.statements, script->batch.count) = statement;
}

void sql_script_add(struct sql_script *script, const char *text, struct sql_remark remark)
{
    struct sql_statement statement = sql_finish(&script->job->draft, text);

    if (remark.purpose != SQL_CHANGE && remark.purpose != SQL_AFTER
        && remark.purpose != SQL_SETTING)
        statement.expect = SQL_EXPECT_NO_ROW;
    if (remark.counts && sql_capture_of(script->job, remark.counts)->counts_itself) {
        statement.expect = SQL_EXPECT_CHANGES;
        statement.answer.rows = (size_t)sql_capture_of(script->job, remark.counts)->rows;
    }
    statement.follows = remark.purpose == SQL_AFTER;
    add_statement(script, statement, remark);
}

struct sql_remark sql_script_remark(const struct sql_script *script, enum sql_purpose purpose,
                                    const struct table *table)
{
    struct sql_draft *draft = &script->job->draft;

    return (struct sql_remark){
        purpose, table, sql_format(draft, "\"%s\"", schema_label(table, draft->arena)), NULL};
}

static bool goes_alone(const struct sql_step *steps, size_t count, const struct table *table)
{
    size_t i = 0;

    while (steps[i].table != table)
        i++;
    return !steps[i].refers_to_itself && (!i || steps[i - 1].group != steps[i].group)
           && (i + 1 == count || steps[i + 1].group != steps[i].group);
}

/* Where no trigger or cascade can take its rows, a statement's own count of them is exact, and
 * saves reading them twice. */
static bool counts_itself(struct sql_job *job, const struct sql_check *check,
                          const struct sql_step *steps, size_t count)
{
    const struct table_target *sole = NULL;
    size_t related = 0;

    if (!check->only_counts || !job->store->base.atomic || job->store->has_triggers
        || check->table->locator == LOCATOR_NONE || !goes_alone(steps, count, check->table))
        return false;
    /* A table and its partition may both be targets. */
    FOR_EACH_TARGET (target, job->targets) {
        related += schema_related(target->table, check->table);
        sole = target->table == check->table ? target : sole;
    }
    if (!sole || related > 1 || table_target_retains(sole) || !sql_capture_of(job, sole)->rows)
        return false;
    sql_capture_of(job, sole)->counts_itself = true;
    return true;
}

static void add_checks(struct sql_script *script, const struct erase_terms *terms,
                       const struct sql_step *steps, size_t count)
{
    struct sql_job *job = script->job;
    const struct sql_store *store = job->store;

    if (store->schema_check.text)
        add_statement(script, store->schema_check,
                      (struct sql_remark){.purpose = SQL_CHECK_SCHEMA, .place = "the schema"});
    for (size_t k = 0; k < job->batch->config->catalog->kind_count; k++) {
        const struct sql_source *truth = &store->truths[k];
        const char *living = truth->table && terms->absent[k]
                                 ? sql_truth_any_living(&job->draft, truth, job->batch, k)
                                 : NULL;

        if (living)
            sql_script_add(script, living,
                           sql_script_remark(script, SQL_CHECK_TRUTH, truth->table));
    }
    script->batch.closing_checks = script->batch.count;
    for (size_t i = 0; i < job->check_count; i++)
        if (!counts_itself(job, &job->checks[i], steps, count))
            add_statement(script, job->checks[i].statement,
                          sql_script_remark(script, SQL_CHECK_ROWS, job->checks[i].table));
    script->batch.checks = script->batch.count;
}

/* The table's one target of a sort in play; NULL if it has none or several. */
static const struct table_target *sole_target(const struct sql_job *job, const struct table *table,
                                              sql_sort_of_target *sort)
{
    const struct table_target *sole = NULL;

    FOR_EACH_TARGET (target, job->targets) {
        if (target->table != table || !sort(target) || !sql_in_play(job, target))
            continue;
        if (sole)
            return NULL;
        sole = target;
    }
    return sole;
}

/* NULL if no target in play assigns the column. */
static const char *new_value(struct sql_job *job, const struct table *table,
                             const struct column *column, sql_choice *choice)
{
    struct sql_draft *draft = &job->draft;
    const char *cases = NULL;

    FOR_EACH_TARGET (target, job->targets) {
        for (size_t i = 0; sql_in_play(job, target) && i < target->change_count; i++) {
            if (target->changes[i].column != column)
                continue;
            const char *value = sql_assigned(draft, column, target->changes[i].value);
            if (sole_target(job, table, table_target_updates))
                return value;
            cases = sql_join(
                draft, cases, " ",
                sql_format(draft, "WHEN %s THEN %s", sql_text(choice(job, target)), value));
        }
    }
    return cases ? sql_format(draft, "CASE %s ELSE %s END", cases, sql_column(draft, table, column))
                 : NULL;
}

/* One statement for all targets, so that none sees a row that another has half changed. */
static void add_update(struct sql_script *script, const struct table *table, sql_choice *choice)
{
    struct sql_job *job = script->job;
    struct sql_draft *draft = &job->draft;
    const struct sql_test rows = sql_rows_in(job, table, table_target_updates, choice);
    struct sql_remark remark = sql_script_remark(script, SQL_CHANGE, table);
    const char *changes = NULL;

    if (!rows.text)
        return;
    for (size_t i = 0; i < table->column_count; i++) {
        const char *value = new_value(job, table, &table->columns[i], choice);

        if (value)
            changes = sql_join(
                draft, changes, ", ",
                sql_format(draft, "%s = %s", sql_name(draft, table->columns[i].name), value));
    }
    const struct sql_test deleted = sql_rows_in(job, table, table_target_deletes, choice);
    remark.counts = sole_target(job, table, table_target_updates);
    sql_script_add(script,
                   sql_format(draft, "UPDATE %s%s SET %s WHERE %s",
                              table->replaces ? "OR ABORT " : "", sql_table(draft, table), changes,
                              sql_text(sql_and(draft, rows, sql_not(draft, deleted)))),
                   remark);
}

static const char *deletion(struct sql_job *job, const struct table *table, sql_choice *choice)
{
    const struct sql_test rows = sql_rows_in(job, table, table_target_deletes, choice);

    return rows.text ? sql_format(&job->draft, "DELETE %s", sql_from(job, table, rows)) : NULL;
}

static void add_delete(struct sql_script *script, const struct table *table, sql_choice *choice)
{
    const char *text = deletion(script->job, table, choice);
    struct sql_remark remark = sql_script_remark(script, SQL_CHANGE, table);

    remark.counts = sole_target(script->job, table, table_target_deletes);
    if (text)
        sql_script_add(script, text, remark);
}

/* Foreign keys are checked when the whole statement has run. */
static void add_deletes_at_once(struct sql_script *script, const struct sql_step *group,
                                size_t size)
{
    struct sql_draft *draft = &script->job->draft;
    struct sql_remark remark = {.purpose = SQL_CHANGE, .table = group->table};
    const char *parts = NULL;

    for (size_t i = 0; i < size; i++) {
        const char *text = deletion(script->job, group[i].table, sql_planned);

        if (!text)
            continue;
        parts = sql_join(draft, parts, ", ", sql_format(draft, "sweep_%zu AS (%s)", i, text));
        remark.place = sql_join(draft, remark.place, ", ",
                                sql_script_remark(script, SQL_CHANGE, group[i].table).place);
    }
    if (parts)
        sql_script_add(script, sql_format(draft, "WITH %s SELECT 1", parts), remark);
}

static void add_setting(struct sql_script *script, const char *text)
{
    if (text)
        sql_script_add(script, text, (struct sql_remark){.purpose = SQL_SETTING});
}

/* Tables that refer to each other are one group. */
static void add_group(struct sql_script *script, const struct sql_step *group, size_t size)
{
    const struct sql_dialect *dialect = script->job->draft.dialect;

    if ((size > 1 || group->refers_to_itself) && !script->deferred) {
        add_setting(script, dialect->defer_checks);
        script->deferred = true;
    }
    for (size_t i = 0; i < size; i++)
        sql_prove_unmoved(script, group[i].table);
    for (size_t i = 0; i < size; i++)
        add_update(script, group[i].table, sql_planned);
    if (size > 1 && dialect->deletes_at_once)
        add_deletes_at_once(script, group, size);
    else
        for (size_t i = 0; i < size; i++)
            add_delete(script, group[i].table, sql_planned);
    for (size_t i = 0; i < size; i++)
        sql_prove_changed(script, group[i].table);
}

static bool goes_first(const struct sql_job *job, const struct table *table)
{
    FOR_EACH_TARGET (target, job->targets)
        if (target->table == table && job->store->goes_first[target->target->index])
            return !schema_is_referred_to(job->targets->schema, table);
    return false;
}

static void add_changes(struct sql_script *script, const struct sql_step *steps, size_t count)
{
    struct sql_step *rest = ARENA_NEW(script->job->draft.arena, struct sql_step, count);
    size_t left = 0;

    for (size_t i = 0; i < count; i++) {
        if (goes_first(script->job, steps[i].table))
            add_group(script, &steps[i], 1);
        else
            rest[left++] = steps[i];
    }
    for (size_t first = 0, end = 0; first < left; first = end) {
        while (end < left && rest[end].group == rest[first].group)
            end++;
        add_group(script, &rest[first], end - first);
    }
}

bool sql_script_reorder(const struct sql_script *script)
{
    const struct sql_batch *batch = &script->batch;
    const struct sql_job *job = script->job;

    if (!batch->unexpected || batch->outcome != ERASE_NOT_DONE
        || script->remarks[batch->failed].purpose != SQL_PROVE_UNMOVED)
        return false;
    const struct table *table = script->remarks[batch->failed].table;
    const bool went_first = goes_first(job, table);
    FOR_EACH_TARGET (target, job->targets)
        job->store->goes_first[target->target->index] |= target->table == table;
    return !went_first && goes_first(job, table);
}

/* Only the last round takes the tables that have no triggers, and so copy nothing further. */
static void add_copy_rounds(struct sql_script *script, const struct sql_step *steps, size_t count)
{
    size_t rounds = 0;

    for (size_t i = 0; i < count; i++)
        rounds += steps[i].table->trigger_count > 0;
    for (size_t left = MIN(MAX(rounds, 1), MOST_COPY_ROUNDS); left; left--) {
        for (size_t i = 0; i < count; i++) {
            if (left > 1 && !steps[i].table->trigger_count)
                continue;
            add_update(script, steps[i].table, sql_copies);
            add_delete(script, steps[i].table, sql_copies);
        }
    }
}

static const char *locking(struct sql_job *job)
{
    struct sql_draft *draft = &job->draft;
    const char *tables = NULL;

    FOR_EACH_TARGET (target, job->targets)
        if (table_target_deletes(target) && sql_capture_of(job, target)->rows)
            tables = sql_join(draft, tables, ", ", sql_table(draft, target->table));
    return tables;
}

struct sql_script sql_script_write(struct sql_job *job, const struct erase_terms *terms)
{
    const cJSON *after = json_member(job->batch->config->settings.json, "after");
    const char *run_deferred = job->draft.dialect->run_deferred;
    struct sql_script script = {.job = job,
                                .batch = {.intent = terms->intent,
                                          .freshness = terms->freshness,
                                          .impatient = terms->isolating,
                                          .deleted_tables = locking(job)}};
    struct sql_step *steps = NULL;
    const size_t count = sql_order(job->targets, job->draft.arena, &steps);
    size_t index = 0;

    add_checks(&script, terms, steps, count);
    add_changes(&script, steps, count);
    /* A deferred trigger may copy rows too, but a deferred constraint may be waiting for `after`.
     */
    if (!after->child)
        add_setting(&script, run_deferred);
    if (job->store->has_triggers)
        add_copy_rounds(&script, steps, count);
    for (const cJSON *item = after->child; item; item = item->next)
        sql_script_add(
            &script, item->valuestring,
            (struct sql_remark){.purpose = SQL_AFTER,
                                .place = sql_format(&job->draft, "after[%zu]", index++)});
    if (after->child)
        add_setting(&script, run_deferred);
    if (sql_has_side_effects(job->store))
        sql_prove_result(&script);
    return script;
}
