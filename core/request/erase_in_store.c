/* The requests' turn in one store. */
#include "core/request/task.h"

#include "core/erase/erasure.h"
#include "core/erase/recovery.h"
#include "core/evidence/claim.h"
#include "core/ports/store_calls.h"
#include "core/request/spelling.h"

static void end_in_store(struct request_task *task, const struct store_config *config,
                         enum fate fate, const char *reason)
{
    task->stores[config->number].fate = fate;
    task_set_back(task, fate, reason);
}

static void fail_group(const struct request_attempt *attempt, struct task_group group,
                       const struct store_config *config, const struct error *err)
{
    const char *reason = arena_string(attempt->arena, err->message);

    diagnostics_fail(&attempt->session->diagnostics, config->name, err);
    for (size_t i = 0; i < group.count; i++) {
        end_in_store(group.tasks[i], config, task_fate_of_error(err), reason);
        group.tasks[i]->stores[config->number].lacks_truth = err->upstream;
    }
}

static void take_fate(const struct request_attempt *attempt, struct request_task *task,
                      const struct erasure *erasure, size_t number)
{
    const struct store_config *config = erasure->store->config;
    const enum fate fate = (enum fate)erasure->candidates.fates[number];
    struct error err = {0};

    task->stores[config->number].restorable_until = erasure->restorable_until;
    if (task->account_is_fresh && !erasure->sent)
        task->waiting.account = (struct hash_text){""};
    task->account_is_fresh = false;
    if (fate == FATE_ALIVE) {
        task->waiting.seen_absent = true;
        task->stopped = true;
        end_in_store(task, config, FATE_HELD, alive_reason);
    } else if (fate == FATE_HELD || fate == FATE_SET_ASIDE) {
        const struct cause *cause = erasure_cause(erasure, number);

        end_in_store(task, config, fate,
                     arena_printf(attempt->arena, "store \"%s\": %s. %s", config->name,
                                  cause->reason, cause->remedy));
    } else if (fate == FATE_REMAINS) {
        erasure_remains_error(config, 1, &err);
        /* An outside service may take its time, and is not hurried by giving up. */
        end_in_store(task, config, store_lists_keys(config) ? FATE_SET_ASIDE : FATE_PENDING,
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

/* A group as the candidates of an erasure. */
struct group_index {
    const struct subject *subjects;
    struct set numbers;
};

static bool get_subject(void *index, size_t number, struct subject *subject)
{
    *subject = ((const struct group_index *)index)->subjects[number];
    return true;
}

static bool find_subject(void *index, const struct subject *subject, size_t *number)
{
    return subject_index_find(&((const struct group_index *)index)->numbers, subject, number);
}

/* Gives whether anything was erased. */
static bool erase_group(const struct request_attempt *attempt, struct task_group group,
                        struct store *store, const struct spelling_hints *hints,
                        enum confirmation confirmation, bool in_doubt)
{
    const struct store_config *config = store->config;
    unsigned char *fates = ARENA_NEW(attempt->arena, unsigned char, group.count);
    struct group_index index = {.subjects = group.subjects};
    struct tally detail = {0};
    struct erasure erasure = {.session = attempt->session,
                              .checkers = attempt->checkers,
                              .store = store,
                              .candidates = {group.count, &index, get_subject, find_subject, fates},
                              .origin = ORIGIN_REQUEST,
                              .mode = ERASURE_ERASE,
                              .confirmation = confirmation,
                              .hints = hints,
                              .in_doubt = in_doubt && group.count,
                              .gate = attempt->in_run ? wait_if_paused : NULL,
                              .detail = &detail,
                              .rows = ARENA_NEW(attempt->arena, int64_t, config->target_count)};
    struct task_group unfinished = group_empty(attempt);
    struct error err = {0};

    for (size_t i = 0; i < group.count; i++)
        subject_index_add(&index.numbers, &group.subjects[i]);
    const bool applied = erasure_apply(&erasure, &err);
    const bool any = detail.count > 0;
    erasure_note_set_aside(&erasure);
    for (size_t i = 0; i < detail.count; i++) {
        struct task_store *found = &group.tasks[detail.items[i].subject]->stores[config->number];

        if (!found->rows) {
            found->rows = ARENA_NEW(attempt->arena, int64_t, config->target_count);
            found->others_rows = ARENA_NEW(attempt->arena, int64_t, config->target_count);
        }
        found->rows[detail.items[i].target] += detail.items[i].rows;
        found->others_rows[detail.items[i].target] +=
            detail.items[i].others ? detail.items[i].rows : 0;
    }
    for (size_t i = 0; i < group.count; i++) {
        take_fate(attempt, group.tasks[i], &erasure, i);
        if (fates[i] == FATE_UNDECIDED)
            group_add(&unfinished, group.tasks[i]);
    }
    /* An error that left nobody unfinished, such as lost retained rows, concerns them all. */
    if (!applied)
        fail_group(attempt, unfinished.count ? unfinished : group, config, &err);
    tally_free(&detail);
    set_free(&index.numbers);
    erasure_free(&erasure);
    return any;
}

/* The request ends either way, so a failure is left for the next run. */
static void wipe(struct session *session, struct store *store)
{
    const struct fact fact = {job_state_unwiped_fact(session, store->config), ""};
    struct error err = {0};

    if (!erasure_wipe(session, store) && !session_set_fact(session, fact, &err))
        diagnostics_warn(&session->diagnostics, "%s", err.message);
}

/* While the truth has its row, a retry can still tell whose key this is. */
static bool sits_out(const struct request_task *task, enum rank rank)
{
    const bool may_take_account =
        rank == RANK_TRUTHS_TABLE || (rank == RANK_TRUTHS_DATABASE && task->request->living);

    return task->stopped || (may_take_account && task->fate != FATE_GONE);
}

void erase_in_store(const struct request_attempt *attempt, const struct store_config *config,
                    enum rank *rank)
{
    struct task_group all = group_empty(attempt);
    struct task_group absent = group_empty(attempt);
    struct task_group living = group_empty(attempt);
    struct store *store = NULL;
    const struct spelling_hints *hints = NULL;
    bool repeated = false; /* an earlier attempt may have been killed before it wiped the files */
    bool in_doubt = false;
    struct error err = {0};

    for (size_t i = 0; i < attempt->count; i++) {
        struct request_task *task = &attempt->tasks[i];

        if (!task->stores[config->number].wanted)
            continue;
        if (sits_out(task, *rank)) {
            task->stores[config->number].fate = task->fate;
        } else {
            repeated |= task->request->version > 1;
            group_add(&all, task);
            group_add(task_needs_absence(task) ? &absent : &living, task);
        }
    }
    if (!all.count)
        return;
    struct recovery recovery = {attempt->session, LEASE_OF_REQUESTS, .known = all.subjects,
                                .known_count = all.count};
    const bool opened = store_open(config, ACCESS_WRITE, &store, &err);
    if (opened && store_rank(config, store) > *rank) {
        *rank = store_rank(config, store);
        store_close(store);
        return;
    }
    const bool spelt = opened
                       && spelling_search(attempt->job_state, store, all.subjects, all.count,
                                          attempt->arena, &hints, &err);
    recovery.hints = hints;
    if (spelt && recovery_close(&recovery, store, &in_doubt, &err)
        && accounts_remember(attempt, living, store, &err)) {
        const bool erased_absent =
            erase_group(attempt, absent, store, hints, CONFIRM_ALL, in_doubt);
        const bool erased_living =
            erase_group(attempt, living, store, hints, CONFIRM_NONE, in_doubt);

        if (erased_absent || erased_living || repeated)
            wipe(attempt->session, store);
    } else {
        fail_group(attempt, all, config, &err);
    }
    store_close(store);
}
