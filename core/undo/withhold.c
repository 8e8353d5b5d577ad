/* A row may also name someone who is still erased, or has been since. It then comes back as that
 * person's erasure would have left it: not at all, or without them. What is kept back goes into a
 * copy of theirs, unless they asked for the erasure. */
#include "core/undo/group.h"

#include "core/ports/store_calls.h"
#include "core/request/filing.h"
#include "core/request/waiting.h"

#include <string.h>

/* Someone outside the group whom its rows name. */
struct claimant {
    struct subject_names names;
    struct subject subject; /* its kind may be NULL */
    bool absent;            /* and a night would erase it */
    bool held;
    bool asks;         /* its request is open */
    int64_t requested; /* the newest outcome of a request */
    int64_t verified;  /* when its request was, which need not have found a row */
    int64_t saved;     /* the newest batch with a copy of its own here */
};

struct claimants {
    struct undo_group *group;
    struct set index; /* by hash; the group's members come first */
    struct claimant *items;
    struct hashes hashes; /* of the items */
};

static void claimants_free(struct claimants *claimants)
{
    set_free(&claimants->index);
}

/* NULL for a member of the group. */
static struct claimant *claimant_of(struct claimants *claimants, const struct row_claim *claim)
{
    struct undo_group *group = claimants->group;
    const struct session *session = group->database->undo->session;
    const struct subject_names names = {claim->kind, claim->key};
    const struct hash hash = undo_log_hash(session, names);
    const size_t number = set_add(&claimants->index, &hash, sizeof hash);
    size_t count = claimants->hashes.count;

    if (number < group->count)
        return NULL;
    if (number - group->count < count)
        return &claimants->items[number - group->count];
    struct claimant *claimant = ARENA_PUSH(&group->arena, claimants->items, count);
    *ARENA_PUSH(&group->arena, claimants->hashes.items, claimants->hashes.count) = hash;
    claimant->names = names;
    if (!subject_from_text(session->catalog, names.kind, names.key, &claimant->subject))
        claimant->subject.kind = NULL;
    return claimant;
}

static bool ask_truth(struct claimants *claimants, struct error *err)
{
    struct undo *undo = claimants->group->database->undo;
    const struct catalog *catalog = undo->session->catalog;
    const size_t count = claimants->hashes.count;
    struct subject *subjects = ARENA_NEW(&claimants->group->arena, struct subject, count);
    enum presence *presences = ARENA_NEW(&claimants->group->arena, enum presence, count);

    for (size_t i = 0; i < count; i++)
        subjects[i] = claimants->items[i].subject;
    for (size_t k = 0; k < catalog->kind_count; k++)
        if (!absence_confirm_subjects(checkers_get(&undo->checkers, &catalog->kinds[k]), subjects,
                                      count, presences, err))
            return false;
    for (size_t i = 0; i < count; i++) {
        size_t number = 0;
        const bool returns =
            set_find(&undo->hashes, &claimants->hashes.items[i], sizeof(struct hash), &number)
            && undo->subjects[number].may_return;

        claimants->items[i].absent =
            presences[i] == PRESENCE_ABSENT && !returns && !undo_is_spared(undo, &subjects[i]);
        claimants->items[i].held =
            subjects[i].kind && holds_cover(&undo->readers.held, &subjects[i]);
    }
    return true;
}

static bool ask_ledger(struct claimants *claimants, struct error *err)
{
    struct undo_group *group = claimants->group;
    const struct undo *undo = group->database->undo;
    struct copy_filter filter = undo_copies_in(group->database, claimants->hashes);
    struct past_erasures erasures;
    struct undo_copies copies;
    size_t number = 0;

    filter.run = NULL;
    if (!session_erasures(undo->session, claimants->hashes, &group->arena, &erasures, err)
        || !session_copies(undo->session, filter, &group->arena, &copies, err))
        return false;
    for (size_t i = 0; i < erasures.count; i++)
        if (erasures.items[i].requested)
            claimants->items[erasures.items[i].subject].requested = erasures.items[i].outcome;
    for (const struct undo_copy *copy = copies.items; copy < copies.items + copies.count; copy++) {
        /* A dry run leaves the copies of those who would be back by now. */
        if (undo->dry && set_find(&undo->hashes, &copy->subject, sizeof copy->subject, &number)
            && bits_has(&group->database->settled, number))
            continue;
        if (!copy->handed_by
            && set_find(&claimants->index, &copy->subject, sizeof copy->subject, &number))
            claimants->items[number - group->count].saved = copy->batch.seq;
    }
    return true;
}

static bool ask_requests(struct claimants *claimants, struct error *err)
{
    struct undo_group *group = claimants->group;
    struct subject *subjects = ARENA_NEW(&group->arena, struct subject, claimants->hashes.count);
    struct claimant *end = claimants->items + claimants->hashes.count;
    struct requests requests = {0};
    size_t count = 0;

    for (const struct claimant *claimant = claimants->items; claimant < end; claimant++)
        if (claimant->subject.kind)
            subjects[count++] = claimant->subject;
    if (count
        && !filing_read(group->database->undo->session, subjects, count, &group->arena, &requests,
                        err))
        return false;
    const struct request *next = requests.items;
    for (struct claimant *claimant = claimants->items; next && claimant < end; claimant++) {
        const struct request *request = claimant->subject.kind ? next++ : NULL;

        if (!request || !request->version || waiting_was_filed_by_sweep(request))
            continue;
        claimant->asks = request_is_unfinished(request);
        claimant->verified = request_state(request) == REQUEST_VERIFIED ? request->ended_at : 0;
    }
    return true;
}

static bool is_final(const struct claimant *claimant, const struct undo_row *row)
{
    return claimant->requested > row->layout->batch.seq
           || claimant->verified >= row->layout->batch.saved_at;
}

static bool has_left_since(const struct claimant *claimant, const struct undo_row *row)
{
    return MAX(claimant->requested, claimant->saved) > row->as_of;
}

static bool stays_erased(const struct claimant *claimant, const struct undo_row *row)
{
    return claimant->absent || claimant->asks || claimant->saved >= row->layout->batch.seq
           || is_final(claimant, row);
}

/* NULL if it has left the catalog, which then no longer wants that change. */
static const struct table_target *target_of(const struct undo_database *database,
                                            const struct row_claim *claim)
{
    size_t index = 0;

    return set_find(&database->target_ids, claim->target, strlen(claim->target), &index)
               ? &database->targets.items[index]
               : NULL;
}

static void hand_over(struct undo_group *group, const struct undo_row *row,
                      const struct claimant *heir, struct saved_row saved)
{
    *ARENA_PUSH(&group->arena, group->handed, group->handed_count) =
        (struct handed_row){heir->names, row->layout, saved};
}

/* Gives whether someone's erasure deletes the row. */
static bool withhold_whole(struct claimants *claimants, struct undo_row *row)
{
    const struct row_claims *claims = row->saved->claims;
    const struct claimant *heir = NULL;

    for (const struct row_claim *claim = claims->items; claim < claims->items + claims->count;
         claim++) {
        const struct claimant *claimant = claimant_of(claimants, claim);
        const struct table_target *target = target_of(claimants->group->database, claim);

        if (!claimant)
            continue;
        row->held |= claimant->held;
        if (claim->deletes && is_final(claimant, row))
            return true;
        if (!heir && target && table_target_deletes(target) && stays_erased(claimant, row))
            heir = claimant;
    }
    if (heir)
        hand_over(claimants->group, row, heir, *row->saved);
    return heir != NULL;
}

/* A target's table may be a relative of the row's, with its columns in another order. */
static struct table_target on_table_of(const struct undo_group *group, const struct undo_row *row,
                                       const struct table_target *target, struct arena *arena)
{
    struct table_target own = *target;

    own.table = row->table;
    own.changes = ARENA_NEW(arena, struct column_change, target->change_count);
    own.change_count = 0;
    for (size_t i = 0; i < target->change_count; i++) {
        struct column_change change = target->changes[i];

        change.column = change.column ? schema_column(group->database->targets.schema, row->table,
                                                      change.column->name)
                                      : NULL;
        if (change.column && (row->roles[change.column - row->table->columns] & ROLE_ASSIGNED))
            own.changes[own.change_count++] = change;
    }
    return own;
}

/* What an update has assigned can simply stay. Only an edit, or an expression for a row that was
 * deleted, has to be worked out. */
static bool apply_claim(struct undo_group *group, struct undo_row *row,
                        const struct table_target *target, const struct claimant *claimant,
                        struct error *err)
{
    struct store *store = group->database->store;
    struct table_target own = on_table_of(group, row, target, &group->arena);
    const struct row_set set = group_set_of(row);
    const size_t count = own.change_count;
    SCOPED(batch) batch = {0};

    own.change_count = 0;
    for (size_t i = 0; i < count; i++)
        if (own.changes[i].edits || (own.changes[i].expression && set.inserts)) {
            const struct column_change change = own.changes[i];

            own.changes[i] = own.changes[own.change_count];
            own.changes[own.change_count++] = change;
        }
    batch_init(&batch, store->config, &claimant->subject, claimant->subject.kind != NULL, NULL);
    if (own.change_count && !store_apply_to_images(store, &set, &own, &batch, &group->arena, err))
        return false;
    for (size_t i = own.change_count; i < count; i++) {
        const ptrdiff_t place = own.changes[i].column - row->table->columns;

        row->change.to[place] = set.inserts ? own.changes[i].value : row->change.from[place];
    }
    return true;
}

/* A later erasure has taken its key out of the list as it stands, too. */
static bool apply_to_both(struct undo_group *group, struct undo_row *row,
                          const struct table_target *target, const struct claimant *claimant,
                          struct error *err)
{
    struct undo_row standing = *row;
    struct table_target edits = *target;

    standing.change.to = row->change.from;
    edits.changes = ARENA_NEW(&group->arena, struct column_change, target->change_count);
    edits.change_count = 0;
    for (size_t i = 0; i < target->change_count; i++)
        if (target->changes[i].edits)
            edits.changes[edits.change_count++] = target->changes[i];
    return (!row->change.from || apply_claim(group, &standing, &edits, claimant, err))
           && apply_claim(group, row, target, claimant, err);
}

static bool differs_from_saved(const struct undo_row *row, struct arena *arena)
{
    const struct saved_table *table = row->saved->table;
    struct value *before = ARENA_NEW(arena, struct value, table->column_count);

    saved_unpack(table, row->saved->before, before);
    for (size_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].link
            && !value_same(&before[i], &row->change.to[row->today->places[i]]))
            return true;
    return false;
}

/* Applies the claims of those who stay erased: with `heirs`, which it lists, of those who may yet
 * come back, and otherwise of the others. */
static bool apply_claims(struct claimants *claimants, struct undo_row *row, struct bits *heirs,
                         struct error *err)
{
    struct undo_group *group = claimants->group;
    const struct row_claims *claims = row->saved->claims;

    for (const struct row_claim *claim = claims->items; claim < claims->items + claims->count;
         claim++) {
        const struct claimant *claimant = claimant_of(claimants, claim);
        const struct table_target *target = target_of(group->database, claim);

        if (!claimant || !target || !table_target_updates(target) || !stays_erased(claimant, row)
            || is_final(claimant, row) != !heirs)
            continue;
        if (heirs)
            bits_add(heirs, (size_t)(claimant - claimants->items));
        if (!(has_left_since(claimant, row) ? apply_to_both : apply_claim)(group, row, target,
                                                                           claimant, err))
            return false;
    }
    return true;
}

/* A request's changes come first, so that the heirs' copies hold nothing of that person's. */
static bool withhold_values(struct claimants *claimants, struct undo_row *row, struct error *err)
{
    struct undo_group *group = claimants->group;
    struct saved_row rest = *row->saved;
    SCOPED(bits) heirs = {0};

    if (!apply_claims(claimants, row, NULL, err))
        return false;
    rest.before = saved_row_with(row->saved, row->today, row->change.to, &group->arena);
    if (!apply_claims(claimants, row, &heirs, err))
        return false;
    if (!differs_from_saved(row, &group->arena))
        return true;
    group->withheld_rows++;
    rest.after = saved_row_with(row->saved, row->today, row->change.to, &group->arena);
    FOR_EACH_BIT (heir, &heirs)
        hand_over(group, row, &claimants->items[heir], rest);
    return true;
}

static void drop_idle_assignments(struct undo_row *row)
{
    bool any = false;

    for (size_t i = 0; i < row->table->column_count; i++) {
        if (value_same(&row->change.to[i], &row->change.from[i]))
            row->roles[i] &= (unsigned char)~ROLE_ASSIGNED;
        any |= (row->roles[i] & ROLE_ASSIGNED) != 0;
    }
    if (!any)
        row->fate = ROW_WITHHELD;
}

enum group_end group_withhold(struct undo_group *group, struct error *err)
{
    SCOPED(claimants) claimants = {group, .index = {.width = sizeof(struct hash)}};
    const struct undo_row *end = group->rows + group->row_count;

    for (size_t i = 0; i < group->count; i++)
        set_add(&claimants.index, &group->hashes.items[i], sizeof(struct hash));
    for (const struct undo_row *row = group->rows; row < end; row++)
        for (size_t i = 0; row->saved->claims && i < row->saved->claims->count; i++)
            claimant_of(&claimants, &row->saved->claims->items[i]);
    if (claimants.items
        && (!ask_truth(&claimants, err) || !ask_ledger(&claimants, err)
            || !ask_requests(&claimants, err)))
        return GROUP_FAILED;
    for (struct undo_row *row = group->rows; row < end; row++) {
        if (row->saved->claims && withhold_whole(&claimants, row)) {
            row->fate = ROW_WITHHELD;
            group->withheld_rows++;
        } else if (row->saved->claims && !withhold_values(&claimants, row, err)) {
            return group_end_of(err);
        }
        if (row->change.from)
            drop_idle_assignments(row);
    }
    return GROUP_OK;
}
