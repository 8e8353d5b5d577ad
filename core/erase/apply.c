/* erasure_apply(): cuts the candidates into batches, and halves one that is refused. */
#include "base/clock.h"
#include "base/log.h"
#include "base/stop.h"
#include "core/erase/load.h"
#include "core/erase/recovery.h"
#include "core/ports/store_calls.h"

#include <string.h>

/* Beyond these, the trouble is taken to be the store's and no subject's own. */
enum {
    /* Of locks, changes and failed plans, with no batch between them. */
    MOST_MS_STUCK = 10 * MINUTE_SECONDS * SECOND_MS,
    MOST_SLOW_PLANS = 3, /* of single subjects, likewise */
};

enum { MOST_SHARERS = 10000 };

/* One pass through the candidates. After a refusal it halves the suspects until one is left. */
struct erasure_pass {
    struct batch_attempt attempt;
    struct load load;
    size_t next;      /* all candidates before it have had their turn */
    size_t size;      /* subjects to choose for the next batch */
    size_t ceiling;   /* the size that is known not to be too large */
    size_t suspects;  /* among so many of the next subjects, one is at fault; 0 if unknown */
    size_t cleared;   /* subjects since the last one that was set aside */
    int64_t stuck_at; /* when the first subject was set aside since a batch last ended */
    size_t slow_plans;
};

static bool choose_subjects(struct erasure_pass *pass)
{
    struct batch_attempt *attempt = &pass->attempt;
    const struct candidates *candidates = &attempt->erasure->candidates;
    const size_t size = load_size(&pass->load, pass->size);
    struct subject subject;

    attempt->member_count = 0;
    for (size_t i = pass->next; i < candidates->count && attempt->member_count < size; i++) {
        if (candidates->fates[i] == FATE_UNDECIDED && !bits_has(&attempt->put_off, i)
            && load_admits(&pass->load, i) && candidates->get(candidates->context, i, &subject))
            attempt_add(attempt, i);
        else if (!attempt->member_count)
            pass->next = i + 1;
    }
    attempt->chosen = attempt->member_count;
    return attempt->chosen > 0;
}

static void start_afresh(struct erasure_pass *pass)
{
    pass->attempt.retry = store_retries(pass->attempt.erasure->store->config);
    pass->attempt.waiting_since = 0;
    pass->attempt.patient = false;
}

static void clear_chosen(struct erasure_pass *pass, size_t chosen)
{
    pass->suspects -= MIN(chosen, pass->suspects);
    pass->size = pass->suspects ? (pass->suspects + 1) / 2 : MIN(2 * pass->size, pass->ceiling);
    pass->cleared += chosen;
    pass->stuck_at = 0;
    pass->slow_plans = 0;
    start_afresh(pass);
}

static void split(struct erasure_pass *pass, const struct error *err)
{
    pass->size = (pass->attempt.chosen + 1) / 2;
    if (err->kind == ERROR_TOO_LARGE) {
        /* One subject with many values says nothing of the next. */
        pass->ceiling = pass->attempt.following.crowded ? pass->ceiling : pass->size;
    } else {
        pass->suspects = pass->attempt.chosen;
        pass->attempt.isolating = true;
    }
    log_detail("%s; trying %zu at a time", err->message, pass->size);
    start_afresh(pass);
}

/* The one chosen subject cannot go, whether the fault is its own or that of a subject whom it
 * needs. */
static bool set_aside(struct erasure_pass *pass, const struct error *err)
{
    struct batch_attempt *attempt = &pass->attempt;
    const struct store *store = attempt->erasure->store;
    /* The store's name goes before each cause when it is told. */
    const size_t named = strlen(store->config->title) + strlen(": ");

    pass->stuck_at = pass->stuck_at ? pass->stuck_at : clock_elapsed_ms();
    pass->slow_plans += !attempt->planned && err->kind == ERROR_TOO_LARGE;
    if (pass->slow_plans > MOST_SLOW_PLANS
        || ((err->kind == ERROR_TRANSIENT || !attempt->planned)
            && clock_elapsed_ms() - pass->stuck_at > MOST_MS_STUCK))
        return false;
    if (attempt->legal_hold) {
        diagnostics_warn(&attempt->erasure->session->diagnostics, "%s", err->message);
        attempt_end_with(attempt, 0, FATE_LEGAL_HOLD);
    } else {
        attempt_blame(attempt, attempt->members[0],
                      (struct cause){.table = attempt->table,
                                     .reason = err->message + MIN(named, strlen(err->message)),
                                     .remedy = err->hint,
                                     .kind = err->kind});
    }
    pass->ceiling = store_batch_size(store);
    pass->size = MIN(MAX(pass->cleared, 1), pass->ceiling);
    pass->suspects = 0;
    pass->cleared = 0;
    start_afresh(pass);
    return true;
}

/* Whether the same subjects should have another try. The search for a subject at fault does not
 * stop for backoffs: the whole batch has had them. A lone subject gets one patient try, unless the
 * one before was set aside too. */
static bool repeats(struct erasure_pass *pass, struct error *err)
{
    struct batch_attempt *attempt = &pass->attempt;

    if (err->kind != ERROR_TRANSIENT || attempt->retry.left <= 0)
        return false;
    if (attempt->setback == SETBACK_STORE
        || (attempt->setback == SETBACK_SUBJECT && !attempt->isolating))
        return retry_wait(&attempt->retry, err);
    if (attempt->isolating
        && (attempt->chosen > 1
            || (attempt->setback == SETBACK_SUBJECT && (attempt->patient || pass->stuck_at))))
        return false;
    log_detail("%s; planning again", err->message);
    attempt->patient = attempt->isolating;
    attempt->retry.left--;
    return true;
}

/* Gives false if the store has failed. */
static bool overcome(struct erasure_pass *pass, struct error *err)
{
    const struct batch_attempt *attempt = &pass->attempt;
    const bool own = attempt->setback != SETBACK_STORE;
    const bool divisible =
        own || (err->kind == ERROR_TOO_LARGE && !attempt->erasure->store->atomic);

    if (attempt->setback == SETBACK_SIZE || attempt->setback == SETBACK_CUT) {
        log_detail("%s", err->message);
        load_overran(&pass->load, attempt);
        return true;
    }
    if (repeats(pass, err))
        return true;
    if (err->kind == ERROR_STOPPED || !divisible)
        return false;
    if (attempt->chosen == 1)
        return own && set_aside(pass, err);
    split(pass, err);
    return true;
}

static void count_shared(const struct batch_attempt *attempt)
{
    const struct erasure *erasure = attempt->erasure;
    const struct batch *batch = &attempt->batch;

    for (size_t i = 0; erasure->shared && i < batch->config->target_count; i++) {
        FOR_EACH_BIT (value, &batch->followed[i].spared) {
            const size_t number = attempt->members[batch->followed[i].owners[value]];

            tally_add(erasure->shared, i, number,
                      erasure->candidates.fates[number] >= FATE_COUNTED);
        }
    }
}

static bool work_through(struct erasure_pass *pass, struct error *err)
{
    struct erasure *erasure = pass->attempt.erasure;
    const struct store_config *config = erasure->store->config;
    enum attempt_end end = ATTEMPT_AGAIN;

    pass->next = 0;
    pass->size = pass->ceiling;
    start_afresh(pass);
    while (choose_subjects(pass)) {
        const size_t chosen = pass->attempt.chosen;

        if (end == ATTEMPT_ENDED && erasure->mode == ERASURE_ERASE
            && !stop_sleep(settings_ms(&config->settings, "rest"), err))
            return false;
        if (!load_await(erasure, err))
            return false;
        log_progress("%s: batch %zu", config->title, erasure->batches + 1);
        load_set_terms(&pass->load, &pass->attempt);
        end = attempt_prepare(&pass->attempt, err);
        if (end == ATTEMPT_READY)
            end = load_accepts(&pass->load, &pass->attempt) ? attempt_commit(&pass->attempt, err)
                                                            : ATTEMPT_AGAIN;
        if (end == ATTEMPT_FAILED || (end == ATTEMPT_SET_BACK && !overcome(pass, err)))
            return false;
        if (end == ATTEMPT_ENDED) {
            erasure->batches++;
            load_took(&pass->load, &pass->attempt);
            if (!pass->attempt.plan.is_piece)
                count_shared(&pass->attempt);
            clear_chosen(pass, chosen);
        }
    }
    return true;
}

static bool work_through_sharers(struct erasure_pass *pass, struct error *err)
{
    const struct store *store = pass->attempt.erasure->store;
    const size_t ceiling = pass->ceiling;

    pass->attempt.may_put_off = false;
    bits_free(&pass->attempt.put_off);
    pass->ceiling = store->most_subjects ? store->most_subjects : MAX(ceiling, MOST_SHARERS);
    pass->load.lifted = true;
    const bool ok = work_through(pass, err);
    pass->load.lifted = false;
    pass->ceiling = MIN(pass->ceiling, ceiling);
    return ok;
}

static bool work_through_large(struct erasure_pass *pass, struct error *err)
{
    pass->load.splitting = true;
    pass->load.surveys = 0;
    const bool ok = !pass->load.large.count || work_through(pass, err);
    pass->load.splitting = false;
    return ok;
}

/* A row that names nobody may still have gone with a later batch. */
static bool release_holds(struct erasure *erasure)
{
    bool any = false;

    for (size_t i = 0; i < erasure->cause_count; i++) {
        any |= erasure->causes[i].guard != NULL;
        erasure->causes[i].subjects *= !erasure->causes[i].guard;
    }
    for (size_t i = 0; any && i < erasure->candidates.count; i++)
        if (erasure->candidates.fates[i] == FATE_HELD)
            erasure->candidates.fates[i] = FATE_UNDECIDED;
    return any;
}

/* A store that cannot list its keys cannot say whose an open intent is. It goes before the others,
 * so those subjects are among the candidates again. */
static bool close_unlisted_intents(struct erasure *erasure, struct error *err)
{
    const struct candidates *candidates = &erasure->candidates;
    SCOPED(arena) arena = {0};
    size_t count = 0;

    if (!erasure->in_doubt || store_lists_keys(erasure->store->config))
        return true;
    struct subject *subjects = ARENA_NEW(&arena, struct subject, candidates->count);
    for (size_t i = 0; i < candidates->count; i++)
        count += candidates->get(candidates->context, i, &subjects[count]);
    const struct recovery recovery = {erasure->session, lease_kind_of(erasure->origin),
                                      erasure->readers, .known = subjects, .known_count = count};
    return recovery_close(&recovery, erasure->store, &erasure->in_doubt, err);
}

bool erasure_apply(struct erasure *erasure, struct error *err)
{
    struct erasure_pass pass = {.attempt = {.erasure = erasure, .may_put_off = true},
                                .load = load_new(erasure->store),
                                .ceiling = store_batch_size(erasure->store)};

    pass.load.splits &= !erasure->freezes;
    bool ok = close_unlisted_intents(erasure, err) && work_through(&pass, err)
              && work_through_sharers(&pass, err) && work_through_large(&pass, err);
    struct error unreported;

    /* Without those who share it, a value that held its subject would merely be spared. */
    if (ok && erasure->mode == ERASURE_ERASE && erasure->batches > 1 && !pass.attempt.any_sharer
        && release_holds(erasure))
        ok = work_through(&pass, err) && work_through_large(&pass, err);
    load_warn(&pass.load, erasure);
    const struct recovery recovery = {.session = erasure->session,
                                      .readers = erasure->readers,
                                      .lease = lease_kind_of(erasure->origin),
                                      .known = pass.attempt.doubted,
                                      .known_count = pass.attempt.doubted_count,
                                      .hints = erasure->hints,
                                      .erased = erasure->rows};
    if (erasure->in_doubt && (ok || erasure->batches))
        ok &= recovery_close(&recovery, erasure->store, &erasure->in_doubt, ok ? err : &unreported);
    attempt_free(&pass.attempt);
    load_free(&pass.load);
    return ok;
}
