#include "adapters/sql/script.h"

#include "adapters/sql/order.h"
#include "adapters/sql/returning.h"
#include "adapters/sql/truth.h"

/* A copy's own removal may be copied, as by an audit of the audit table. */
enum { MOST_COPY_ROUNDS = 3 };

static void add_statement(struct sql_script *script, struct sql_statement statement,
                          struct sql_label label)
{
    struct arena *arena = script->scope->sql.arena;
    size_t count = script->batch.count;

    *ARENA_PUSH(arena, script->labels, count) = label;
    *ARENA_PUSH(arena, script->batch.statements, script->batch.count) = statement;
}

void sql_script_add(struct sql_script *script, const char *text, struct sql_label label)
{
    struct sql_statement statement = sql_finish(&script->scope->sql, text);

    if (label.purpose != SQL_CHANGE && label.purpose != SQL_AFTER && label.purpose != SQL_SETTING)
        statement.expect = SQL_EXPECT_NO_ROW;
    if (label.counts && sql_capture_of(script->scope, label.counts)->counts_itself) {
        statement.expect = SQL_EXPECT_CHANGES;
        statement.answer.rows = (size_t)sql_capture_of(script->scope, label.counts)->rows;
    }
    statement.follows = label.purpose == SQL_AFTER;
    add_statement(script, statement, label);
}

struct sql_label sql_script_label(const struct sql_script *script, enum sql_purpose purpose,
                                  const struct table *table)
{
    struct sql_builder *sql = &script->scope->sql;

    return (struct sql_label){purpose, table,
                              sql_format(sql, "\"%s\"", schema_label(table, sql->arena)), NULL};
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
 * saves reading them twice. Under a cascade, a row that is committed after the table's own turn
 * would go with its parent, unseen. */
static bool counts_itself(struct sql_scope *scope, const struct sql_check *check,
                          const struct sql_step *steps, size_t count)
{
    const struct table_target *sole = NULL;
    size_t related = 0;

    if (!check->only_counts || !scope->store->base.atomic || scope->store->has_triggers
        || check->table->locator == LOCATOR_NONE || !goes_alone(steps, count, check->table)
        || schema_follows_parent(scope->targets->schema, check->table))
        return false;
    /* A table and its partition may both be targets. */
    FOR_EACH_TARGET (target, scope->targets) {
        related += schema_related(target->table, check->table);
        sole = target->table == check->table ? target : sole;
    }
    if (!sole || related > 1 || !table_target_changes(sole) || !sql_capture_of(scope, sole)->rows)
        return false;
    sql_capture_of(scope, sole)->counts_itself = true;
    return true;
}

/* Such a statement can return its rows too, which saves reading them for their copy's check. */
static bool returns_itself(struct sql_scope *scope, const struct sql_check *check)
{
    FOR_EACH_TARGET (target, scope->targets) {
        struct sql_capture *capture = sql_capture_of(scope, target);

        if (check->outputs && check->statement.expect == SQL_EXPECT_ANSWER
            && target->table == check->table && capture->counts_itself
            && check->statement.answer.rows == (size_t)capture->rows) {
            capture->returns = check;
            return true;
        }
    }
    return false;
}

static void add_checks(struct sql_script *script, const struct erase_terms *terms,
                       const struct sql_step *steps, size_t count)
{
    struct sql_scope *scope = script->scope;
    const struct sql_store *store = scope->store;

    if (store->schema_check.text)
        add_statement(script, store->schema_check,
                      (struct sql_label){.purpose = SQL_CHECK_SCHEMA, .place = "the schema"});
    for (size_t k = 0; k < scope->batch->config->catalog->kind_count; k++) {
        const struct sql_source *truth = &store->truths[k];
        const char *living = truth->table && terms->absent[k]
                                 ? sql_truth_any_living(&scope->sql, truth, scope->batch, k)
                                 : NULL;

        if (living)
            sql_script_add(script, living, sql_script_label(script, SQL_CHECK_TRUTH, truth->table));
    }
    script->batch.closing_checks = script->batch.count;
    for (size_t i = 0; i < scope->check_count; i++)
        if (!counts_itself(scope, &scope->checks[i], steps, count)
            && !returns_itself(scope, &scope->checks[i]))
            add_statement(script, scope->checks[i].statement,
                          sql_script_label(script, SQL_CHECK_ROWS, scope->checks[i].table));
    script->batch.checks = script->batch.count;
}

/* The table's one target of a sort in play; NULL if it has none or several. */
static const struct table_target *sole_target(const struct sql_scope *scope,
                                              const struct table *table, sql_sort_of_target *sort)
{
    const struct table_target *sole = NULL;

    FOR_EACH_TARGET (target, scope->targets) {
        if (target->table != table || !sort(target) || !sql_in_play(scope, target))
            continue;
        if (sole)
            return NULL;
        sole = target;
    }
    return sole;
}

/* Each edit works on what the one before has left. NULL if no target in play edits the column. */
static const char *edited_value(struct sql_scope *scope, const struct table *table,
                                const struct column *column, sql_choice *choice)
{
    static const char so_far[] = "sweep_edit.sweep_json";
    struct sql_builder *sql = &scope->sql;
    const char *value = NULL;

    FOR_EACH_TARGET (target, scope->targets) {
        const struct spellings keys = sql_capture_of(scope, target)->values;

        for (size_t i = 0; keys.count && i < target->change_count; i++)
            if (target->changes[i].column == column && target->changes[i].edits)
                value = sql_format(sql,
                                   "(SELECT CASE WHEN %s THEN %s ELSE %s END FROM (SELECT %s AS "
                                   "sweep_json LIMIT 1) AS sweep_edit)",
                                   sql_text(choice(scope, target)),
                                   sql_edited(sql, target, so_far, keys), so_far,
                                   value ? value : sql_column(sql, table, column));
    }
    return value;
}

/* A scrub's value comes first, since its row is an orphan's for as long as it holds another. */
const char *sql_new_value(struct sql_scope *scope, const struct table *table,
                          const struct column *column, sql_choice *choice)
{
    struct sql_builder *sql = &scope->sql;
    const char *edited = edited_value(scope, table, column, choice);
    const char *cases = NULL;

    FOR_EACH_TARGET (target, scope->targets) {
        for (size_t i = 0; sql_in_play(scope, target) && i < target->change_count; i++) {
            if (target->changes[i].column != column || target->changes[i].edits)
                continue;
            const char *value = sql_change_value(sql, &target->changes[i]);
            if (sole_target(scope, table, table_target_updates))
                return value;
            const char *one =
                sql_format(sql, "WHEN %s THEN %s", sql_text(choice(scope, target)), value);
            cases = target->target->action == ACTION_SCRUB ? sql_join(sql, one, " ", cases)
                                                           : sql_join(sql, cases, " ", one);
        }
    }
    if (!cases)
        return edited;
    return sql_format(sql, "CASE %s ELSE %s END", cases,
                      edited ? edited : sql_column(sql, table, column));
}

/* An expression is evaluated at its table's turn, and must name the heirs that were judged. */
static void add_heir_proofs(struct sql_script *script, const struct table *table)
{
    FOR_EACH_TARGET (target, script->scope->targets) {
        const struct sql_capture *capture = sql_capture_of(script->scope, target);

        for (size_t i = 0; target->table == table && i < capture->heir_count; i++)
            add_statement(script, capture->heirs[i],
                          sql_script_label(script, SQL_PROVE_HEIRS, table));
    }
}

/* One statement for all targets, so that none sees a row that another has half changed. */
static void add_update(struct sql_script *script, const struct table *table, sql_choice *choice)
{
    struct sql_scope *scope = script->scope;
    struct sql_builder *sql = &scope->sql;
    const struct sql_test rows = sql_rows_in(scope, table, table_target_updates, choice);
    struct sql_label label = sql_script_label(script, SQL_CHANGE, table);
    const char *changes = NULL;

    if (!rows.text)
        return;
    for (size_t i = 0; i < table->column_count; i++) {
        const char *value = sql_new_value(scope, table, &table->columns[i], choice);

        if (value)
            changes =
                sql_join(sql, changes, ", ",
                         sql_format(sql, "%s = %s", sql_name(sql, table->columns[i].name), value));
    }
    const struct sql_test deleted = sql_rows_in(scope, table, table_target_deletes, choice);
    const struct sql_returning returning = choice == sql_planned
                                               ? sql_returning_for(scope, table)
                                               : (struct sql_returning){.text = ""};
    label.counts = sole_target(scope, table, table_target_updates);
    sql_script_add(script,
                   sql_format(sql, "UPDATE %s%s SET %s WHERE %s%s",
                              table->replaces ? "OR ABORT " : "", sql_table(sql, table), changes,
                              sql_text(sql_and(sql, rows, sql_not(sql, deleted))), returning.text),
                   label);
    script->batch.statements[script->batch.count - 1].sink = returning.sink;
}

static const char *deletion(struct sql_scope *scope, const struct table *table, sql_choice *choice)
{
    const struct sql_test rows = sql_rows_in(scope, table, table_target_deletes, choice);

    return rows.text ? sql_format(&scope->sql, "DELETE %s", sql_from(scope, table, rows)) : NULL;
}

static void add_delete(struct sql_script *script, const struct table *table, sql_choice *choice)
{
    const char *text = deletion(script->scope, table, choice);
    struct sql_label label = sql_script_label(script, SQL_CHANGE, table);

    label.counts = sole_target(script->scope, table, table_target_deletes);
    const struct sql_check *copy =
        label.counts ? sql_capture_of(script->scope, label.counts)->returns : NULL;
    if (text && copy) {
        struct sql_builder *sql = &script->scope->sql;
        struct sql_statement statement =
            sql_finish(sql, sql_format(sql, "%s RETURNING %s", text, copy->outputs));

        statement.expect = SQL_EXPECT_ANSWER;
        statement.answer = copy->statement.answer;
        statement.sink = copy->statement.sink;
        add_statement(script, statement, label);
    } else if (text) {
        sql_script_add(script, text, label);
    }
}

/* Foreign keys are checked when the whole statement has run. */
static void add_deletes_at_once(struct sql_script *script, const struct sql_step *group,
                                size_t size)
{
    struct sql_builder *sql = &script->scope->sql;
    struct sql_label label = {.purpose = SQL_CHANGE, .table = group->table};
    const char *parts = NULL;

    for (size_t i = 0; i < size; i++) {
        const char *text = deletion(script->scope, group[i].table, sql_planned);

        if (!text)
            continue;
        parts = sql_join(sql, parts, ", ", sql_format(sql, "sweep_%zu AS (%s)", i, text));
        label.place = sql_join(sql, label.place, ", ",
                               sql_script_label(script, SQL_CHANGE, group[i].table).place);
    }
    if (parts)
        sql_script_add(script, sql_format(sql, "WITH %s SELECT 1", parts), label);
}

static void add_setting(struct sql_script *script, const char *text)
{
    if (text)
        sql_script_add(script, text, (struct sql_label){.purpose = SQL_SETTING});
}

/* Tables that refer to each other are one group. */
static void add_group(struct sql_script *script, const struct sql_step *group, size_t size)
{
    const struct sql_dialect *dialect = script->scope->sql.dialect;

    if ((size > 1 || group->refers_to_itself) && !script->deferred) {
        add_setting(script, dialect->defer_checks);
        script->deferred = true;
    }
    for (size_t i = 0; i < size; i++)
        sql_prove_unmoved(script, group[i].table);
    for (size_t i = 0; i < size; i++) {
        add_heir_proofs(script, group[i].table);
        add_update(script, group[i].table, sql_planned);
    }
    if (size > 1 && dialect->deletes_at_once)
        add_deletes_at_once(script, group, size);
    else
        for (size_t i = 0; i < size; i++)
            add_delete(script, group[i].table, sql_planned);
    for (size_t i = 0; i < size; i++)
        sql_prove_changed(script, group[i].table);
}

static bool goes_first(const struct sql_scope *scope, const struct table *table)
{
    FOR_EACH_TARGET (target, scope->targets)
        if (target->table == table && scope->store->goes_first[target->target->index])
            return !schema_is_referred_to(scope->targets->schema, table);
    return false;
}

static void add_changes(struct sql_script *script, const struct sql_step *steps, size_t count)
{
    struct sql_step *rest = ARENA_NEW(script->scope->sql.arena, struct sql_step, count);
    size_t left = 0;

    for (size_t i = 0; i < count; i++) {
        if (goes_first(script->scope, steps[i].table))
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
    const struct sql_scope *scope = script->scope;

    if (!batch->unexpected || batch->outcome != ERASE_NOT_DONE
        || script->labels[batch->failed].purpose != SQL_PROVE_UNMOVED)
        return false;
    const struct table *table = script->labels[batch->failed].table;
    const bool went_first = goes_first(scope, table);
    FOR_EACH_TARGET (target, scope->targets)
        scope->store->goes_first[target->target->index] |= target->table == table;
    return !went_first && goes_first(scope, table);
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

static void add_held_rows(struct sql_script *script, bool before)
{
    for (size_t i = 0; i < script->scope->unchanged_count; i++) {
        struct sql_check check = script->scope->unchanged[i];

        if (before)
            check.statement.expect = SQL_EXPECT_ANYTHING;
        if (!before || check.statement.noted)
            add_statement(script, check.statement,
                          sql_script_label(script, SQL_PROVE_HELD, check.table));
    }
}

static const char *locking(struct sql_scope *scope)
{
    struct sql_builder *sql = &scope->sql;
    const char *tables = NULL;

    FOR_EACH_TARGET (target, scope->targets)
        if (table_target_deletes(target) && sql_capture_of(scope, target)->rows)
            tables = sql_join(sql, tables, ", ", sql_table(sql, target->table));
    return tables;
}

struct sql_script sql_script_write(struct sql_scope *scope, const struct erase_terms *terms)
{
    const cJSON *after = json_member(scope->batch->config->settings.json, "after");
    const char *run_deferred = scope->sql.dialect->run_deferred;
    struct sql_script script = {.scope = scope,
                                .batch = {.intent = terms->intent,
                                          .freshness = terms->freshness,
                                          .impatient = terms->isolating,
                                          .compares = scope->unchanged_count > 0,
                                          .deleted_tables = locking(scope)}};
    struct sql_step *steps = NULL;
    const size_t count = sql_order(scope->targets, scope->sql.arena, &steps);
    size_t index = 0;

    FOR_EACH_TARGET (target, scope->targets)
        script.batch.rows += table_target_changes(target) ? sql_capture_of(scope, target)->rows : 0;
    add_checks(&script, terms, steps, count);
    add_held_rows(&script, true);
    add_changes(&script, steps, count);
    /* A deferred trigger may copy rows too, but a deferred constraint may need `after`. */
    if (!after->child)
        add_setting(&script, run_deferred);
    if (scope->store->has_triggers)
        add_copy_rounds(&script, steps, count);
    FOR_EACH_JSON (item, after)
        sql_script_add(&script, item->valuestring,
                       (struct sql_label){.purpose = SQL_AFTER,
                                          .place = sql_format(&scope->sql, "after[%zu]", index++)});
    if (after->child)
        add_setting(&script, run_deferred);
    add_held_rows(&script, false);
    if (sql_has_side_effects(scope->store))
        sql_prove_result(&script);
    return script;
}
