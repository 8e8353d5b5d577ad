#include "core/request/spelling.h"

#include "core/ports/store_calls.h"

struct spelling_search {
    struct batch batch;
    struct spelling_hints *hints;
    struct arena *arena;
};

static bool search_page(void *context, const struct target *target, struct values page,
                        struct error *err)
{
    struct spelling_search *search = context;
    struct values *unusual = &search->hints[target->index].unusual;
    enum key_form form = FORM_TEXT;
    struct key key;
    size_t place = 0;

    (void)err;
    for (size_t i = 0; i < page.count; i++)
        if (key_parse(target->kind->key_type, page.items[i], &key, &form) == KEY_VALID
            && form == FORM_UNUSUAL
            && batch_find(&search->batch, target->kind, page.items[i], &place))
            *ARENA_PUSH(search->arena, unusual->items, unusual->count) =
                value_copy(search->arena, page.items[i]);
    return true;
}

bool spelling_search(const struct job_state *job_state, struct store *store,
                     const struct subject *subjects, size_t count, struct arena *arena,
                     const struct spelling_hints **hints, struct error *err)
{
    const struct store_config *config = store->config;
    struct spelling_search search = {
        .hints = ARENA_NEW(arena, struct spelling_hints, config->target_count), .arena = arena};
    bool ok = true;

    for (size_t i = 0; ok && i < config->target_count; i++) {
        if (!job_state_get(job_state, JOB_UNUSUAL, target_id(&config->targets[i]).text))
            continue;
        if (!search.batch.count)
            batch_init(&search.batch, config, subjects, count, NULL);
        ok = store_walk(store, &config->targets[i], search_page, &search, err);
    }
    batch_free(&search.batch);
    *hints = search.hints;
    return ok;
}
