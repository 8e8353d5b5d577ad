#include "core/request/attempt.h"

#include "core/absence.h"
#include "core/access.h"
#include "core/base/text.h"
#include "core/claim.h"
#include "core/erase/erasure.h"
#include "core/erase/rank.h"
#include "core/erase/recovery.h"
#include "core/request/account.h"
#include "core/request/filing.h"
#include "core/request/spelling.h"

#include <string.h>

/* The first try and four runs. */
enum { MOST_ATTEMPTS = 5 };

static const char alive_reason[] =
    "the truth does not show this subject absent; delete the account "
    "first, repeat with --living, or cancel the request";

static const char other_truth_reason[] =
    "the truth has another address, table or filter than on earlier nights; correct it, or "
    "approve the run that it blocks";

struct attempt {
    struct session *session;
    const struct recall *recall;
    bool in_run;
    struct errand *errands;
    size_t count;
    struct arena *arena;
};

/* Some of the errands, and their subjects. */
struct party {
    struct errand **errands;
    struct subject *subjects;
    size_t count;
};

static struct party empty_party(const struct attempt *attempt)
{
    return (struct party){ARENA_NEW(attempt->arena, struct errand *, attempt->count),
                          ARENA_NEW(attempt->arena, struct subject, attempt->count), 0};
}

static void join(struct party *party, struct errand *errand)
{
    party->errands[party->count] = errand;
    party->subjects[party->count++] = errand->subject;
}

static void set_back(struct errand *errand, enum progress progress, const char *reason)
{
    if (progress > errand->progress) {
        errand->progress = progress;
        errand->reason = reason;
    }
}

static void stop_errand(struct errand *errand, enum progress progress, const char *reason)
{
    errand->stopped = true;
    set_back(errand, progress, reason);
}

static enum progress progress_of(const struct error *err)
{
    if (err->kind == ERROR_BLOCKED)
        return PROGRESS_REVIEW;
    if (err->kind == ERROR_STOPPED)
        return PROGRESS_PENDING;
    return err->kind == ERROR_TRANSIENT || err->kind == ERROR_BUSY ? PROGRESS_RETRY
                                                                   : PROGRESS_FAILED;
}

static void prepare_errand(const struct attempt *attempt, struct errand *errand)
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
        stop_errand(errand, PROGRESS_REVIEW, "the catalog no longer has this kind of subject");
        return;
    }
    for (size_t s = 0; s < catalog->store_count; s++)
        errand->stores[s].wanted = !receipt_covers(errand, &catalog->stores[s]);
    if (errand->notes.key_reused)
        stop_errand(errand, PROGRESS_REVIEW, key_reused_reason);
    if (key_set_find(&errand->subject.kind->keep, &errand->subject.key, NULL))
        stop_errand(errand, PROGRESS_REVIEW, "the catalog lists this subject under \"keep\"");
}

/* Once the account has been seen absent, one that is alive under its key may be a newcomer's. */
static bool needs_absence(const struct errand *errand)
{
    return !errand->request->living || errand->notes.seen_absent;
}

static struct hash_text name_hash(const struct store_config *config)
{
    const struct hash hash = hash_sha256(config->name, strlen(config->name));

    return hash_to_text(&hash);
}

/* An account whose row is not the one that an earlier attempt set out to erase must be absent. */
static void recognize_accounts(const struct attempt *attempt, const struct store_config *config)
{
    const struct hash_text name = name_hash(config);
    struct party party = empty_party(attempt);
    struct store *store = NULL;
    struct error err = {0};

    for (struct errand *errand = attempt->errands; errand < attempt->errands + attempt->count;
         errand++)
        if (!errand->stopped && !needs_absence(errand) && errand->notes.account.text[0]
            && text_equal(errand->notes.account_store.text, name.text))
            join(&party, errand);
    if (!party.count)
        return;
    if (!store_open(config, ACCESS_READ, &store, &err))
        notes_fail(&attempt->session->notes, config->name, &err);
    const struct hash_text *now =
        store ? account_hashes(attempt->session, store, party.subjects, party.count, attempt->arena)
              : NULL;
    for (size_t i = 0; i < party.count; i++) {
        struct waiting_notes *notes = &party.errands[i]->notes;

        if (now)
            notes->seen_absent = now[i].text[0] && !text_equal(now[i].text, notes->account.text);
        else
            stop_errand(party.errands[i], progress_of(&err),
                        arena_string(attempt->arena, err.message));
    }
    store_close(store);
}

/* Written before the batch, since a kill may follow it. A uuid is never given out again. */
static bool remember_accounts(const struct attempt *attempt, struct party party,
                              struct store *store, struct error *err)
{
    if (!party.count || store_rank(store->config, store) <= RANK_ORDINARY)
        return true;
    const struct hash_text *hashes =
        account_hashes(attempt->session, store, party.subjects, party.count, attempt->arena);
    bool *noted = ARENA_NEW(attempt->arena, bool, attempt->count);
    for (size_t i = 0; i < party.count; i++) {
        struct errand *errand = party.errands[i];

        if (!hashes[i].text[0] || errand->subject.key.type == KEY_UUID)
            continue;
        errand->notes.account = hashes[i];
        errand->notes.account_store = name_hash(store->config);
        errand->account_is_fresh = true;
        waiting_notes_set(errand->request, errand->notes, attempt->arena);
        noted[errand - attempt->errands] = true;
    }
    return filing_write_each(
        attempt->session, (struct requests){attempt->errands->request, attempt->count}, noted, err);
}

/* The first of the two proofs; each batch asks again. */
static void ask_truth(const struct attempt *attempt, const struct subject_kind *kind)
{
    struct party party = empty_party(attempt);
    struct key *keys = ARENA_NEW(attempt->arena, struct key, attempt->count);
    enum presence *presences = ARENA_NEW(attempt->arena, enum presence, attempt->count);
    struct error err = {0};

    for (size_t i = 0; i < attempt->count; i++) {
        struct errand *errand = &attempt->errands[i];

        if (errand->subject.kind == kind && !errand->stopped && needs_absence(errand)) {
            keys[party.count] = errand->subject.key;
            join(&party, errand);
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
            stop_errand(party.errands[i], PROGRESS_REVIEW, other_truth_reason);
        else if (presences[i] != PRESENCE_ABSENT)
            stop_errand(party.errands[i], asked ? PROGRESS_REVIEW : progress_of(&err), reason);
}

static void end_in_store(struct errand *errand, const struct store_config *config,
                         enum progress progress, const char *reason)
{
    errand->stores[config->number].progress = progress;
    set_back(errand, progress, reason);
}

static void fail_party(const struct attempt *attempt, struct party party,
                       const struct store_config *config, const struct error *err)
{
    const char *reason = arena_string(attempt->arena, err->message);

    notes_fail(&attempt->session->notes, config->name, err);
    for (size_t i = 0; i < party.count; i++)
        end_in_store(party.errands[i], config, progress_of(err), reason);
}

static void take_fate(const struct attempt *attempt, struct errand *errand,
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
static bool erase_party(const struct attempt *attempt, struct party party, struct store *store,
                        const struct habits *habits, enum confirmation confirmation, bool in_doubt)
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
    struct party unfinished = empty_party(attempt);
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
            join(&unfinished, party.errands[i]);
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

/* Raises `rank` instead, if the store turns out to be a truth's database. */
static void visit_store(const struct attempt *attempt, const struct store_config *config,
                        enum rank *rank)
{
    struct party all = empty_party(attempt);
    struct party absent = empty_party(attempt);
    struct party living = empty_party(attempt);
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
            join(&all, errand);
            join(needs_absence(errand) ? &absent : &living, errand);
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
        && remember_accounts(attempt, living, store, &err)) {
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

/* A verified request leaves a tombstone even if it found no row. */
static void bury_the_rowless(const struct attempt *attempt)
{
    struct session *session = attempt->session;
    struct party party = empty_party(attempt);
    struct hashes hashes = {ARENA_NEW(attempt->arena, struct hash, attempt->count), 0};
    enum burial *burials = ARENA_NEW(attempt->arena, enum burial, attempt->count);
    const struct recovery recovery = {.session = session, .custody = CUSTODY_REQUESTS};
    struct error err = {0};

    for (size_t i = 0; i < attempt->count; i++) {
        if (attempt->errands[i].progress == PROGRESS_DONE) {
            join(&party, &attempt->errands[i]);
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
        set_back(party.errands[i], PROGRESS_RETRY, "its tombstone could not be written");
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

static void conclude(const struct attempt *attempt, struct errand *errand)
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
    const struct attempt attempt = {session,        recall,
                                    in_run,         ARENA_NEW(arena, struct errand, requests.count),
                                    requests.count, arena};

    for (size_t i = 0; i < requests.count; i++) {
        attempt.errands[i].request = &requests.items[i];
        prepare_errand(&attempt, &attempt.errands[i]);
    }
    for (size_t s = 0; s < catalog->store_count; s++)
        recognize_accounts(&attempt, &catalog->stores[s]);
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
