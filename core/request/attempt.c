#include "core/request/attempt.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/erase/recovery.h"
#include "core/evidence/undo_log.h"
#include "core/ports/pointer.h"
#include "core/request/receipt.h"
#include "core/request/task.h"

/* The first try and four runs. */
enum { MOST_ATTEMPTS = 5 };

bool request_wants_freeze(const struct catalog *catalog, const struct request *request)
{
    const enum request_state state = request_state(request);
    struct subject subject;
    bool any = false;

    if ((state != REQUEST_ACCEPTED && state != REQUEST_RUNNING)
        || !request_subject(catalog, request, &subject))
        return false;
    for (size_t s = 0; s < catalog->store_count; s++)
        any |= store_freezes(&catalog->stores[s], subject.kind);
    return any && !receipt_flag(request, "frozen") && !waiting_was_filed_by_sweep(request);
}

static bool takes_part(const struct request *request, const struct catalog *catalog, bool freezes)
{
    const enum request_state state = request_state(request);

    return freezes ? request_wants_freeze(catalog, request)
                   : state == REQUEST_RUNNING || state == REQUEST_PENDING;
}

static void choose_stores(const struct request_attempt *attempt, struct request_task *task)
{
    const struct catalog *catalog = attempt->session->catalog;

    results_recall(attempt, task);
    for (size_t s = 0; s < catalog->store_count; s++)
        task->stores[s].wanted = attempt->freezes
                                     ? store_freezes(&catalog->stores[s], task->subject.kind)
                                     : !results_cover(task, &catalog->stores[s]);
    /* A parent that is still there may have gained a pointer since. */
    for (const struct store_config *child = catalog->stores;
         !attempt->freezes && child < catalog->stores + catalog->store_count; child++)
        for (size_t s = 0; child->ancestors && s < catalog->store_count; s++)
            task->stores[child->number].wanted |= store_descends(child, &catalog->stores[s])
                                                  && task->stores[s].wanted
                                                  && store_has_kind(child, task->subject.kind);
}

/* What can be told without asking the truth or a store. */
static void stop_if_barred(const struct request_attempt *attempt, struct request_task *task)
{
    if (attempt->session->lost)
        task_stop(task, FATE_HELD, session_lost_reason);
    if (holds_cover(&attempt->readers->held, &task->subject)) {
        task->stopped = true;
        task_note_legal_hold(attempt, task);
    }
    if (task->waiting.key_reused)
        task_stop(task, FATE_HELD, key_reused_reason);
    if (key_set_find(&task->subject.kind->keep, &task->subject.key, NULL))
        task_stop(task, FATE_HELD, "the catalog lists this subject under \"keep\"");
    if (task->subject.kind->review)
        task_stop(
            task, FATE_HELD,
            "this kind of subject has an open question; answer it, and remove its \"review\"");
    if (task_needs_absence(task) && !kind_judges(task->subject.kind, &task->subject.key))
        task_stop(task, FATE_HELD,
                  "the key lies outside \"match\", so the truth cannot show it absent; repeat with "
                  "--living, or cancel the request");
}

static void prepare_task(const struct request_attempt *attempt, struct request_task *task,
                         const struct error *unknown_holds)
{
    const struct catalog *catalog = attempt->session->catalog;

    task->stores = ARENA_NEW(attempt->arena, struct task_store, catalog->store_count);
    task->takes_part = takes_part(task->request, catalog, attempt->freezes);
    task->stopped = !task->takes_part;
    if (!task->takes_part)
        return;
    task->receipt = receipt_open(task->request);
    task->went = cJSON_CreateObject();
    task->copies_until = cJSON_CreateObject();
    task->waiting = waiting_state_of(task->request);
    task->fate = FATE_GONE;
    for (size_t s = 0; s < catalog->store_count; s++)
        task->stores[s].fate = FATE_GONE;
    if (!request_subject(catalog, task->request, &task->subject)) {
        task->subject.kind = NULL;
        task_stop(task, FATE_HELD,
                  task->request->key ? "the catalog no longer has this kind of subject"
                                     : "its key in the ledger is damaged; repeat the erase");
        return;
    }
    choose_stores(attempt, task);
    if (unknown_holds)
        task_stop(task, FATE_HELD, arena_string(attempt->arena, unknown_holds->message));
    stop_if_barred(attempt, task);
}

/* The first of the two proofs; each batch asks again. */
static void ask_truth(const struct request_attempt *attempt, const struct subject_kind *kind)
{
    struct task_group group = group_empty(attempt);
    enum presence *presences = ARENA_NEW(attempt->arena, enum presence, attempt->count);
    struct absence_checker *checker = checkers_get(attempt->checkers, kind);
    struct error err = {0};

    for (size_t i = 0; i < attempt->count; i++) {
        struct request_task *task = &attempt->tasks[i];

        if (task->subject.kind == kind && !task->stopped && task_needs_absence(task))
            group_add(&group, task);
    }
    const bool asked =
        absence_confirm_subjects(checker, group.subjects, group.count, presences, &err);
    const bool other_truth =
        asked && group.count
        && job_state_other_truth(
            attempt->job_state, kind,
            job_state_truth_name(attempt->session, absence_identity(checker).whole));
    const char *reason = asked ? alive_reason : arena_string(attempt->arena, err.message);
    if (!asked)
        diagnostics_fail(&attempt->session->diagnostics, NULL, &err);
    if (other_truth)
        reason = arena_printf(attempt->arena,
                              "the truth has %s than on earlier nights; correct it, or approve "
                              "the run that it blocks",
                              job_state_truth_change(attempt->job_state, attempt->session, kind,
                                                     absence_identity(checker)));
    for (size_t i = 0; i < group.count; i++) {
        if (other_truth || presences[i] != PRESENCE_ABSENT)
            task_stop(group.tasks[i], asked ? FATE_HELD : task_fate_of_error(&err), reason);
        if (reason == alive_reason && presences[i] != PRESENCE_ABSENT)
            group.tasks[i]->cause = alive_cause;
        group.tasks[i]->lacks_truth = other_truth || err.upstream;
    }
}

/* A verified request leaves a tombstone even if it found no row. */
static void add_tombstones_without_rows(const struct request_attempt *attempt)
{
    struct session *session = attempt->session;
    struct task_group group = group_empty(attempt);
    struct hashes hashes = {ARENA_NEW(attempt->arena, struct hash, attempt->count), 0};
    enum tombstone_state *states = ARENA_NEW(attempt->arena, enum tombstone_state, attempt->count);
    const struct recovery recovery = {.session = session, .lease = LEASE_OF_REQUESTS};
    struct error err = {0};

    for (size_t i = 0; i < attempt->count; i++) {
        if (attempt->tasks[i].fate == FATE_GONE) {
            group_add(&group, &attempt->tasks[i]);
            hashes.items[hashes.count++] = session_hash(session, &attempt->tasks[i].subject);
        }
    }
    bool ok = recovery_close_storeless(&recovery, &err)
              && session_tombstones(session, hashes, NULL, states, &err);
    hashes.count = 0;
    for (size_t i = 0; ok && i < group.count; i++)
        if (states[i] == TOMBSTONE_NONE || states[i] == TOMBSTONE_INTENDED)
            hashes.items[hashes.count++] = hashes.items[i];
    if (ok && (!hashes.count || intent_add_tombstones(session, hashes, &err)))
        return;
    diagnostics_fail(&session->diagnostics, NULL, &err);
    for (size_t i = 0; i < group.count; i++)
        task_set_back(group.tasks[i], FATE_SET_ASIDE, "its tombstone could not be written");
}

/* Before the state is written, which takes the key away. A request that a sweep filed is no
 * person's wish, and may be as mistaken as the sweep. */
static bool destroy_copies(const struct request_attempt *attempt, struct error *err)
{
    struct hashes verified = {ARENA_NEW(attempt->arena, struct hash, attempt->count), 0};

    for (const struct request_task *task = attempt->tasks; task < attempt->tasks + attempt->count;
         task++)
        if (task->takes_part && task->fate == FATE_GONE
            && !waiting_was_filed_by_sweep(task->request))
            verified.items[verified.count++] = session_hash(attempt->session, &task->subject);
    return undo_log_destroy(attempt->session, verified, err)
           && undo_log_tidy(attempt->session, err);
}

static enum request_state state_after(const struct request_attempt *attempt,
                                      const struct request_task *task)
{
    /* Nobody could repeat a sweep's request, because nobody else has its key. */
    const bool may_fail = !json_flag(task->receipt, "unlisted_only");
    const bool tried_enough = task->request->attempts >= MOST_ATTEMPTS
                              && (attempt->occasion != OCCASION_BETWEEN_NIGHTS
                                  || clock_now() - task->request->due_at >= DAY_SECONDS);
    const bool gives_up =
        task->fate == FATE_FAILED || (task->fate == FATE_SET_ASIDE && tried_enough);

    if (task->fate == FATE_GONE)
        return REQUEST_VERIFIED;
    if (task->fate == FATE_SENT)
        return REQUEST_PENDING;
    if (task->fate == FATE_HELD)
        return REQUEST_BLOCKED;
    return may_fail && gives_up ? REQUEST_FAILED : REQUEST_WAITING_RETRY;
}

/* Sets `changed` unless a pending request has only been found to be pending still. */
static bool conclude_erasure(const struct request_attempt *attempt, struct request_task *task,
                             bool *changed, struct error *err)
{
    const struct catalog *catalog = attempt->session->catalog;
    const enum request_state state = state_after(attempt, task);
    struct request *request = task->request;

    *changed = state != request_state(request) || task->went->child;
    for (size_t s = 0; state == REQUEST_FAILED && s < catalog->store_count; s++)
        if (task->stores[s].fate < FATE_SENT)
            task->stores[s].fate = FATE_FAILED;
    /* Only an attempt that met an error uses up a retry. */
    if (request_state(request) == REQUEST_RUNNING
        && (task->fate == FATE_PENDING || task->fate == FATE_HELD))
        request->attempts--;
    if (!results_write(attempt, task, err))
        return false;
    json_set_string(task->receipt, "reason", task->reason);
    json_set_string(task->receipt, "cause", task->cause);
    json_set_flag(task->receipt, "recheck", false);
    json_set_integer(task->receipt, "undo_seconds", catalog->undo_seconds);
    json_set(task->receipt, "waiting", NULL);
    if (task->fate != FATE_GONE && (task->waiting.seen_absent || task->waiting.account.text[0]))
        waiting_state_add(task->waiting, task->receipt);
    filing_set_state(request, state);
    if (state == REQUEST_VERIFIED)
        receipt_drop_idle_round(request, task->receipt, attempt->arena);
    return true;
}

/* A freeze that is barred is no fault. If the erasure follows at once, that will tell of any. */
static bool conclude_freeze(const struct request_attempt *attempt, struct request_task *task,
                            bool *changed, struct error *err)
{
    const bool frozen = task->fate >= FATE_SENT;
    struct error failure;

    if (!frozen && !task->stopped && !task->cause && !request_is_due(task->request)) {
        error_format(&failure, ERROR_BUSY, "request %s could not freeze: %s", task->request->id,
                     task->reason);
        error_format_hint(&failure, "Each run tries again.");
        diagnostics_fail(&attempt->session->diagnostics, NULL, &failure);
    }
    *changed = frozen || task->went->child;
    json_set_flag(task->receipt, "frozen", frozen);
    json_set_flag(task->receipt, "recheck", true);
    return !*changed || results_write(attempt, task, err);
}

static bool conclude(const struct request_attempt *attempt, struct requests requests,
                     struct error *err)
{
    bool *changed = ARENA_NEW(attempt->arena, bool, attempt->count);
    bool ok = (attempt->freezes || destroy_copies(attempt, err))
              && evidence_read_head(attempt->session, err) && results_count(attempt, err);

    for (size_t i = 0; i < attempt->count; i++) {
        struct request_task *task = &attempt->tasks[i];

        if (ok && task->takes_part)
            ok = (attempt->freezes ? conclude_freeze : conclude_erasure)(attempt, task, &changed[i],
                                                                         err);
        if (changed[i])
            receipt_close(task->request, task->receipt, attempt->arena);
        else
            cJSON_Delete(task->receipt);
        cJSON_Delete(task->went);
        cJSON_Delete(task->copies_until);
    }
    return ok && filing_write_each(attempt->session, requests, changed, err);
}

static void erase_in_stores(const struct request_attempt *attempt)
{
    const struct catalog *catalog = attempt->session->catalog;
    const size_t *order = rank_children_first(catalog, attempt->arena);
    enum rank *ranks = ARENA_NEW(attempt->arena, enum rank, catalog->store_count);

    for (size_t s = 0; s < catalog->store_count; s++)
        ranks[s] = store_rank(&catalog->stores[s], NULL);
    for (enum rank rank = 0; rank < RANKS; rank++) {
        for (size_t i = 0; i < catalog->store_count; i++) {
            rank_after_children(&catalog->stores[order[i]], ranks);
            if (ranks[order[i]] == rank)
                erase_in_store(attempt, &catalog->stores[order[i]], &ranks[order[i]]);
        }
    }
}

static bool carry_out(struct request_attempt *attempt, struct requests requests, struct error *err)
{
    const struct catalog *catalog = attempt->session->catalog;
    struct store_readers readers = {catalog, attempt->session, .job_state = attempt->job_state};
    const bool holds_known = holds_refresh(attempt->session, &readers.held, err);

    attempt->readers = &readers;
    attempt->tasks = ARENA_NEW(attempt->arena, struct request_task, requests.count);
    attempt->gaps = ARENA_NEW(attempt->arena, cJSON *, catalog->store_count);
    bool ok = holds_known || err->kind == ERROR_BLOCKED;
    for (size_t i = 0; ok && i < requests.count; i++) {
        attempt->tasks[i].request = &requests.items[i];
        prepare_task(attempt, &attempt->tasks[i], holds_known ? NULL : err);
    }
    for (size_t s = 0; ok && s < catalog->store_count; s++)
        accounts_recognize(attempt, &catalog->stores[s]);
    for (size_t k = 0; ok && k < catalog->kind_count; k++)
        ask_truth(attempt, &catalog->kinds[k]);
    if (ok)
        erase_in_stores(attempt);
    readers_free(&readers);
    attempt->readers = NULL;
    if (ok && !attempt->freezes)
        add_tombstones_without_rows(attempt);
    ok = ok && conclude(attempt, requests, err);
    for (size_t s = 0; s < catalog->store_count; s++)
        cJSON_Delete(attempt->gaps[s]);
    return ok;
}

static bool any_takes_part(const struct catalog *catalog, struct requests requests, bool freezes)
{
    for (size_t i = 0; i < requests.count; i++)
        if (takes_part(&requests.items[i], catalog, freezes))
            return true;
    return false;
}

bool attempt_requests(struct session *session, struct checkers *checkers, enum occasion occasion,
                      struct requests requests, struct arena *arena, struct error *err)
{
    SCOPED(job_state) job_state = {0};
    SCOPED(request_scope) scope = {.session = session};
    struct request_attempt attempt = {.session = session,
                                      .checkers = checkers,
                                      .job_state = &job_state,
                                      .scope = &scope,
                                      .occasion = occasion,
                                      .freezes = true,
                                      .count = requests.count,
                                      .arena = arena};

    if (!job_state_load(&job_state, session, "", err)
        || (any_takes_part(session->catalog, requests, true)
            && !carry_out(&attempt, requests, err)))
        return false;
    attempt.freezes = false;
    return !any_takes_part(session->catalog, requests, false)
           || (carry_out(&attempt, requests, err)
               && waiting_update(session, checkers, requests, true, arena, err));
}
