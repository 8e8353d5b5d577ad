/* Runs the erasing transaction, and says what stopped it. */
#include "adapters/sql/script.h"

#define ALWAYS_FAILING ((struct sql_statement){.text = "SELECT 1", .expect = SQL_EXPECT_NO_ROW})

static bool run(struct sql_script *script, struct sql_batch *batch, struct error *err)
{
    struct sql_connection *connection = script->scope->store->database.connection;

    return connection->operations->atomic_batch(connection, batch, err);
}

static bool writes(const struct sql_script *script, size_t index)
{
    const enum sql_purpose purpose = script->labels[index].purpose;

    return purpose == SQL_CHANGE || purpose == SQL_AFTER;
}

/* Runs the statements before `end`, and then one that always fails. False if that told nothing. */
static bool probe(struct sql_script *script, size_t end, bool *refused)
{
    struct sql_batch batch = {
        .statements = ARENA_NEW(script->scope->sql.arena, struct sql_statement, end + 1),
        .count = end + 1};
    struct error ignored;

    for (size_t i = 0; i < end; i++)
        batch.statements[i] = script->batch.statements[i];
    batch.statements[end] = ALWAYS_FAILING;
    run(script, &batch, &ignored);
    *refused = batch.setback == SETBACK_SUBJECT && batch.outcome == ERASE_NOT_DONE;
    return *refused || (batch.unexpected && batch.failed == end);
}

/* An engine that takes a batch whole does not say which statement it refused. Until one subject is
 * left, all that matters is whether it was an `after`. */
static void locate_refusal(struct sql_script *script, bool exactly)
{
    size_t *suspects = NULL;
    size_t count = 0;
    size_t first = 0;
    bool refused = false;

    if (!exactly && !json_member(script->scope->batch->config->settings.json, "after")->child)
        return;
    for (size_t i = 0; i < script->batch.count; i++)
        if (writes(script, i) && (exactly || !count || script->labels[i].purpose == SQL_AFTER))
            *ARENA_PUSH(script->scope->sql.arena, suspects, count) = i;
    /* A deferred constraint refuses at the commit, after the last statement. */
    *ARENA_PUSH(script->scope->sql.arena, suspects, count) = script->batch.count;
    while (count - first > 1) {
        const size_t middle = (first + count) / 2;

        if (!probe(script, suspects[middle], &refused))
            return;
        *(refused ? &count : &first) = middle;
    }
    if (suspects[first] < script->batch.count
        && (exactly || script->labels[suspects[first]].purpose == SQL_AFTER))
        script->batch.failed = suspects[first];
}

/* Whether the `after` statements would change held rows whoever is erased, or nobody. */
static bool after_alone_changes_held(struct sql_script *script)
{
    struct arena *arena = script->scope->sql.arena;
    struct sql_batch batch = {.compares = true};
    struct error ignored;

    for (size_t i = 0; i < script->batch.count; i++)
        if (script->labels[i].purpose == SQL_PROVE_HELD || script->labels[i].purpose == SQL_AFTER)
            *ARENA_PUSH(arena, batch.statements, batch.count) = script->batch.statements[i];
    *ARENA_PUSH(arena, batch.statements, batch.count) = ALWAYS_FAILING;
    run(script, &batch, &ignored);
    return batch.unexpected && batch.failed < batch.count - 1;
}

/* No subject is the cause then, and all would wait without anyone being told to act. */
static void blame_after(struct sql_script *script, struct erase_result *result, struct error *err)
{
    if (!json_member(script->scope->batch->config->settings.json, "after")->child
        || !after_alone_changes_held(script))
        return;
    result->legal_hold = false;
    result->setback = SETBACK_STORE;
    error_format(err, ERROR_PERMANENT,
                 "\"after\" would change rows under a legal hold even if nobody were erased");
    error_format_hint(err, "Narrow it to the rows that an erasure affects. If it corrects a stale "
                           "value in a held row, have that corrected by someone who may.");
}

static const char *triggers_of(const struct table *table, struct sql_builder *sql)
{
    const char *names = NULL;

    for (size_t i = 0; table && i < table->trigger_count; i++)
        names = sql_join(sql, names, ", ", table->triggers[i]);
    return names ? sql_format(sql, " (its triggers: %s)", names) : "";
}

static void explain_unexpected(struct sql_script *script, const struct sql_label *label,
                               struct error *err)
{
    const bool undone = script->batch.outcome == ERASE_NOT_DONE;

    if (label->purpose == SQL_CHECK_SCHEMA) {
        error_format(err, ERROR_TRANSIENT, "the schema changed after the erasure was planned");
    } else if (label->purpose == SQL_CHECK_TRUTH) {
        error_format(err, ERROR_TRANSIENT, "%s shows a subject alive who was confirmed absent",
                     label->place);
    } else if (label->purpose == SQL_CHECK_ROWS || label->purpose == SQL_CHANGE) {
        error_format(err, ERROR_TRANSIENT, "rows of %s changed after the erasure was planned",
                     label->place);
        error_format_hint(err, "Something still writes for these subjects. Stop it, or run again.");
    } else if (label->purpose == SQL_PROVE_UNMOVED) {
        error_format(err, ERROR_PERMANENT,
                     "the erasure itself altered planned rows of %s before their turn",
                     label->place);
        error_format_hint(err, "Give the table a primary key if it has none. Otherwise look for a "
                               "trigger that clears their key.");
    } else if (label->purpose == SQL_PROVE_UNGIVEN) {
        error_format(err, ERROR_PERMANENT,
                     "a trigger changed whose rows of %s are, so nothing was erased", label->place);
        error_format_hint(err, "If it hands rows over, drop their target or narrow it with "
                               "\"where\". Otherwise hand them over or delete them by hand.");
    } else if (label->purpose == SQL_PROVE_HEIRS) {
        error_format(err, ERROR_PERMANENT, "the erasure itself changed who would get rows of %s",
                     label->place);
        error_format_hint(err, "Let the expression under \"set\" read only what the batch leaves.");
    } else if (label->purpose == SQL_PROVE_SCRUBBED) {
        error_format(err, ERROR_PERMANENT,
                     "scrubbed rows of %s did not hold their \"set\", so nothing was erased",
                     label->place);
        error_format_hint(err, "Each expression must give the same value when it is applied again, "
                               "and no other target or trigger may give the column another.");
    } else if (label->purpose == SQL_PROVE_WAITING) {
        error_format(err, ERROR_TRANSIENT, "a piece would have taken rows of %s before their turn",
                     label->place);
    } else if (label->purpose == SQL_PROVE_HELD) {
        error_format(err, ERROR_PERMANENT,
                     "an erasure would have changed rows of %s that are under a legal hold",
                     label->place);
    } else if (label->purpose == SQL_PROVE_RETAINED) {
        error_format(err, ERROR_PERMANENT, "retained rows of %s %s", label->place,
                     undone ? "would have gone, so nothing was erased" : "went");
        error_format_hint(err, "Look for a trigger or an \"after\" statement that removes them.");
    } else {
        error_format(err, ERROR_PERMANENT,
                     undone ? "rows would have remained in %s, so nothing was erased"
                            : "rows remained in %s",
                     label->place);
        error_format_hint(
            err, "Look for a trigger, rule or \"after\" statement that keeps or adds them%s.",
            triggers_of(label->table, &script->scope->sql));
    }
}

/* What is refused at the commit may concern any table that was changed. */
static struct sql_label whole_script(struct sql_script *script)
{
    struct sql_scope *scope = script->scope;
    struct sql_label label = {.purpose = SQL_CHANGE};
    const struct table *last = NULL;

    FOR_EACH_TARGET (target, scope->targets) {
        if (!table_target_changes(target) || !sql_capture_of(scope, target)->rows
            || target->table == last)
            continue;
        label.table = last ? NULL : target->table;
        last = target->table;
        label.place = sql_join(&scope->sql, label.place, " or ",
                               sql_script_label(script, SQL_CHANGE, last).place);
    }
    return label;
}

static void explain(struct sql_script *script, struct erase_result *result, struct error *err)
{
    const struct sql_batch *batch = &script->batch;
    struct sql_store *store = script->scope->store;
    const bool located = batch->failed < batch->count && script->labels[batch->failed].place;
    const struct sql_label label = located ? script->labels[batch->failed] : whole_script(script);

    result->setback = label.purpose == SQL_AFTER && batch->setback == SETBACK_SUBJECT
                          ? SETBACK_STORE
                          : batch->setback;
    result->table = label.table ? schema_label(label.table, script->scope->sql.arena) : NULL;
    if (batch->unexpected) {
        store->migrated |= label.purpose == SQL_CHECK_SCHEMA;
        result->legal_hold = label.purpose == SQL_PROVE_HELD;
        if (batch->failed < batch->checks || label.purpose == SQL_CHANGE)
            result->setback = SETBACK_CHANGED;
        else if (label.purpose == SQL_PROVE_WAITING)
            result->setback = SETBACK_CUT;
        else
            result->setback = store->base.atomic ? SETBACK_SUBJECT : SETBACK_STORE;
        explain_unexpected(script, &label, err);
    } else if (label.purpose == SQL_PROVE_HELD && err->kind == ERROR_PERMANENT) {
        /* The check of the schema knows only the store's own tables. */
        store->migrated = true;
        result->setback = SETBACK_CHANGED;
        err->kind = ERROR_TRANSIENT;
        error_format_context(err, "could not read the held rows of %s", label.place);
    } else if (label.place && (located || batch->setback == SETBACK_SUBJECT)) {
        error_format_context(err, "could not erase, at %s", label.place);
    } else {
        error_format_context(err, "could not erase");
    }
    if ((result->setback != SETBACK_SUBJECT && result->setback != SETBACK_CHANGED) || err->hint[0])
        return;
    if (err->kind == ERROR_PERMANENT)
        error_format_hint(err,
                          "Remove what makes the table refuse%s, or leave those rows out with "
                          "\"where\". The next run tries again.",
                          triggers_of(label.table, &script->scope->sql));
    else
        error_format_hint(err, "The next run tries again. If it recurs, look for a transaction "
                               "that stays open, or raise \"timeout\" and \"retries\".");
}

bool sql_erase(struct store *store, const struct batch *batch, const struct plan *plan,
               const struct erase_terms *terms, struct erase_result *result, struct error *err)
{
    struct sql_scope *scope = plan->captured;
    struct sql_script script = sql_script_write(scope, terms);
    bool done = false;

    (void)batch;
    sql_allow_for_scans(&script);
    while (!(done = run(&script, &script.batch, err)) && sql_script_reorder(&script))
        script = sql_script_write(scope, terms);
    result->outcome = script.batch.outcome;
    result->corrected = scope->corrected;
    if (scope->sql.dialect->sends_batch_whole && script.batch.setback == SETBACK_SUBJECT
        && err->kind == ERROR_PERMANENT)
        locate_refusal(&script, terms->last_try);
    if (!done)
        explain(&script, result, err);
    if (result->legal_hold && store->atomic && !terms->isolating)
        blame_after(&script, result, err);
    for (size_t i = 0;
         done && !store->atomic && !sql_has_side_effects(scope->store) && i < script.batch.count;
         i++)
        if (script.labels[i].counts)
            result->rows[script.labels[i].counts->target->index] =
                script.batch.statements[i].changes;
    FOR_EACH_TARGET (target, scope->targets)
        scope->store->changed[target->target->index] |= result->outcome != ERASE_NOT_DONE
                                                        && table_target_changes(target)
                                                        && sql_capture_of(scope, target)->rows;
    return done;
}
