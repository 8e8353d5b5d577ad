#include "core/run/steps.h"

#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/thread.h"
#include "core/discover/coverage.h"
#include "core/erase/recovery.h"
#include "core/evidence/lease.h"
#include "core/request/request.h"
#include "core/run/dangling.h"
#include "core/run/key_queue.h"

#include <stdatomic.h>

/* Stores are walked side by side, but each open one costs memory and a connection. */
enum { MOST_WALKERS = 8 };

struct store_walks {
    struct run *run;
    struct key_queue *queues; /* by kind */
    atomic_size_t next_store;
};

static bool open_store(const struct run *run, struct store_run *store, struct error *err)
{
    return store->store
           || store_open(store->config, run->options.dry ? ACCESS_READ : ACCESS_WRITE,
                         &store->store, err);
}

static bool close_intents(struct run *run, struct store_run *store, const struct recovery *recovery,
                          struct error *err)
{
    bool needed = false;
    bool any_open = false;

    if (!recovery_needed(recovery, store->config, &needed, err))
        return false;
    if (!needed)
        return true;
    job_state_set(&run->job_state, JOB_UNWIPED, store->config->name, "");
    const bool ok =
        open_store(run, store, err) && recovery_close(recovery, store->store, &any_open, err);
    store->in_doubt |= any_open;
    return ok;
}

/* A request can end with its intent open, and then no other request may come to close it. */
static bool recover_intents(struct run *run, struct store_run *store, struct error *err)
{
    struct recovery job = {.session = run->session, .lease = LEASE_OF_JOB};
    const struct recovery requests = {run->session, LEASE_OF_REQUESTS, .alone = true};
    bool needed = false;

    if (!recovery_needed(&requests, store->config, &needed, err)
        || (needed && !request_take_lease(run->session, 0, &job.alone, err)))
        return false;
    const bool ok = close_intents(run, store, &job, err)
                    && (!job.alone || close_intents(run, store, &requests, err));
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

static bool recover(struct run *run, struct store_run *store, struct error *err)
{
    return recover_intents(run, store, err) && adopt_unwiped(run, store->config, err);
}

static void warn_uncatalogued(void *context, const char *text)
{
    struct diagnostics *diagnostics = context;

    diagnostics_warn(diagnostics, "%s", text);
    pthread_mutex_lock(&diagnostics->mutex);
    diagnostics->uncatalogued++;
    pthread_mutex_unlock(&diagnostics->mutex);
}

static void test_coverage(struct run *run, struct store *store)
{
    const struct schema *schema = NULL;
    struct error err = {0};

    if (!store_describe(store, &schema, &err))
        diagnostics_warn(&run->session->diagnostics, "could not look for new tables: %s",
                         err.message);
    else if (schema)
        coverage_warn(store->config, schema, warn_uncatalogued, &run->session->diagnostics);
}

struct queue_input {
    struct key_queue *queue;
    bool open;
};

static bool queue_page(void *context, const struct target *target, struct values page,
                       struct error *err)
{
    struct queue_input *input = context;

    (void)err;
    input->open = key_queue_add(input->queue, target, page);
    return input->open;
}

static bool walk_store(struct store_walks *walk, struct store_run *store, struct error *err)
{
    if (!open_store(walk->run, store, err))
        return false;
    for (size_t i = 0; store_lists_keys(store->config) && i < store->config->target_count; i++) {
        const struct target *target = &store->config->targets[i];

        if (!target_has_keys(target))
            continue;
        struct queue_input input = {&walk->queues[target->kind->number], true};
        log_detail("walking \"%s\"", target->label);
        if (!store_walk(store->store, target, queue_page, &input, err) && input.open)
            return false;
    }
    if (walk->run->options.origin != ORIGIN_SWEEP)
        return true;
    test_coverage(walk->run, store->store);
    return dangling_find(walk->run, store, err);
}

static void *walk_stores(void *argument)
{
    struct store_walks *walk = argument;
    struct run *run = walk->run;

    for (size_t i = walk->next_store++; i < run->session->catalog->store_count;
         i = walk->next_store++) {
        struct store_run *store = &run->stores[i];
        struct error err = {0};

        if (store->chosen && !store->failed && !walk_store(walk, store, &err))
            run_fail_store(run, store, &err);
    }
    return NULL;
}

/* Gives how many askers the kind should have. */
static size_t prepare_kind(struct key_queue *queue)
{
    struct error err = {0};

    if (!queue->kind->wanted)
        return 0;
    if (!queue->checker)
        return 1;
    if (absence_prepare(queue->checker, &err))
        return absence_concurrency(queue->checker);
    pthread_mutex_lock(&queue->mutex);
    run_fail_kind(queue->run, queue->kind, &err);
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->mutex);
    return 0;
}

static void walk_and_ask(struct store_walks *walk)
{
    const struct catalog *catalog = walk->run->session->catalog;
    const size_t walker_count = MIN(catalog->store_count, MOST_WALKERS);
    SCOPED(arena) arena = {0};
    pthread_t walkers[MOST_WALKERS];
    pthread_t *askers = NULL;
    size_t asker_count = 0;

    for (size_t i = 0; i < walker_count; i++)
        walkers[i] = thread_start(walk_stores, walk);
    for (size_t k = 0; k < catalog->kind_count; k++)
        for (size_t count = prepare_kind(&walk->queues[k]); count; count--)
            *ARENA_PUSH(&arena, askers, asker_count) =
                thread_start(key_queue_ask, &walk->queues[k]);
    for (size_t i = 0; i < walker_count; i++)
        pthread_join(walkers[i], NULL);
    for (size_t k = 0; k < catalog->kind_count; k++)
        key_queue_close(&walk->queues[k]);
    for (size_t i = 0; i < asker_count; i++)
        pthread_join(askers[i], NULL);
}

static void warn_of_malformed_keys(struct run *run, const struct store_run *store)
{
    for (size_t i = 0; i < store->config->target_count; i++) {
        const struct target *target = &store->config->targets[i];
        const long long count = store->targets[i].malformed_keys;

        if (count)
            diagnostics_warn(
                &run->session->diagnostics,
                "\"%s\" holds %lld malformed key%s, which no %s truth can judge: left alone",
                target->label, count, text_plural(count), key_type_names[target->kind->key_type]);
    }
}

static void warn_of_undecided_keys(struct run *run, const struct kind_run *kind)
{
    const long long count = (long long)kind->undecided.count;
    const char *where = json_string(kind->kind->truth.json, "where");

    run->spared[FATE_UNKNOWN] += count;
    if (count)
        diagnostics_warn(
            &run->session->diagnostics,
            "the truth of \"%s\": its \"where\" is NULL, neither true nor false, for %lld "
            "subject%s: spared. Write \"(%s) IS NOT FALSE\" if such accounts are alive, or "
            "\"(%s) IS TRUE\" if they are deleted",
            kind->kind->name, count, text_plural(count), where, where);
}

bool walk_targets(struct run *run, struct error *err)
{
    const struct catalog *catalog = run->session->catalog;
    struct store_walks walk = {
        run, ARENA_NEW(&run->session->arena, struct key_queue, catalog->kind_count), 0};

    for (size_t i = 0; !run->options.dry && i < catalog->store_count; i++)
        if (run->stores[i].chosen && !recover(run, &run->stores[i], err))
            run_fail_store(run, &run->stores[i], err);
    for (size_t k = 0; k < catalog->kind_count; k++)
        key_queue_init(&walk.queues[k], run, &run->kinds[k]);
    walk_and_ask(&walk);
    for (size_t k = 0; k < catalog->kind_count; k++) {
        key_queue_finish(&walk.queues[k]);
        key_queue_free(&walk.queues[k]);
    }
    log_progress_end();
    for (size_t k = 0; k < catalog->kind_count; k++)
        warn_of_undecided_keys(run, &run->kinds[k]);
    for (size_t i = 0; i < catalog->store_count; i++)
        warn_of_malformed_keys(run, &run->stores[i]);
    return stop_check(err);
}
