#include "core/run/run.h"

#include "core/evidence/claim.h"
#include "core/evidence/lease.h"

const char *const run_state_names[] = {"failed",  "partial", "blocked",  "busy",
                                       "skipped", "planned", "verified", NULL};

void run_init(struct run *run, struct session *session, struct run_options options)
{
    const struct catalog *catalog = session->catalog;
    struct arena *arena = &session->arena;

    *run = (struct run){.session = session,
                        .options = options,
                        .checkers = {.catalog = catalog},
                        .day = claim_day(catalog, session->started),
                        .full = !options.only.size,
                        .found = cJSON_CreateObject(),
                        .requests = cJSON_CreateArray(),
                        .kinds = ARENA_NEW(arena, struct kind_run, catalog->swept_kind_count),
                        .stores = ARENA_NEW(arena, struct store_run, catalog->store_count)};
    for (size_t i = 0; i < catalog->swept_kind_count; i++) {
        run->kinds[i].kind = &catalog->kinds[i];
        run->kinds[i].keys = key_set(catalog->kinds[i].key_type);
        run->kinds[i].undecided = key_set(catalog->kinds[i].key_type);
    }
    for (size_t i = 0; i < catalog->store_count; i++)
        run->stores[i] = (struct store_run){
            .config = &catalog->stores[i],
            .targets = ARENA_NEW(arena, struct target_run, catalog->stores[i].target_count),
            .held = ARENA_NEW(arena, struct bits, catalog->swept_kind_count),
            .unverified = ARENA_NEW(arena, struct bits, catalog->swept_kind_count)};
}

static void free_store(struct store_run *store)
{
    store_close(store->store);
    for (size_t i = 0; i < store->config->target_count; i++) {
        bits_free(&store->targets[i].seen);
        set_free(&store->targets[i].unusual);
    }
    for (size_t i = 0; i < store->config->catalog->swept_kind_count; i++) {
        bits_free(&store->held[i]);
        bits_free(&store->unverified[i]);
    }
}

void run_free(struct run *run)
{
    checkers_free(&run->checkers);
    if (run->session->lease)
        lease_drop(run->session);
    for (size_t i = 0; i < run->session->catalog->store_count; i++)
        free_store(&run->stores[i]);
    for (size_t i = 0; i < run->session->catalog->swept_kind_count; i++) {
        struct kind_run *kind = &run->kinds[i];

        set_free(&kind->keys);
        set_free(&kind->undecided);
        bits_free(&kind->erasable);
        bits_free(&kind->spared);
        bits_free(&kind->approved);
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
