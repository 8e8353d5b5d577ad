/* Gives each store its turn: erases the released orphans, and counts the rest. */
#include "core/run/steps.h"

#include "core/access.h"
#include "core/base/log.h"
#include "core/claim.h"
#include "core/erase/erasure.h"
#include "core/request.h"
#include "core/run/spare.h"
#include "core/target.h"

/* What is to become of an absent subject in one store. */
enum lot { LOT_NONE, LOT_RELEASED, LOT_WITHHELD, LOT_RETAINED };

struct turn {
    struct run *run;
    struct store_run *store;
    bool listable;
    struct habits *habits;
    bool *first;
    struct bits *obstructed; /* by kind */
    size_t remaining;        /* subjects whose rows outlived their erasure */
    struct arena arena;
};

/* A batch's worth of subjects, and where the search for more goes on. */
struct handful {
    struct subject *subjects;
    size_t *numbers;
    enum fate *fates;
    size_t count;
    size_t room;
    size_t kind;
    size_t next;
};

static enum lot listed_lot(const struct store_run *store, const struct kind_run *kind,
                           size_t number)
{
    enum lot lot = LOT_NONE;

    for (size_t i = 0; lot != LOT_RELEASED && i < store->config->target_count; i++) {
        const struct target *target = &store->config->targets[i];

        if (target->kind == kind->kind && bits_has(&store->targets[i].seen, number))
            lot = target_erases(target) ? LOT_RELEASED : LOT_RETAINED;
    }
    const bool held =
        bits_has(&kind->withheld, number) || bits_has(&store->held[kind->kind->number], number);
    return lot == LOT_RELEASED && held ? LOT_WITHHELD : lot;
}

/* A store that cannot list its keys is given the subjects that go from any other. */
static enum lot lot_of(const struct turn *turn, const struct kind_run *kind, size_t number)
{
    const struct run *run = turn->run;

    if (bits_has(&kind->spared, number))
        return LOT_NONE;
    if (turn->listable)
        return listed_lot(turn->store, kind, number);
    if (!store_has_kind(turn->store->config, kind->kind) || !run_is_orphan(kind, number))
        return LOT_NONE;
    for (size_t s = 0; s < run->session->catalog->store_count; s++)
        if (!run->stores[s].failed && listed_lot(&run->stores[s], kind, number) == LOT_RELEASED)
            return LOT_RELEASED;
    return LOT_NONE;
}

static struct handful empty_handful(struct turn *turn, struct arena *arena)
{
    const struct run *run = turn->run;
    size_t room = 0;

    for (size_t k = 0; k < run->session->catalog->kind_count; k++)
        room += run->kinds[k].keys.count;
    room = MIN(room, (size_t)settings_integer(&turn->store->config->settings, "batch_subjects"));
    return (struct handful){ARENA_NEW(arena, struct subject, room), ARENA_NEW(arena, size_t, room),
                            ARENA_NEW(arena, enum fate, room), .room = room};
}

/* `among` narrows the choice, by kind; it may be NULL. */
static bool next_handful(const struct turn *turn, enum lot lot, const struct bits *among,
                         struct handful *handful)
{
    handful->count = 0;
    while (handful->kind < turn->run->session->catalog->kind_count
           && handful->count < handful->room) {
        const struct kind_run *kind = &turn->run->kinds[handful->kind];
        const size_t number = handful->next++;

        if (number >= kind->keys.count) {
            handful->kind++;
            handful->next = 0;
        } else if ((!among || bits_has(&among[handful->kind], number))
                   && lot_of(turn, kind, number) == lot) {
            handful->numbers[handful->count] = number;
            handful->subjects[handful->count++] = run_subject(kind, number);
        }
    }
    return handful->count > 0;
}

static void take_fates(struct turn *turn, const struct handful *handful)
{
    for (size_t i = 0; i < handful->count; i++) {
        const size_t kind = handful->subjects[i].kind->number;

        if (handful->fates[i] == FATE_ALIVE)
            run_spare(turn->run, &turn->run->kinds[kind], handful->numbers[i], SPARED_CAME_ALIVE);
        else if (handful->fates[i] == FATE_HELD)
            bits_add(&turn->obstructed[kind], handful->numbers[i]);
        turn->remaining += handful->fates[i] == FATE_REMAINS;
    }
}

static bool apply(struct turn *turn, struct erasure *erasure, enum lot lot,
                  const struct bits *among, struct error *err)
{
    struct arena arena = {0};
    struct handful handful = empty_handful(turn, &arena);
    bool ok = true;

    while (ok && next_handful(turn, lot, among, &handful)) {
        log_progress("store \"%s\": batch %zu", turn->store->config->name, erasure->batches + 1);
        ok = erasure_apply(erasure, handful.subjects, handful.count, handful.fates, err);
        take_fates(turn, &handful);
    }
    arena_free(&arena);
    return ok;
}

static struct erasure erasure_of(struct turn *turn, enum erasure_mode mode)
{
    const struct run *run = turn->run;
    const bool sweep = run->options.origin == ORIGIN_SWEEP;

    return (struct erasure){
        .session = run->session,
        .store = turn->store->store,
        .origin = run->options.origin,
        .mode = mode,
        .confirmation = run->options.living ? CONFIRM_INTEGER_KEYS : CONFIRM_ALL,
        .habits = turn->habits,
        .first = sweep ? turn->first : NULL,
        .gate = sweep ? claim_check_pause : NULL,
        .rows = ARENA_NEW(&turn->arena, int64_t, turn->store->config->target_count)};
}

static void note_obstacles(const struct turn *turn, const struct erasure *erasure)
{
    for (size_t i = 0; i < erasure->obstacle_count; i++)
        notes_block(&turn->run->session->notes, erasure->obstacles[i].guard,
                    erasure->obstacles[i].reason, erasure->obstacles[i].release);
}

/* An orphan of a later batch may have been all that stood in the way. */
static bool apply_again(struct turn *turn, struct erasure *erasure, struct error *err)
{
    const size_t kind_count = turn->run->session->catalog->kind_count;
    struct bits *obstructed = turn->obstructed;

    turn->obstructed = ARENA_NEW(&turn->arena, struct bits, kind_count);
    erasure->obstacles = NULL;
    erasure->obstacle_count = 0;
    const bool ok = apply(turn, erasure, LOT_RELEASED, obstructed, err);
    for (size_t k = 0; k < kind_count; k++)
        bits_free(&obstructed[k]);
    return ok;
}

static bool erase_released(struct turn *turn, bool *any, struct error *err)
{
    struct run *run = turn->run;
    struct store_run *store = turn->store;
    struct erasure erasure = erasure_of(turn, run->options.dry ? ERASURE_REHEARSE : ERASURE_ERASE);
    const bool ok = apply(turn, &erasure, LOT_RELEASED, NULL, err)
                    && (erasure.batches < 2 || apply_again(turn, &erasure, err));

    note_obstacles(turn, &erasure);
    for (size_t k = 0; k < run->session->catalog->kind_count; k++) {
        for (size_t i = 0; turn->obstructed[k].size && i < run->kinds[k].keys.count; i++)
            if (bits_has(&turn->obstructed[k], i))
                bits_add(&store->held[k], i);
        bits_free(&turn->obstructed[k]);
    }
    for (size_t i = 0; i < store->config->target_count; i++)
        store->targets[i].rows += erasure.rows[i];
    run->returned_rows += erasure.returned_rows;
    store->restorable_until = erasure.restorable_until;
    *any = erasure.batches > 0;
    arena_free(&erasure.arena);
    return ok;
}

/* Released orphans would look like obstacles to the others, so obstacles count only without any. */
static bool count_others(struct turn *turn, enum lot lot, bool with_obstacles, struct error *err)
{
    struct erasure erasure = erasure_of(turn, ERASURE_COUNT);

    if (lot == LOT_RETAINED)
        erasure.confirmation = CONFIRM_NONE;
    const bool ok = apply(turn, &erasure, lot, NULL, err);
    if (with_obstacles)
        note_obstacles(turn, &erasure);
    for (size_t i = 0; i < turn->store->config->target_count; i++) {
        struct target_run *found = &turn->store->targets[i];

        if (!target_erases(&turn->store->config->targets[i]))
            found->rows += erasure.rows[i];
        else if (lot == LOT_WITHHELD)
            found->withheld_rows += erasure.rows[i];
    }
    arena_free(&erasure.arena);
    return ok;
}

static void learn_habits(struct turn *turn)
{
    const struct store_config *config = turn->store->config;

    turn->habits = ARENA_NEW(&turn->arena, struct habits, config->target_count);
    turn->first = ARENA_NEW(&turn->arena, bool, config->target_count);
    for (size_t t = 0; t < config->target_count; t++) {
        const struct target_run *found = &turn->store->targets[t];
        struct value *unusual = ARENA_NEW(&turn->arena, struct value, found->unusual.count);

        for (size_t i = 0; i < found->unusual.count; i++) {
            size_t size = 0;
            const char *bytes = set_member(&found->unusual, i, &size);

            unusual[i] = value_copy(&turn->arena, value_bytes(VALUE_TEXT, bytes, size));
        }
        turn->habits[t] = (struct habits){found->forms, {unusual, found->unusual.count}};
        turn->first[t] =
            !recall_get(&turn->run->recall, RECALL_SWEPT, target_id(&config->targets[t]).text);
    }
}

static bool take_turn(struct turn *turn, struct error *err)
{
    struct run *run = turn->run;
    const char *name = turn->store->config->name;
    bool any = false;

    learn_habits(turn);
    turn->obstructed = ARENA_NEW(&turn->arena, struct bits, run->session->catalog->kind_count);
    const bool ok = erase_released(turn, &any, err) && count_others(turn, LOT_WITHHELD, !any, err)
                    && count_others(turn, LOT_RETAINED, false, err);
    if (!run->options.dry
        && (turn->store->store->lingering_ms || recall_get(&run->recall, RECALL_UNSETTLED, name)))
        recall_set(&run->recall, RECALL_UNSETTLED, name,
                   erasure_settle(run->session, turn->store->store) ? NULL : "");
    return ok
           && (!turn->remaining
               || erasure_remains_error(turn->store->config, turn->remaining, err));
}

/* Once their rows have gone elsewhere, only a request can remember these keys. */
static bool file_pending(struct turn *turn, struct error *err)
{
    struct handful handful = empty_handful(turn, &turn->arena);

    while (next_handful(turn, LOT_RELEASED, NULL, &handful))
        if (!request_file_unlisted(turn->run->session, handful.subjects, handful.count, err))
            return false;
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
static bool try_turn(struct turn *turn)
{
    struct run *run = turn->run;
    struct error err = {0};

    turn->store->finished = spare_requested(run, &err) && take_turn(turn, &err);
    if (turn->store->finished)
        return true;
    if (err.kind != ERROR_BLOCKED) {
        run_fail_store(run, turn->store, &err);
        return err.kind != ERROR_STOPPED;
    }
    /* A pause has noted its own block, with the same reason. */
    notes_block(&run->session->notes, "truth", err.message, err.hint);
    run->halted = true;
    return false;
}

static bool serve_store(struct run *run, struct store_run *store, bool *go_on, struct error *err)
{
    const enum rank rank = erasure_rank(store->config);
    struct turn turn = {run, store, .listable = rank != RANK_UNLISTABLE};
    const bool waits = rank == RANK_TRUTH && run->options.living && any_store_failed(run);

    if (store->chosen && !store->failed && !waits)
        *go_on = try_turn(&turn);
    const bool ok =
        !*go_on || turn.listable || store->finished || run->options.dry || file_pending(&turn, err);
    arena_free(&turn.arena);
    return ok;
}

/* Noted beforehand, because a kill can come between a store's last batch and its settling. */
static bool note_unsettled(struct run *run, struct error *err)
{
    for (size_t s = 0; s < run->session->catalog->store_count; s++) {
        struct turn turn = {run, &run->stores[s], .listable = true};
        struct subject subject;
        size_t number = 0;
        struct handful one = {&subject, &number, .room = 1};

        if (next_handful(&turn, LOT_RELEASED, NULL, &one))
            recall_set(&run->recall, RECALL_UNSETTLED, turn.store->config->name, "");
    }
    return recall_save(&run->recall, run->session, err);
}

bool erase_orphans(struct run *run, struct error *err)
{
    const size_t store_count = run->session->catalog->store_count;
    bool go_on = true;
    bool ok = run->options.dry || note_unsettled(run, err);

    for (enum rank rank = 0; rank < RANKS; rank++)
        for (size_t s = 0; ok && go_on && s < store_count; s++)
            if (erasure_rank(run->stores[s].config) == rank)
                ok = serve_store(run, &run->stores[s], &go_on, err);
    log_progress_end();
    return ok;
}
