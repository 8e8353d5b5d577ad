/* The requests' turn in one store. */
#include "core/request/task.h"

#include "core/erase/erasure.h"
#include "core/erase/recovery.h"
#include "core/evidence/claim.h"
#include "core/ports/store_calls.h"
#include "core/request/spelling.h"

static void end_in_store(struct errand *errand, const struct store_config *config,
                         enum progress progress, const char *reason)
{
    errand->stores[config->number].progress = progress;
    errand_set_back(errand, progress, reason);
}

static void fail_party(const struct request_attempt *attempt, struct party party,
                       const struct store_config *config, const struct error *err)
{
    const char *reason = arena_string(attempt->arena, err->message);

    notes_fail(&attempt->session->notes, config->name, err);
    for (size_t i = 0; i < party.count; i++)
        end_in_store(party.errands[i], config, errand_progress_of(err), reason);
}

static void take_fate(const struct request_attempt *attempt, struct errand *errand,
                      const struct erasure *erasure, size_t number)
{
    const struct store_config *config = erasure->store->config;
    const enum fate fate = (enum fate)erasure->candidates.fates[number];
    struct error err = {0};

    errand->stores[config->number].restorable_until = erasure->restorable_until;
    if (errand->account_is_fresh && !erasure->sent)
        errand->notes.account = (struct hash_text){""};
    errand->account_is_fresh = false;
    if (fate == FATE_ALIVE) {
        errand->notes.seen_absent = true;
        errand->stopped = true;
        end_in_store(errand, config, PROGRESS_REVIEW, alive_reason);
    } else if (fate == FATE_HELD || fate == FATE_SET_ASIDE) {
        const struct cause *cause = erasure_cause(erasure, number);

        end_in_store(errand, config, fate == FATE_HELD ? PROGRESS_REVIEW : PROGRESS_RETRY,
                     arena_printf(attempt->arena, "store \"%s\": %s. %s", config->name,
                                  cause->reason, cause->remedy));
    } else if (fate == FATE_REMAINS) {
        erasure_remains_error(config, 1, &err);
        /* An outside service may take its time, and is not hurried by giving up. */
        end_in_store(errand, config, store_lists_keys(config) ? PROGRESS_RETRY : PROGRESS_PENDING,
                     arena_string(attempt->arena, err.message));
    }
}

/* A pause blocks the run, but is no fault of its requests: they only wait. */
static bool wait_if_paused(struct session *session, struct error *err)
{
    if (claim_check_pause(session, err))
        return true;
    if (err->kind == ERROR_BLOCKED)
        err->kind = ERROR_STOPPED;
    return false;
}

/* A party as the candidates of an erasure. */
struct roll {
    const struct subject *subjects;
    struct set numbers;
};

static bool get_subject(void *roll, size_t number, struct subject *subject)
{
    *subject = ((const struct roll *)roll)->subjects[number];
    return true;
}

static bool find_subject(void *roll, const struct subject *subject, size_t *number)
{
    return subject_set_find(&((const struct roll *)roll)->numbers, subject, number);
}

/* Gives whether anything was erased. */
static bool erase_party(const struct request_attempt *attempt, struct party party,
                        struct store *store, const struct habits *habits,
                        enum confirmation confirmation, bool in_doubt)
{
    const struct store_config *config = store->config;
    unsigned char *fates = ARENA_NEW(attempt->arena, unsigned char, party.count);
    struct roll roll = {.subjects = party.subjects};
    struct tally detail = {0};
    struct erasure erasure = {.session = attempt->session,
                              .store = store,
                              .candidates = {party.count, &roll, get_subject, find_subject, fates},
                              .origin = ORIGIN_REQUEST,
                              .mode = ERASURE_ERASE,
                              .confirmation = confirmation,
                              .habits = habits,
                              .in_doubt = in_doubt && party.count,
                              .gate = attempt->in_run ? wait_if_paused : NULL,
                              .detail = &detail,
                              .rows = ARENA_NEW(attempt->arena, int64_t, config->target_count)};
    struct party unfinished = party_empty(attempt);
    struct error err = {0};

    for (size_t i = 0; i < party.count; i++)
        subject_set_add(&roll.numbers, &party.subjects[i]);
    const bool applied = erasure_apply(&erasure, &err);
    const bool any = detail.count > 0;
    erasure_note_set_aside(&erasure);
    for (size_t i = 0; i < detail.count; i++) {
        struct errand_store *found =
            &party.errands[detail.items[i].subject]->stores[config->number];

        if (!found->rows)
            found->rows = ARENA_NEW(attempt->arena, int64_t, config->target_count);
        found->rows[detail.items[i].target] += detail.items[i].rows;
    }
    for (size_t i = 0; i < party.count; i++) {
        take_fate(attempt, party.errands[i], &erasure, i);
        if (fates[i] == FATE_UNFINISHED)
            party_join(&unfinished, party.errands[i]);
    }
    /* An error that left nobody unfinished, such as lost retained rows, concerns them all. */
    if (!applied)
        fail_party(attempt, unfinished.count ? unfinished : party, config, &err);
    tally_free(&detail);
    set_free(&roll.numbers);
    erasure_free(&erasure);
    return any;
}

/* The request ends either way, so a failure is left for the next run. */
static void settle(struct session *session, struct store *store)
{
    const struct fact fact = {request_unsettled_fact(session, store->config), ""};
    struct error err = {0};

    if (!erasure_settle(session, store)
        && !session_write(session, (struct ledger_change){.facts = &fact, .fact_count = 1}, &err))
        notes_warn(&session->notes, "%s", err.message);
}

/* While the truth has its row, a retry can still tell whose key this is. */
static bool sits_out(const struct errand *errand, enum rank rank)
{
    const bool may_take_account =
        rank == RANK_TRUTHS_TABLE || (rank == RANK_TRUTHS_DATABASE && errand->request->living);

    return errand->stopped || (may_take_account && errand->progress);
}

void visit_store(const struct request_attempt *attempt, const struct store_config *config,
                 enum rank *rank)
{
    struct party all = party_empty(attempt);
    struct party absent = party_empty(attempt);
    struct party living = party_empty(attempt);
    struct store *store = NULL;
    const struct habits *habits = NULL;
    bool repeated = false; /* an earlier attempt may have been killed before it settled */
    bool in_doubt = false;
    struct error err = {0};

    for (size_t i = 0; i < attempt->count; i++) {
        struct errand *errand = &attempt->errands[i];

        if (!errand->stores[config->number].wanted)
            continue;
        if (sits_out(errand, *rank)) {
            errand->stores[config->number].progress = errand->progress;
        } else {
            repeated |= errand->request->version > 1;
            party_join(&all, errand);
            party_join(errand_needs_absence(errand) ? &absent : &living, errand);
        }
    }
    if (!all.count)
        return;
    struct recovery recovery = {attempt->session, CUSTODY_REQUESTS, .known = all.subjects,
                                .known_count = all.count};
    const bool opened = store_open(config, ACCESS_WRITE, &store, &err);
    if (opened && store_rank(config, store) > *rank) {
        *rank = store_rank(config, store);
        store_close(store);
        return;
    }
    const bool spelt = opened
                       && spelling_search(attempt->recall, store, all.subjects, all.count,
                                          attempt->arena, &habits, &err);
    recovery.habits = habits;
    if (spelt && recovery_close(&recovery, store, &in_doubt, &err)
        && accounts_remember(attempt, living, store, &err)) {
        const bool erased_absent =
            erase_party(attempt, absent, store, habits, CONFIRM_ALL, in_doubt);
        const bool erased_living =
            erase_party(attempt, living, store, habits, CONFIRM_NONE, in_doubt);

        if (erased_absent || erased_living || repeated)
            settle(attempt->session, store);
    } else {
        fail_party(attempt, all, config, &err);
    }
    store_close(store);
}
