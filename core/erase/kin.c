#include "core/erase/kin.h"

#include "core/erase/sharing.h"
#include "core/ports/pointer.h"

static void pair(struct kin *kin, size_t a, size_t b)
{
    if (kin->wants_pairs && a != b)
        *ARENA_PUSH(&kin->arena, kin->pairs, kin->pair_count) = (struct kin_pair){a, b};
}

/* A folder that is itself spared would still spare what is in it. */
static void pair_names(struct kin *kin, const struct batch *batch, const struct target *inner,
                       const struct target *outer)
{
    const struct followed *own = &batch->followed[inner->index];
    const struct followed *other = &batch->followed[outer->index];
    SCOPED(buffer) name = {0};
    SCOPED(bits) above = {0};
    struct span value;
    size_t found = 0;

    FOR_EACH_FOLLOWED (number, own) {
        pointer_name(inner->pointer, followed_value(own, number), &name);
        for (struct span head = {0}; name_next_head((struct span){name.bytes, name.size},
                                                    inner->store->driver->separator, &head);)
            if (pointer_value_in(outer->pointer, head, &value)
                && set_find(&other->values, value.bytes, value.size, &found)) {
                pair(kin, own->owners[number], other->owners[found]);
                bits_add(&above, found);
            }
    }
    for (size_t i = 0; i < other->co_holder_count; i++) {
        const struct co_holder holder = other->co_holders[i];

        if (bits_has(&above, holder.value) && bits_has(&other->spared, holder.value))
            pair(kin, holder.place, other->owners[holder.value]);
    }
}

static void pair_values(struct kin *kin, const struct followed *own, const struct followed *other)
{
    SCOPED(buffer) text = {0};
    SCOPED(followed) folded = {0};
    size_t found = 0;

    FOR_EACH_FOLLOWED (number, other)
        followed_add(&folded, sharing_fold(followed_value(other, number), &text),
                     other->owners[number]);
    FOR_EACH_FOLLOWED (number, own)
        if (folded.owners
            && followed_find(&folded, sharing_fold(followed_value(own, number), &text), &found))
            pair(kin, own->owners[number], folded.owners[found]);
}

static void note_holders(struct kin *kin, const struct followed *followed)
{
    FOR_EACH_BIT (number, &followed->spared)
        bits_add(&kin->sharers, followed->owners[number]);
    for (size_t i = 0; i < followed->co_holder_count; i++) {
        const struct co_holder holder = followed->co_holders[i];

        if (bits_has(&followed->spared, holder.value))
            bits_add(&kin->sharers, holder.place);
        else
            pair(kin, holder.place, followed->owners[holder.value]);
    }
}

void kin_note(struct kin *kin, const struct batch *batch)
{
    const struct store_config *config = batch->config;
    const struct target *const end = config->targets + config->target_count;

    for (const struct target *own = config->targets; own < end; own++) {
        note_holders(kin, &batch->followed[own->index]);
        for (const struct target *other = config->targets;
             kin->wants_pairs && own->pointer && other < end; other++) {
            if (!other->pointer || !sharing_is_possible(own, other))
                continue;
            if (config->driver->separator)
                pair_names(kin, batch, own, other);
            else
                pair_values(kin, &batch->followed[own->index], &batch->followed[other->index]);
        }
    }
}

void kin_find(const struct kin *kin, const bool *chosen, struct bits *kindred)
{
    for (size_t before = SIZE_MAX; before != kindred->count;) {
        before = kindred->count;
        for (const struct kin_pair *pair = kin->pairs; pair < kin->pairs + kin->pair_count;
             pair++) {
            if (!chosen[pair->a] && !chosen[pair->b] && !bits_has(kindred, pair->a)
                && !bits_has(kindred, pair->b))
                continue;
            bits_add(kindred, pair->a);
            bits_add(kindred, pair->b);
        }
    }
}

void kin_free(struct kin *kin)
{
    bits_free(&kin->sharers);
    arena_free(&kin->arena);
    *kin = (struct kin){0};
}
