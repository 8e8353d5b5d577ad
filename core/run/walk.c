#include "core/run/steps.h"

#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/thread.h"
#include "core/discover/coverage.h"
#include "core/ports/connections.h"
#include "core/run/dangling.h"
#include "core/run/result.h"
#include "core/run/sift.h"

#include <stdatomic.h>

struct store_walks {
    struct run *run;
    struct key_queue *queues; /* by kind */
    atomic_size_t next_store;
    bool again; /* for the targets whose sifting was not enough */
};

static void warn_uncatalogued(struct diagnostics *diagnostics, const cJSON *gap)
{
    /* Each instance of a template has the same gaps. */
    if (!diagnostics_warn(diagnostics,
                          "\"%s\" is not in the catalog and is not swept (%s); "
                          "see \"orphan-sweep check\"",
                          json_string(gap, "name"), json_string(gap, "reason")))
        return;
    pthread_mutex_lock(&diagnostics->mutex);
    diagnostics->uncatalogued++;
    pthread_mutex_unlock(&diagnostics->mutex);
}

static void test_coverage(struct run *run, struct store_run *store)
{
    const struct schema *schema = NULL;
    struct error err = {0};

    if (!store_describe(store->store, &schema, &err)) {
        diagnostics_warn(&run->session->diagnostics, "could not look for new tables: %s",
                         err.message);
        return;
    }
    if (!schema)
        return;
    store->gaps = store->gaps ? store->gaps : cJSON_CreateArray();
    coverage_add_gaps(store->config, schema, store->gaps);
    FOR_EACH_JSON (gap, store->gaps)
        warn_uncatalogued(&run->session->diagnostics, gap);
}

struct queue_input {
    struct key_queue *queue;
    struct target_run *found;
    bool open;
};

static bool queue_page(void *context, const struct target *target, struct values page,
                       struct error *err)
{
    struct queue_input *input = context;

    (void)err;
    input->open = key_queue_add(input->queue, target, input->found, page);
    return input->open;
}

static bool is_due(const struct store_walks *walk, const struct store_run *store,
                   const struct target *target)
{
    if (!target_has_keys(target) || store->targets[target->index].sifted != walk->again)
        return false;
    return !walk->again || walk->run->kinds[target->kind->number].needs_all_keys;
}

static bool has_turn(const struct store_walks *walk, const struct store_run *store)
{
    bool any = !walk->again;

    for (size_t i = 0; !any && i < store->config->target_count; i++)
        any = is_due(walk, store, &store->config->targets[i]);
    return any && store->chosen && !store->failed;
}

static bool walk_store(struct store_walks *walk, struct store_run *store, struct error *err)
{
    /* Most instances have nothing to erase, and a handle that writes costs more to open. */
    if (!(store->config->instance ? run_open_for(store, ACCESS_READ, err)
                                  : run_open(walk->run, store, err)))
        return false;
    if (store->store->blind_spot)
        diagnostics_warn(&walk->run->session->diagnostics, "%s: %s. %s", store->config->title,
                         store->store->blind_spot->reason, store->store->blind_spot->remedy);
    if (!walk->again)
        sift_store(walk->queues, store);
    for (size_t i = 0; store_lists_keys(store->config) && i < store->config->target_count; i++) {
        const struct target *target = &store->config->targets[i];

        if (!is_due(walk, store, target))
            continue;
        struct queue_input input = {&walk->queues[target->kind->number], &store->targets[i], true};
        log_detail("walking \"%s\"", target->label);
        if (!store_walk(store->store, target, queue_page, &input, err) && input.open)
            return false;
        if (store->config->instance)
            key_queue_retire(input.queue, input.found);
    }
    if (walk->again || walk->run->options.origin != ORIGIN_SWEEP)
        return true;
    test_coverage(walk->run, store);
    return dangling_find(walk->run, store, err);
}

static void *walk_stores(void *argument)
{
    struct store_walks *walk = argument;
    struct run *run = walk->run;

    for (size_t i = walk->next_store++; i < run->store_count; i = walk->next_store++) {
        struct store_run *store = &run->stores[i];
        struct error err = {0};

        if (has_turn(walk, store) && !(stop_check(&err) && walk_store(walk, store, &err)))
            run_fail_store(run, store, &err);
        run_release(store);
    }
    return NULL;
}

/* Gives how many askers the kind should have. */
static size_t prepare_kind(struct key_queue *queue)
{
    struct error err = {0};

    if (!queue->kind->wanted || queue->kind->failed)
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
    const size_t walker_count = MIN(walk->run->store_count, connections_stores_at_once(catalog));
    SCOPED(arena) arena = {0};
    pthread_t *walkers = ARENA_NEW(&arena, pthread_t, walker_count);
    pthread_t *askers = NULL;
    size_t asker_count = 0;

    walk->next_store = 0;
    for (size_t k = 0; k < catalog->kind_count; k++)
        walk->queues[k].closed = false;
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

/* At once, since the batches of a child store look this store's keys up by it. */
static void note_unusual_spellings(struct run *run, const struct store_config *config)
{
    for (size_t i = 0; i < config->target_count; i++)
        if (result_sum(run, &config->targets[i]).forms & FORM_BIT(FORM_UNUSUAL))
            job_state_set(&run->job_state, JOB_UNUSUAL, target_id(&config->targets[i]).text, "");
}

static void warn_of_malformed_keys(struct run *run, const struct store_config *config)
{
    for (size_t i = 0; i < config->target_count; i++) {
        const struct target *target = &config->targets[i];
        const long long count = result_sum(run, target).malformed_keys;

        if (count)
            diagnostics_warn(
                &run->session->diagnostics,
                "\"%s\" holds %lld malformed key%s, which no %s truth can judge: left alone",
                target->label, count, text_plural(count), key_type_names[target->kind->key_type]);
    }
}

static bool is_followed_by(const struct target *parent, const struct pointer *pointer)
{
    for (size_t i = 0; i < parent->follower_count; i++)
        if (text_equal(parent->followers[i]->pointer->label, pointer->label))
            return true;
    return false;
}

static void warn_of_lost_pointers(struct run *run, const struct target *follower)
{
    const struct pointer *pointer = follower->pointer;
    const struct store_config *store = pointer->store;

    if (run->options.origin == ORIGIN_REPLAY)
        diagnostics_warn(&run->session->diagnostics,
                         "\"%s\" is reached only through \"%s\": what a restore has brought back "
                         "without those rows is not found",
                         follower->label, pointer->label);
    for (const struct target *parent = store->targets;
         parent < store->targets + store->target_count; parent++)
        if (parent->action == ACTION_DELETE && text_equal(parent->table, pointer->table)
            && text_equal(parent->schema, pointer->schema) && !is_followed_by(parent, pointer))
            diagnostics_warn(&run->session->diagnostics,
                             "\"%s\" deletes rows whose \"%s\" nothing follows; remove \"subject\" "
                             "from %s to follow every kind",
                             parent->label, pointer->label, follower->settings.place);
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
        run, ARENA_NEW(&run->session->arena, struct key_queue, catalog->kind_count), 0, false};

    for (size_t k = 0; k < catalog->kind_count; k++)
        key_queue_init(&walk.queues[k], run, &run->kinds[k]);
    walk_and_ask(&walk);
    for (size_t k = 0; k < catalog->kind_count; k++) {
        sift_conclude(&walk.queues[k]);
        walk.again |= run->kinds[k].needs_all_keys;
    }
    if (walk.again)
        walk_and_ask(&walk);
    for (size_t k = 0; k < catalog->kind_count; k++) {
        key_queue_finish(&walk.queues[k]);
        key_queue_free(&walk.queues[k]);
    }
    log_progress_end();
    for (size_t k = 0; k < catalog->kind_count; k++)
        warn_of_undecided_keys(run, &run->kinds[k]);
    for (size_t i = 0; i < catalog->store_count; i++) {
        note_unusual_spellings(run, &catalog->stores[i]);
        warn_of_malformed_keys(run, &catalog->stores[i]);
        dangling_warn(run, &catalog->stores[i]);
        for (size_t t = 0; t < catalog->stores[i].target_count; t++)
            if (catalog->stores[i].targets[t].pointer)
                warn_of_lost_pointers(run, &catalog->stores[i].targets[t]);
    }
    return stop_check(err);
}
