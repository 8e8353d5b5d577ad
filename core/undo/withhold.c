/* A row may also name someone who is still erased, or has been since. It then comes back as that
 * person's erasure would have left it: not at all, or without them. What is kept back goes into a
 * copy of theirs, unless they asked for the erasure. */
#include "core/undo/group.h"

#include "core/ports/store_calls.h"
#include "core/undo/claimants.h"

#include <string.h>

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
        if (claim->deletes && claimant_is_final(claimant, row))
            return true;
        if (!heir && target && table_target_deletes(target) && claimant_stays_erased(claimant, row))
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

        if (!claimant || !target || !table_target_updates(target)
            || !claimant_stays_erased(claimant, row) || claimant_is_final(claimant, row) != !heirs)
            continue;
        if (heirs)
            bits_add(heirs, (size_t)(claimant - claimants->items));
        if (!(claimant_left_since(claimant, row) ? apply_to_both : apply_claim)(group, row, target,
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
    SCOPED(claimants) claimants = {.group = group};
    const struct undo_row *end = group->rows + group->row_count;

    if (!claimants_load(&claimants, err))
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
