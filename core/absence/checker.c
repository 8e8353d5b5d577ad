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
    for (size_t i = 0; i < checker->idle_count; i++)
        checker->idle[i]->operations->close(checker->idle[i]);
    free((void *)checker->idle);
    arena_free(&checker->canary_arena);
    pthread_mutex_destroy(&checker->mutex);
    pthread_mutex_destroy(&checker->canary_mutex);
    free(checker);
}

int64_t checker_retries(const struct absence_checker *checker)
{
    return settings_integer(&checker->kind->truth, "retries");
}

bool checker_error(const struct absence_checker *checker, struct error *err)
{
    return err->kind != ERROR_STOPPED
           && error_context(err, "the truth of \"%s\"", checker->kind->name);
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

/* A uuid or integer column finds the canary under another spelling; a text column does not. */
static bool probe_spelling(struct absence_checker *checker, struct truth *truth, struct error *err)
{
    const struct canary *canary = &checker->canaries[0];
    struct arena arena = {0};
    struct truth_answer answer;
    struct key_text digits;
    struct key found;
    enum key_form form = FORM_UNUSUAL;

    key_to_text(&canary->key, &digits);
    struct value other = canary->key.type == KEY_UUID
                             ? key_spell(&canary->key, FORM_BARE_UPPER, &arena)
                             : value_text(arena_printf(&arena, "0%s", digits.text));
    const bool answered =
        checker_send(checker, truth, (struct values){&other, 1}, &arena, &answer, err);
    checker->loose =
        !answered || answer.held.count != 1
        || key_parse(canary->key.type, answer.held.items[0], &found, &form) != KEY_VALID
        || form != canary->form || !key_equal(&found, &canary->key);
    arena_free(&arena);
    return answered;
}

static bool learn_spelling(struct absence_checker *checker, struct truth *truth, struct error *err)
{
    const enum key_form form = checker->canaries[0].form;

    checker->form = form == FORM_UNUSUAL ? FORM_TEXT : form;
    if (checker->kind->key_type == KEY_TEXT || truth->spelling == SPELLING_FIXED)
        return true;
    checker->loose = truth->spelling == SPELLING_FREE || (form != FORM_TEXT && form != FORM_NUMBER);
    return checker->loose || probe_spelling(checker, truth, err);
}

static bool prepare(struct absence_checker *checker, struct error *err)
{
    struct truth *truth = NULL;

    if (!checker_borrow(checker, &truth, err))
        return checker_error(checker, err);
    checker->first = truth;
    checker->budget = truth->budget;
    const bool ready = canary_find(checker, truth, err) && learn_spelling(checker, truth, err);
    checker_return(checker, truth);
    return ready || checker_error(checker, err);
}

bool absence_prepare(struct absence_checker *checker, struct error *err)
{
    if (!checker->tried)
        checker->prepared = prepare(checker, &checker->failure);
    checker->tried = true;
    if (!checker->prepared)
        *err = checker->failure;
    return checker->prepared;
}

const char *absence_identity(const struct absence_checker *checker)
{
    return checker->first->identity;
}

size_t absence_concurrency(const struct absence_checker *checker)
{
    return MAX(checker->first->concurrency, 1);
}
