#include "core/run/key_queue.h"

#include "base/log.h"
#include "core/evidence/tombstone.h"

#include <stdlib.h>

enum {
    /* Past this the living keys are forgotten, and asked about again if they turn up again. */
    MEMORY_LIMIT = 48 << 20,
    TOMBSTONES_PER_LOOKUP = 2000,
    UNUSUAL_OVERHEAD = 16,
};

void census_init(struct census *census, struct run *run, struct kind_run *kind)
{
    *census = (struct census){
        .run = run, .kind = kind, .memory_limit = MEMORY_LIMIT / run->session->catalog->kind_count};
    if (run->options.origin == ORIGIN_SWEEP)
        census->oracle = session_oracle(run->session, kind->kind);
    pthread_mutex_init(&census->mutex, NULL);
    pthread_cond_init(&census->changed, NULL);
}

void census_free(struct census *census)
{
    free(census->presences);
    pthread_cond_destroy(&census->changed);
    pthread_mutex_destroy(&census->mutex);
}

static size_t memory_used(const struct census *census)
{
    return set_memory(&census->kind->keys) + census->kind->keys.count + census->unusual_bytes;
}

static void make_room(struct census *census)
{
    census->draining = true;
    pthread_cond_broadcast(&census->changed);
    while (!census->kind->failed && census->answered < census->kind->keys.count)
        pthread_cond_wait(&census->changed, &census->mutex);
    if (!census->kind->failed) {
        census_compact(census);
        census->memory_limit = MAX(census->memory_limit, memory_used(census) * 3 / 2);
    }
    census->draining = false;
    pthread_cond_broadcast(&census->changed);
}

static void add_value(struct census *census, const struct target *target, struct target_run *found,
                      struct value stored)
{
    struct kind_run *kind = census->kind;
    enum key_form form = FORM_TEXT;
    struct key key;
    const enum key_verdict verdict = key_parse(kind->kind->key_type, stored, &key, &form);

    found->malformed_keys += verdict == KEY_MALFORMED;
    if (verdict != KEY_VALID)
        return;
    const size_t number = key_set_add(&kind->keys, &key);
    found->keys += !bits_has(&found->seen, number);
    bits_add(&found->seen, number);
    if (target_erases(target))
        bits_add(&kind->erasable, number);
    found->forms |= FORM_BIT(form);
    if (form == FORM_UNUSUAL) {
        set_add(&found->unusual, stored.bytes, stored.size);
        census->unusual_bytes += stored.size + UNUSUAL_OVERHEAD;
    }
}

bool census_add(struct census *census, const struct target *target, struct values page)
{
    struct target_run *found = &census->run->stores[target->store->number].targets[target->index];
    struct kind_run *kind = census->kind;

    pthread_mutex_lock(&census->mutex);
    while (census->draining)
        pthread_cond_wait(&census->changed, &census->mutex);
    if (memory_used(census) > census->memory_limit)
        make_room(census);
    const size_t before = kind->keys.count;
    const bool open = !kind->failed;
    for (size_t i = 0; open && i < page.count; i++)
        add_value(census, target, found, page.items[i]);
    if (kind->keys.count > before)
        pthread_cond_broadcast(&census->changed);
    log_progress("%zu keys seen, %zu checked: %s", kind->keys.count, census->answered,
                 target->label);
    pthread_mutex_unlock(&census->mutex);
    return open;
}

/* Waits for a full request, or for the last keys. Gives 0 when there will be no more. */
static size_t await_keys(struct census *census)
{
    const struct kind_run *kind = census->kind;

    while (!kind->failed) {
        const size_t waiting = kind->keys.count - census->handed_out;

        if (waiting) {
            const size_t fit = census->oracle
                                   ? oracle_fit(census->oracle, &kind->keys, census->handed_out)
                                   : MIN(waiting, TOMBSTONES_PER_LOOKUP);

            if (fit < waiting || census->closed || census->draining)
                return fit;
        } else if (census->closed) {
            break;
        }
        pthread_cond_wait(&census->changed, &census->mutex);
    }
    return 0;
}

/* To a replay, a subject without a tombstone is as good as alive. */
static bool ask_tombstones(const struct census *census, const struct key *keys, size_t count,
                           enum presence *presences, struct arena *arena, struct error *err)
{
    bool *buried = ARENA_NEW(arena, bool, count);

    if (!tombstones_find(census->run->session, census->kind->kind, keys, count, buried, err))
        return false;
    for (size_t i = 0; i < count; i++)
        presences[i] = buried[i] ? PRESENCE_ABSENT : PRESENCE_ALIVE;
    return true;
}

/* Lets go of the mutex while it asks. */
static void ask_next(struct census *census, size_t count)
{
    const size_t first = census->handed_out;
    struct arena arena = {0};
    struct key *keys = ARENA_NEW(&arena, struct key, count);
    enum presence *presences = ARENA_NEW(&arena, enum presence, count);
    struct error err = {0};

    for (size_t i = 0; i < count; i++) {
        const struct subject subject = run_subject(census->kind, first + i);

        keys[i] = key_copy(&arena, &subject.key);
    }
    census->handed_out += count;
    pthread_mutex_unlock(&census->mutex);
    const bool answered = census->oracle
                              ? oracle_ask(census->oracle, keys, count, presences, &err)
                              : ask_tombstones(census, keys, count, presences, &arena, &err);
    pthread_mutex_lock(&census->mutex);
    census->presences = memory_reserve(census->presences, &census->capacity, first + count, 1);
    for (size_t i = 0; i < count; i++)
        census->presences[first + i] = (unsigned char)presences[i];
    census->answered += count;
    if (!answered && !census->kind->failed)
        run_fail_kind(census->run, census->kind, &err);
    if (!answered || census->draining)
        pthread_cond_broadcast(&census->changed);
    log_progress("%zu keys seen, %zu checked", census->kind->keys.count, census->answered);
    arena_free(&arena);
}

void *census_ask(void *argument)
{
    struct census *census = argument;

    pthread_mutex_lock(&census->mutex);
    for (size_t count = await_keys(census); count; count = await_keys(census))
        ask_next(census, count);
    pthread_mutex_unlock(&census->mutex);
    return NULL;
}

void census_close(struct census *census)
{
    pthread_mutex_lock(&census->mutex);
    census->closed = true;
    pthread_cond_broadcast(&census->changed);
    pthread_mutex_unlock(&census->mutex);
}

void census_finish(struct census *census)
{
    struct kind_run *kind = census->kind;
    struct bits living = {0};
    struct error err = {0};

    if (!kind->failed)
        census_compact(census);
    if (!kind->failed && census->oracle
        && !oracle_review(census->oracle, &kind->keys, &living, &err))
        run_fail_kind(census->run, kind, &err);
    if (!kind->failed && living.size) {
        for (size_t i = 0; i < kind->keys.count; i++)
            if (bits_has(&living, i))
                census->presences[i] = PRESENCE_ALIVE;
        census_compact(census);
    }
    if (kind->failed)
        set_free(&kind->keys);
    bits_free(&living);
}
