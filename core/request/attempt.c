#include "core/request/attempt.h"

#include "core/erase/recovery.h"
#include "core/ports/pointer.h"
#include "core/request/task.h"

/* The first try and four runs. */
enum { MOST_ATTEMPTS = 5 };

static void prepare_task(const struct request_attempt *attempt, struct request_task *task)
{
    const struct catalog *catalog = attempt->session->catalog;

    task->stores = ARENA_NEW(attempt->arena, struct task_store, catalog->store_count);
    /* Without its receipt a request only repeats what it has done. */
    task->earlier = json_parse_or_null(task->request->receipt);
    task->waiting = waiting_state_of(task->request);
    task->fate = FATE_GONE;
    for (size_t s = 0; s < catalog->store_count; s++)
        task->stores[s].fate = FATE_GONE;
    if (!request_subject(catalog, task->request, &task->subject)) {
        task->subject.kind = NULL;
        task_stop(task, FATE_HELD, "the catalog no longer has this kind of subject");
        return;
    }
    for (size_t s = 0; s < catalog->store_count; s++)
        task->stores[s].wanted = !receipt_covers(task, &catalog->stores[s]);
    /* A parent that is still there may have gained a pointer since. */
    for (const struct store_config *child = catalog->stores;
         child < catalog->stores + catalog->store_count; child++)
        for (size_t s = 0; child->ancestors && s < catalog->store_count; s++)
            task->stores[child->number].wanted |= store_descends(child, &catalog->stores[s])
                                                  && task->stores[s].wanted
                                                  && store_has_kind(child, task->subject.kind);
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

static enum request_state state_after(const struct request_task *task)
{
    /* Nobody could repeat a sweep's request, because nobody else has its key. */
    const bool may_fail = !json_flag(task->earlier, "unlisted_only");
    const bool gives_up =
        task->fate == FATE_FAILED
        || (task->fate == FATE_SET_ASIDE && task->request->attempts >= MOST_ATTEMPTS);

    if (task->fate == FATE_GONE)
        return REQUEST_VERIFIED;
    if (task->fate == FATE_HELD)
        return REQUEST_BLOCKED;
    return may_fail && gives_up ? REQUEST_FAILED : REQUEST_WAITING_RETRY;
}

static void conclude(const struct request_attempt *attempt, struct request_task *task)
{
    const struct catalog *catalog = attempt->session->catalog;
    const enum request_state state = state_after(task);

    for (size_t s = 0; state == REQUEST_FAILED && s < catalog->store_count; s++)
        if (task->stores[s].fate != FATE_GONE)
            task->stores[s].fate = FATE_FAILED;
    /* Only an attempt that met an error uses up a retry. */
    if (task->fate == FATE_PENDING || task->fate == FATE_HELD)
        task->request->attempts--;
    task->request->receipt = receipt_write(catalog, task, attempt->arena);
    filing_set_state(task->request, state);
    cJSON_Delete(task->earlier);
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

bool attempt_requests(struct session *session, struct checkers *checkers, bool in_run,
                      struct requests requests, struct arena *arena, struct error *err)
{
    const struct catalog *catalog = session->catalog;
    struct job_state job_state = {0};
    struct store_readers readers = {catalog, session, .job_state = &job_state};
    const struct request_attempt attempt = {
        session,        checkers, &job_state,
        &readers,       in_run,   ARENA_NEW(arena, struct request_task, requests.count),
        requests.count, arena};

    if (!job_state_load(&job_state, session, "", err))
        return false;
    for (size_t i = 0; i < requests.count; i++) {
        attempt.tasks[i].request = &requests.items[i];
        prepare_task(&attempt, &attempt.tasks[i]);
    }
    for (size_t s = 0; s < catalog->store_count; s++)
        accounts_recognize(&attempt, &catalog->stores[s]);
    for (size_t k = 0; k < catalog->kind_count; k++)
        ask_truth(&attempt, &catalog->kinds[k]);
    erase_in_stores(&attempt);
    readers_free(&readers);
    add_tombstones_without_rows(&attempt);
    for (size_t i = 0; i < requests.count; i++)
        conclude(&attempt, &attempt.tasks[i]);
    job_state_free(&job_state);
    return filing_write_each(session, requests, NULL, err)
           && waiting_update(session, checkers, requests, true, arena, err);
}
