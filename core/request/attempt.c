#include "core/request/attempt.h"

#include "core/absence/absence.h"
#include "core/erase/recovery.h"
#include "core/request/filing.h"
#include "core/request/task.h"

#include <string.h>

/* The first try and four runs. */
enum { MOST_ATTEMPTS = 5 };

static const char other_truth_reason[] =
    "the truth has another address, table or filter than on earlier nights; correct it, or "
    "approve the run that it blocks";

static void prepare_errand(const struct request_attempt *attempt, struct errand *errand)
{
    const struct catalog *catalog = attempt->session->catalog;
    const char *receipt = errand->request->receipt;
    struct error unreadable;

    errand->stores = ARENA_NEW(attempt->arena, struct errand_store, catalog->store_count);
    /* Without its receipt a request only repeats what it has done. */
    if (!json_parse(receipt, strlen(receipt), &errand->earlier, &unreadable))
        errand->earlier = NULL;
    errand->notes = waiting_notes_of(errand->request);
    if (!request_subject(catalog, errand->request, &errand->subject)) {
        errand->subject.kind = NULL;
        errand_stop(errand, PROGRESS_REVIEW, "the catalog no longer has this kind of subject");
        return;
    }
    for (size_t s = 0; s < catalog->store_count; s++)
        errand->stores[s].wanted = !receipt_covers(errand, &catalog->stores[s]);
    if (errand->notes.key_reused)
        errand_stop(errand, PROGRESS_REVIEW, key_reused_reason);
    if (key_set_find(&errand->subject.kind->keep, &errand->subject.key, NULL))
        errand_stop(errand, PROGRESS_REVIEW, "the catalog lists this subject under \"keep\"");
}

/* The first of the two proofs; each batch asks again. */
static void ask_truth(const struct request_attempt *attempt, const struct subject_kind *kind)
{
    struct party party = party_empty(attempt);
    struct key *keys = ARENA_NEW(attempt->arena, struct key, attempt->count);
    enum presence *presences = ARENA_NEW(attempt->arena, enum presence, attempt->count);
    struct error err = {0};

    for (size_t i = 0; i < attempt->count; i++) {
        struct errand *errand = &attempt->errands[i];

        if (errand->subject.kind == kind && !errand->stopped && errand_needs_absence(errand)) {
            keys[party.count] = errand->subject.key;
            party_join(&party, errand);
        }
    }
    const bool asked =
        oracle_confirm(session_oracle(attempt->session, kind), keys, party.count, presences, &err);
    const bool other_truth =
        asked && party.count && recall_other_truth(attempt->recall, attempt->session, kind);
    const char *reason = asked ? alive_reason : arena_string(attempt->arena, err.message);
    if (!asked)
        notes_fail(&attempt->session->notes, NULL, &err);
    for (size_t i = 0; i < party.count; i++)
        if (other_truth)
            errand_stop(party.errands[i], PROGRESS_REVIEW, other_truth_reason);
        else if (presences[i] != PRESENCE_ABSENT)
            errand_stop(party.errands[i], asked ? PROGRESS_REVIEW : errand_progress_of(&err),
                        reason);
}

/* A verified request leaves a tombstone even if it found no row. */
static void bury_the_rowless(const struct request_attempt *attempt)
{
    struct session *session = attempt->session;
    struct party party = party_empty(attempt);
    struct hashes hashes = {ARENA_NEW(attempt->arena, struct hash, attempt->count), 0};
    enum burial *burials = ARENA_NEW(attempt->arena, enum burial, attempt->count);
    const struct recovery recovery = {.session = session, .custody = CUSTODY_REQUESTS};
    struct error err = {0};

    for (size_t i = 0; i < attempt->count; i++) {
        if (attempt->errands[i].progress == PROGRESS_DONE) {
            party_join(&party, &attempt->errands[i]);
            hashes.items[hashes.count++] = session_hash(session, &attempt->errands[i].subject);
        }
    }
    bool ok = recovery_close_storeless(&recovery, &err)
              && session->ledger->operations->burials(session->ledger, hashes, NULL, burials, &err);
    hashes.count = 0;
    for (size_t i = 0; ok && i < party.count; i++)
        if (burials[i] == BURIAL_NONE || burials[i] == BURIAL_INTENDED)
            hashes.items[hashes.count++] = hashes.items[i];
    if (ok && (!hashes.count || intent_bury(session, hashes, &err)))
        return;
    notes_fail(&session->notes, NULL, &err);
    for (size_t i = 0; i < party.count; i++)
        errand_set_back(party.errands[i], PROGRESS_RETRY, "its tombstone could not be written");
}

static enum request_state state_after(const struct errand *errand)
{
    /* Nobody could repeat a sweep's request, because nobody else has its key. */
    const bool may_fail = !json_flag(errand->earlier, "unlisted_only");

    switch (errand->progress) {
    case PROGRESS_DONE:
        return REQUEST_VERIFIED;
    case PROGRESS_PENDING:
        return REQUEST_WAITING_RETRY;
    case PROGRESS_RETRY:
        return may_fail && errand->request->attempts >= MOST_ATTEMPTS ? REQUEST_FAILED
                                                                      : REQUEST_WAITING_RETRY;
    case PROGRESS_FAILED:
        return may_fail ? REQUEST_FAILED : REQUEST_WAITING_RETRY;
    case PROGRESS_REVIEW:
        break;
    }
    return REQUEST_BLOCKED;
}

static void conclude(const struct request_attempt *attempt, struct errand *errand)
{
    const struct catalog *catalog = attempt->session->catalog;
    const enum request_state state = state_after(errand);

    for (size_t s = 0; state == REQUEST_FAILED && s < catalog->store_count; s++)
        if (errand->stores[s].progress != PROGRESS_DONE)
            errand->stores[s].progress = PROGRESS_FAILED;
    /* Only an attempt that met an error uses up a retry. */
    if (errand->progress == PROGRESS_PENDING || errand->progress == PROGRESS_REVIEW)
        errand->request->attempts--;
    errand->request->receipt = receipt_write(catalog, errand, attempt->arena);
    filing_set_state(errand->request, state);
    cJSON_Delete(errand->earlier);
}

void attempt_requests(struct session *session, const struct recall *recall, bool in_run,
                      struct requests requests, struct arena *arena)
{
    const struct catalog *catalog = session->catalog;
    const struct request_attempt attempt = {
        session,        recall, in_run, ARENA_NEW(arena, struct errand, requests.count),
        requests.count, arena};

    for (size_t i = 0; i < requests.count; i++) {
        attempt.errands[i].request = &requests.items[i];
        prepare_errand(&attempt, &attempt.errands[i]);
    }
    for (size_t s = 0; s < catalog->store_count; s++)
        accounts_recognize(&attempt, &catalog->stores[s]);
    for (size_t k = 0; k < catalog->kind_count; k++)
        ask_truth(&attempt, &catalog->kinds[k]);
    enum rank *ranks = ARENA_NEW(arena, enum rank, catalog->store_count);
    for (size_t s = 0; s < catalog->store_count; s++)
        ranks[s] = store_rank(&catalog->stores[s], NULL);
    for (enum rank rank = 0; rank < RANKS; rank++)
        for (size_t s = 0; s < catalog->store_count; s++)
            if (ranks[s] == rank)
                visit_store(&attempt, &catalog->stores[s], &ranks[s]);
    bury_the_rowless(&attempt);
    for (size_t i = 0; i < requests.count; i++)
        conclude(&attempt, &attempt.errands[i]);
}
