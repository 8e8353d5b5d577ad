#include "core/run/turn.h"

#include "core/ports/connections.h"
#include "core/ports/pointer.h"
#include "core/run/steps.h"

static void add_listed(struct selection *erasing, struct selection *retained,
                       const struct store_run *store)
{
    selection_add(erasing, store->unverified);
    for (size_t i = 0; i < store->config->target_count; i++) {
        const struct target *target = &store->config->targets[i];

        selection_add_seen(target_erases(target) || target->review ? erasing : retained, store,
                           target);
    }
}

static bool is_held(const struct run *run, const struct store_run *store, size_t kind,
                    size_t number)
{
    return bits_has(&run->kinds[kind].withheld, number) || bits_has(&store->held[kind], number);
}

/* A store that cannot list its keys is given the subjects that go from any other. */
static void add_released_elsewhere(struct selection *erasing, const struct store_run *store,
                                   const struct store_config *config)
{
    const struct run *run = erasing->run;
    SCOPED(selection) listed = selection_new(run);
    SCOPED(selection) retained = selection_new(run);

    add_listed(&listed, &retained, store);
    for (size_t k = 0; k < config->catalog->kind_count; k++) {
        if (!store_has_kind(config, run->kinds[k].kind))
            continue;
        FOR_EACH_BIT (number, &listed.kinds[k])
            if (run_is_orphan(&run->kinds[k], number) && !is_held(run, store, k, number))
                bits_add(&erasing->kinds[k], number);
    }
}

struct store_share store_share_new(const struct run *run, const struct store_config *config)
{
    struct store_share share = {selection_new(run), selection_new(run), selection_new(run),
                                selection_new(run), selection_new(run)};
    const bool lists = store_lists_keys(config);

    FOR_EACH_STORE_RUN (store, run) {
        if (store_descends(config, store->config))
            add_listed(&share.erasing, &share.retained, store);
        if (store_is_linked(config, store->config))
            selection_add(&share.held, store->held);
        if (store_descends(store->config, config)) {
            selection_add(&share.on_hold, store->on_hold);
            selection_add(&share.sent, store->sent);
        }
        if (!lists && !store->failed)
            add_released_elsewhere(&share.erasing, store, config);
    }
    return share;
}

void store_share_free(struct store_share *share)
{
    selection_free(&share->erasing);
    selection_free(&share->retained);
    selection_free(&share->held);
    selection_free(&share->on_hold);
    selection_free(&share->sent);
}

/* The database's subjects with that fate: FATE_ERASE, FATE_HELD or FATE_RETAINED. */
static struct selection select_by_fate(const struct store_turn *turn, enum fate wanted)
{
    const struct run *run = turn->run;
    struct selection chosen = selection_new(run);
    SCOPED(selection) erasing = selection_new(run);
    SCOPED(selection) retained = selection_new(run);

    add_listed(&erasing, &retained, turn->store);
    selection_add(&erasing, turn->share->erasing.kinds);
    selection_add(&retained, turn->share->retained.kinds);
    for (size_t k = 0; k < run->session->catalog->swept_kind_count; k++) {
        FOR_EACH_BIT (number, &(wanted == FATE_RETAINED ? &retained : &erasing)->kinds[k]) {
            enum fate fate = bits_has(&erasing.kinds[k], number) ? FATE_ERASE : FATE_RETAINED;

            if (fate == FATE_ERASE
                && (is_held(run, turn->store, k, number)
                    || bits_has(&turn->share->held.kinds[k], number)))
                fate = FATE_HELD;
            if (fate == wanted && !bits_has(&run->kinds[k].spared, number)
                && (!turn->only || bits_has(&turn->only->kinds[k], number)))
                bits_add(&chosen.kinds[k], number);
        }
    }
    return chosen;
}

struct selection turn_released(const struct store_turn *turn)
{
    return select_by_fate(turn, FATE_ERASE);
}

/* How a turn has gone so far. */
struct turn_state {
    const struct store_turn *turn;
    size_t remaining; /* subjects whose rows outlived their erasure */
    bool any_set_aside;
    bool any_batch;
};

static bool apply(struct turn_state *state, const struct selection *selection,
                  struct erasure *erasure, struct error *err)
{
    const struct store_turn *turn = state->turn;
    const bool ok = erasure_apply(erasure, err);

    for (size_t i = 0; i < erasure->candidates.count; i++) {
        const size_t kind = selection_kind(selection, i);
        const size_t number = selection_key(selection, i);
        const enum fate fate = (enum fate)selection->fates[i];

        if (fate == FATE_ALIVE)
            run_spare(turn->run, &turn->run->kinds[kind], number, FATE_ALIVE);
        else if (fate == FATE_HELD)
            bits_add(&turn->store->held[kind], number);
        else if (FATE_DEFERS(fate))
            bits_add(&(fate == FATE_SENT ? turn->store->sent : turn->store->on_hold)[kind], number);
        else if (fate == FATE_PENDING && turn->waiting)
            bits_add(&turn->waiting->kinds[kind], number);
        state->remaining += fate == FATE_REMAINS;
    }
    state->any_set_aside |= erasure_note_set_aside(erasure, !turn->waiting);
    return ok;
}

static void note_obstacles(const struct store_turn *turn, struct erasure *erasure)
{
    for (const struct cause *cause = erasure->causes;
         cause < erasure->causes + erasure->cause_count; cause++)
        if (cause->guard && cause->subjects)
            diagnostics_block(
                &turn->run->session->diagnostics, cause->guard,
                arena_printf(&erasure->arena, "%s: %s", turn->store->config->title, cause->reason),
                cause->remedy);
}

/* They stay among the candidates, so that whoever depends on them fares the same. */
static void defer_with_children(const struct store_share *share, const struct selection *released,
                                size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const size_t kind = selection_kind(released, i);

        if (bits_has(&share->on_hold.kinds[kind], selection_key(released, i)))
            released->fates[i] = FATE_LEGAL_HOLD;
        else if (bits_has(&share->sent.kinds[kind], selection_key(released, i)))
            released->fates[i] = FATE_SENT;
    }
}

static bool erase_released(struct turn_state *state, struct error *err)
{
    const struct store_turn *turn = state->turn;
    struct run *run = turn->run;
    struct store_run *store = turn->store;
    SCOPED(selection) released = turn_released(turn);

    if (!selection_count(&released) && !store->in_doubt)
        return true;
    if (!run_open(run, store, err))
        return false;
    struct erasure erasure = selection_erasure(&released, run, store,
                                               run->options.dry ? ERASURE_DRY_RUN : ERASURE_ERASE);
    SCOPED(tally) shared = {0};
    erasure.in_doubt = store->in_doubt;
    erasure.shared = turn->only ? NULL : &shared;
    defer_with_children(turn->share, &released, erasure.candidates.count);
    const bool ok = apply(state, &released, &erasure, err);
    note_obstacles(turn, &erasure);
    for (size_t i = 0; i < store->config->target_count; i++) {
        if (target_erases(&store->config->targets[i]) || !turn->counted)
            store->targets[i].rows += erasure.rows[i];
        store->targets[i].others_rows += erasure.others_rows[i];
    }
    for (size_t i = 0; i < shared.count; i++)
        store->targets[shared.items[i].target].shared_values += shared.items[i].rows;
    run->returned_rows += erasure.returned_rows;
    store->restorable_until = MAX(store->restorable_until, erasure.restorable_until);
    store->undo_until = MAX(store->undo_until, erasure.undo_until);
    store->unwiped |= !run->options.dry;
    state->any_batch = erasure.batches > 0;
    erasure_free(&erasure);
    return ok;
}

/* Released orphans would look like obstacles to the others, so obstacles count only without any. */
static bool count_others(struct turn_state *state, enum fate fate, struct error *err)
{
    const struct store_turn *turn = state->turn;
    SCOPED(selection) others = select_by_fate(turn, fate);

    if (!selection_count(&others))
        return true;
    if (!run_open(turn->run, turn->store, err))
        return false;
    struct erasure erasure = selection_erasure(&others, turn->run, turn->store, ERASURE_COUNT);
    /* A hold that came from one instance of a parent reaches its others by way of this store. */
    for (size_t k = 0; fate == FATE_HELD && turn->store->config->ancestors
                       && k < turn->run->session->catalog->swept_kind_count;
         k++)
        bits_add_all(&turn->store->held[k], &others.kinds[k]);
    if (fate == FATE_RETAINED)
        erasure.confirmation = CONFIRM_NONE;
    const bool ok = apply(state, &others, &erasure, err);
    if (fate == FATE_HELD && !state->any_batch)
        note_obstacles(turn, &erasure);
    for (size_t i = 0; i < turn->store->config->target_count; i++) {
        struct target_run *found = &turn->store->targets[i];

        if (target_erases(&turn->store->config->targets[i]))
            found->withheld_rows += fate == FATE_HELD ? erasure.rows[i] : 0;
        else if (!turn->counted)
            found->rows += erasure.rows[i];
        if (fate == FATE_HELD)
            found->withheld_others_rows += erasure.others_rows[i];
    }
    erasure_free(&erasure);
    return ok;
}

/* A store that stays open is wiped after all turns, and may meanwhile work at its files. */
static bool wipe(const struct store_turn *turn, struct error *err)
{
    struct store_run *store = turn->store;

    if (turn->run->options.dry || !(store->unwiped || store->lingers))
        return true;
    if (!run_open(turn->run, store, err))
        return false;
    store->wipe_is_due = connections_allow_keeping(store->config);
    store->unwiped = store->wipe_is_due || !erasure_wipe(turn->run->session, store->store);
    return true;
}

static bool erase_and_count(struct turn_state *state, struct error *err)
{
    const struct store_turn *turn = state->turn;
    struct error later = {0};
    const bool ok = erase_released(state, err) && count_others(state, FATE_HELD, err)
                    && (turn->only || count_others(state, FATE_RETAINED, err));
    const bool wiped = (!ok && !turn->store->store) || wipe(turn, ok ? err : &later);

    return ok && wiped
           && (!state->remaining
               || erasure_remains_error(turn->store->config, state->remaining, err));
}

/* Most instances are, and should cost no call of the ledger. */
static bool is_idle(const struct store_turn *turn)
{
    if (!turn->store->config->instance)
        return false;
    SCOPED(selection) released = turn_released(turn);
    return !selection_count(&released);
}

bool turn_take(const struct store_turn *turn)
{
    struct run *run = turn->run;
    struct turn_state state = {.turn = turn};
    struct error err = {0};

    turn->store->finished =
        (is_idle(turn) || spare_requested(run, &err)) && erase_and_count(&state, &err);
    turn->store->failed |= state.any_set_aside;
    run_release(turn->store);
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
