/* Runs the erasing transaction, and says what stopped it. */
#include "adapters/sql/script.h"

static bool run(struct sql_script *script, struct sql_batch *batch, struct error *err)
{
    struct sql_connection *connection = script->job->store->database.connection;

    return connection->operations->atomic_batch(connection, batch, err);
}

static bool writes(const struct sql_script *script, size_t index)
{
    const enum sql_purpose purpose = script->remarks[index].purpose;

    return purpose == SQL_CHANGE || purpose == SQL_AFTER;
}

/* Runs the statements before `end`, and then one that always fails. False if that told nothing. */
static bool probe(struct sql_script *script, size_t end, bool *refused)
{
    struct sql_batch batch = {
        .statements = ARENA_NEW(script->job->draft.arena, struct sql_statement, end + 1),
        .count = end + 1};
    struct error ignored;

    for (size_t i = 0; i < end; i++)
        batch.statements[i] = script->batch.statements[i];
    batch.statements[end] = (struct sql_statement){.text = "SELECT 1", .expect = SQL_EXPECT_NO_ROW};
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

    if (!exactly && !json_member(script->job->batch->config->settings.json, "after")->child)
        return;
    for (size_t i = 0; i < script->batch.count; i++)
        if (writes(script, i) && (exactly || !count || script->remarks[i].purpose == SQL_AFTER))
            *ARENA_PUSH(script->job->draft.arena, suspects, count) = i;
    /* A deferred constraint refuses at the commit, after the last statement. */
    *ARENA_PUSH(script->job->draft.arena, suspects, count) = script->batch.count;
    while (count - first > 1) {
        const size_t middle = (first + count) / 2;

        if (!probe(script, suspects[middle], &refused))
            return;
        *(refused ? &count : &first) = middle;
    }
    if (suspects[first] < script->batch.count
        && (exactly || script->remarks[suspects[first]].purpose == SQL_AFTER))
        script->batch.failed = suspects[first];
}

static const char *triggers_of(const struct table *table, struct sql_draft *draft)
{
    const char *names = NULL;

    for (size_t i = 0; table && i < table->trigger_count; i++)
        names = sql_join(draft, names, ", ", table->triggers[i]);
    return names ? sql_format(draft, " (its triggers: %s)", names) : "";
}

static void explain_unexpected(struct sql_script *script, const struct sql_remark *remark,
                               struct error *err)
{
    const bool undone = script->batch.outcome == ERASE_NOT_DONE;

    if (remark->purpose == SQL_CHECK_SCHEMA) {
        error_format(err, ERROR_TRANSIENT, "the schema changed after the erasure was planned");
    } else if (remark->purpose == SQL_CHECK_TRUTH) {
        error_format(err, ERROR_TRANSIENT, "%s shows a subject alive who was confirmed absent",
                     remark->place);
    } else if (remark->purpose == SQL_CHECK_ROWS || remark->purpose == SQL_CHANGE) {
        error_format(err, ERROR_TRANSIENT, "rows of %s changed after the erasure was planned",
                     remark->place);
        error_format_hint(err, "Something still writes for these subjects. Stop it, or run again.");
    } else if (remark->purpose == SQL_PROVE_UNMOVED) {
        error_format(err, ERROR_PERMANENT,
                     "the erasure itself altered planned rows of %s before their turn",
                     remark->place);
        error_format_hint(err, "Give the table a primary key if it has none. Otherwise look for a "
                               "trigger that clears their key.");
    } else if (remark->purpose == SQL_PROVE_UNGIVEN) {
        error_format(err, ERROR_PERMANENT,
                     "a trigger changed whose rows of %s are, so nothing was erased",
                     remark->place);
        error_format_hint(err, "If it hands rows over, drop their target or narrow it with "
                               "\"where\". Otherwise hand them over or delete them by hand.");
    } else if (remark->purpose == SQL_PROVE_RETAINED) {
        error_format(err, ERROR_PERMANENT, "retained rows of %s %s", remark->place,
                     undone ? "would have gone, so nothing was erased" : "went");
        error_format_hint(err, "Look for a trigger or an \"after\" statement that removes them.");
    } else {
        error_format(err, ERROR_PERMANENT,
                     undone ? "rows would have remained in %s, so nothing was erased"
                            : "rows remained in %s",
                     remark->place);
        error_format_hint(
            err, "Look for a trigger, rule or \"after\" statement that keeps or adds them%s.",
            triggers_of(remark->table, &script->job->draft));
    }
}

/* What is refused at the commit may concern any table that was changed. */
static struct sql_remark whole_script(struct sql_script *script)
{
    struct sql_job *job = script->job;
    struct sql_remark remark = {.purpose = SQL_CHANGE};
    const struct table *last = NULL;

    FOR_EACH_TARGET (target, job->targets) {
        if (table_target_retains(target) || !sql_capture_of(job, target)->rows
            || target->table == last)
            continue;
        remark.table = last ? NULL : target->table;
        last = target->table;
        remark.place = sql_join(&job->draft, remark.place, " or ",
                                sql_script_remark(script, SQL_CHANGE, last).place);
    }
    return remark;
}

static void explain(struct sql_script *script, struct erase_result *result, struct error *err)
{
    const struct sql_batch *batch = &script->batch;
    struct sql_store *store = script->job->store;
    const bool located = batch->failed < batch->count && script->remarks[batch->failed].place;
    const struct sql_remark remark =
        located ? script->remarks[batch->failed] : whole_script(script);

    result->setback = remark.purpose == SQL_AFTER && batch->setback == SETBACK_SUBJECT
                          ? SETBACK_STORE
                          : batch->setback;
    result->table = remark.table ? schema_label(remark.table, script->job->draft.arena) : NULL;
    if (batch->unexpected) {
        store->migrated |= remark.purpose == SQL_CHECK_SCHEMA;
        if (batch->failed < batch->checks || remark.purpose == SQL_CHANGE)
            result->setback = SETBACK_CHANGED;
        else
            result->setback = store->base.atomic ? SETBACK_SUBJECT : SETBACK_STORE;
        explain_unexpected(script, &remark, err);
    } else if (remark.place && (located || batch->setback == SETBACK_SUBJECT)) {
        error_format_context(err, "could not erase, at %s", remark.place);
    } else {
        error_format_context(err, "could not erase");
    }
    if (result->setback == SETBACK_STORE || result->setback == SETBACK_WAITED || err->hint[0])
        return;
    if (err->kind == ERROR_PERMANENT)
        error_format_hint(err,
                          "Remove what makes the table refuse%s, or leave those rows out with "
                          "\"where\". The next run tries again.",
                          triggers_of(remark.table, &script->job->draft));
    else
        error_format_hint(err, "The next run tries again. If it recurs, look for a transaction "
                               "that stays open, or raise \"timeout\" and \"retries\".");
}

bool sql_erase(struct store *store, const struct batch *batch, const struct plan *plan,
               const struct erase_terms *terms, struct erase_result *result, struct error *err)
{
    struct sql_job *job = plan->captured;
    struct sql_script script = sql_script_write(job, terms);
    bool done = false;

    (void)batch;
    while (!(done = run(&script, &script.batch, err)) && sql_script_reorder(&script))
        script = sql_script_write(job, terms);
    result->outcome = script.batch.outcome;
    if (job->draft.dialect->sends_batch_whole && script.batch.setback == SETBACK_SUBJECT
        && err->kind == ERROR_PERMANENT)
        locate_refusal(&script, terms->last_try);
    if (!done)
        explain(&script, result, err);
    for (size_t i = 0;
         done && !store->atomic && !sql_has_side_effects(job->store) && i < script.batch.count; i++)
        if (script.remarks[i].counts)
            result->rows[script.remarks[i].counts->target->index] =
                script.batch.statements[i].changes;
    FOR_EACH_TARGET (target, job->targets)
        job->store->changed[target->target->index] |= result->outcome != ERASE_NOT_DONE
                                                      && !table_target_retains(target)
                                                      && sql_capture_of(job, target)->rows;
    return done;
}
