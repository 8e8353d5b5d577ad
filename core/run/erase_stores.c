/* Gives each store its turn: erases the released orphans, and counts the rest. */
#include "core/run/steps.h"

#include "base/log.h"
#include "core/erase/erasure.h"
#include "core/erase/rank.h"
#include "core/evidence/claim.h"
#include "core/request/request.h"

#include <stdlib.h>

struct store_turn {
    struct run *run;
    struct store_run *store;
    bool listable;
    struct spelling_hints *hints;
    bool *first;
    size_t remaining; /* subjects whose rows outlived their erasure */
    bool any_set_aside;
    struct arena arena;
};

/* The subjects with one fate in a store, numbered through the keys of all kinds. */
struct fate_group {
    const struct store_turn *turn;
    enum fate fate;
};

/* FATE_UNDECIDED for a subject that has no rows here. */
static enum fate listed_fate(const struct store_run *store, const struct kind_run *kind,
                             size_t number)
{
    enum fate fate =
        bits_has(&store->unverified[kind->kind->number], number) ? FATE_ERASE : FATE_UNDECIDED;

    for (size_t i = 0; fate != FATE_ERASE && i < store->config->target_count; i++) {
        const struct target *target = &store->config->targets[i];

        if (target_lists(target, kind->kind) && bits_has(&store->targets[i].seen, number))
            fate = target_erases(target) || target->review ? FATE_ERASE : FATE_RETAINED;
    }
    const bool held =
        bits_has(&kind->withheld, number) || bits_has(&store->held[kind->kind->number], number);
    return fate == FATE_ERASE && held ? FATE_HELD : fate;
}

/* A store that cannot list its keys is given the subjects that go from any other. */
static enum fate planned_fate(const struct store_turn *turn, const struct kind_run *kind,
                              size_t number)
{
    const struct run *run = turn->run;

    if (bits_has(&kind->spared, number))
        return FATE_UNDECIDED;
    if (turn->listable)
        return listed_fate(turn->store, kind, number);
    if (!store_has_kind(turn->store->config, kind->kind) || !run_is_orphan(kind, number))
        return FATE_UNDECIDED;
    for (size_t s = 0; s < run->session->catalog->store_count; s++)
        if (!run->stores[s].failed && listed_fate(&run->stores[s], kind, number) == FATE_ERASE)
            return FATE_ERASE;
    return FATE_UNDECIDED;
}

static size_t keys_before(const struct run *run, size_t kind)
{
    size_t count = 0;

    for (size_t k = 0; k < kind; k++)
        count += run->kinds[k].keys.count;
    return count;
}

static bool get_subject(void *context, size_t number, struct subject *subject)
{
    const struct fate_group *group = context;
    const struct kind_run *kind = group->turn->run->kinds;

    for (; number >= kind->keys.count; kind++)
        number -= kind->keys.count;
    *subject = run_subject(kind, number);
    return planned_fate(group->turn, kind, number) == group->fate;
}

static bool find_subject(void *context, const struct subject *subject, size_t *number)
{
    const struct fate_group *group = context;
    const struct run *run = group->turn->run;
    const struct kind_run *kind = &run->kinds[subject->kind->number];

    if (!key_set_find(&kind->keys, &subject->key, number)
        || planned_fate(group->turn, kind, *number) != group->fate)
        return false;
    *number += keys_before(run, subject->kind->number);
    return true;
}

static struct erasure erasure_of(struct store_turn *turn, enum fate fate, enum erasure_mode mode)
{
    struct run *run = turn->run;
    const bool sweep = run->options.origin == ORIGIN_SWEEP;
    struct fate_group *group = ARENA_NEW(&turn->arena, struct fate_group, 1);

    *group = (struct fate_group){turn, fate};
    return (struct erasure){
        .session = run->session,
        .checkers = &run->checkers,
        .store = turn->store->store,
        .candidates = {keys_before(run, run->session->catalog->swept_kind_count), group,
                       get_subject, find_subject, NULL},
        .origin = run->options.origin,
        .mode = mode,
        .confirmation = run->options.living ? CONFIRM_INTEGER_KEYS : CONFIRM_ALL,
        .hints = turn->hints,
        .first = sweep ? turn->first : NULL,
        .gate = sweep ? claim_check_pause : NULL,
        .rows = ARENA_NEW(&turn->arena, int64_t, turn->store->config->target_count),
        .others_rows = ARENA_NEW(&turn->arena, int64_t, turn->store->config->target_count)};
}

static bool apply(struct store_turn *turn, struct erasure *erasure, struct error *err)
{
    struct run *run = turn->run;
    unsigned char *fates = memory_zeroed(erasure->candidates.count + 1, 1);
    const unsigned char *fate = fates;

    erasure->candidates.fates = fates;
    const bool ok = erasure_apply(erasure, err);
    for (size_t k = 0; k < run->session->catalog->swept_kind_count; k++) {
        for (size_t i = 0; i < run->kinds[k].keys.count; i++, fate++) {
            if (*fate == FATE_ALIVE)
                run_spare(run, &run->kinds[k], i, FATE_ALIVE);
            else if (*fate == FATE_HELD)
                bits_add(&turn->store->held[k], i);
            turn->remaining += *fate == FATE_REMAINS;
        }
    }
    turn->any_set_aside |= erasure_note_set_aside(erasure);
    free(fates);
    return ok;
}

static void note_obstacles(struct store_turn *turn, const struct erasure *erasure)
{
    for (const struct cause *cause = erasure->causes;
         cause < erasure->causes + erasure->cause_count; cause++)
        if (cause->guard && cause->subjects)
            diagnostics_block(&turn->run->session->diagnostics, cause->guard,
                              arena_printf(&turn->arena, "store \"%s\": %s",
                                           turn->store->config->name, cause->reason),
                              cause->remedy);
}

static bool erase_released(struct store_turn *turn, bool *any, struct error *err)
{
    struct run *run = turn->run;
    struct store_run *store = turn->store;
    struct erasure erasure =
        erasure_of(turn, FATE_ERASE, run->options.dry ? ERASURE_DRY_RUN : ERASURE_ERASE);

    erasure.in_doubt = store->in_doubt;
    const bool ok = apply(turn, &erasure, err);
    note_obstacles(turn, &erasure);
    for (size_t i = 0; i < store->config->target_count; i++) {
        store->targets[i].rows += erasure.rows[i];
        store->targets[i].others_rows += erasure.others_rows[i];
    }
    run->returned_rows += erasure.returned_rows;
    store->restorable_until = erasure.restorable_until;
    *any = erasure.batches > 0;
    erasure_free(&erasure);
    return ok;
}

/* Released orphans would look like obstacles to the others, so obstacles count only without any. */
static bool count_others(struct store_turn *turn, enum fate fate, bool with_obstacles,
                         struct error *err)
{
    struct erasure erasure = erasure_of(turn, fate, ERASURE_COUNT);

    if (fate == FATE_RETAINED)
        erasure.confirmation = CONFIRM_NONE;
    const bool ok = apply(turn, &erasure, err);
    if (with_obstacles)
        note_obstacles(turn, &erasure);
    for (size_t i = 0; i < turn->store->config->target_count; i++) {
        struct target_run *found = &turn->store->targets[i];

        if (!target_erases(&turn->store->config->targets[i]))
            found->rows += erasure.rows[i];
        else if (fate == FATE_HELD)
            found->withheld_rows += erasure.rows[i];
        if (fate == FATE_HELD)
            found->withheld_others_rows += erasure.others_rows[i];
    }
    erasure_free(&erasure);
    return ok;
}

static void gather_hints(struct store_turn *turn)
{
    const struct store_config *config = turn->store->config;

    turn->hints = ARENA_NEW(&turn->arena, struct spelling_hints, config->target_count);
    turn->first = ARENA_NEW(&turn->arena, bool, config->target_count);
    for (size_t t = 0; t < config->target_count; t++) {
        const struct target_run *found = &turn->store->targets[t];
        struct value *unusual = ARENA_NEW(&turn->arena, struct value, found->unusual.count);

        for (size_t i = 0; i < found->unusual.count; i++) {
            size_t size = 0;
            const char *bytes = set_member(&found->unusual, i, &size);

            unusual[i] = value_copy(&turn->arena, value_bytes(VALUE_TEXT, bytes, size));
        }
        turn->hints[t] = (struct spelling_hints){found->forms, {unusual, found->unusual.count}};
        turn->first[t] = !job_state_has_swept(&turn->run->job_state, &config->targets[t]);
    }
}

static bool take_turn(struct store_turn *turn, struct error *err)
{
    struct run *run = turn->run;
    const char *name = turn->store->config->name;
    bool any = false;

    gather_hints(turn);
    const bool ok = erase_released(turn, &any, err) && count_others(turn, FATE_HELD, !any, err)
                    && count_others(turn, FATE_RETAINED, false, err);
    if (!run->options.dry
        && (turn->store->store->lingering_ms || job_state_get(&run->job_state, JOB_UNWIPED, name)))
        job_state_set(&run->job_state, JOB_UNWIPED, name,
                      erasure_wipe(run->session, turn->store->store) ? NULL : "");
    return ok
           && (!turn->remaining
               || erasure_remains_error(turn->store->config, turn->remaining, err));
}

/* Once their rows have gone elsewhere, only a request can remember these keys. */
static bool file_pending(struct store_turn *turn, struct error *err)
{
    const struct candidates released = erasure_of(turn, FATE_ERASE, ERASURE_COUNT).candidates;
    const size_t room = MIN(
        released.count, (size_t)settings_integer(&turn->store->config->settings, "batch_subjects"));
    struct subject *subjects = ARENA_NEW(&turn->arena, struct subject, room);

    for (size_t next = 0; next < released.count;) {
        size_t count = 0;

        for (; next < released.count && count < room; next++)
            count += released.get(released.context, next, &subjects[count]);
        if (count && !request_file_unlisted(turn->run->session, subjects, count, err))
            return false;
    }
    return true;
}

static bool any_store_failed(const struct run *run)
{
    for (size_t s = 0; s < run->session->catalog->store_count; s++)
        if (run->stores[s].failed)
            return true;
    return false;
}

/* Gives false if no other store should have its turn. */
static bool try_turn(struct store_turn *turn)
{
    struct run *run = turn->run;
    struct error err = {0};

    turn->store->finished = spare_requested(run, &err) && take_turn(turn, &err);
    turn->store->failed |= turn->any_set_aside;
    if (turn->store->finished)
        return true;
    if (err.kind != ERROR_BLOCKED) {
        run_fail_store(run, turn->store, &err);
        return err.kind != ERROR_STOPPED;
    }
    /* A pause has noted its own block, with the same reason. */
    diagnostics_block(&run->session->diagnostics, "truth", err.message, err.hint);
    run->halted = true;
    run->halted_by_truth = err.upstream;
    return false;
}

static bool serve_store(struct run *run, struct store_run *store, bool *go_on, struct error *err)
{
    const enum rank rank = store_rank(store->config, store->store);
    struct store_turn turn = {run, store, .listable = rank != RANK_UNLISTABLE};
    const bool waits = rank > RANK_ORDINARY && run->options.living && any_store_failed(run);

    if (store->chosen && !store->failed && !waits)
        *go_on = try_turn(&turn);
    const bool ok =
        !*go_on || turn.listable || store->finished || run->options.dry || file_pending(&turn, err);
    arena_free(&turn.arena);
    return ok;
}

/* Noted beforehand, because a kill can come between a store's last batch and the wiping of its
 * files. */
static bool note_unwiped(struct run *run, struct error *err)
{
    for (size_t s = 0; s < run->session->catalog->store_count; s++) {
        const struct store_turn turn = {run, &run->stores[s], .listable = true};
        struct fate_group group = {&turn, FATE_ERASE};
        const size_t count = keys_before(run, run->session->catalog->swept_kind_count);
        struct subject subject;
        size_t number = 0;

        while (number < count && !get_subject(&group, number, &subject))
            number++;
        if (number < count)
            job_state_set(&run->job_state, JOB_UNWIPED, turn.store->config->name, "");
    }
    return job_state_save(&run->job_state, run->session, err);
}

bool erase_stores(struct run *run, struct error *err)
{
    const size_t store_count = run->session->catalog->store_count;
    enum rank *ranks = ARENA_NEW(&run->session->arena, enum rank, store_count);
    bool go_on = true;
    bool ok = run->options.dry || note_unwiped(run, err);

    for (size_t s = 0; s < store_count; s++)
        ranks[s] = store_rank(run->stores[s].config, run->stores[s].store);
    for (enum rank rank = 0; rank < RANKS; rank++)
        for (size_t s = 0; ok && go_on && s < store_count; s++)
            if (ranks[s] == rank)
                ok = serve_store(run, &run->stores[s], &go_on, err);
    log_progress_end();
    return ok;
}
