/* The second half of a try: intent, erasure, outcome and verification. */
#include "core/erase/attempt.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "core/erase/plan.h"
#include "core/erase/rank.h"
#include "core/erase/recovery.h"
#include "core/ports/store_calls.h"

/* More would only chase a writer that never stops. */
enum { MOST_COMMITS = 3 };

/* For what cannot go in smaller batches. A copy is in memory several times over. */
enum { MOST_COPY_MEGABYTES = 100 };

static bool may_go_on(const struct erasure *erasure, struct error *err)
{
    return stop_check(err) && (!erasure->gate || erasure->gate(erasure->session, err));
}

static void note_restorable(struct erasure *erasure, const struct intent *intent)
{
    erasure->restorable_until =
        MAX(erasure->restorable_until, store_restorable_until(erasure->store));
    erasure->undo_until = MAX(erasure->undo_until, intent_undo_until(intent));
}

static bool close_intent(struct batch_attempt *attempt, const struct intent *intent,
                         struct batch_result after, struct error *err)
{
    struct erasure *erasure = attempt->erasure;

    after.batch = &attempt->batch;
    after.left = after.left ? after.left : &(struct tally){0};
    after.unfinished = attempt->plan.is_piece;
    after.restorable_until = store_restorable_until(erasure->store);
    if (!after.undone)
        note_restorable(erasure, intent);
    return intent_close(intent, erasure->session, &after, erasure->rows, err);
}

static enum attempt_end undo(struct batch_attempt *attempt, const struct intent *intent,
                             enum attempt_end end, struct error *err)
{
    struct error unrecorded;

    if (close_intent(attempt, intent, (struct batch_result){.undone = true}, &unrecorded))
        return end;
    if (end != ATTEMPT_FAILED)
        *err = unrecorded;
    return ATTEMPT_FAILED;
}

/* A batch that asked no truth may have freed the account's key, and the rows be a newcomer's. */
static enum fate fate_with_rows_left(struct batch_attempt *attempt, size_t place)
{
    const struct subject_kind *kind = attempt->batch.subjects[place].kind;
    const struct store *store = attempt->erasure->store;

    if (!erasure_confirms(attempt->erasure, kind) && kind->key_type != KEY_UUID
        && store_rank(store->config, store) > RANK_ORDINARY)
        return FATE_REMAINS;
    if (!attempt->commits)
        attempt->commits = memory_zeroed(attempt->erasure->candidates.count, 1);
    return ++attempt->commits[attempt->members[place]] < MOST_COMMITS ? FATE_UNDECIDED
                                                                      : FATE_REMAINS;
}

/* The subject has more to go. Only the piece's own ids have served, unless children remain. */
static bool end_piece(struct batch_attempt *attempt, const struct intent *intent, struct error *err)
{
    const struct fact no_ids = {intent_parent_ids(intent), NULL};

    pieces_note_erased(&attempt->pieces, &attempt->findings.rows);
    return !no_ids.name || attempt_has_work(attempt, &attempt->left)
           || session_set_fact(attempt->erasure->session, no_ids, err);
}

/* After a transaction that took the planned rows, and has its outcome. */
static enum attempt_end verify(struct batch_attempt *attempt, const struct intent *intent,
                               struct error *err)
{
    const struct tally *planned = &attempt->findings.rows;

    for (size_t i = 0; i < planned->count; i++)
        attempt_credit(attempt, &planned->items[i], planned->items[i].rows);
    attempt->erasure->returned_rows += intent->returned_rows;
    if (!plan_recount(attempt->erasure->store, &attempt->batch, &attempt->plan, &attempt->left,
                      err))
        return ATTEMPT_FAILED;
    if (attempt->plan.is_piece)
        return end_piece(attempt, intent, err) ? ATTEMPT_ENDED : ATTEMPT_FAILED;
    const bool *remains = subjects_with_rows(&attempt->batch, &attempt->left, &attempt->arena);
    for (size_t i = 0; i < attempt->batch.count; i++)
        attempt_end_with(attempt, i, remains[i] ? fate_with_rows_left(attempt, i) : FATE_GONE);
    return attempt_forget_ids(attempt, intent_parent_ids(intent), err) ? ATTEMPT_ENDED
                                                                       : ATTEMPT_FAILED;
}

static void doubt(struct batch_attempt *attempt)
{
    struct arena *arena = &attempt->erasure->arena;

    for (const struct subject *subject = attempt->batch.subjects;
         subject < attempt->batch.subjects + attempt->batch.count; subject++)
        *ARENA_PUSH(arena, attempt->doubted, attempt->doubted_count) =
            (struct subject){subject->kind, key_copy(arena, &subject->key)};
}

/* A transaction whose end was not heard. The look waits out the backoff. */
static enum attempt_end look_up(struct batch_attempt *attempt, const struct intent *intent,
                                struct error *err)
{
    struct erasure *erasure = attempt->erasure;
    const struct recovery recovery = {.session = erasure->session,
                                      .readers = erasure->readers,
                                      .lease = lease_kind_of(erasure->origin),
                                      .known = attempt->batch.subjects,
                                      .known_count = attempt->batch.count,
                                      .hints = erasure->hints,
                                      .erased = erasure->rows};
    const bool again = retry_wait(&attempt->retry, err);
    enum resolution resolution = RESOLUTION_OPEN;
    struct error unreported;

    if (!recovery_resolve(&recovery, erasure->store, intent, &resolution, &unreported))
        return ATTEMPT_FAILED;
    if (resolution != RESOLUTION_UNDONE)
        note_restorable(erasure, intent);
    if (resolution == RESOLUTION_COMMITTED)
        return verify(attempt, intent, err);
    if (resolution == RESOLUTION_OPEN) {
        erasure->in_doubt = true;
        doubt(attempt);
    }
    return again ? ATTEMPT_AGAIN : ATTEMPT_SET_BACK;
}

static int64_t rows_of(const struct tally *tally, size_t target)
{
    int64_t rows = 0;

    for (size_t i = 0; i < tally->count; i++)
        rows += tally->items[i].target == target ? tally->items[i].rows : 0;
    return rows;
}

static bool verify_retained(const struct batch_attempt *attempt, struct error *err)
{
    const struct store_config *config = attempt->batch.config;

    for (size_t i = 0; i < config->target_count; i++) {
        if (target_erases(&config->targets[i])
            || rows_of(&attempt->left, i) >= rows_of(&attempt->findings.rows, i))
            continue;
        error_set(err, ERROR_PERMANENT, "retained rows of \"%s\" went during the erasure",
                  config->targets[i].label);
        return error_hint(err, "Look for an \"after\" statement or a job that removes them.");
    }
    return true;
}

/* Subjects that still have rows get the fate `remaining`, unless their provider may take its time.
 * Their retained rows wait with them. */
static void take_difference(struct batch_attempt *attempt, enum fate remaining)
{
    const struct target *targets = attempt->batch.config->targets;
    const struct tally *planned = &attempt->findings.rows;
    const bool *remains = subjects_with_rows(&attempt->batch, &attempt->left, &attempt->arena);

    for (size_t i = 0; i < planned->count; i++)
        if (target_erases(&targets[planned->items[i].target]))
            attempt_credit(attempt, &planned->items[i], planned->items[i].rows);
    for (size_t i = 0; i < attempt->left.count; i++) {
        const struct tally_item *item = &attempt->left.items[i];

        if (target_erases(&targets[item->target]))
            attempt_credit(attempt, item, -item->rows);
        else if (!remains[item->subject] || remaining != FATE_UNDECIDED)
            attempt_credit(attempt, item, item->rows);
    }
    for (size_t i = 0; i < attempt->batch.count; i++) {
        const enum fate fate =
            remaining == FATE_REMAINS ? attempt_fate_when_sent(attempt, i) : remaining;

        attempt_end_with(attempt, i, remains[i] ? fate : FATE_GONE);
    }
}

/* Without a transaction, only counting tells what went. After a failure the count waits out the
 * backoff, because a call whose reply was lost may still be at work. An intent whose result cannot
 * be learnt stays open, for the next run to close. */
static enum attempt_end count_what_went(struct batch_attempt *attempt, const struct intent *intent,
                                        const struct erase_result *result, struct error *err)
{
    const bool done = result->outcome == ERASE_DONE;
    const bool again = !done && retry_wait(&attempt->retry, err);
    struct batch_result after = {.left = &attempt->left,
                                 .told = done && !attempt->doubted_count ? result->rows : NULL};
    struct error unreported;

    if (!done && !attempt->doubted_count)
        doubt(attempt);
    if (!plan_recount(attempt->erasure->store, &attempt->batch, &attempt->plan, &attempt->left,
                      done ? err : &unreported))
        return ATTEMPT_FAILED;
    const bool ended = done || !attempt_has_work(attempt, &attempt->left);
    if (!ended && !again && result->outcome != ERASE_PARTLY
        && (err->kind != ERROR_TOO_LARGE || attempt->chosen == 1))
        return ATTEMPT_FAILED;
    if (done)
        after.sent = attempt_note_sent(attempt);
    if (!close_intent(attempt, intent, after, err))
        return ATTEMPT_FAILED;
    take_difference(attempt, done ? FATE_REMAINS : FATE_UNDECIDED);
    if (!attempt_forget_ids(attempt, intent_parent_ids(intent), err))
        return ATTEMPT_FAILED;
    if (!ended)
        return again ? ATTEMPT_AGAIN : ATTEMPT_SET_BACK;
    attempt->erasure->returned_rows += intent->returned_rows;
    return verify_retained(attempt, err) ? ATTEMPT_ENDED : ATTEMPT_FAILED;
}

static struct erase_result erase(struct batch_attempt *attempt, const struct intent *intent,
                                 struct error *err)
{
    const struct erasure *erasure = attempt->erasure;
    const struct catalog *catalog = erasure->session->catalog;
    struct store *store = erasure->store;
    bool *absent = ARENA_NEW(&attempt->arena, bool, catalog->kind_count);
    const struct erase_terms terms = {intent->seq, &attempt->freshness, absent,
                                      attempt->isolating && !attempt->patient,
                                      attempt->chosen == 1};
    struct erase_result result = {
        .rows = ARENA_NEW(&attempt->arena, int64_t, store->config->target_count)};

    for (size_t i = 0; i < catalog->kind_count; i++)
        absent[i] = erasure_confirms(erasure, &catalog->kinds[i]);
    for (size_t i = 0; i < store->config->target_count; i++)
        result.rows[i] = ROWS_UNTOLD;
    attempt_start_clock(attempt);
    if (!freshness_holds(&attempt->freshness, err))
        result = (struct erase_result){.outcome = ERASE_NOT_DONE, .setback = SETBACK_WAITED};
    else if (store_erase(store, &attempt->batch, &attempt->plan, &terms, &result, err))
        result.outcome = ERASE_DONE;
    attempt_stop_clock(attempt);
    if (result.outcome != ERASE_DONE)
        store_error(store->config, err);
    return result;
}

/* Waiting is no failure until `timeout` has passed; after that it uses up the retries. */
static bool may_wait_again(struct batch_attempt *attempt)
{
    const int64_t now = clock_elapsed_ms();

    if (!attempt->waiting_since)
        attempt->waiting_since = now;
    if (now - attempt->waiting_since < settings_ms(&attempt->batch.config->settings, "timeout"))
        return true;
    return attempt->retry.left > 0 && attempt->retry.left-- > 0;
}

static bool check_holds(struct batch_attempt *attempt, bool *changed, struct error *err)
{
    const struct erasure *erasure = attempt->erasure;
    const int64_t start = clock_elapsed_ms();
    const bool read = holds_have_changed(erasure->session, &erasure->readers->held, changed, err);

    freshness_wait(&attempt->freshness, clock_elapsed_ms() - start);
    return read;
}

static enum attempt_end carry_out(struct batch_attempt *attempt, const struct intent *intent,
                                  struct error *err)
{
    struct erasure *erasure = attempt->erasure;
    struct erase_result result;

    for (;;) {
        bool spared = false;

        if (!check_holds(attempt, &spared, err))
            return undo(attempt, intent, ATTEMPT_FAILED, err);
        if (spared)
            return undo(attempt, intent, ATTEMPT_AGAIN, err);
        result = erase(attempt, intent, err);
        if (result.setback != SETBACK_WAITED)
            break;
        log_detail("%s", err->message);
        /* An empty change makes sure of the lease. */
        if (!may_wait_again(attempt)
            || !session_write(erasure->session, (struct ledger_change){0}, err)
            || !may_go_on(erasure, err) || !attempt_confirm(attempt, &spared, err))
            return undo(attempt, intent, ATTEMPT_FAILED, err);
        if (spared || !recovery_allows_sending(erasure->store, intent))
            return undo(attempt, intent, ATTEMPT_AGAIN, err);
    }
    attempt->legal_hold = result.legal_hold;
    attempt->setback = result.setback;
    attempt->table = result.table;
    if (result.outcome == ERASE_NOT_DONE)
        return undo(attempt, intent, ATTEMPT_SET_BACK, err);
    erasure->sent = erasure->readers->any_batch = true;
    if (!erasure->store->atomic)
        return count_what_went(attempt, intent, &result, err);
    if (result.outcome != ERASE_DONE)
        return look_up(attempt, intent, err);
    const struct batch_result done = {.corrected = result.corrected ? &attempt->saved : NULL};
    return close_intent(attempt, intent, done, err) ? verify(attempt, intent, err) : ATTEMPT_FAILED;
}

static bool saves_rows(const struct erasure *erasure)
{
    return erasure->origin == ORIGIN_SWEEP && erasure->session->catalog->undo_seconds
           && erasure->store->config->driver->saves_rows;
}

static bool save(struct batch_attempt *attempt, struct error *err)
{
    struct store *store = attempt->erasure->store;
    const bool may_shrink = attempt->terms.may_shrink;

    attempt_start_clock(attempt);
    const bool saved = store_save(store, &attempt->plan,
                                  may_shrink ? store->usual_copy : MOST_COPY_MEGABYTES << 20,
                                  &attempt->saved, err);
    attempt_stop_clock(attempt);
    if (saved) {
        saved_inherit_claims(&attempt->saved, store->targets);
        return true;
    }
    attempt->setback = err->kind == ERROR_TOO_LARGE && attempt->plan.setback != SETBACK_SIZE
                           ? SETBACK_SUBJECT
                           : attempt->plan.setback;
    if (attempt->saved.outgrown && may_shrink) {
        attempt->setback = SETBACK_SIZE;
    } else if (attempt->saved.outgrown) {
        error_format_context(err, "a batch's copy may take %d MB", MOST_COPY_MEGABYTES);
        error_format_hint(err, "Set \"split_subjects\", or use \"orphan-sweep erase\", which "
                               "saves no copy.");
    }
    error_format_context(err, "could not save the rows for undo");
    return store_error(store->config, err);
}

enum attempt_end attempt_commit(struct batch_attempt *attempt, struct error *err)
{
    struct erasure *erasure = attempt->erasure;
    const struct intent_plan planned = {
        .origin = erasure->origin,
        .batch = &attempt->batch,
        .rows = &attempt->findings.rows,
        .saved = saves_rows(erasure) ? &attempt->saved : NULL,
        .first = erasure->first,
        .planned_after = attempt->planned_after,
        .piece_of = attempt->plan.is_piece ? attempt->pieces.rows_left : 0,
        .counted = attempt->batch.extent == EXTENT_PIECE ? &attempt->pieces.counted : NULL,
        .parent_ids = parent_ids_fact(erasure->session, NULL, &attempt->batch, &attempt->plan, NULL,
                                      erasure->confirmation != CONFIRM_ALL, &attempt->arena)};
    const int64_t start = clock_elapsed_ms();
    enum attempt_end end = ATTEMPT_FAILED;
    struct intent intent;

    if (!may_go_on(erasure, err))
        return ATTEMPT_FAILED;
    if (planned.saved && !save(attempt, err))
        return ATTEMPT_SET_BACK;
    log_detail("%s: erasing %zu subject%s", erasure->store->config->title, attempt->batch.count,
               text_plural((long long)attempt->batch.count));
    if (intent_open(&intent, erasure->session, &planned, err)) {
        freshness_wait(&attempt->freshness, clock_elapsed_ms() - start);
        end = carry_out(attempt, &intent, err);
    }
    intent_free(&intent);
    return end;
}
