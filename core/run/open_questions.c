/* Holds what a `review` in the catalog leaves in doubt. No approval lifts that. */
#include "core/run/steps.h"

#include "core/erase/wording.h"

static void hold_kind(struct run *run, struct kind_run *kind)
{
    struct arena *arena = &run->session->arena;
    const char *name = kind->kind->name;

    kind->distrusted = true;
    for (size_t i = 0; i < kind->keys.count; i++)
        bits_add(&kind->withheld, i);
    diagnostics_block(
        &run->session->diagnostics, "review",
        arena_printf(arena, "subject \"%s\" has an open question: %s", name, kind->kind->review),
        arena_printf(arena, "Correct the subject, or accept it as it is. Remove subjects.%s.review",
                     name));
}

/* A target with `via` has no keys; its subjects are held when their batch is planned. */
static void hold_subjects_in(struct run *run, struct store_run *store, const struct target *target)
{
    SCOPED(arena) scratch = {0};
    struct arena *arena = &scratch;
    const struct kind_run *kind = &run->kinds[target->kind->number];
    bool any = false;

    FOR_EACH_BIT (i, &store->targets[target->index].seen) {
        if (!bits_has(&kind->spared, i)) {
            bits_add(&store->held[target->kind->number], i);
            any = true;
        }
    }
    if (!any)
        return;
    const struct obstacle obstacle = wording_review(target, arena);
    diagnostics_block(&run->session->diagnostics, "review",
                      arena_printf(arena, "%s: %s", target->store->title, obstacle.reason),
                      obstacle.release);
}

bool hold_open_questions(struct run *run)
{
    const struct catalog *catalog = run->session->catalog;

    for (size_t k = 0; k < catalog->kind_count; k++)
        if (catalog->kinds[k].review && run->kinds[k].wanted)
            hold_kind(run, &run->kinds[k]);
    FOR_EACH_STORE_RUN (store, run)
        for (size_t i = 0; !store->failed && i < store->config->target_count; i++)
            if (store->config->targets[i].review && target_has_keys(&store->config->targets[i]))
                hold_subjects_in(run, store, &store->config->targets[i]);
    return true;
}
