#include "core/absence/checker.h"

#include "base/retry.h"

#include <stdlib.h>

struct oracle *oracle_new(const struct catalog *catalog, const struct subject_kind *kind)
{
    struct oracle *oracle = memory_zeroed(1, sizeof *oracle);

    oracle->catalog = catalog;
    oracle->kind = kind;
    pthread_mutex_init(&oracle->mutex, NULL);
    pthread_mutex_init(&oracle->canary_mutex, NULL);
    return oracle;
}

void oracle_free(struct oracle *oracle)
{
    for (size_t i = 0; i < oracle->idle_count; i++)
        oracle->idle[i]->operations->close(oracle->idle[i]);
    free((void *)oracle->idle);
    arena_free(&oracle->canary_arena);
    pthread_mutex_destroy(&oracle->mutex);
    pthread_mutex_destroy(&oracle->canary_mutex);
    free(oracle);
}

int64_t oracle_retries(const struct oracle *oracle)
{
    return settings_integer(&oracle->kind->truth, "retries");
}

bool oracle_error(const struct oracle *oracle, struct error *err)
{
    return err->kind != ERROR_STOPPED
           && error_context(err, "the truth of \"%s\"", oracle->kind->name);
}

bool oracle_borrow(struct oracle *oracle, struct truth **truth, struct error *err)
{
    struct retry retry = {.left = oracle_retries(oracle)};

    pthread_mutex_lock(&oracle->mutex);
    *truth = oracle->idle_count ? oracle->idle[--oracle->idle_count] : NULL;
    pthread_mutex_unlock(&oracle->mutex);
    if (*truth)
        return true;
    while (!oracle->kind->driver->open_truth(oracle->kind, truth, err))
        if (!retry_wait(&retry, err))
            return false;
    return true;
}

void oracle_return(struct oracle *oracle, struct truth *truth)
{
    pthread_mutex_lock(&oracle->mutex);
    oracle->idle = (struct truth **)memory_reserve((void *)oracle->idle, &oracle->idle_capacity,
                                                   oracle->idle_count + 1, sizeof(struct truth *));
    oracle->idle[oracle->idle_count++] = truth;
    pthread_mutex_unlock(&oracle->mutex);
}

bool oracle_send(const struct oracle *oracle, struct truth *truth, struct values asked,
                 struct arena *arena, struct truth_answer *answer, struct error *err)
{
    struct retry retry = {.left = oracle_retries(oracle)};

    for (;;) {
        *answer = (struct truth_answer){0};
        if (truth->operations->ask(truth, asked, arena, answer, err))
            return true;
        if (!retry_wait(&retry, err))
            return false;
    }
}

/* A uuid or integer column finds the canary under another spelling; a text column does not. */
static bool probe_spelling(struct oracle *oracle, struct truth *truth, struct error *err)
{
    const struct canary *canary = &oracle->canaries[0];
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
        oracle_send(oracle, truth, (struct values){&other, 1}, &arena, &answer, err);
    oracle->loose = !answered || answer.held.count != 1
                    || key_parse(canary->key.type, answer.held.items[0], &found, &form) != KEY_VALID
                    || form != canary->form || !key_equal(&found, &canary->key);
    arena_free(&arena);
    return answered;
}

static bool learn_spelling(struct oracle *oracle, struct truth *truth, struct error *err)
{
    const enum key_form form = oracle->canaries[0].form;

    oracle->form = form == FORM_UNUSUAL ? FORM_TEXT : form;
    if (oracle->kind->key_type == KEY_TEXT || truth->spelling == SPELLING_FIXED)
        return true;
    oracle->loose = truth->spelling == SPELLING_FREE || (form != FORM_TEXT && form != FORM_NUMBER);
    return oracle->loose || probe_spelling(oracle, truth, err);
}

static bool prepare(struct oracle *oracle, struct error *err)
{
    struct truth *truth = NULL;

    if (!oracle_borrow(oracle, &truth, err))
        return oracle_error(oracle, err);
    oracle->first = truth;
    oracle->budget = truth->budget;
    const bool ready = canary_find(oracle, truth, err) && learn_spelling(oracle, truth, err);
    oracle_return(oracle, truth);
    return ready || oracle_error(oracle, err);
}

bool oracle_prepare(struct oracle *oracle, struct error *err)
{
    if (!oracle->tried)
        oracle->prepared = prepare(oracle, &oracle->failure);
    oracle->tried = true;
    if (!oracle->prepared)
        *err = oracle->failure;
    return oracle->prepared;
}

const char *oracle_identity(const struct oracle *oracle)
{
    return oracle->first->identity;
}

size_t oracle_concurrency(const struct oracle *oracle)
{
    return MAX(oracle->first->concurrency, 1);
}
