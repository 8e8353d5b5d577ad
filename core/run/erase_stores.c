/* The order of the stores' turns. */
#include "core/run/steps.h"

#include "base/log.h"
#include "core/erase/rank.h"
#include "core/erase/sent.h"
#include "core/ports/pointer.h"
#include "core/request/request.h"
#include "core/run/deferred.h"
#include "core/run/turn.h"

struct store_order {
    struct run *run;
    const size_t *children_first;
    bool go_on; /* no turn has ended the run */
};

/* Once their rows have gone elsewhere, only a request can remember the keys that were not sent. */
static bool file_pending(struct store_turn turn, struct error *err)
{
    SCOPED(selection) chosen = turn_released(&turn);
    const struct candidates released =
        selection_erasure(&chosen, turn.run, turn.store, ERASURE_COUNT).candidates;
    const size_t room = MIN(
        released.count, (size_t)settings_integer(&turn.store->config->settings, "batch_subjects"));
    struct subject *subjects = ARENA_NEW(&chosen.arena, struct subject, room);
    struct session *session = turn.run->session;
    SCOPED(sent_erasures) sent = {0};

    if (!sent_load(session, turn.store->config, &sent, err))
        return false;
    for (size_t next = 0; next < released.count;) {
        size_t count = 0;

        for (; next < released.count && count < room; next++)
            count += released.get(released.context, next, &subjects[count])
                     && !subjects[count].kind->dangling
                     && !sent_find(&sent, session, turn.store->config, &subjects[count]);
        if (count && !request_file_unlisted(session, subjects, count, err))
            return false;
    }
    return true;
}

static bool any_store_failed(const struct run *run)
{
    FOR_EACH_STORE_RUN (store, run)
        if (store->failed)
            return true;
    return false;
}

/* Without a parent's walk, neither its subjects nor the other holders of a value are known. */
static void fail_without_parents(struct run *run, const struct store_config *config)
{
    struct error err = {0};

    FOR_EACH_STORE_RUN (parent, run) {
        if (!parent->failed || !store_descends(config, parent->config))
            continue;
        error_format(&err, ERROR_BUSY, "%s: it follows %s, which has failed", config->title,
                     parent->config->title);
        err.upstream = parent->lacks_truth;
        FOR_EACH_RUN_OF (store, run, config)
            if (store->chosen && !store->failed)
                run_fail_store(run, store, &err);
        return;
    }
}

/* In a further round, only the databases that finished their last turn have another. */
static void take_turns(struct store_order *order, const struct store_config *config,
                       struct store_turn turn)
{
    SCOPED(store_share) share = store_share_new(order->run, config);

    turn.run = order->run;
    turn.share = &share;
    FOR_EACH_RUN_OF (store, order->run, config) {
        turn.store = store;
        if (order->go_on && store->chosen && (turn.only ? store->finished : !store->failed))
            order->go_on = turn_take(&turn);
    }
}

/* Their rows stay, and from outside a further round would spare the values that they share. */
static void add_looked_up(struct selection *round)
{
    const struct run *run = round->run;
    SCOPED(selection) listed = selection_new(run);
    SCOPED(selection) held = selection_new(run);

    FOR_EACH_STORE_RUN (store, run) {
        selection_add(&held, store->held);
        for (size_t i = 0; i < store->config->target_count; i++)
            if (target_outlasts_children(&store->config->targets[i]))
                selection_add_seen(&listed, store, &store->config->targets[i]);
    }
    for (size_t k = 0; k < run->session->catalog->kind_count; k++)
        FOR_EACH_BIT (number, &listed.kinds[k])
            if (!bits_has(&held.kinds[k], number) && !bits_has(&run->kinds[k].withheld, number))
                bits_add(&round->kinds[k], number);
}

static void serve_rounds(struct store_order *order, const struct store_config *config,
                         const struct selection *only, size_t rounds)
{
    const struct catalog *catalog = config->catalog;
    SCOPED(selection) waiting = selection_new(order->run);
    bool children_ready = rounds > 1;

    FOR_EACH_STORE_RUN (child, order->run)
        if (store_descends(child->config, config))
            children_ready &= child->finished && !child->failed;
    take_turns(order, config,
               (struct store_turn){.only = only, .waiting = children_ready ? &waiting : NULL});
    if (!selection_count(&waiting))
        return;
    add_looked_up(&waiting);
    for (size_t i = 0; i < catalog->store_count; i++) {
        const struct store_config *child = &catalog->stores[order->children_first[i]];
        SCOPED(selection) again = selection_new(order->run);

        if (store_descends(child, config))
            take_turns(order, child,
                       (struct store_turn){.only = &waiting, .counted = true, .waiting = &again});
    }
    serve_rounds(order, config, &waiting, rounds - 1);
    FOR_EACH_RUN_OF (store, order->run, config)
        store->finished &= order->go_on;
}

static bool serve_store(struct store_order *order, const struct store_config *config,
                        struct error *err)
{
    struct run *run = order->run;
    struct store_run *first = run_first_of(run, config);
    const enum rank rank = first->rank;
    bool unwiped = false;

    fail_without_parents(run, config);
    if (rank <= RANK_ORDINARY || !run->options.living || !any_store_failed(run))
        serve_rounds(order, config, NULL, MOST_ROUNDS);
    FOR_EACH_RUN_OF (store, run, config)
        unwiped |= store->unwiped;
    if (first->chosen && !run->options.dry)
        job_state_set(&run->job_state, JOB_UNWIPED, config->name, unwiped ? "" : NULL);
    if (!order->go_on || rank != RANK_UNLISTABLE || first->finished || run->options.dry)
        return true;
    SCOPED(store_share) share = store_share_new(run, config);
    return file_pending((struct store_turn){run, first, .share = &share}, err);
}

/* Noted beforehand, because a kill can come between a store's last batch and the wiping of its
 * files. */
static bool note_unwiped(struct run *run, struct error *err)
{
    const struct catalog *catalog = run->session->catalog;

    for (const struct store_config *config = catalog->stores;
         config < catalog->stores + catalog->store_count; config++) {
        SCOPED(store_share) share = store_share_new(run, config);

        FOR_EACH_RUN_OF (store, run, config) {
            SCOPED(selection)
            released = turn_released(&(struct store_turn){run, store, .share = &share});

            if (store->chosen && selection_count(&released))
                job_state_set(&run->job_state, JOB_UNWIPED, config->name, "");
        }
    }
    return job_state_save(&run->job_state, run->session, err);
}

static void wipe_open_stores(struct run *run)
{
    FOR_EACH_STORE_RUN (store, run) {
        if (!store->wipe_is_due)
            continue;
        store->unwiped = !erasure_wipe(run->session, store->store);
        job_state_set(&run->job_state, JOB_UNWIPED, store->config->name,
                      store->unwiped ? "" : NULL);
    }
}

bool erase_stores(struct run *run, struct error *err)
{
    const struct catalog *catalog = run->session->catalog;
    struct arena *arena = &run->session->arena;
    struct store_order order = {run, rank_children_first(catalog, arena), true};
    enum rank *ranks = ARENA_NEW(arena, enum rank, catalog->store_count);
    bool ok = run->options.dry || note_unwiped(run, err);

    for (size_t i = 0; i < catalog->store_count; i++) {
        const struct store_config *config = &catalog->stores[order.children_first[i]];

        ranks[config->number] = run_first_of(run, config)->rank;
        rank_after_children(config, ranks);
    }
    for (enum rank rank = 0; rank < RANKS; rank++)
        for (size_t i = 0; ok && order.go_on && i < catalog->store_count; i++)
            if (ranks[order.children_first[i]] == rank)
                ok = serve_store(&order, &catalog->stores[order.children_first[i]], err);
    wipe_open_stores(run);
    log_progress_end();
    return ok && deferred_record(run, err);
}
