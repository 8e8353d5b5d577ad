#include "core/run/key_queue.h"

#include "base/log.h"
#include "core/evidence/tombstone.h"

#include <stdlib.h>

enum {
    /* Past this the living keys are forgotten, and asked about again if they turn up again. */
    MEMORY_LIMIT = 48 << 20,
    RETIRED_LIMIT = 4 << 20,
    TOMBSTONES_PER_LOOKUP = 2000,
    UNUSUAL_OVERHEAD = 16,
};

void key_queue_init(struct key_queue *queue, struct run *run, struct kind_run *kind)
{
    *queue = (struct key_queue){
        .run = run, .kind = kind, .memory_limit = MEMORY_LIMIT / run->session->catalog->kind_count};
    if (run->options.origin == ORIGIN_SWEEP)
        queue->checker = checkers_get(&run->checkers, kind->kind);
    pthread_mutex_init(&queue->mutex, NULL);
    pthread_cond_init(&queue->changed, NULL);
}

void key_queue_free(struct key_queue *queue)
{
    free(queue->presences);
    free(queue->retired);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->mutex);
}

static size_t memory_used(const struct key_queue *queue)
{
    return set_memory(&queue->kind->keys) + queue->kind->keys.count + queue->unusual_bytes;
}

static void forget_living_keys(struct key_queue *queue)
{
    key_queue_compact(queue);
    queue->memory_limit = MAX(queue->memory_limit, memory_used(queue) * 3 / 2);
}

static void lock_queue(struct key_queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    while (queue->draining)
        pthread_cond_wait(&queue->changed, &queue->mutex);
}

static void make_room(struct key_queue *queue, void (*once_answered)(struct key_queue *queue))
{
    queue->draining = true;
    pthread_cond_broadcast(&queue->changed);
    while (!queue->kind->failed && queue->answered < queue->kind->keys.count)
        pthread_cond_wait(&queue->changed, &queue->mutex);
    if (!queue->kind->failed)
        once_answered(queue);
    queue->draining = false;
    pthread_cond_broadcast(&queue->changed);
}

static void add_value(struct key_queue *queue, const struct target *target,
                      struct target_run *found, struct value stored)
{
    struct kind_run *kind = queue->kind;
    enum key_form form = FORM_TEXT;
    struct key key;
    const enum key_verdict verdict = key_parse(kind->kind->key_type, stored, &key, &form);

    found->malformed_keys += verdict == KEY_MALFORMED;
    if (verdict != KEY_VALID || (queue->checker && !kind_judges(kind->kind, &key)))
        return;
    const size_t number = key_set_add(&kind->keys, &key);
    found->keys += !bits_has(&found->seen, number);
    bits_add(&found->seen, number);
    if (target_erases(target) && !target->review)
        bits_add(&kind->erasable, number);
    found->forms |= FORM_BIT(form);
    if (form == FORM_UNUSUAL) {
        found->unusual = found->unusual ? found->unusual : memory_zeroed(1, sizeof(struct set));
        set_add(found->unusual, stored.bytes, stored.size);
        queue->unusual_bytes += stored.size + UNUSUAL_OVERHEAD;
    }
}

bool key_queue_add(struct key_queue *queue, const struct target *target, struct target_run *found,
                   struct values page)
{
    struct kind_run *kind = queue->kind;

    lock_queue(queue);
    if (memory_used(queue) > queue->memory_limit)
        make_room(queue, forget_living_keys);
    const size_t before = kind->keys.count;
    const bool open = !kind->failed;
    for (size_t i = 0; open && i < page.count; i++)
        add_value(queue, target, found, page.items[i]);
    if (kind->keys.count > before)
        pthread_cond_broadcast(&queue->changed);
    log_progress("%zu keys seen, %zu checked: %s", kind->keys.count, queue->answered,
                 target->label);
    pthread_mutex_unlock(&queue->mutex);
    return open;
}

void key_queue_retire(struct key_queue *queue, struct target_run *found)
{
    lock_queue(queue);
    queue->retired = memory_reserve(queue->retired, &queue->retired_capacity,
                                    queue->retired_count + 1, sizeof(struct target_run *));
    queue->retired[queue->retired_count++] = found;
    queue->retired_bytes += bits_memory(&found->seen);
    if (queue->retired_bytes > RETIRED_LIMIT)
        make_room(queue, key_queue_sift_retired);
    pthread_mutex_unlock(&queue->mutex);
}

/* Waits for a full request, or for the last keys. Gives 0 when there will be no more. */
static size_t await_keys(struct key_queue *queue)
{
    const struct kind_run *kind = queue->kind;

    while (!kind->failed) {
        const size_t waiting = kind->keys.count - queue->handed_out;

        if (waiting) {
            const size_t fit = queue->checker
                                   ? absence_fit(queue->checker, &kind->keys, queue->handed_out)
                                   : MIN(waiting, TOMBSTONES_PER_LOOKUP);

            if (fit < waiting || queue->closed || queue->draining)
                return fit;
        } else if (queue->closed) {
            break;
        }
        pthread_cond_wait(&queue->changed, &queue->mutex);
    }
    return 0;
}

/* To a replay, a subject without a tombstone is as good as alive. */
static bool ask_tombstones(const struct key_queue *queue, const struct key *keys, size_t count,
                           enum presence *presences, struct arena *arena, struct error *err)
{
    bool *tombstoned = ARENA_NEW(arena, bool, count);

    if (!tombstones_find(queue->run->session, queue->kind->kind, keys, count, tombstoned, err))
        return false;
    for (size_t i = 0; i < count; i++)
        presences[i] = tombstoned[i] ? PRESENCE_ABSENT : PRESENCE_ALIVE;
    return true;
}

/* Lets go of the mutex while it asks. */
static void ask_next(struct key_queue *queue, size_t count)
{
    const size_t first = queue->handed_out;
    SCOPED(arena) arena = {0};
    struct key *keys = ARENA_NEW(&arena, struct key, count);
    enum presence *presences = ARENA_NEW(&arena, enum presence, count);
    struct error err = {0};

    for (size_t i = 0; i < count; i++) {
        const struct subject subject = run_subject(queue->kind, first + i);

        keys[i] = key_copy(&arena, &subject.key);
    }
    queue->handed_out += count;
    pthread_mutex_unlock(&queue->mutex);
    const bool answered = queue->checker
                              ? absence_ask(queue->checker, keys, count, presences, &err)
                              : ask_tombstones(queue, keys, count, presences, &arena, &err);
    pthread_mutex_lock(&queue->mutex);
    queue->presences = memory_reserve(queue->presences, &queue->capacity, first + count, 1);
    for (size_t i = 0; i < count; i++)
        queue->presences[first + i] = (unsigned char)presences[i];
    queue->answered += count;
    if (!answered && !queue->kind->failed)
        run_fail_kind(queue->run, queue->kind, &err);
    if (!answered || queue->draining)
        pthread_cond_broadcast(&queue->changed);
    log_progress("%zu keys seen, %zu checked", queue->kind->keys.count, queue->answered);
}

void *key_queue_ask(void *argument)
{
    struct key_queue *queue = argument;

    pthread_mutex_lock(&queue->mutex);
    for (size_t count = await_keys(queue); count; count = await_keys(queue))
        ask_next(queue, count);
    pthread_mutex_unlock(&queue->mutex);
    return NULL;
}

void key_queue_close(struct key_queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    queue->closed = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->mutex);
}

void key_queue_finish(struct key_queue *queue)
{
    struct kind_run *kind = queue->kind;
    SCOPED(bits) living = {0};
    struct error err = {0};

    if (!kind->failed)
        key_queue_compact(queue);
    if (!kind->failed && queue->checker
        && !absence_check_spellings(queue->checker, &kind->keys, &living, &err))
        run_fail_kind(queue->run, kind, &err);
    if (!kind->failed && living.count) {
        for (size_t i = 0; i < kind->keys.count; i++)
            if (bits_has(&living, i))
                queue->presences[i] = PRESENCE_ALIVE;
        key_queue_compact(queue);
    }
    if (kind->failed)
        run_forget_keys(queue->run, kind);
}
