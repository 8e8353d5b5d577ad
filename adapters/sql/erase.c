/* The erasing transaction. It is written out in full before it starts, since D1 can only take it
 * whole; what it must make sure of are statements that may find no row. */
#include "adapters/sql/guard.h"
#include "adapters/sql/order.h"

enum purpose { PURPOSE_CHANGE, PURPOSE_RECHECK, PURPOSE_PROOF };

struct remark {
    enum purpose purpose;
    const char *subject;             /* for messages */
    const struct sql_target *counts; /* set if the rows changed are exactly this target's */
};

struct script {
    struct sql_job job;
    struct sql_batch batch;
    struct remark *remarks; /* by statement */
    bool deferred;
    bool side_effects; /* something besides its own statements may write */
};

static void add(struct script *script, const char *text, struct remark remark)
{
    struct arena *arena = script->job.draft.arena;
    struct sql_statement statement = sql_finish(&script->job.draft, text);
    size_t count = script->batch.count;

    statement.expect = remark.purpose == PURPOSE_CHANGE ? SQL_EXPECT_ANYTHING : SQL_EXPECT_NO_ROW;
    *ARENA_PUSH(arena, script->remarks, count) = remark;
    *ARENA_PUSH(arena, script->batch.statements, script->batch.count) = statement;
}

static const char *quoted_label(struct script *script, const struct table *table)
{
    struct sql_draft *draft = &script->job.draft;

    return sql_format(draft, "\"%s\"", sql_table_label(table, draft->arena));
}

static void forbid(struct script *script, enum purpose purpose, const struct table *table,
                   const char *rows)
{
    if (rows)
        add(script, sql_format(&script->job.draft, "SELECT 1 %s LIMIT 1", rows),
            (struct remark){purpose, quoted_label(script, table), NULL});
}

/* The plan was made outside the transaction. These checks come before anything changes. */
static void recheck_owners(struct script *script)
{
    struct sql_job *job = &script->job;

    FOR_EACH_TARGET (target, job->store) {
        forbid(script, PURPOSE_RECHECK, target->table, sql_retained_rows(job, target));
        forbid(script, PURPOSE_RECHECK, target->table, sql_sharing_rows(job, target));
        forbid(script, PURPOSE_RECHECK, target->table, sql_unjudged_rows(job, target));
    }
}

/* These come just before a table changes, when its `where` means what it will mean then. */
static void recheck_children(struct script *script, const struct table *table,
                             sql_sort_of_target *sort)
{
    struct sql_job *job = &script->job;
    const struct schema *schema = &job->store->database.schema;

    FOR_EACH_TARGET (parent, job->store) {
        if (parent->table != table || !sort(parent))
            continue;
        FOR_EACH_TARGET (child, job->store)
            forbid(script, PURPOSE_RECHECK, table, sql_uncaptured_rows(job, parent, child));
        for (const struct table *other = schema->tables;
             other < schema->tables + schema->table_count; other++)
            for (size_t i = 0; i < other->foreign_key_count; i++)
                forbid(script, PURPOSE_RECHECK, other,
                       sql_referring_rows(job, parent, other, &other->foreign_keys[i]));
    }
}

/* The table's one target of a sort in play; NULL if it has none or several. */
static const struct sql_target *sole_target(const struct sql_job *job, const struct table *table,
                                            sql_sort_of_target *sort)
{
    const struct sql_target *sole = NULL;

    FOR_EACH_TARGET (target, job->store) {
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
                             const struct column *column, bool alone)
{
    struct sql_draft *draft = &job->draft;
    const char *cases = NULL;

    FOR_EACH_TARGET (target, job->store) {
        for (size_t i = 0; sql_in_play(job, target) && i < target->change_count; i++) {
            if (target->changes[i].column != column)
                continue;
            const char *value = sql_assigned(draft, column, target->changes[i].value);
            if (alone)
                return value;
            cases = sql_join(draft, cases, " ",
                             sql_format(draft, "WHEN %s THEN %s", sql_rows_of(job, target), value));
        }
    }
    return cases ? sql_format(draft, "CASE %s ELSE %s END", cases, sql_column(draft, table, column))
                 : NULL;
}

/* One statement for all targets, so that none sees a row that another has half changed. */
static void add_update(struct script *script, const struct table *table)
{
    struct sql_job *job = &script->job;
    struct sql_draft *draft = &job->draft;
    const struct sql_target *sole = sole_target(job, table, sql_updates);
    const char *changes = NULL;

    recheck_children(script, table, sql_updates);
    for (size_t i = 0; i < table->column_count; i++) {
        const char *value = new_value(job, table, &table->columns[i], sole != NULL);

        if (value)
            changes = sql_join(
                draft, changes, ", ",
                sql_format(draft, "%s = %s", sql_name(draft, table->columns[i].name), value));
    }
    if (!changes)
        return;
    add(script,
        sql_format(draft, "UPDATE %s%s SET %s WHERE %s", table->replaces ? "OR ABORT " : "",
                   sql_table(draft, table), changes,
                   sql_and(draft, sql_rows_in(job, table, sql_updates),
                           sql_not(draft, sql_rows_in(job, table, sql_deletes)))),
        (struct remark){PURPOSE_CHANGE, quoted_label(script, table), sole});
}

static const char *deletion(struct sql_job *job, const struct table *table)
{
    const char *rows = sql_rows_in(job, table, sql_deletes);

    return rows ? sql_format(&job->draft, "DELETE FROM %s WHERE %s", sql_table(&job->draft, table),
                             rows)
                : NULL;
}

static void add_deletes_in_turn(struct script *script, const struct sql_step *group, size_t size)
{
    struct sql_job *job = &script->job;
    const char *defer_checks = job->draft.dialect->defer_checks;
    /* There a cascade may take rows before the statement that would have counted them. */
    const bool circular = size > 1 || group->refers_to_itself;

    if (circular && defer_checks && !script->deferred) {
        add(script, defer_checks, (struct remark){.subject = quoted_label(script, group->table)});
        script->deferred = true;
    }
    for (const struct sql_step *step = group; step < group + size; step++) {
        recheck_children(script, step->table, sql_deletes);
        const char *text = deletion(job, step->table);
        if (text)
            add(script, text,
                (struct remark){PURPOSE_CHANGE, quoted_label(script, step->table),
                                circular ? NULL : sole_target(job, step->table, sql_deletes)});
    }
}

/* Foreign keys are checked when the whole statement has run. */
static void add_deletes_at_once(struct script *script, const struct sql_step *group, size_t size)
{
    struct sql_draft *draft = &script->job.draft;
    const char *parts = NULL;
    const char *labels = NULL;

    for (size_t i = 0; i < size; i++)
        recheck_children(script, group[i].table, sql_deletes);
    for (size_t i = 0; i < size; i++) {
        const char *text = deletion(&script->job, group[i].table);

        if (!text)
            continue;
        parts = sql_join(draft, parts, ", ", sql_format(draft, "sweep_%zu AS (%s)", i, text));
        labels = sql_join(draft, labels, ", ", quoted_label(script, group[i].table));
    }
    if (parts)
        add(script, sql_format(draft, "WITH %s SELECT 1", parts),
            (struct remark){.subject = labels});
}

static void add_changes(struct script *script)
{
    struct sql_step *steps = NULL;
    const size_t count = sql_order(script->job.store, script->job.draft.arena, &steps);

    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && steps[end].group == steps[first].group; end++) {
            add_update(script, steps[end].table);
            script->side_effects |= steps[end].table->trigger_count > 0;
        }
        if (end - first > 1 && !script->job.draft.dialect->defer_checks)
            add_deletes_at_once(script, &steps[first], end - first);
        else
            add_deletes_in_turn(script, &steps[first], end - first);
    }
}

static void add_afters(struct script *script)
{
    const cJSON *after = json_member(script->job.batch->config->settings.json, "after");
    size_t index = 0;

    for (const cJSON *item = after ? after->child : NULL; item; item = item->next) {
        add(script, item->valuestring,
            (struct remark){.subject = sql_format(&script->job.draft, "after[%zu]", index++)});
        script->side_effects = true;
    }
}

static void forbid_remains(struct script *script, const struct table *table, const char *condition)
{
    struct sql_draft *draft = &script->job.draft;

    if (condition)
        forbid(script, PURPOSE_PROOF, table,
               sql_format(draft, "FROM %s WHERE %s", sql_table(draft, table), condition));
}

/* A trigger that keeps or copies a row must not leave a subject half erased. */
static void add_proofs(struct script *script)
{
    struct sql_job *job = &script->job;

    FOR_EACH_TARGET (target, job->store) {
        if (sql_retains(target) || !sql_in_play(job, target))
            continue;
        forbid_remains(script, target->table, sql_rows_of(job, target));
        forbid_remains(script, target->table, sql_rows_unchanged(job, target));
    }
}

static bool explain_failure(const struct script *script, struct error *err)
{
    if (script->batch.failed >= script->batch.count)
        return error_context(err, "could not erase");
    const struct remark *remark = &script->remarks[script->batch.failed];
    if (!script->batch.unexpected)
        return error_context(err, "could not erase, at %s", remark->subject);
    if (remark->purpose == PURPOSE_RECHECK)
        return error_set(err, ERROR_TRANSIENT, "rows of %s changed after the erasure was planned",
                         remark->subject);
    error_format(err, ERROR_PERMANENT,
                 script->batch.outcome == ERASE_NOT_DONE
                     ? "rows would have remained in %s, so nothing was erased"
                     : "rows remained in %s",
                 remark->subject);
    return error_hint(err,
                      "Look for a trigger, rule or \"after\" statement that keeps or adds them.");
}

bool sql_erase(struct store *store, const struct batch *batch, const struct plan *plan,
               struct erase_result *result, struct error *err)
{
    struct arena arena = {0};
    struct script script = {.job = sql_job(store, batch, plan, &arena)};
    struct sql_store *sql_store = script.job.store;
    struct sql_connection *connection = sql_store->database.connection;

    recheck_owners(&script);
    add_changes(&script);
    add_afters(&script);
    if (script.side_effects)
        add_proofs(&script);
    const bool done = connection->operations->atomic_batch(connection, &script.batch, err)
                      || explain_failure(&script, err);

    result->outcome = script.batch.outcome;
    for (size_t i = 0; done && !script.side_effects && i < script.batch.count; i++)
        if (script.remarks[i].counts)
            result->rows[script.remarks[i].counts->target->index] =
                script.batch.statements[i].changes;
    for (size_t i = 0; result->outcome != ERASE_NOT_DONE && i < sql_store->target_count; i++) {
        struct sql_target *target = &sql_store->targets[i];

        target->changed |=
            !sql_retains(target) && sql_in_play(&script.job, target) && result->rows[i] != 0;
    }
    arena_free(&arena);
    return done;
}
