#include "core/erase/spelling.h"

#include "core/ports/store_calls.h"

static bool is_among(void *wanted, const struct subject *subject)
{
    return subject_index_find(wanted, subject, NULL);
}

static bool search_targets(const struct job_state *job_state, struct store *store,
                           bool only_parents, const struct subject *subjects, size_t count,
                           struct arena *arena, const struct spelling_hints **hints,
                           struct error *err)
{
    const struct store_config *config = store->config;
    struct set wanted = {0};
    const struct key_search search = {
        is_among, &wanted, ARENA_NEW(arena, struct spelling_hints, config->target_count), arena};
    bool ok = true;

    for (size_t i = 0; i < count; i++)
        subject_index_add(&wanted, &subjects[i]);
    for (size_t i = 0; ok && i < config->target_count; i++)
        if (job_state_get(job_state, JOB_UNUSUAL, target_id(&config->targets[i]).text)
            && (!only_parents || target_has_children(&config->targets[i])))
            ok = store_search_keys(store, &config->targets[i], search, err);
    set_free(&wanted);
    *hints = search.hints;
    return ok;
}

bool spelling_search(const struct job_state *job_state, struct store *store,
                     const struct subject *subjects, size_t count, struct arena *arena,
                     const struct spelling_hints **hints, struct error *err)
{
    return search_targets(job_state, store, false, subjects, count, arena, hints, err);
}

bool spelling_search_parents(const struct job_state *job_state, struct store *store,
                             const struct subject *subjects, size_t count, struct arena *arena,
                             const struct spelling_hints **hints, struct error *err)
{
    return search_targets(job_state, store, true, subjects, count, arena, hints, err);
}
