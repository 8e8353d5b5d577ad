#include "core/run/steps.h"

#include "core/evidence/claim.h"
#include "core/evidence/lease.h"
#include "core/ports/pointer.h"
#include "core/request/serve.h"
#include "core/run/approval.h"

static bool is_sweep(const struct run *run)
{
    return run->options.origin == ORIGIN_SWEEP;
}

/* A replay is a step of the restore that the pause is for. */
static bool find_pause(struct run *run, bool *paused, struct error *err)
{
    struct error pause = {0};

    *paused = is_sweep(run) && !claim_check_pause(run->session, &pause);
    if (!*paused || pause.kind == ERROR_BLOCKED)
        return true;
    *err = pause;
    return false;
}

static bool day_is_done(struct run *run, bool *done, struct error *err)
{
    *done = false;
    return !is_sweep(run) || run->options.dry || run->options.force
           || claim_finished(run->session, done, err);
}

/* Only a parent's walk tells a child its subjects, and only its guards let them go. */
static bool check_choice(const struct run *run, struct error *err)
{
    const struct catalog *catalog = run->session->catalog;

    FOR_EACH_BIT (child, &run->options.only) {
        for (size_t s = 0; s < catalog->store_count; s++) {
            if (!store_descends(&catalog->stores[child], &catalog->stores[s])
                || bits_has(&run->options.only, s))
                continue;
            error_format(err, ERROR_USAGE, "%s follows %s, and cannot be swept without it",
                         catalog->stores[child].title, catalog->stores[s].title);
            return error_hint(err, "Add --only %s.", catalog->stores[s].name);
        }
    }
    return true;
}

static void choose_linked(struct run *run, const struct store_config *config)
{
    FOR_EACH_STORE_RUN (store, run) {
        if (store->chosen || !store_is_linked(store->config, config))
            continue;
        store->chosen = true;
        choose_linked(run, store->config);
    }
}

static void choose_stores(struct run *run)
{
    const struct catalog *catalog = run->session->catalog;
    const bool resumes = is_sweep(run) && !run->options.dry;

    if (run->options.force && run->full)
        job_state_forget(&run->job_state, JOB_DONE);
    FOR_EACH_STORE_RUN (store, run) {
        /* One that cannot list its keys is done only when all the others are. */
        const bool done = resumes && store_lists_keys(store->config)
                          && job_state_get(&run->job_state, JOB_DONE, store->config->name);

        store->chosen |= run->full ? !done : bits_has(&run->options.only, store->config->number);
        if (store->chosen && run->full)
            choose_linked(run, store->config);
    }
    FOR_EACH_STORE_RUN (store, run) {
        if (store->chosen && resumes)
            job_state_set(&run->job_state, JOB_DONE, store->config->name, NULL);
        for (size_t k = 0; store->chosen && k < catalog->kind_count; k++)
            run->kinds[k].wanted |= store_has_kind(store->config, &catalog->kinds[k]);
    }
}

static bool write_start(struct run *run, struct error *err)
{
    struct session *session = run->session;
    const struct claim_change claim = {session->catalog->job, run->day.text, session->id, "running",
                                       session->started};
    const struct fact job_state = job_state_fact(&run->job_state, &session->arena);
    const struct ledger_change change = {
        .claim = is_sweep(run) && run->full ? &claim : NULL, .facts = &job_state, .fact_count = 1};
    cJSON *body = cJSON_CreateObject();

    json_add_string(body, "actor", session->actor);
    json_add_string(body, "catalog", session->catalog->digest.text);
    json_add_string(body, "day", run->day.text);
    cJSON_AddBoolToObject(body, "full", run->full);
    json_add_string(body, "origin", origin_names[run->options.origin]);
    run->begun =
        evidence_append(session, &(struct entry){.kind = "start"}, body, change, NULL, err);
    return run->begun;
}

/* A new or lost ledger would let a replay pass without a word. */
static bool warn_without_tombstones(struct session *session, struct error *err)
{
    const struct entry_filter filter = {.kind = "intent", .without_bodies = true, .limit = 1};
    struct entries intents = {0};

    if (!session_entries(session, filter, &session->arena, &intents, err))
        return false;
    if (!intents.count)
        diagnostics_warn(&session->diagnostics,
                         "the ledger holds no tombstone, so there is nothing to replay; "
                         "is it the one that the sweeps wrote?");
    return true;
}

/* On a finished day only a due request is reason to contact anything. */
static bool skip_day(struct run *run, struct error *err)
{
    run->state = RUN_SKIPPED;
    return serve_requests(run, err);
}

/* Only a sweep can be approved, and so only a sweep goes on, to be stopped by its guard. */
static bool face_lost_ledger(struct run *run, bool *stopped, struct error *err)
{
    struct session *session = run->session;

    if (session->lost && approval_lifts(run, "ledger_lost")) {
        session->lost = false;
        return run->options.dry || session_set_fact(session, session_loss_accepted, err);
    }
    *stopped = session->lost && (!is_sweep(run) || run->options.requests_only);
    if (*stopped)
        diagnostics_block(&session->diagnostics, "ledger_lost", session_lost_reason,
                          session_lost_release);
    return true;
}

bool begin_run(struct run *run, bool *work, struct error *err)
{
    struct session *session = run->session;
    const bool dry = run->options.dry;
    bool paused = false;
    bool done = false;
    bool stopped = false;
    bool won = dry;

    if (!check_choice(run, err) || !approval_load(run, run->options.approve, err)
        || !find_pause(run, &paused, err) || !face_lost_ledger(run, &stopped, err)
        || (!dry && !holds_end_expired(session, err)))
        return false;
    run->halted = paused && !dry;
    if (run->halted || stopped)
        return true;
    if (run->options.requests_only) {
        run->state = RUN_SERVED;
        return serve_requests(run, err);
    }
    if (!day_is_done(run, &done, err))
        return false;
    if (done)
        return skip_day(run, err);
    if (!dry && !lease_take(session, session->catalog->job, 0, &won, err))
        return false;
    if (!won) {
        run->state = RUN_BUSY;
        return true;
    }
    /* The last holder may have finished the day in the meantime. */
    if (!day_is_done(run, &done, err))
        return false;
    if (done)
        return skip_day(run, err);
    if (!job_state_load(&run->job_state, session, run->day.text, err)
        || !approval_remember(run, err))
        return false;
    if (!is_sweep(run) && !warn_without_tombstones(session, err))
        return false;
    choose_stores(run);
    FOR_EACH_STORE_RUN (store, run)
        if (store->chosen && !store_compile_expressions(store->config, err))
            return false;
    *work = dry || write_start(run, err);
    return *work;
}

bool serve_requests(struct run *run, struct error *err)
{
    enum serving serving = run->state == RUN_SKIPPED ? SERVE_UNBLOCKED : SERVE_ALL;

    if (run->options.requests_only)
        serving = SERVE_BETWEEN_NIGHTS;
    return run->options.dry || !run->full || run->session->lost
           || request_serve_due(run->session, &run->checkers,
                                run->options.hold ? SERVE_NONE : serving, run->requests, err);
}
