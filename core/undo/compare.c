/* Compares the copies with the database. A row is as the erasure left it, and so due; or it is back
 * already; or it has changed, and its subject is left alone. */
#include "core/undo/group.h"

#include "core/ports/store_calls.h"

#include <inttypes.h>

/* How the table's row with an image's key compares with that image. */
struct likeness {
    bool found;
    bool assigned; /* it has the image's value in all such columns */
    bool owner;    /* and in those that say whose it is */
    bool others;   /* and in most of the rest */
};

struct keyed_search {
    const struct row_set *set;
    struct likeness *rows;
};

/* The rows that equal an image, which several of a set's rows may share. */
struct twins {
    struct values places;
    size_t taken;
};

struct twin_search {
    struct twins *images;
    size_t *image_of; /* by row of the set */
    struct arena *arena;
};

struct comparison {
    struct undo_group *group;
    const char **changes; /* by member: the first that was found */
    size_t *back;         /* likewise: its rows, and all that were compared */
    size_t *all;
    bool undecided;    /* a row of several members has changed */
    struct set places; /* that a row without a key is to be put back into */
};

static void comparison_free(struct comparison *comparison)
{
    set_free(&comparison->places);
}

static void note_likeness(void *context, const struct sighting *sighting)
{
    const struct keyed_search *search = context;
    const struct row_set *set = search->set;
    struct likeness likeness = {.found = true, .assigned = true, .owner = true};
    int balance = 0;
    bool changed = false;

    for (size_t i = 0; i < set->table->column_count; i++) {
        const bool other = set->roles[i] && !(set->roles[i] & (ROLE_ASSIGNED | ROLE_KEY));

        likeness.assigned &= sighting->same[i] || !(set->roles[i] & ROLE_ASSIGNED);
        likeness.owner &= sighting->same[i] || !(set->roles[i] & ROLE_FINDS);
        if (other && !sighting->same[i])
            balance--, changed = true;
        else if (other && set->rows[sighting->row].to[i].type != VALUE_NULL)
            balance++;
    }
    likeness.others = !changed || balance > 0;
    search->rows[sighting->row] = likeness;
}

static bool find_by_key(struct undo_group *group, const struct row_set *set, enum row_side side,
                        struct keyed_search *search, struct error *err)
{
    *search = (struct keyed_search){set, ARENA_NEW(&group->arena, struct likeness, set->count)};
    return store_find_rows(group->database->store, set, side,
                           (struct sighting_visitor){note_likeness, search}, err);
}

static void note_change(struct comparison *comparison, const struct undo_row *row,
                        const char *before, const char *after)
{
    struct undo_group *group = comparison->group;

    if (row->shared)
        comparison->undecided = true;
    if (!comparison->changes[row->owner])
        comparison->changes[row->owner] = arena_printf(
            &group->arena, "%s \"%s\" %s", before, schema_label(row->table, &group->arena), after);
}

/* An account is often made anew by hand, since undo asks for that. */
static bool is_account(const struct undo_group *group, const struct undo_row *row)
{
    const struct subject_kind *kind = group_subject(group, row->owner)->subject.kind;

    return kind && kind_has_table(kind, row->table->name)
           && catalog_holds_truth(group->database->store->config, kind)
           && !group->brings_account[row->owner];
}

static bool compare_keyed(struct comparison *comparison, const struct row_set *set,
                          struct undo_row *const *rows, struct error *err)
{
    struct undo_group *group = comparison->group;
    /* Another row may have been given the id, and look as if it had been unlinked. */
    const bool doubts_key = schema_reuses_key(set->table);
    struct keyed_search to;
    struct keyed_search from = {0};

    if (!find_by_key(group, set, SIDE_TO, &to, err)
        || (!set->inserts && !find_by_key(group, set, SIDE_FROM, &from, err)))
        return false;
    for (size_t i = 0; i < set->count; i++) {
        struct undo_row *row = rows[i];
        const bool altered = set->inserts && to.rows[i].owner
                             && (group->begun[row->owner] || is_account(group, row));

        if (to.rows[i].assigned || altered)
            row->fate = ROW_BACK;
        else if (!from.rows && to.rows[i].found)
            note_change(comparison, row, "another row of", "now has the key of an erased one");
        else if (from.rows && !from.rows[i].found)
            note_change(comparison, row, "a row of", "that the erasure updated is gone");
        else if (from.rows && !from.rows[i].assigned)
            note_change(comparison, row, "a value in", "has changed since the erasure set it");
        else if (from.rows && doubts_key && !from.rows[i].others)
            note_change(comparison, row, "a row of",
                        "has changed so much that another may have been given its id");
    }
    return true;
}

static void note_twin(void *context, const struct sighting *sighting)
{
    const struct twin_search *search = context;
    struct values *places = &search->images[sighting->row].places;

    *ARENA_PUSH(search->arena, places->items, places->count) =
        value_copy(search->arena, sighting->place);
}

/* Each image is asked about once, or the answer would grow as the square of the twins. */
static bool find_twins(struct undo_group *group, const struct row_set *set,
                       struct undo_row *const *rows, enum row_side side, struct twin_search *search,
                       struct error *err)
{
    struct arena *arena = &group->arena;
    struct row_set distinct = *set;
    SCOPED(set) names = {0};
    SCOPED(buffer) name = {0};

    *search = (struct twin_search){ARENA_NEW(arena, struct twins, set->count),
                                   ARENA_NEW(arena, size_t, set->count), arena};
    distinct.rows = ARENA_NEW(arena, struct row_change, set->count);
    for (size_t i = 0; i < set->count; i++) {
        group_name_row(&name, rows[i], side == SIDE_TO ? set->rows[i].to : set->rows[i].from,
                       ROLE_KNOWN);
        search->image_of[i] = set_add(&names, name.bytes, name.size);
        distinct.rows[search->image_of[i]] = set->rows[i];
    }
    distinct.count = names.count;
    return store_find_rows(group->database->store, &distinct, side,
                           (struct sighting_visitor){note_twin, search}, err);
}

static bool take_place(struct comparison *comparison, struct undo_row *row, struct value place)
{
    SCOPED(buffer) name = {0};

    group_name_row(&name, row, row->change.to, 0);
    buffer_printf(&name, "%" PRId64 " %s", value_as_integer(place),
                  place.type == VALUE_TEXT ? place.bytes : "");
    if (place.type == VALUE_NULL
        || !value_set_add(&comparison->places, value_bytes(VALUE_BLOB, name.bytes, name.size)))
        return false;
    row->change.place = place;
    return true;
}

/* Twins can stand in for each other, but each takes its own rowid if that is still one of them. */
static void find_places(struct comparison *comparison, const struct row_set *set,
                        struct undo_row *const *rows, const struct twin_search *from)
{
    SCOPED(set) sighted = {0};

    for (size_t image = 0; image < set->count; image++)
        for (size_t i = 0; i < from->images[image].places.count; i++)
            set_add(&sighted,
                    (int64_t[]){(int64_t)image, from->images[image].places.items[i].integer},
                    2 * sizeof(int64_t));
    for (size_t i = 0; i < set->count; i++) {
        const struct value rowid = rows[i]->change.from[set->table->column_count];

        if (rows[i]->fate == ROW_DUE && rowid.type == VALUE_INTEGER
            && set_find(&sighted, (int64_t[]){(int64_t)from->image_of[i], rowid.integer},
                        2 * sizeof(int64_t), NULL))
            take_place(comparison, rows[i], rowid);
    }
    for (size_t i = 0; i < set->count; i++) {
        struct twins *twins = &from->images[from->image_of[i]];
        bool placed = rows[i]->fate != ROW_DUE || rows[i]->change.place.type != VALUE_NULL;

        while (!placed && twins->taken < twins->places.count)
            placed = take_place(comparison, rows[i], twins->places.items[twins->taken++]);
        if (!placed)
            note_change(comparison, rows[i], "a row of",
                        "that the erasure updated has changed or gone, and the table has no key");
    }
}

static bool compare_keyless(struct comparison *comparison, const struct row_set *set,
                            struct undo_row *const *rows, struct error *err)
{
    struct twin_search to;
    struct twin_search from;

    if (!find_twins(comparison->group, set, rows, SIDE_TO, &to, err))
        return false;
    for (size_t i = 0; i < set->count; i++) {
        struct twins *twins = &to.images[to.image_of[i]];

        if (twins->taken++ < twins->places.count)
            rows[i]->fate = ROW_BACK;
        if (set->inserts)
            rows[i]->change.place = value_integer((int64_t)twins->places.count);
    }
    if (set->inserts)
        return true;
    if (!find_twins(comparison->group, set, rows, SIDE_FROM, &from, err))
        return false;
    find_places(comparison, set, rows, &from);
    return true;
}

/* A transaction put back all of a subject's rows or none, but the application may have changed some
 * since. So one whose end was not seen is judged by most of them. */
static void spare_finished(struct comparison *comparison)
{
    struct undo_group *group = comparison->group;
    struct undo_row *end = group->rows + group->row_count;

    for (const struct undo_row *row = group->rows; row < end; row++) {
        comparison->all[row->owner] += row->fate <= ROW_BACK;
        comparison->back[row->owner] += row->fate == ROW_BACK;
    }
    for (struct undo_row *row = group->rows; row < end; row++) {
        if (!group->begun[row->owner]
            || 2 * comparison->back[row->owner] <= comparison->all[row->owner])
            continue;
        row->fate = row->fate == ROW_DUE ? ROW_BACK : row->fate;
        comparison->changes[row->owner] = NULL;
    }
}

enum group_end group_compare(struct undo_group *group, struct error *err)
{
    struct arena *arena = &group->arena;
    SCOPED(comparison)
    comparison = {group, ARENA_NEW(arena, const char *, group->count),
                  ARENA_NEW(arena, size_t, group->count),
                  .all = ARENA_NEW(arena, size_t, group->count)};
    const struct row_sets sets = group_due_rows(group);

    for (size_t i = 0; i < sets.count; i++)
        if (!(sets.items[i].keyed ? compare_keyed : compare_keyless)(&comparison, &sets.items[i],
                                                                     sets.rows[i], err))
            return group_end_of(err);
    for (const struct undo_row *row = group->rows; row < group->rows + group->row_count; row++)
        if (row->fate == ROW_DUE && row->held && row->change.from)
            note_change(&comparison, row, "a row of", "is under someone else's legal hold");
    spare_finished(&comparison);
    if (comparison.undecided) {
        error_format(err, ERROR_PERMANENT, "a row of several subjects has changed");
        return GROUP_REFUSED;
    }
    for (size_t i = 0; i < group->count; i++)
        if (comparison.changes[i])
            group_leave_alone(group, i, "%s", comparison.changes[i]);
    return GROUP_OK;
}
