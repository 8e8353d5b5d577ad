/* The first half of a try: plan, decide and confirm, until nobody leaves or joins the batch. */
#include "core/erase/attempt.h"

#include "base/bits.h"
#include "base/clock.h"
#include "base/stop.h"
#include "base/text.h"
#include "core/absence/absence.h"
#include "core/erase/children.h"
#include "core/erase/heirs.h"
#include "core/evidence/intent.h"
#include "core/ports/store_calls.h"

#include <stdlib.h>

static void clear(struct batch_attempt *attempt)
{
    batch_free(&attempt->batch);
    tally_free(&attempt->findings.rows);
    tally_free(&attempt->left);
    saved_rows_free(&attempt->saved);
    kin_free(&attempt->kin);
    sent_erasures_free(&attempt->sent);
    arena_free(&attempt->arena);
    attempt->plan = (struct plan){0};
    attempt->lock_time = (struct lock_time){0};
}

void attempt_free(struct batch_attempt *attempt)
{
    clear(attempt);
    free(attempt->members);
    free(attempt->commits);
    bits_free(&attempt->put_off);
    pieces_free(&attempt->pieces);
}

void attempt_add(struct batch_attempt *attempt, size_t number)
{
    attempt->members = memory_reserve(attempt->members, &attempt->member_capacity,
                                      attempt->member_count + 1, sizeof *attempt->members);
    attempt->members[attempt->member_count++] = number;
}

void attempt_end_with(struct batch_attempt *attempt, size_t place, enum fate fate)
{
    attempt->erasure->candidates.fates[attempt->members[place]] = (unsigned char)fate;
}

static enum fate fate_at(const struct batch_attempt *attempt, size_t place)
{
    return (enum fate)attempt->erasure->candidates.fates[attempt->members[place]];
}

static size_t find_cause(struct erasure *erasure, struct cause cause)
{
    struct arena *arena = &erasure->arena;

    for (size_t i = 0; i < erasure->cause_count; i++)
        if (text_equal(erasure->causes[i].reason, cause.reason))
            return i;
    cause.table = cause.table ? arena_string(arena, cause.table) : NULL;
    cause.reason = arena_string(arena, cause.reason);
    cause.remedy = arena_string(arena, cause.remedy);
    *ARENA_PUSH(arena, erasure->causes, erasure->cause_count) = cause;
    return erasure->cause_count - 1;
}

void attempt_blame(struct batch_attempt *attempt, size_t number, struct cause cause)
{
    struct erasure *erasure = attempt->erasure;
    unsigned char *fate = &erasure->candidates.fates[number];
    const size_t index = find_cause(erasure, cause);

    if (!erasure->first_causes)
        erasure->first_causes = ARENA_NEW(&erasure->arena, uint32_t, erasure->candidates.count);
    if (*fate == FATE_UNDECIDED)
        erasure->first_causes[number] = (uint32_t)index + 1;
    if (*fate == FATE_UNDECIDED || cause.guard)
        erasure->causes[index].subjects++;
    *fate = cause.waits ? FATE_PENDING : FATE_SET_ASIDE;
    if (cause.guard)
        *fate = FATE_HELD;
}

/* Those who have a fate leave. Without a chosen subject, the rest wait for their own turn. */
static void gather(struct batch_attempt *attempt)
{
    struct erasure *erasure = attempt->erasure;
    const struct candidates *candidates = &erasure->candidates;
    size_t count = 0;
    size_t chosen = 0;

    clear(attempt);
    struct subject *subjects = ARENA_NEW(&attempt->arena, struct subject, attempt->member_count);
    for (size_t i = 0; i < attempt->member_count && (chosen || i < attempt->chosen); i++) {
        if (fate_at(attempt, i) != FATE_UNDECIDED
            || (i < attempt->chosen && bits_has(&attempt->put_off, attempt->members[i])))
            continue;
        candidates->get(candidates->context, attempt->members[i], &subjects[count]);
        attempt->members[count++] = attempt->members[i];
        chosen += i < attempt->chosen;
    }
    attempt->member_count = count;
    attempt->chosen = chosen;
    batch_init(&attempt->batch, erasure->store->config, subjects, count, erasure->hints);
    if (erasure->freezes)
        batch_narrow_to_freeze(&attempt->batch);
    if (chosen == 1 && count > 1)
        attempt->terms = (struct try_terms){.budget_ms = attempt->terms.budget_ms};
    attempt->batch.extent = attempt->terms.extent;
    attempt->batch.most_rows = attempt->terms.most_rows;
}

void attempt_start_clock(struct batch_attempt *attempt)
{
    attempt->erasure->store->lock_time = (struct lock_time){.budget_ms = attempt->terms.budget_ms,
                                                            .limit_ms = attempt->terms.limit_ms,
                                                            .several = attempt->chosen > 1,
                                                            .guessed = attempt->terms.guessed,
                                                            .held_ms = attempt->lock_time.held_ms};
}

void attempt_stop_clock(struct batch_attempt *attempt)
{
    attempt->lock_time = attempt->erasure->store->lock_time;
    attempt->erasure->store->lock_time = (struct lock_time){0};
}

static void warn_of_reused_ids(const struct batch_attempt *attempt)
{
    const struct store_config *config = attempt->batch.config;

    for (size_t i = 0; attempt->plan.reused_with_children && i < config->target_count; i++)
        if (attempt->plan.reused_with_children[i])
            diagnostics_warn(
                &attempt->erasure->session->diagnostics,
                "\"%s\": an erased parent's id is in use in \"%s\" again, so the rows that "
                "hold it were left alone; some may be the erased subject's",
                config->targets[i].label, config->targets[i].via_table);
}

static bool plan(struct batch_attempt *attempt, struct error *err)
{
    struct erasure *erasure = attempt->erasure;
    struct session *session = erasure->session;

    /* A freeze would end the kept ids without having verified all their children. */
    if (!stop_check(err) || (erasure->mode == ERASURE_ERASE && !evidence_read_head(session, err))
        || (!erasure->freezes
            && !parent_ids_load(session, erasure->store->config, &attempt->arena, &attempt->kept,
                                err)))
        return false;
    parent_ids_attach(&attempt->kept, &attempt->batch);
    attempt->planned_after = session->head_seq;
    attempt->findings = (struct batch_findings){
        .batch = &attempt->batch,
        .candidates = erasure->mode == ERASURE_COUNT ? NULL : &erasure->candidates,
        .arena = &attempt->arena};
    attempt->following =
        (struct following){erasure->readers, erasure->mode != ERASURE_COUNT, erasure->checkers,
                           .divisible = attempt->chosen > 1, .kin = &attempt->kin};
    attempt->kin.wants_pairs = erasure->involved != NULL;
    attempt_start_clock(attempt);
    const bool planned = follow_plan(&attempt->following, erasure->store, &attempt->batch,
                                     &attempt->findings, &attempt->plan, err);
    attempt_stop_clock(attempt);
    if (!planned)
        return false;
    if (attempt->batch.extent == EXTENT_PIECE)
        pieces_place_retained(&attempt->pieces, &attempt->batch, !attempt->plan.is_piece,
                              &attempt->findings.rows);
    warn_of_reused_ids(attempt);
    if (erasure->mode == ERASURE_COUNT)
        return true;
    return heirs_judge(erasure->checkers, &attempt->findings, err)
           && (erasure->mode != ERASURE_ERASE || attempt->findings.obstacle_count
               || attempt->batch.extent == EXTENT_SURVEY
               || !attempt_has_work(attempt, &attempt->findings.rows)
               || children_await(&attempt->following, erasure->store, &attempt->plan,
                                 &attempt->findings, err));
}

/* Gives whether anyone has joined. */
static bool widen(struct batch_attempt *attempt)
{
    const struct batch_findings *findings = &attempt->findings;
    SCOPED(bits) joined = {0};

    for (size_t i = 0; i < findings->obstacle_count; i++) {
        const struct obstacle *obstacle = &findings->obstacles[i];

        if (decide_obstacle(findings, obstacle) == FATE_UNDECIDED
            && !bits_has(&joined, obstacle->other)) {
            bits_add(&joined, obstacle->other);
            attempt_add(attempt, obstacle->other);
        }
    }
    return attempt->member_count > attempt->batch.count;
}

static struct cause cause_of(const struct obstacle *obstacle)
{
    static const char *const guards[] = {[OBSTACLE_FOREIGN_KEY] = "foreign_key",
                                         [OBSTACLE_REACHES_OTHERS] = "reaches_others",
                                         [OBSTACLE_HEIR] = "heir",
                                         [OBSTACLE_REVIEW] = "review",
                                         [OBSTACLE_CHILDREN] = NULL,
                                         [OBSTACLE_LEGAL_HOLD] = NULL};

    return (struct cause){.guard = guards[obstacle->kind],
                          .waits = obstacle->kind == OBSTACLE_CHILDREN,
                          .reason = obstacle->reason,
                          .remedy = obstacle->release,
                          .kind = ERROR_BUSY};
}

/* The plan is the confirmation of a dangling value. Gives whether one has a parent again. */
static bool spare_those_with_parents(struct batch_attempt *attempt)
{
    bool any = false;

    for (size_t i = 0; attempt->plan.has_parent && i < attempt->batch.count; i++) {
        if (attempt->plan.has_parent[i])
            attempt_end_with(attempt, i, FATE_ALIVE);
        any |= attempt->plan.has_parent[i];
    }
    return any;
}

/* Gives whether any of the chosen has been. One who has joined is needed now. */
static bool put_off_sharers(struct batch_attempt *attempt)
{
    const size_t before = attempt->put_off.count;

    attempt->any_sharer |= attempt->kin.sharers.count > 0;
    if (!attempt->may_put_off || attempt->batch.count == attempt->erasure->candidates.count)
        return false;
    FOR_EACH_BIT (place, &attempt->kin.sharers)
        if (place < attempt->chosen)
            bits_add(&attempt->put_off, attempt->members[place]);
    return attempt->put_off.count > before;
}

/* What is in a piece's way may be the subject's own, so only the whole can hold it. */
static bool widen_piece(struct batch_attempt *attempt)
{
    const struct batch_findings *findings = &attempt->findings;
    bool stuck = !attempt_has_work(attempt, &findings->rows);

    for (size_t i = 0; i < findings->obstacle_count; i++)
        stuck |= findings->obstacles[i].kind != OBSTACLE_CHILDREN;
    if (!stuck || !attempt->plan.is_piece)
        return false;
    attempt->terms.most_rows *= PIECE_GROWTH;
    attempt->terms.limit_ms = 0;
    attempt->terms.may_shrink = false;
    return true;
}

/* Gives whether the batch has changed. */
static bool follow_decision(struct batch_attempt *attempt)
{
    struct erasure *erasure = attempt->erasure;
    const struct batch_findings *findings = &attempt->findings;

    if (spare_those_with_parents(attempt) || put_off_sharers(attempt) || widen_piece(attempt)
        || widen(attempt))
        return true;
    const enum fate *fates = decide_subjects(findings);
    for (size_t i = 0; i < findings->obstacle_count; i++) {
        const struct obstacle *obstacle = &findings->obstacles[i];
        const size_t place = obstacle->subject;

        if (erasure->mode == ERASURE_COUNT) {
            const size_t index = find_cause(erasure, cause_of(obstacle));

            erasure->causes[index].subjects++;
            if (erasure->involved)
                bits_add(erasure->involved, attempt->members[place]);
        } else if (FATE_DEFERS(fates[place])) {
            attempt_end_with(attempt, place, fates[place]);
        } else if (decide_obstacle(findings, obstacle) == fates[place]) {
            attempt_blame(attempt, attempt->members[place],
                          fates[place] == FATE_HELD || obstacle->other == NO_CANDIDATE
                              ? cause_of(obstacle)
                              : *erasure_cause(erasure, obstacle->other));
        }
    }
    return erasure->mode != ERASURE_COUNT && findings->obstacle_count;
}

static bool confirm_kind(struct batch_attempt *attempt, const struct subject_kind *kind,
                         bool *spared, struct error *err)
{
    const struct batch *batch = &attempt->batch;
    enum presence *presences = ARENA_NEW(&attempt->arena, enum presence, batch->count);
    const bool asked = absence_confirm_subjects(checkers_get(attempt->erasure->checkers, kind),
                                                batch->subjects, batch->count, presences, err);

    for (size_t i = 0; asked && i < batch->count; i++) {
        if (batch->subjects[i].kind == kind && presences[i] != PRESENCE_ABSENT) {
            attempt_end_with(attempt, i, FATE_ALIVE);
            *spared = true;
        }
    }
    return asked;
}

static bool confirm_subjects(struct batch_attempt *attempt, bool *spared, struct error *err)
{
    const struct erasure *erasure = attempt->erasure;
    const struct catalog *catalog = erasure->session->catalog;

    for (size_t i = 0; i < catalog->kind_count; i++)
        if (erasure_confirms(erasure, &catalog->kinds[i])
            && !confirm_kind(attempt, &catalog->kinds[i], spared, err))
            return false;
    return true;
}

/* The truth's answer may have been long in coming, and the parents' in turn. */
bool attempt_confirm(struct batch_attempt *attempt, bool *spared, struct error *err)
{
    const struct erasure *erasure = attempt->erasure;

    if (erasure->mode != ERASURE_ERASE || !attempt_has_work(attempt, &attempt->findings.rows))
        return confirm_subjects(attempt, spared, err);
    if (!store_await_turn(erasure->store, err))
        return false;
    attempt->freshness = freshness_start();
    if (!confirm_subjects(attempt, spared, err))
        return false;
    if (*spared || !follow_count(&attempt->batch))
        return true;
    const int64_t start = clock_elapsed_ms();
    if (!follow_recheck(&attempt->following, &attempt->batch, spared, err))
        return false;
    if (*spared || clock_elapsed_ms() - start < FRESH_FOR_MS)
        return true;
    attempt->freshness = freshness_start();
    return confirm_subjects(attempt, spared, err);
}

static bool was_erased_alive(const struct parent_ids *kept, const struct subject *subject)
{
    for (const struct kept_record *record = kept->records; record < kept->records + kept->count;
         record++)
        for (size_t i = 0; i < record->subject_count; i++)
            if (record->subjects[i].living && record->subjects[i].subject.kind == subject->kind
                && key_equal(&record->subjects[i].subject.key, &subject->key))
                return true;
    return false;
}

bool attempt_forget_ids(struct batch_attempt *attempt, const char *own, struct error *err)
{
    const struct erasure *erasure = attempt->erasure;
    const struct batch *batch = &attempt->batch;
    bool *ended = ARENA_NEW(&attempt->arena, bool, batch->count);
    struct fact rest = {0};

    if (erasure->mode != ERASURE_ERASE)
        return true;
    const bool *had_rows = subjects_with_rows(batch, &attempt->findings.rows, &attempt->arena);
    for (size_t i = 0; i < batch->count; i++) {
        /* An open intent knows its dangling values by these ids, and may be what took their rows.
         */
        const bool needed = erasure->in_doubt && batch->subjects[i].kind->dangling && !had_rows[i];

        ended[i] = (fate_at(attempt, i) == FATE_GONE && !needed)
                   || (fate_at(attempt, i) == FATE_ALIVE
                       && !was_erased_alive(&attempt->kept, &batch->subjects[i]));
    }
    if (own)
        rest = parent_ids_fact(erasure->session, own, batch, &attempt->plan, ended,
                               erasure->confirmation != CONFIRM_ALL, &attempt->arena);
    return parent_ids_forget(erasure->session, &attempt->kept, batch, &attempt->plan, ended, rest,
                             err);
}

/* A subject that leaves the batch may be the obstacle of another, so each change starts over. The
 * truth always has the last word. */
static bool plan_and_confirm(struct batch_attempt *attempt, struct error *err)
{
    for (bool changed = true; changed;) {
        attempt->planned = false;
        if (!attempt_spare_held(attempt, err))
            return false;
        gather(attempt);
        if (!attempt->batch.count)
            return true;
        if (!plan(attempt, err))
            return false;
        attempt->planned = true;
        if (!attempt_defer(attempt, &changed, err))
            return false;
        changed = changed || follow_decision(attempt);
        if ((!changed && !attempt_confirm(attempt, &changed, err))
            || !attempt_forget_ids(attempt, NULL, err) || !attempt_forget_sent(attempt, err))
            return false;
    }
    return true;
}

bool attempt_has_work(const struct batch_attempt *attempt, const struct tally *tally)
{
    for (size_t i = 0; i < tally->count; i++)
        if (target_erases(&attempt->batch.config->targets[tally->items[i].target]))
            return true;
    return false;
}

int64_t attempt_rows(const struct batch_attempt *attempt)
{
    return tally_erased_rows(&attempt->findings.rows, attempt->batch.config);
}

/* Erased rows are summed by the outcome. Retained ones count with a subject's first batch. */
void attempt_credit(const struct batch_attempt *attempt, const struct tally_item *item,
                    int64_t rows)
{
    struct erasure *erasure = attempt->erasure;
    const size_t number = attempt->members[item->subject];
    const bool erases = target_erases(&attempt->batch.config->targets[item->target]);

    if (!erases && attempt->commits && attempt->commits[number])
        return;
    if (!erases || erasure->mode != ERASURE_ERASE)
        erasure->rows[item->target] += rows;
    if (erasure->detail && rows)
        tally_push(erasure->detail, (struct tally_item){item->target, number, rows, item->others});
    if (erasure->others_rows && item->others)
        erasure->others_rows[item->target] += rows;
}

static void involve_kin(struct batch_attempt *attempt)
{
    bool *concerned = subjects_with_rows(&attempt->batch, &attempt->findings.rows, &attempt->arena);
    SCOPED(bits) kindred = {0};

    for (size_t i = 0; i < attempt->findings.obstacle_count; i++)
        concerned[attempt->findings.obstacles[i].subject] = true;
    kin_find(&attempt->kin, concerned, &kindred);
    FOR_EACH_BIT (place, &kindred)
        bits_add(attempt->erasure->involved, attempt->members[place]);
}

enum attempt_end attempt_prepare(struct batch_attempt *attempt, struct error *err)
{
    const struct erasure *erasure = attempt->erasure;
    const struct tally *rows = &attempt->findings.rows;

    attempt->table = NULL;
    attempt->legal_hold = false;
    if (!plan_and_confirm(attempt, err)) {
        if (attempt->plan.setback == SETBACK_SIZE) {
            attempt->setback = SETBACK_SIZE;
            return ATTEMPT_SET_BACK;
        }
        const bool too_large = err->kind == ERROR_TOO_LARGE;
        const bool own =
            too_large ? erasure->store->atomic || attempt->following.crowded
                      : err->kind == ERROR_PERMANENT && attempt->plan.setback == SETBACK_SUBJECT;

        attempt->setback = own ? SETBACK_SUBJECT : SETBACK_STORE;
        if (own && !err->hint[0])
            error_format_hint(
                err, "Correct the row, or the \"where\" or expression that cannot read it.");
        return !attempt->planned && (own || too_large) ? ATTEMPT_SET_BACK : ATTEMPT_FAILED;
    }
    if (!attempt->batch.count)
        return ATTEMPT_ENDED;
    if (erasure->mode == ERASURE_ERASE && attempt_has_work(attempt, rows))
        return ATTEMPT_READY;
    if (erasure->involved)
        involve_kin(attempt);
    for (size_t i = 0; i < rows->count; i++)
        attempt_credit(attempt, &rows->items[i], rows->items[i].rows);
    for (size_t i = 0; i < attempt->batch.count; i++)
        attempt_end_with(attempt, i, erasure->mode == ERASURE_ERASE ? FATE_GONE : FATE_COUNTED);
    return attempt_forget_ids(attempt, NULL, err) ? ATTEMPT_ENDED : ATTEMPT_FAILED;
}
