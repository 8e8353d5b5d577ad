/* Before the first question: finds a canary, and learns how the truth spells its keys. */
#include "core/absence/checker.h"

/* A uuid or integer column finds the canary under another spelling; a text column does not. */
static bool probe_spelling(struct absence_checker *checker, struct truth *truth, struct error *err)
{
    const struct canary *canary = &checker->canaries[0];
    SCOPED(arena) arena = {0};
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
