/* What killed runs and requests have left undone. */
#include "core/run/steps.h"

#include "core/erase/recovery.h"
#include "core/evidence/lease.h"
#include "core/request/request.h"

static bool close_in_store(struct run *run, struct store_run *store,
                           const struct recovery *recovery, struct error *err)
{
    bool needed = false;
    bool any_open = false;

    if (!recovery_needed(recovery, store->config, &needed, err))
        return false;
    if (!needed)
        return true;
    store->unwiped = true;
    job_state_set(&run->job_state, JOB_UNWIPED, store->config->name, "");
    const bool ok =
        run_open(run, store, err) && recovery_close(recovery, store->store, &any_open, err);
    store->in_doubt |= any_open;
    run_release(store);
    return ok;
}

static bool close_intents(struct run *run, const struct store_config *config,
                          const struct recovery *recovery, struct error *err)
{
    bool needed = true;

    if (config->is_template && !recovery_needed(recovery, config, &needed, err))
        return false;
    FOR_EACH_RUN_OF (store, run, config)
        if (needed && !store->failed && !close_in_store(run, store, recovery, err))
            run_fail_store(run, store, err);
    return true;
}

/* A request can end with its intent open, and then no other request may come to close it. */
static bool recover_intents(struct run *run, const struct store_config *config, struct error *err)
{
    struct recovery job = {run->session, LEASE_OF_JOB, .readers = &run->readers};
    const struct recovery requests = {run->session, LEASE_OF_REQUESTS, &run->readers,
                                      .alone = true};
    bool needed = false;

    if (!recovery_needed(&requests, config, &needed, err)
        || (needed && !request_take_lease(run->session, 0, &job.alone, err)))
        return false;
    const bool ok = close_intents(run, config, &job, err)
                    && (!job.alone || close_intents(run, config, &requests, err));
    if (job.alone)
        lease_drop(run->session);
    return ok;
}

static bool adopt_unwiped(struct run *run, const struct store_config *config, struct error *err)
{
    struct session *session = run->session;
    const char *name = job_state_unwiped_fact(session, config);
    const char *left = NULL;

    if (!session_fact(session, name, &left, err))
        return false;
    if (!left)
        return true;
    job_state_set(&run->job_state, JOB_UNWIPED, config->name, "");
    const struct fact facts[] = {{name, NULL}, job_state_fact(&run->job_state, &session->arena)};
    return session_write(session,
                         (struct ledger_change){.facts = facts, .fact_count = LENGTH(facts)}, err);
}

bool recover_stores(struct run *run)
{
    const struct catalog *catalog = run->session->catalog;

    run_find_instances(run);
    for (size_t s = 0; !run->options.dry && s < catalog->store_count; s++) {
        const struct store_config *config = &catalog->stores[s];
        struct error err = {0};

        if (!run_first_of(run, config)->chosen)
            continue;
        const bool adopted = adopt_unwiped(run, config, &err);
        const bool unwiped = job_state_get(&run->job_state, JOB_UNWIPED, config->name);
        const bool recovered = adopted && recover_intents(run, config, &err);
        FOR_EACH_RUN_OF (store, run, config) {
            store->unwiped |= unwiped;
            if (!recovered)
                run_fail_store(run, store, &err);
        }
    }
    return true;
}
