#include "core/erase/held.h"

#include "base/text.h"
#include "core/erase/follow.h"
#include "core/erase/spelling.h"
#include "core/ports/store_calls.h"

/* `held` is set even on failure, so that its owner frees it. */
static bool survey(struct store_readers *readers, struct store *store, struct arena *arena,
                   struct batch **held, struct error *err)
{
    const struct held_subjects *subjects = &readers->held;
    const struct spelling_hints *hints = NULL;

    if (!spelling_search_parents(readers->job_state, store, subjects->items, subjects->count, arena,
                                 &hints, err))
        return false;
    *held = ARENA_NEW(arena, struct batch, 1);
    batch_init(*held, store->config, subjects->items, subjects->count, hints);
    (*held)->extent = EXTENT_SURVEY;
    if (!follow_all_values(readers, *held, err))
        return false;
    if (!store->targets)
        follow_spell(*held);
    return true;
}

bool held_attach(struct store_readers *readers, struct store *store, struct batch *batch,
                 struct error *err)
{
    return !readers->held.count || survey(readers, store, &batch->arena, &batch->held, err);
}

struct neighbour_visit {
    struct store_readers *readers;
    struct batch *last;
};

static bool add_neighbour(void *context, struct store *store, struct error *err)
{
    struct neighbour_visit *visit = context;

    if (!survey(visit->readers, store, &visit->last->arena, &visit->last->beside, err))
        return false;
    visit->last = visit->last->beside;
    return store_describe_held(store, visit->last, err);
}

static bool are_neighbours(const struct store_config *a, const struct store_config *b)
{
    const char *template = a->driver->template_setting;

    return a != b && a->driver == b->driver
           && (!template
               || text_equal(settings_text(&a->settings, template),
                             settings_text(&b->settings, template)))
           && catalog_same_database(a->driver, &a->settings, &b->settings);
}

bool held_attach_beside(struct store_readers *readers, const struct store *store,
                        struct batch *batch, struct error *err)
{
    const struct catalog *catalog = readers->catalog;
    struct neighbour_visit visit = {readers, batch->held};

    for (size_t s = 0; batch->held && store->operations->describe_held && s < catalog->store_count;
         s++)
        if (are_neighbours(&catalog->stores[store->config->number], &catalog->stores[s])
            && !readers_visit_one(readers, &catalog->stores[s], store->config->instance,
                                  add_neighbour, &visit, err))
            return error_context(err, "looking for rows under a legal hold");
    return true;
}
