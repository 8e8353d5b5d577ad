#include "core/absence/checker.h"

#include "base/retry.h"

#include <stdlib.h>

struct absence_checker *absence_new(const struct catalog *catalog, const struct subject_kind *kind)
{
    struct absence_checker *checker = memory_zeroed(1, sizeof *checker);

    checker->catalog = catalog;
    checker->kind = kind;
    pthread_mutex_init(&checker->mutex, NULL);
    pthread_mutex_init(&checker->canary_mutex, NULL);
    return checker;
}

void absence_free(struct absence_checker *checker)
{
    if (!checker)
        return;
    for (size_t i = 0; i < checker->idle_count; i++)
        checker->idle[i]->operations->close(checker->idle[i]);
    free((void *)checker->idle);
    arena_free(&checker->canary_arena);
    pthread_mutex_destroy(&checker->mutex);
    pthread_mutex_destroy(&checker->canary_mutex);
    free(checker);
}

struct absence_checker *checkers_get(struct checkers *checkers, const struct subject_kind *kind)
{
    if (!checkers->by_kind)
        checkers->by_kind = memory_zeroed(checkers->catalog->kind_count, sizeof *checkers->by_kind);
    if (!checkers->by_kind[kind->number])
        checkers->by_kind[kind->number] = absence_new(checkers->catalog, kind);
    return checkers->by_kind[kind->number];
}

void checkers_free(struct checkers *checkers)
{
    for (size_t i = 0; checkers->by_kind && i < checkers->catalog->kind_count; i++)
        absence_free(checkers->by_kind[i]);
    free((void *)checkers->by_kind);
}

bool absence_sample(const struct subject_kind *kind, struct arena *arena, struct values *living,
                    struct error *err)
{
    struct truth *truth = NULL;

    if (!kind->driver->open_truth(kind, &truth, err))
        return false;
    const bool read = truth->operations->sample(truth, arena, living, err);
    truth->operations->close(truth);
    return read;
}

int64_t checker_retries(const struct absence_checker *checker)
{
    return settings_integer(&checker->kind->truth, "retries");
}

bool checker_error(const struct absence_checker *checker, struct error *err)
{
    err->upstream = err->kind != ERROR_STOPPED;
    return err->upstream && error_context(err, "the truth of \"%s\"", checker->kind->name);
}

bool checker_borrow(struct absence_checker *checker, struct truth **truth, struct error *err)
{
    struct retry retry = {.left = checker_retries(checker)};

    pthread_mutex_lock(&checker->mutex);
    *truth = checker->idle_count ? checker->idle[--checker->idle_count] : NULL;
    pthread_mutex_unlock(&checker->mutex);
    if (*truth)
        return true;
    while (!checker->kind->driver->open_truth(checker->kind, truth, err))
        if (!retry_wait(&retry, err))
            return false;
    return true;
}

void checker_return(struct absence_checker *checker, struct truth *truth)
{
    pthread_mutex_lock(&checker->mutex);
    checker->idle =
        (struct truth **)memory_reserve((void *)checker->idle, &checker->idle_capacity,
                                        checker->idle_count + 1, sizeof(struct truth *));
    checker->idle[checker->idle_count++] = truth;
    pthread_mutex_unlock(&checker->mutex);
}

bool checker_send(const struct absence_checker *checker, struct truth *truth, struct values asked,
                  struct arena *arena, struct truth_answer *answer, struct error *err)
{
    struct retry retry = {.left = checker_retries(checker)};

    for (;;) {
        *answer = (struct truth_answer){0};
        if (truth->operations->ask(truth, asked, arena, answer, err))
            return true;
        if (!retry_wait(&retry, err))
            return false;
    }
}

struct truth_identity absence_identity(const struct absence_checker *checker)
{
    return checker->first->identity;
}

bool absence_reuses_keys(const struct absence_checker *checker)
{
    return checker->first->reuses_keys;
}

size_t absence_concurrency(const struct absence_checker *checker)
{
    return MAX(checker->first->concurrency, 1);
}
