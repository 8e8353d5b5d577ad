/* The requests' turn in one store. */
#include "core/request/task.h"

#include "base/stop.h"
#include "core/erase/erasure.h"
#include "core/erase/recovery.h"
#include "core/erase/spelling.h"
#include "core/evidence/claim.h"
#include "core/ports/pointer.h"
#include "core/ports/store_calls.h"

/* Some of the tasks in one store. It lasts for all of its instances. */
struct request_turn {
    const struct request_attempt *attempt;
    struct task_group all;
    bool repeated; /* an earlier attempt may have been killed before it wiped the files */
    bool counted;  /* their retained rows here have been counted already */
    bool may_wait; /* for another turn of the children */
};

static void end_in_store(struct request_task *task, const struct store_config *config,
                         enum fate fate, const char *reason)
{
    task->stores[config->number].fate = MIN(task->stores[config->number].fate, fate);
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

static void take_fate(const struct request_turn *turn, struct request_task *task,
                      const struct erasure *erasure, size_t number)
{
    const struct request_attempt *attempt = turn->attempt;
    const struct store_config *config = erasure->store->config;
    const enum fate fate = (enum fate)erasure->candidates.fates[number];
    struct error err = {0};

    if (task->account_is_fresh && !erasure->sent)
        task->waiting.account = (struct hash_text){""};
    task->account_is_fresh = false;
    if (FATE_DEFERS(fate))
        task->stores[config->number].deferral = fate;
    if (fate == FATE_ALIVE) {
        task->waiting.seen_absent = true;
        task->stopped = true;
        end_in_store(task, config, FATE_HELD, alive_reason);
    } else if (fate == FATE_LEGAL_HOLD) {
        task_note_legal_hold(attempt, task);
        end_in_store(task, config, FATE_HELD, NULL);
    } else if (fate == FATE_SENT) {
        end_in_store(task, config, fate,
                     arena_printf(attempt->arena,
                                  "%s waits for a provider that has accepted the erasure",
                                  config->title));
    } else if (fate == FATE_PENDING && turn->may_wait && task->fate >= FATE_SENT) {
        task->stores[config->number].waits = true;
    } else if (fate == FATE_HELD || fate == FATE_SET_ASIDE || fate == FATE_PENDING) {
        const struct cause *cause = erasure_cause(erasure, number);

        end_in_store(task, config, fate,
                     arena_printf(attempt->arena, "%s: %s. %s", config->title, cause->reason,
                                  cause->remedy));
    } else if (fate == FATE_REMAINS) {
        erasure_remains_error(config, 1, &err);
        /* An outside service may take its time, and is not hurried by giving up. */
        end_in_store(task, config,
                     store_takes_its_time(config) || config->confirm_within_ms ? FATE_PENDING
                                                                               : FATE_SET_ASIDE,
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

static struct task_store *counts_in(const struct request_attempt *attempt,
                                    struct request_task *task, const struct store_config *config)
{
    struct task_store *found = &task->stores[config->number];

    if (!found->retained) {
        found->retained = ARENA_NEW(attempt->arena, int64_t, config->target_count);
        found->shared_values = ARENA_NEW(attempt->arena, int64_t, config->target_count);
    }
    return found;
}

/* Erased rows are counted from the evidence. */
static void credit_tasks(const struct request_turn *turn, struct task_group group,
                         const struct erasure *erasure)
{
    const struct store_config *config = erasure->store->config;

    for (size_t i = 0; i < erasure->detail->count; i++) {
        const struct tally_item *item = &erasure->detail->items[i];

        if (!turn->counted && !target_erases(&config->targets[item->target]))
            counts_in(turn->attempt, group.tasks[item->subject], config)->retained[item->target] +=
                item->rows;
    }
    for (size_t i = 0; erasure->shared && i < erasure->shared->count; i++) {
        const struct tally_item *item = &erasure->shared->items[i];

        counts_in(turn->attempt, group.tasks[item->subject], config)->shared_values[item->target] +=
            item->rows;
    }
}

/* They stay among the candidates, so that whoever depends on them fares the same. */
static void defer_with_children(struct task_group group, const struct store_config *config,
                                unsigned char *fates)
{
    const struct catalog *catalog = config->catalog;

    for (size_t s = 0; config->descendant_count && s < catalog->store_count; s++)
        for (size_t i = 0; store_descends(&catalog->stores[s], config) && i < group.count; i++)
            if (group.tasks[i]->stores[s].deferral && fates[i] != FATE_LEGAL_HOLD)
                fates[i] = (unsigned char)group.tasks[i]->stores[s].deferral;
}

/* Gives whether anything was erased. */
static bool erase_group(const struct request_turn *turn, struct task_group group,
                        struct store *store, const struct spelling_hints *hints,
                        enum confirmation confirmation, bool in_doubt)
{
    const struct request_attempt *attempt = turn->attempt;
    const struct store_config *config = store->config;
    SCOPED(arena) arena = {0};
    unsigned char *fates = ARENA_NEW(&arena, unsigned char, group.count);
    struct group_index index = {.subjects = group.subjects};
    SCOPED(tally) detail = {0};
    SCOPED(tally) shared = {0};
    struct erasure erasure = {.session = attempt->session,
                              .checkers = attempt->checkers,
                              .readers = attempt->readers,
                              .store = store,
                              .candidates = {group.count, &index, get_subject, find_subject, fates},
                              .origin = ORIGIN_REQUEST,
                              .mode = ERASURE_ERASE,
                              .confirmation = confirmation,
                              .hints = hints,
                              .in_doubt = in_doubt && group.count,
                              .freezes = attempt->freezes,
                              .gate = attempt->occasion == OCCASION_CALL ? NULL : wait_if_paused,
                              .detail = &detail,
                              .shared = turn->counted ? NULL : &shared,
                              .rows = ARENA_NEW(&arena, int64_t, config->target_count)};
    struct task_group unfinished = group_with_room(group.count, &arena);
    struct error err = {0};

    for (size_t i = 0; i < group.count; i++)
        subject_index_add(&index.numbers, &group.subjects[i]);
    defer_with_children(group, config, fates);
    const bool applied = erasure_apply(&erasure, &err);
    const bool any = detail.count > 0;
    erasure_note_set_aside(&erasure, false);
    credit_tasks(turn, group, &erasure);
    for (size_t i = 0; i < group.count; i++) {
        take_fate(turn, group.tasks[i], &erasure, i);
        if (fates[i] == FATE_UNDECIDED)
            group_add(&unfinished, group.tasks[i]);
    }
    /* An error that left nobody unfinished, such as lost retained rows, concerns them all. */
    if (!applied)
        fail_group(attempt, unfinished.count ? unfinished : group, config, &err);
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

/* While the truth has its row, a retry can still tell whose key this is. What a provider has
 * accepted needs no retry. */
static bool sits_out(const struct request_attempt *attempt, const struct request_task *task,
                     enum rank rank)
{
    const bool may_take_account =
        rank == RANK_TRUTHS_TABLE || (rank == RANK_TRUTHS_DATABASE && task->request->living);

    return task->stopped || (may_take_account && !attempt->freezes && task->fate < FATE_SENT);
}

static void erase_in_database(const struct request_turn *turn, struct store *store)
{
    const struct request_attempt *attempt = turn->attempt;
    const struct task_group all = turn->all;
    SCOPED(arena) arena = {0};
    struct task_group absent = group_with_room(all.count, &arena);
    struct task_group living = group_with_room(all.count, &arena);
    struct recovery recovery = {attempt->session, LEASE_OF_REQUESTS, attempt->readers,
                                .known = all.subjects, .known_count = all.count};
    bool in_doubt = false;
    struct error err = {0};

    results_note_gaps(attempt, store);
    for (size_t i = 0; i < all.count; i++)
        if (!all.tasks[i]->stopped)
            group_add(task_needs_absence(all.tasks[i]) ? &absent : &living, all.tasks[i]);
    if (!spelling_search(attempt->job_state, store, all.subjects, all.count, &arena,
                         &recovery.hints, &err)
        || !recovery_close(&recovery, store, &in_doubt, &err)
        || (!attempt->freezes && !accounts_remember(attempt, living, store, &err))) {
        fail_group(attempt, all, store->config, &err);
        return;
    }
    const bool erased_absent =
        erase_group(turn, absent, store, recovery.hints, CONFIRM_ALL, in_doubt);
    const bool erased_living =
        erase_group(turn, living, store, recovery.hints, CONFIRM_NONE, in_doubt);
    if (erased_absent || erased_living || turn->repeated)
        wipe(attempt->session, store);
}

/* With a `rank`, it raises that instead if the store turns out to be a truth's database. */
static void take_turn(const struct request_turn *turn, const struct store_config *config,
                      enum rank *rank)
{
    struct instances instances = {0};
    struct error err = {0};

    if (turn->all.count && !readers_instances(turn->attempt->readers, config, &instances, &err))
        fail_group(turn->attempt, turn->all, config, &err);
    FOR_EACH_INSTANCE (instance, instances) {
        struct store *store = NULL;

        if (!store_open(instance, ACCESS_WRITE, &store, &err))
            fail_group(turn->attempt, turn->all, instance, &err);
        else if (rank && store_rank(instance, store) > *rank)
            *rank = store_rank(instance, store);
        else
            erase_in_database(turn, store);
        store_close(store);
        if (instance->instance && !stop_check(&err)) {
            fail_group(turn->attempt, turn->all, config, &err);
            return;
        }
    }
}

/* Leaves in the turn those who wait for their children, and gives those stores another turn. */
static void serve_children(struct request_turn *turn, const struct store_config *config)
{
    const struct catalog *catalog = config->catalog;
    const struct task_group served = turn->all;

    turn->all = group_empty(turn->attempt);
    for (size_t i = 0; i < served.count; i++) {
        if (served.tasks[i]->stores[config->number].waits)
            group_add(&turn->all, served.tasks[i]);
        served.tasks[i]->stores[config->number].waits = false;
    }
    if (!turn->all.count)
        return;
    const size_t *order = rank_children_first(catalog, turn->attempt->arena);
    const struct request_turn again = {turn->attempt, turn->all, .counted = true};
    for (size_t i = 0; i < catalog->store_count; i++)
        if (store_descends(&catalog->stores[order[i]], config))
            take_turn(&again, &catalog->stores[order[i]], NULL);
    for (size_t i = 0; i < turn->all.count; i++)
        if (turn->all.tasks[i]->stopped)
            end_in_store(turn->all.tasks[i], config, turn->all.tasks[i]->fate, NULL);
}

void erase_in_store(const struct request_attempt *attempt, const struct store_config *config,
                    enum rank *rank)
{
    struct request_turn turn = {attempt, .all = group_empty(attempt)};

    for (size_t i = 0; i < attempt->count; i++) {
        struct request_task *task = &attempt->tasks[i];

        if (!task->stores[config->number].wanted)
            continue;
        if (sits_out(attempt, task, *rank)) {
            task->stores[config->number].fate = task->fate;
        } else {
            turn.repeated |= task->request->version > 1;
            group_add(&turn.all, task);
        }
    }
    for (size_t round = 1; turn.all.count; round++) {
        turn.may_wait = round < MOST_ROUNDS;
        take_turn(&turn, config, rank);
        serve_children(&turn, config);
    }
}
