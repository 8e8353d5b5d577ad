#include "core/run/key_queue.h"

#include "core/run/grace.h"

#include <stdlib.h>
#include <string.h>

/* Replaces the bits by those of the absent keys, under their new `numbers` if there are any, and
 * counts all by presence. */
static void renumber(const struct key_queue *queue, const uint32_t *numbers, struct bits *bits,
                     int64_t *counts)
{
    struct bits kept = {0};

    FOR_EACH_BIT (i, bits) {
        counts[queue->presences[i]]++;
        if (queue->presences[i] == PRESENCE_ABSENT)
            bits_add(&kept, numbers ? numbers[i] : i);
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

static void sift(const struct key_queue *queue, const uint32_t *numbers, struct target_run *found)
{
    int64_t counts[PRESENCES] = {0};

    renumber(queue, numbers, &found->seen, counts);
    found->living_keys += counts[PRESENCE_ALIVE];
    found->malformed_keys += counts[PRESENCE_REFUSED];
    found->keys -= counts[PRESENCE_REFUSED];
}

void key_queue_sift_retired(struct key_queue *queue)
{
    for (size_t i = 0; i < queue->retired_count; i++)
        sift(queue, NULL, queue->retired[i]);
    queue->retired_count = 0;
    queue->retired_bytes = 0;
}

static void compact_targets(struct key_queue *queue, int64_t *erasable_counts)
{
    struct kind_run *kind = queue->kind;
    uint32_t *numbers = memory_zeroed(kind->keys.count + 1, sizeof *numbers);

    for (size_t i = 0; i < kind->keys.count; i++)
        numbers[i + 1] = numbers[i] + (queue->presences[i] == PRESENCE_ABSENT);
    queue->unusual_bytes = 0;
    FOR_EACH_STORE_RUN (store, queue->run) {
        for (size_t i = 0; i < store->config->target_count; i++) {
            if (!target_lists(&store->config->targets[i], kind->kind))
                continue;
            sift(queue, numbers, &store->targets[i]);
            if (store->targets[i].unusual)
                drop_unusual(queue, store->targets[i].unusual);
        }
    }
    renumber(queue, numbers, &kind->erasable, erasable_counts);
    free(numbers);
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
    compact_targets(queue, counts);
    /* A forgotten key may come again, so the guards get the largest count and not the sum. */
    kind->key_count =
        MAX(kind->key_count, MAX(counts[PRESENCE_ALIVE], kind->sifted_living)
                                 + counts[PRESENCE_UNDECIDED] + counts[PRESENCE_ABSENT]);
    kind->any_living |= counts[PRESENCE_ALIVE] > 0 || kind->sifted_living > 0;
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
