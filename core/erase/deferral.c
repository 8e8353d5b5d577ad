/* Subjects whose rows stay for now through nobody's fault: for a legal hold, or for a provider that
 * has their erasure and may take its time. */
#include "core/erase/attempt.h"

#include "core/evidence/intent.h"
#include "core/ports/store_calls.h"

bool attempt_spare_held(struct batch_attempt *attempt, struct error *err)
{
    const struct erasure *erasure = attempt->erasure;
    const struct candidates *candidates = &erasure->candidates;
    struct subject subject;

    if (erasure->mode == ERASURE_COUNT)
        return true;
    if (!holds_refresh(erasure->session, &erasure->readers->held, err))
        return false;
    for (size_t i = 0; erasure->readers->held.count && i < attempt->member_count; i++)
        if (candidates->get(candidates->context, attempt->members[i], &subject)
            && holds_cover(&erasure->readers->held, &subject))
            attempt_end_with(attempt, i, FATE_LEGAL_HOLD);
    return true;
}

static const struct sent_erasure *sent_at(const struct batch_attempt *attempt, size_t place)
{
    return sent_find(&attempt->sent, attempt->erasure->session, attempt->batch.config,
                     &attempt->batch.subjects[place]);
}

/* Their rows have gone since they were sent, and only now can the evidence say so. */
static bool record_confirmed(struct batch_attempt *attempt, const struct tally *rows,
                             struct facts notes, struct error *err)
{
    struct erasure *erasure = attempt->erasure;
    const struct intent_plan plan = {.origin = erasure->origin,
                                     .batch = &attempt->batch,
                                     .rows = rows,
                                     .first = erasure->first,
                                     .confirmed = notes};
    const struct batch_result after = {&attempt->batch, &(struct tally){0},
                                       .restorable_until = store_restorable_until(erasure->store)};
    struct intent intent;
    const bool ok = intent_open(&intent, erasure->session, &plan, err)
                    && intent_close(&intent, erasure->session, &after, erasure->rows, err);

    erasure->restorable_until = MAX(erasure->restorable_until, after.restorable_until);
    intent_free(&intent);
    return ok;
}

static bool await_provider(struct batch_attempt *attempt, bool *changed, struct error *err)
{
    const struct batch *batch = &attempt->batch;
    const bool *with_rows = subjects_with_rows(batch, &attempt->findings.rows, &attempt->arena);
    SCOPED(tally) gone = {0};
    struct facts confirmed = {0};

    for (size_t place = 0; place < batch->count; place++) {
        const struct sent_erasure *sent = sent_at(attempt, place);

        if (sent && with_rows[place] && !sent_is_overdue(batch->config, sent)) {
            attempt_end_with(attempt, place, FATE_SENT);
            *changed = true;
        } else if (sent && !with_rows[place] && !batch->freezing) {
            *ARENA_PUSH(&attempt->arena, confirmed.items, confirmed.count) =
                (struct fact){sent->name, NULL};
            for (size_t i = 0; i < batch->config->target_count; i++)
                tally_add(&gone, i, place, sent_rows(sent, &batch->config->targets[i]));
        }
    }
    return !confirmed.count || attempt->erasure->mode != ERASURE_ERASE
           || record_confirmed(attempt, &gone, confirmed, err);
}

bool attempt_defer(struct batch_attempt *attempt, bool *changed, struct error *err)
{
    const struct batch_findings *findings = &attempt->findings;

    *changed = false;
    for (size_t i = 0; i < findings->obstacle_count; i++) {
        if (findings->obstacles[i].kind == OBSTACLE_LEGAL_HOLD) {
            attempt_end_with(attempt, findings->obstacles[i].subject, FATE_LEGAL_HOLD);
            *changed = true;
        }
    }
    if (*changed || attempt->erasure->mode == ERASURE_COUNT)
        return true;
    return sent_load(attempt->erasure->session, attempt->batch.config, &attempt->sent, err)
           && (!attempt->sent.names.count || await_provider(attempt, changed, err));
}

bool attempt_forget_sent(struct batch_attempt *attempt, struct error *err)
{
    const struct erasure *erasure = attempt->erasure;
    struct fact *facts = NULL;
    size_t count = 0;

    for (size_t place = 0; erasure->mode == ERASURE_ERASE && place < attempt->batch.count; place++)
        if (erasure->candidates.fates[attempt->members[place]] == FATE_ALIVE
            && sent_at(attempt, place))
            *ARENA_PUSH(&attempt->arena, facts, count) =
                (struct fact){sent_at(attempt, place)->name, NULL};
    return !count
           || session_write(erasure->session,
                            (struct ledger_change){.facts = facts, .fact_count = count}, err);
}

/* A freeze is no erasure, and leaves no note: the erasure that follows sends all targets. */
static bool is_patient(const struct batch_attempt *attempt)
{
    return attempt->batch.config->confirm_within_ms && !attempt->batch.freezing;
}

struct facts attempt_note_sent(struct batch_attempt *attempt)
{
    const struct batch *batch = &attempt->batch;
    const size_t targets = batch->config->target_count;
    struct facts notes = {0};

    if (!is_patient(attempt) && !attempt->sent.names.count)
        return notes;
    const bool *remains = subjects_with_rows(batch, &attempt->left, &attempt->arena);
    int64_t *rows = ARENA_NEW(&attempt->arena, int64_t, batch->count * targets);
    for (size_t i = 0; i < attempt->left.count; i++)
        rows[attempt->left.items[i].subject * targets + attempt->left.items[i].target] +=
            attempt->left.items[i].rows;
    for (size_t place = 0; !batch->freezing && place < batch->count; place++) {
        const struct sent_erasure *earlier = sent_at(attempt, place);

        if (remains[place] && is_patient(attempt))
            *ARENA_PUSH(&attempt->arena, notes.items, notes.count) =
                sent_fact(attempt->erasure->session, batch->config, &batch->subjects[place],
                          earlier, &rows[place * targets], &attempt->arena);
        else if (earlier)
            *ARENA_PUSH(&attempt->arena, notes.items, notes.count) =
                (struct fact){earlier->name, NULL};
    }
    return notes;
}

enum fate attempt_fate_when_sent(const struct batch_attempt *attempt, size_t place)
{
    return attempt->batch.config->confirm_within_ms && !sent_at(attempt, place) ? FATE_SENT
                                                                                : FATE_REMAINS;
}
