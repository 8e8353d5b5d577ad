/* A lookup's rows are never erased, so their keys would be orphans for ever. Before anything is
 * judged, the stores below each such target are asked which of its absent keys still have rows. */
#include "core/run/steps.h"

#include "base/stop.h"
#include "core/ports/pointer.h"
#include "core/run/selection.h"

struct child_count {
    struct run *run;
    const struct target **sources; /* the keyed targets that outlast their children */
    struct bits *with_children;    /* by source */
    size_t source_count;

    /* Of the store in hand. */
    struct bits *lines; /* by target: its own number and its ancestors' */
    struct bits leads_here;
    struct arena arena;
};

static void find_sources(struct child_count *count)
{
    const struct catalog *catalog = count->run->session->catalog;

    for (const struct store_config *config = catalog->stores;
         config < catalog->stores + catalog->store_count; config++)
        for (size_t i = 0; i < config->target_count; i++)
            if (target_has_keys(&config->targets[i])
                && target_outlasts_children(&config->targets[i]))
                *ARENA_PUSH(&count->arena, count->sources, count->source_count) =
                    &config->targets[i];
    count->with_children = ARENA_NEW(&count->arena, struct bits, count->source_count);
}

static void credit(struct child_count *count, const struct bits *line,
                   const struct selection *asked, size_t candidate)
{
    for (size_t i = 0; i < count->source_count; i++)
        if (bits_has(line, count->sources[i]->number)
            && count->sources[i]->kind->number == selection_kind(asked, candidate))
            bits_add(&count->with_children[i], selection_key(asked, candidate));
}

/* Someone whose value cannot be followed has no rows to count, but must be held all the same. */
static bool count_in(struct child_count *count, struct store_run *store, struct selection *asked,
                     struct error *err)
{
    SCOPED(tally) detail = {0};
    SCOPED(bits) involved = {0};

    if (!selection_count(asked))
        return true;
    if (!run_open(count->run, store, err))
        return false;
    struct erasure erasure = selection_erasure(asked, count->run, store, ERASURE_COUNT);
    erasure.confirmation = CONFIRM_NONE;
    erasure.detail = &detail;
    erasure.involved = &involved;
    const bool ok = erasure_apply(&erasure, err);
    for (size_t i = 0; i < detail.count; i++)
        credit(count, &count->lines[detail.items[i].target], asked, detail.items[i].subject);
    for (size_t i = 0; i < erasure.candidates.count; i++)
        if (bits_has(&involved, i) || asked->fates[i] == FATE_SET_ASIDE)
            credit(count, &count->leads_here, asked, i);
    erasure_free(&erasure);
    run_release(store);
    return ok;
}

static bool has_source(const struct child_count *count)
{
    for (size_t i = 0; i < count->source_count; i++)
        if (bits_has(&count->leads_here, count->sources[i]->number))
            return true;
    return false;
}

/* With the other targets' orphans, who would otherwise spare the values that they share. */
static void add_sources(const struct child_count *count, const struct store_run *store,
                        struct selection *asked)
{
    for (size_t i = 0; !store->failed && has_source(count) && i < store->config->target_count;
         i++) {
        const struct target *target = &store->config->targets[i];

        if (bits_has(&count->leads_here, target->number)
            && (store->config->descendant_count || target_outlasts_children(target)))
            selection_add_seen(asked, store, target);
    }
}

static void count_in_store(struct child_count *count, const struct store_config *config)
{
    struct run *run = count->run;
    SCOPED(selection) inherited = selection_new(run);
    struct error err = {0};

    count->lines = ARENA_NEW(&count->arena, struct bits, config->target_count);
    for (size_t i = 0; i < config->target_count; i++) {
        if (!target_changes(&config->targets[i]))
            continue;
        target_add_ancestors(&config->targets[i], &count->lines[i]);
        bits_add(&count->lines[i], config->targets[i].number);
        bits_add_all(&count->leads_here, &count->lines[i]);
    }
    FOR_EACH_STORE_RUN (store, run)
        if (store_descends(config, store->config))
            add_sources(count, store, &inherited);
    FOR_EACH_RUN_OF (store, run, config) {
        SCOPED(selection) asked = selection_new(run);

        selection_add(&asked, inherited.kinds);
        add_sources(count, store, &asked);
        if (store->chosen && !store->failed && !count_in(count, store, &asked, &err))
            run_fail_store(run, store, &err);
    }
    for (size_t i = 0; i < config->target_count; i++)
        bits_free(&count->lines[i]);
    bits_free(&count->leads_here);
}

static void keep_only(struct target_run *found, const struct bits *wanted)
{
    struct bits kept = {0};

    FOR_EACH_BIT (number, &found->seen)
        if (bits_has(wanted, number))
            bits_add(&kept, number);
    found->keys -= found->seen.count - kept.count;
    bits_free(&found->seen);
    found->seen = kept;
}

static void recount_erasable(const struct run *run, struct kind_run *kind)
{
    kind->key_count -= kind->erasable.count;
    bits_free(&kind->erasable);
    FOR_EACH_STORE_RUN (store, run) {
        for (size_t i = 0; i < store->config->target_count; i++) {
            const struct target *target = &store->config->targets[i];

            if (target_lists(target, kind->kind) && target_erases(target) && !target->review)
                bits_add_all(&kind->erasable, &store->targets[i].seen);
        }
    }
    kind->key_count += kind->erasable.count;
}

bool drop_childless(struct run *run, struct error *err)
{
    const struct catalog *catalog = run->session->catalog;
    struct child_count count = {.run = run};

    find_sources(&count);
    for (size_t s = 0; count.source_count && s < catalog->store_count; s++)
        count_in_store(&count, &catalog->stores[s]);
    for (size_t i = 0; i < count.source_count; i++) {
        FOR_EACH_RUN_OF (store, run, count.sources[i]->store)
            keep_only(&store->targets[count.sources[i]->index], &count.with_children[i]);
        bits_free(&count.with_children[i]);
    }
    for (size_t k = 0; count.source_count && k < catalog->kind_count; k++)
        recount_erasable(run, &run->kinds[k]);
    arena_free(&count.arena);
    return stop_check(err);
}
