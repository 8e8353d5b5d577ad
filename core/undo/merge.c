/* One row may have been changed by several batches, as when it was unlinked and later deleted. Its
 * changes become one: from what the last left, to what the first found. */
#include "core/undo/group.h"

#include "base/text.h"

#include <stdlib.h>

/* The rows of later batches, by what they are to become. */
struct later_rows {
    struct set names;
    size_t *first; /* by name: a row's number plus one */
    size_t *next;  /* by row, likewise */
    struct buffer name;
};

static void later_rows_free(struct later_rows *later)
{
    set_free(&later->names);
    buffer_free(&later->name);
}

static size_t *first_with_name(struct later_rows *later, const struct undo_row *row,
                               const struct value *image)
{
    group_name_row(&later->name, row, image, row->keyed ? ROLE_KEY : ROLE_KNOWN);
    return &later->first[set_add(&later->names, later->name.bytes, later->name.size)];
}

static double number_in(struct value value)
{
    if (value.type == VALUE_TEXT)
        return strtod(value.bytes, NULL);
    return value.type == VALUE_REAL ? value.real : (double)value.integer;
}

/* A column may have stored a catalog's "0" as 0, or the reverse. */
static bool is_stored_form(struct value assigned, struct value stored)
{
    const bool comparable = assigned.type != stored.type && assigned.type != VALUE_NULL
                            && stored.type != VALUE_NULL && assigned.type != VALUE_BLOB
                            && stored.type != VALUE_BLOB;

    return comparable ? number_in(assigned) == number_in(stored) : value_same(&assigned, &stored);
}

static bool merge_update(struct undo_row *later, const struct undo_row *earlier)
{
    for (size_t i = 0; i < later->table->column_count; i++) {
        if (!(earlier->roles[i] & ROLE_ASSIGNED))
            continue;
        const bool assigned = later->roles[i] & ROLE_ASSIGNED;
        const bool follows =
            assigned && is_stored_form(earlier->change.from[i], later->change.to[i]);

        /* An undo may have given the earlier one a version that is the newer. */
        if (assigned && !follows && (earlier->as_of < later->as_of || !later->change.from))
            return false;
        if (!follows && later->change.from)
            later->change.from[i] = earlier->change.from[i];
        later->change.to[i] = earlier->change.to[i];
        later->roles[i] |= earlier->roles[i];
    }
    later->held |= earlier->held;
    return true;
}

/* As when a backup brought it back, and the next night erased it again. Without a key, twins that
 * went in pieces are different rows. */
static bool is_erased_again(const struct undo_group *group, const struct undo_row *later,
                            const struct undo_row *earlier)
{
    return !later->change.from
           && (later->keyed
               || (!settings_flag(&group->database->store->config->settings, "split_subjects")
                   && later->owner == earlier->owner
                   && !text_equal(later->layout->batch.run, earlier->layout->batch.run)));
}

static bool has_same_values(const struct undo_row *later, const struct undo_row *earlier)
{
    bool same = true;

    for (size_t i = 0; same && i < later->table->column_count; i++)
        same = !earlier->roles[i] || value_same(&later->change.to[i], &earlier->change.to[i]);
    return same;
}

/* Gives the row that stands for it from now on. */
static struct undo_row *merge_row(struct undo_group *group, struct later_rows *later,
                                  struct undo_row *row)
{
    size_t *first =
        first_with_name(later, row, row->change.from ? row->change.from : row->change.to);
    struct undo_row *same = *first ? &group->rows[*first - 1] : NULL;

    if (!same || (!row->change.from && !is_erased_again(group, same, row)))
        return row;
    *first = later->next[*first - 1];
    same->shared |= same->owner != row->owner;
    if (!row->change.from && !has_same_values(same, row)) {
        group_note_conflict(group, same, "two nights erased different rows of", "with one key");
        return row;
    }
    row->fate = ROW_MERGED;
    if (row->change.from && !merge_update(same, row))
        group_note_conflict(group, same, "a value in", "changed between two erasures");
    return same;
}

enum group_end group_merge(struct undo_group *group, struct error *err)
{
    const size_t count = group->row_count;
    SCOPED(later_rows)
    later = {.first = ARENA_NEW(&group->arena, size_t, 2 * count),
             .next = ARENA_NEW(&group->arena, size_t, count)};
    struct undo_row **standing = ARENA_NEW(&group->arena, struct undo_row *, count);

    (void)err;
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && group->rows[end].layout == group->rows[first].layout; end++)
            if (group->rows[end].fate == ROW_DUE)
                standing[end] =
                    first ? merge_row(group, &later, &group->rows[end]) : &group->rows[end];
        for (size_t i = first; end < count && i < end; i++) {
            if (!standing[i])
                continue;
            size_t *head = first_with_name(&later, standing[i], standing[i]->change.to);
            later.next[standing[i] - group->rows] = *head;
            *head = (size_t)(standing[i] - group->rows) + 1;
        }
    }
    return GROUP_OK;
}
