#include "core/run/steps.h"

#include "core/evidence/undo_log.h"
#include "core/run/approval.h"
#include "core/run/grace.h"
#include "core/run/result.h"
#include "core/run/subject_sets.h"

static enum run_state state_of(const struct run *run)
{
    const struct catalog *catalog = run->session->catalog;
    const struct diagnostics *diagnostics = &run->session->diagnostics;
    bool failed = diagnostics->failure_count > 0;
    bool progress =
        run->state == RUN_SKIPPED || run->state == RUN_SERVED || result_rows(run, FOR_EVIDENCE) > 0;

    for (size_t s = 0; s < catalog->store_count; s++) {
        const enum target_state state = result_store_state(run, &catalog->stores[s]);

        failed |= state < TARGET_SKIPPED;
        progress |= state > TARGET_SKIPPED
                    || job_state_get(&run->job_state, JOB_DONE, catalog->stores[s].name) != NULL;
    }
    FOR_EACH_STORE_RUN (store, run)
        progress |= store->config->instance && store->finished;
    if (diagnostics->block_count)
        return RUN_BLOCKED;
    if (failed)
        return progress ? RUN_PARTIAL : RUN_FAILED;
    if (run->state == RUN_BUSY || run->state == RUN_SKIPPED)
        return run->state;
    if (run->options.dry)
        return RUN_PLANNED;
    if (result_pending(run))
        return RUN_PENDING;
    return run->options.requests_only ? RUN_SERVED : RUN_VERIFIED;
}

/* For the receipts of requests that do not open the store. */
static void remember_gaps(struct run *run, const struct store_config *config)
{
    cJSON *gaps = cJSON_CreateArray();
    bool looked = false;

    FOR_EACH_RUN_OF (store, run, config) {
        looked |= store->gaps != NULL;
        FOR_EACH_JSON (gap, store->gaps)
            json_push_copy_once(gaps, gap);
    }
    if (looked)
        job_state_set(&run->job_state, JOB_GAPS, config->name,
                      gaps->child ? json_text(&run->session->arena, gaps) : NULL);
    cJSON_Delete(gaps);
}

static void remember_store(struct run *run, const struct store_config *config)
{
    remember_gaps(run, config);
    for (size_t i = 0; i < config->target_count; i++) {
        const struct target_id id = target_id(&config->targets[i]);
        const bool verified = result_target_state(run, &config->targets[i]) >= TARGET_PENDING;
        const bool unusual = result_sum(run, &config->targets[i]).forms & FORM_BIT(FORM_UNUSUAL);

        if (verified)
            job_state_note_swept(&run->job_state, &config->targets[i]);
        if (verified || unusual)
            job_state_set(&run->job_state, JOB_UNUSUAL, id.text, unusual ? "" : NULL);
    }
    if (result_store_state(run, config) == TARGET_VERIFIED)
        job_state_set(&run->job_state, JOB_DONE, config->name, "");
}

static cJSON *describe_run(const struct run *run)
{
    cJSON *body = cJSON_CreateObject();

    json_add_string(body, "origin", origin_names[run->options.origin]);
    json_add_string(body, "day", run->day.text);
    cJSON_AddBoolToObject(body, "full", run->full);
    json_add_string(body, "actor", run->session->actor);
    json_add_string(body, "catalog", run->session->catalog->digest.text);
    cJSON_AddItemToObject(body, "found", cJSON_Duplicate(run->found, true));
    json_add_string(body, "approved", json_string(run->approval, "run"));
    if (run->approvable)
        approval_describe(run, body);
    result_to_json(run, FOR_EVIDENCE, body);
    return body;
}

static bool write_record(struct run *run, struct error *err)
{
    struct session *session = run->session;
    const struct catalog *catalog = session->catalog;
    const bool sweep = run->begun && run->options.origin == ORIGIN_SWEEP;
    const bool complete = run->full && run->state >= RUN_PENDING;
    const struct claim_change claim = {catalog->job, run->day.text, session->id,
                                       run_state_names[run->state], clock_now()};

    for (size_t k = 0; sweep && k < catalog->swept_kind_count; k++)
        if (!grace_forget_ended(run, &run->kinds[k], complete, err))
            return false;
    for (size_t s = 0; sweep && s < catalog->store_count; s++)
        remember_store(run, &catalog->stores[s]);

    const struct fact job_state =
        run->begun ? job_state_fact(&run->job_state, &session->arena) : (struct fact){0};
    const struct ledger_change change = {.claim = sweep && run->full ? &claim : NULL,
                                         .facts = &job_state,
                                         .fact_count = run->begun ? 1 : 0,
                                         .drop_sets_prefix = BRIEF_SET,
                                         .drop_sets_before = session->started - APPROVAL_SECONDS
                                                             - 2 * (int64_t)DAY_SECONDS};
    return evidence_append(session, &(struct entry){.kind = "run", .state = claim.state},
                           describe_run(run), change, NULL, err);
}

void tidy_undo_log(struct run *run)
{
    struct error err = {0};

    if (run->options.dry || undo_log_tidy(run->session, &err))
        return;
    error_format_context(&err, "could not destroy expired copies for undo");
    diagnostics_fail(&run->session->diagnostics, NULL, &err);
}

void record_run(struct run *run)
{
    struct error err = {0};

    run->state = state_of(run);
    /* A paused night leaves its trace, although it took no lease. */
    if (run->options.dry || run->options.requests_only || (!run->begun && !run->halted)
        || write_record(run, &err))
        return;
    diagnostics_fail(&run->session->diagnostics, NULL, &err);
    run->approvable = false;
    run->state = state_of(run);
}
