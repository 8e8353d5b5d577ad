#include "core/run/selection.h"

#include "core/evidence/claim.h"

#include <stdlib.h>

static size_t kind_count(const struct selection *selection)
{
    return selection->run->session->catalog->swept_kind_count;
}

struct selection selection_new(const struct run *run)
{
    struct selection selection = {.run = run};

    selection.kinds = ARENA_NEW(&selection.arena, struct bits, kind_count(&selection));
    return selection;
}

void selection_free(struct selection *selection)
{
    for (size_t k = 0; k < kind_count(selection); k++)
        bits_free(&selection->kinds[k]);
    arena_free(&selection->arena);
}

size_t selection_count(const struct selection *selection)
{
    size_t count = 0;

    for (size_t k = 0; k < kind_count(selection); k++)
        count += selection->kinds[k].count;
    return count;
}

void selection_add(struct selection *selection, const struct bits *bits)
{
    for (size_t k = 0; k < kind_count(selection); k++)
        bits_add_all(&selection->kinds[k], &bits[k]);
}

void selection_add_seen(struct selection *selection, const struct store_run *store,
                        const struct target *target)
{
    const struct subject_kind *kind = target_listed_kind(target);

    if (kind)
        bits_add_all(&selection->kinds[kind->number], &store->targets[target->index].seen);
}

size_t selection_kind(const struct selection *selection, size_t candidate)
{
    size_t kind = 0;

    while (candidate >= selection->ends[kind])
        kind++;
    return kind;
}

size_t selection_key(const struct selection *selection, size_t candidate)
{
    return selection->numbers[candidate];
}

static bool get_subject(void *context, size_t candidate, struct subject *subject)
{
    const struct selection *selection = context;

    *subject = run_subject(&selection->run->kinds[selection_kind(selection, candidate)],
                           selection_key(selection, candidate));
    return true;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b)
           - (*(const uint32_t *)a < *(const uint32_t *)b);
}

static bool find_subject(void *context, const struct subject *subject, size_t *candidate)
{
    const struct selection *selection = context;
    const size_t kind = subject->kind->number;
    const size_t count = selection->kinds[kind].count;
    size_t number = 0;

    if (!key_set_find(&selection->run->kinds[kind].keys, &subject->key, &number))
        return false;
    const uint32_t *found =
        bsearch(&(uint32_t){(uint32_t)number}, selection->numbers + selection->ends[kind] - count,
                count, sizeof *found, compare_numbers);
    if (found)
        *candidate = (size_t)(found - selection->numbers);
    return found != NULL;
}

static struct candidates list_candidates(struct selection *selection)
{
    const size_t total = selection_count(selection);
    size_t count = 0;

    selection->numbers = ARENA_NEW(&selection->arena, uint32_t, total);
    selection->ends = ARENA_NEW(&selection->arena, size_t, kind_count(selection));
    selection->fates = ARENA_NEW(&selection->arena, unsigned char, total);
    for (size_t k = 0; k < kind_count(selection); k++) {
        FOR_EACH_BIT (number, &selection->kinds[k])
            selection->numbers[count++] = (uint32_t)number;
        selection->ends[k] = count;
    }
    return (struct candidates){total, selection, get_subject, find_subject, selection->fates};
}

static struct spelling_hints hints_of(const struct target_run *found, struct arena *arena)
{
    const size_t count = found->unusual ? found->unusual->count : 0;
    struct value *unusual = ARENA_NEW(arena, struct value, count);

    for (size_t i = 0; i < count; i++) {
        size_t size = 0;
        const char *bytes = set_member(found->unusual, i, &size);

        unusual[i] = value_copy(arena, value_bytes(VALUE_TEXT, bytes, size));
    }
    return (struct spelling_hints){found->forms, {unusual, count}};
}

struct erasure selection_erasure(struct selection *selection, struct run *run,
                                 const struct store_run *store, enum erasure_mode mode)
{
    const struct store_config *config = store->config;
    const bool sweep = run->options.origin == ORIGIN_SWEEP;
    struct arena *arena = &selection->arena;
    struct spelling_hints *hints = ARENA_NEW(arena, struct spelling_hints, config->target_count);
    bool *first = ARENA_NEW(arena, bool, config->target_count);

    for (size_t t = 0; t < config->target_count; t++) {
        hints[t] = hints_of(&store->targets[t], arena);
        first[t] = !job_state_has_swept(&run->job_state, &config->targets[t]);
    }
    return (struct erasure){.session = run->session,
                            .checkers = &run->checkers,
                            .readers = &run->readers,
                            .store = store->store,
                            .candidates = list_candidates(selection),
                            .origin = run->options.origin,
                            .mode = mode,
                            .confirmation =
                                run->options.living ? CONFIRM_INTEGER_KEYS : CONFIRM_ALL,
                            .hints = hints,
                            .first = sweep ? first : NULL,
                            .gate = sweep ? claim_check_pause : NULL,
                            .rows = ARENA_NEW(arena, int64_t, config->target_count),
                            .others_rows = ARENA_NEW(arena, int64_t, config->target_count)};
}
