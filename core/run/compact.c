#include "core/run/key_queue.h"

#include "core/run/grace.h"

#include <string.h>

/* Replaces the bits by those of the absent keys, under their new numbers, and counts the others by
 * presence. */
static void renumber(const struct key_queue *queue, struct bits *bits, int64_t *counts)
{
    struct bits kept = {0};
    size_t number = 0;

    for (size_t i = 0; i < queue->kind->keys.count; i++) {
        const bool absent = queue->presences[i] == PRESENCE_ABSENT;

        if (bits_has(bits, i)) {
            counts[queue->presences[i]]++;
            if (absent)
                bits_add(&kept, number);
        }
        number += absent;
    }
    bits_free(bits);
    *bits = kept;
}

static void drop_unusual(struct key_queue *queue, struct set *unusual)
{
    const struct kind_run *kind = queue->kind;
    struct set kept = {0};

    for (size_t i = 0; i < unusual->count; i++) {
        size_t size = 0;
        const char *bytes = set_member(unusual, i, &size);
        size_t number = 0;
        struct key key;

        if (key_parse(kind->kind->key_type, value_bytes(VALUE_TEXT, bytes, size), &key, NULL)
                == KEY_VALID
            && key_set_find(&kind->keys, &key, &number)
            && queue->presences[number] == PRESENCE_ABSENT)
            set_add(&kept, bytes, size);
    }
    set_free(unusual);
    *unusual = kept;
    queue->unusual_bytes += set_memory(unusual);
}

static void compact_targets(struct key_queue *queue, struct store_run *store)
{
    for (size_t i = 0; i < store->config->target_count; i++) {
        const struct target *target = &store->config->targets[i];
        struct target_run *found = &store->targets[i];
        int64_t counts[PRESENCES] = {0};

        if (!target_has_keys(target) || target->kind != queue->kind->kind)
            continue;
        renumber(queue, &found->seen, counts);
        found->living_keys += counts[PRESENCE_ALIVE];
        found->malformed_keys += counts[PRESENCE_REFUSED];
        found->keys -= counts[PRESENCE_REFUSED];
        drop_unusual(queue, &found->unusual);
    }
}

void key_queue_compact(struct key_queue *queue)
{
    struct run *run = queue->run;
    struct kind_run *kind = queue->kind;
    struct set absent = key_set(kind->kind->key_type);
    int64_t counts[PRESENCES] = {0};
    struct error err = {0};

    if (!grace_forget_living(run, kind, queue->presences, &err)) {
        run_fail_kind(run, kind, &err);
        return;
    }
    for (size_t i = 0; i < kind->keys.count; i++) {
        if (queue->presences[i] == PRESENCE_UNDECIDED && bits_has(&kind->erasable, i)) {
            const struct subject subject = run_subject(kind, i);

            key_set_add(&kind->undecided, &subject.key);
        }
    }
    queue->unusual_bytes = 0;
    for (size_t i = 0; i < run->session->catalog->store_count; i++)
        compact_targets(queue, &run->stores[i]);
    renumber(queue, &kind->erasable, counts);
    /* A forgotten key may come again, so the guards get the largest count and not the sum. */
    kind->key_count = MAX(kind->key_count, counts[PRESENCE_ALIVE] + counts[PRESENCE_UNDECIDED]
                                               + counts[PRESENCE_ABSENT]);
    kind->any_living |= counts[PRESENCE_ALIVE] > 0;
    for (size_t i = 0; i < kind->keys.count; i++) {
        if (queue->presences[i] == PRESENCE_ABSENT) {
            const struct subject subject = run_subject(kind, i);

            key_set_add(&absent, &subject.key);
        }
    }
    set_free(&kind->keys);
    kind->keys = absent;
    if (absent.count)
        memset(queue->presences, PRESENCE_ABSENT, absent.count);
    queue->handed_out = absent.count;
    queue->answered = absent.count;
}
