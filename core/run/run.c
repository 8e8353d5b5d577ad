#include "core/run/run.h"

#include "core/evidence/claim.h"
#include "core/evidence/lease.h"
#include "core/ports/connections.h"

#include <stdlib.h>

const char *const run_state_names[] = {"failed",  "partial", "blocked", "busy",     "skipped",
                                       "planned", "served",  "pending", "verified", NULL};

static struct store_run new_store_run(const struct store_config *config, struct arena *arena)
{
    const size_t kinds = config->catalog->swept_kind_count;

    return (struct store_run){.config = config,
                              .rank = store_rank(config, NULL),
                              .targets = ARENA_NEW(arena, struct target_run, config->target_count),
                              .held = ARENA_NEW(arena, struct bits, kinds),
                              .on_hold = ARENA_NEW(arena, struct bits, kinds),
                              .sent = ARENA_NEW(arena, struct bits, kinds),
                              .unverified = ARENA_NEW(arena, struct bits, kinds)};
}

void run_init(struct run *run, struct session *session, struct run_options options)
{
    const struct catalog *catalog = session->catalog;
    struct arena *arena = &session->arena;

    *run = (struct run){.session = session,
                        .options = options,
                        .checkers = {.catalog = catalog},
                        .readers = {catalog, session, .job_state = &run->job_state},
                        .day = claim_day(catalog, session->started),
                        .full = !options.only.count,
                        .found = cJSON_CreateObject(),
                        .requests = cJSON_CreateArray(),
                        .kinds = ARENA_NEW(arena, struct kind_run, catalog->swept_kind_count),
                        .stores = ARENA_NEW(arena, struct store_run, catalog->store_count),
                        .store_count = catalog->store_count,
                        .first_store = ARENA_NEW(arena, size_t, catalog->store_count + 1)};
    for (size_t i = 0; i < catalog->swept_kind_count; i++) {
        run->kinds[i].kind = &catalog->kinds[i];
        run->kinds[i].keys = key_set(catalog->kinds[i].key_type);
        run->kinds[i].undecided = key_set(catalog->kinds[i].key_type);
    }
    for (size_t i = 0; i < catalog->store_count; i++) {
        run->stores[i] = new_store_run(&catalog->stores[i], arena);
        run->first_store[i + 1] = i + 1;
    }
}

void run_find_instances(struct run *run)
{
    const struct catalog *catalog = run->session->catalog;
    struct arena *arena = &run->session->arena;
    struct store_run *stores = NULL;
    size_t count = 0;

    for (size_t s = 0; s < catalog->store_count; s++) {
        struct store_run *store = &run->stores[s];
        struct instances instances = {0};
        struct error err = {0};

        if (store->chosen && store->config->is_template
            && !readers_instances(&run->readers, store->config, &instances, &err))
            run_fail_store(run, store, &err);
        if (!instances.count)
            *ARENA_PUSH(arena, stores, count) = *store;
        FOR_EACH_INSTANCE (instance, instances) {
            *ARENA_PUSH(arena, stores, count) = new_store_run(instance, arena);
            stores[count - 1].chosen = true;
        }
        run->first_store[s + 1] = count;
    }
    run->stores = stores;
    run->store_count = count;
}

struct store_run *run_first_of(const struct run *run, const struct store_config *config)
{
    return &run->stores[run->first_store[config->number]];
}

bool run_open(const struct run *run, struct store_run *store, struct error *err)
{
    return run_open_for(store, run->options.dry ? ACCESS_READ : ACCESS_WRITE, err);
}

bool run_open_for(struct store_run *store, enum access access, struct error *err)
{
    if (!store->store && !store_open(store->config, access, &store->store, err))
        return false;
    store->rank = store_rank(store->config, store->store);
    store->lingers = store->store->lingering_ms > 0;
    return true;
}

void run_release(struct store_run *store)
{
    if (connections_allow_keeping(store->config))
        return;
    store_close(store->store);
    store->store = NULL;
}

static void free_store(struct store_run *store)
{
    store_close(store->store);
    for (size_t i = 0; i < store->config->target_count; i++) {
        bits_free(&store->targets[i].seen);
        if (store->targets[i].unusual)
            set_free(store->targets[i].unusual);
        free(store->targets[i].unusual);
    }
    for (size_t i = 0; i < store->config->catalog->swept_kind_count; i++) {
        bits_free(&store->held[i]);
        bits_free(&store->unverified[i]);
        bits_free(&store->on_hold[i]);
        bits_free(&store->sent[i]);
    }
    cJSON_Delete(store->gaps);
}

void run_free(struct run *run)
{
    checkers_free(&run->checkers);
    if (run->session->lease)
        lease_drop(run->session);
    FOR_EACH_STORE_RUN (store, run)
        free_store(store);
    readers_free(&run->readers);
    for (size_t i = 0; i < run->session->catalog->swept_kind_count; i++) {
        struct kind_run *kind = &run->kinds[i];

        set_free(&kind->keys);
        set_free(&kind->undecided);
        bits_free(&kind->erasable);
        bits_free(&kind->spared);
        bits_free(&kind->approved);
        bits_free(&kind->deferred);
        bits_free(&kind->withheld);
        bits_free(&kind->revived);
    }
    bits_free(&run->options.only);
    job_state_free(&run->job_state);
    cJSON_Delete(run->approval);
    cJSON_Delete(run->found);
    cJSON_Delete(run->requests);
}

bool run_is_orphan(const struct kind_run *kind, size_t number)
{
    return bits_has(&kind->erasable, number) && !bits_has(&kind->spared, number);
}

struct subject run_subject(const struct kind_run *kind, size_t number)
{
    return (struct subject){kind->kind, key_set_member(&kind->keys, kind->kind->key_type, number)};
}

void run_spare(struct run *run, struct kind_run *kind, size_t number, enum fate fate)
{
    run->spared[fate] += !kind->kind->dangling && run_is_orphan(kind, number);
    bits_add(&kind->spared, number);
    if (fate == FATE_ALIVE)
        bits_add(&kind->revived, number);
}

void run_forget_keys(struct run *run, struct kind_run *kind)
{
    set_free(&kind->keys);
    bits_free(&kind->erasable);
    FOR_EACH_STORE_RUN (store, run) {
        bits_free(&store->unverified[kind->kind->number]);
        bits_free(&store->held[kind->kind->number]);
        for (size_t i = 0; i < store->config->target_count; i++)
            if (target_lists(&store->config->targets[i], kind->kind))
                bits_free(&store->targets[i].seen);
    }
}

void run_fail_store(struct run *run, struct store_run *store, const struct error *err)
{
    store->lacks_truth = err->upstream && (!store->failed || store->lacks_truth);
    store->failed = true;
    diagnostics_fail(&run->session->diagnostics,
                     err->kind == ERROR_STOPPED ? NULL : store->config->name, err);
}

void run_fail_kind(struct run *run, struct kind_run *kind, const struct error *err)
{
    if (err->kind == ERROR_BLOCKED) {
        kind->distrusted = true;
        diagnostics_block(&run->session->diagnostics, "truth", err->message, err->hint);
    } else {
        diagnostics_fail(&run->session->diagnostics, NULL, err);
    }
    kind->unanswered |= err->upstream;
    kind->failed = true;
}
