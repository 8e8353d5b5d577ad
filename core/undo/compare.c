/* Compares the copies with the database. A row is as the erasure left it, and so due; or it is back
 * already; or it is in conflict. */
#include "core/undo/group.h"

#include "core/ports/store_calls.h"

#include <inttypes.h>

/* How the table's row with an image's key compares with that image. */
struct likeness {
    bool found;
    bool assigned;   /* it has the image's value in all such columns */
    bool owner;      /* and in those that say whose it is */
    int same_others; /* of the rest, those with a value */
    int changed_others;
    bool changed_text; /* among those */
};

struct keyed_search {
    const struct row_set *set;
    struct undo_row *const *sources;
    const bool *erasable; /* by column: the erasure of another whom a row names may change it */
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

struct image_comparison {
    struct undo_group *group;
    struct set places; /* that a row without a key is to be put back into */
};

static void image_comparison_free(struct image_comparison *comparison)
{
    set_free(&comparison->places);
}

static void note_likeness(void *context, const struct sighting *sighting)
{
    const struct keyed_search *search = context;
    const struct row_set *set = search->set;
    struct likeness likeness = {.found = true, .assigned = true, .owner = true};

    for (size_t i = 0; i < set->table->column_count; i++) {
        const bool other =
            set->roles[i] && !(set->roles[i] & (ROLE_ASSIGNED | ROLE_KEY))
            && !(search->erasable[i] && search->sources[sighting->row]->saved->claims);

        likeness.assigned &= sighting->same[i] || !(set->roles[i] & ROLE_ASSIGNED);
        likeness.owner &= sighting->same[i] || !(set->roles[i] & ROLE_FINDS);
        likeness.changed_others += other && !sighting->same[i];
        likeness.changed_text |=
            other && !sighting->same[i] && set->table->columns[i].holds == COLUMN_TEXT;
        likeness.same_others +=
            other && sighting->same[i] && set->rows[sighting->row].to[i].type != VALUE_NULL;
    }
    search->rows[sighting->row] = likeness;
}

static const bool *erasable_columns(struct undo_group *group, const struct table *table)
{
    bool *erasable = ARENA_NEW(&group->arena, bool, table->column_count);

    FOR_EACH_TARGET (target, &group->database->targets)
        for (size_t i = 0; target->table == table && i < table->column_count; i++)
            erasable[i] |= table_target_assigns(target, &table->columns[i]);
    return erasable;
}

static bool find_by_key(struct undo_group *group, enum row_side side, struct keyed_search *search,
                        struct error *err)
{
    search->rows = ARENA_NEW(&group->arena, struct likeness, search->set->count);
    return store_find_rows(group->database->store, search->set, side,
                           (struct sighting_visitor){note_likeness, search}, err);
}

/* An account is often made anew by hand, since undo asks for that. */
static bool is_account(const struct undo_group *group, const struct undo_row *row)
{
    const struct subject_kind *kind = group_subject(group, row->owner)->subject.kind;

    return kind && kind_has_table(kind, row->table->name)
           && catalog_holds_truth(group->database->store->config, kind)
           && !group->brings_account[row->owner];
}

/* Another row may have been given the key, and look as if it had been unlinked. An engine that
 * reuses ids makes that likely; with a name it takes a coincidence. */
static bool may_be_another(const struct table *table, struct likeness likeness)
{
    if (schema_reuses_key(table))
        return likeness.changed_others && likeness.same_others <= likeness.changed_others;
    return !schema_key_lasts(table) && likeness.changed_text && !likeness.same_others;
}

static bool compare_keyed(struct image_comparison *comparison, const struct row_set *set,
                          struct undo_row *const *rows, struct error *err)
{
    struct undo_group *group = comparison->group;
    struct keyed_search to = {set, rows, .erasable = erasable_columns(group, set->table)};
    struct keyed_search from = to;

    if (!find_by_key(group, SIDE_TO, &to, err)
        || (!set->inserts && !find_by_key(group, SIDE_FROM, &from, err)))
        return false;
    for (size_t i = 0; i < set->count; i++) {
        struct undo_row *row = rows[i];
        const bool altered = set->inserts && to.rows[i].owner
                             && (group->begun[row->owner] || is_account(group, row));

        if (to.rows[i].assigned || altered)
            row->fate = ROW_BACK;
        else if (!from.rows && to.rows[i].found)
            group_note_conflict(group, row, "another row of", "now has the key of an erased one");
        else if (from.rows && !from.rows[i].found)
            group_note_conflict(group, row, "a row of", "that the erasure updated is gone");
        else if (from.rows && !from.rows[i].assigned)
            group_note_conflict(group, row, "a value in", "has changed since the erasure set it");
        else if (from.rows && may_be_another(set->table, from.rows[i]))
            group_note_conflict(group, row, "a row of",
                                "has changed so much that another may have been given its key");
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

static bool take_place(struct image_comparison *comparison, struct undo_row *row,
                       struct value place)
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
static void find_places(struct image_comparison *comparison, const struct row_set *set,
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
            group_note_conflict(
                comparison->group, rows[i], "a row of",
                "that the erasure updated has changed or gone, and the table has no key");
    }
}

static bool compare_keyless(struct image_comparison *comparison, const struct row_set *set,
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

enum group_end group_compare(struct undo_group *group, struct error *err)
{
    SCOPED(image_comparison) comparison = {.group = group};
    const struct row_sets sets = group_due_rows(group);

    for (size_t i = 0; i < sets.count; i++)
        if (!(sets.items[i].keyed ? compare_keyed : compare_keyless)(&comparison, &sets.items[i],
                                                                     sets.rows[i], err))
            return group_end_of(err);
    return GROUP_OK;
}
