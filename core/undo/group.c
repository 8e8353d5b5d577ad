#include "core/undo/group.h"

#include <stdint.h>

struct undo_subject *group_subject(const struct undo_group *group, size_t member)
{
    return &group->database->undo->subjects[group->members[member]->number];
}

void group_leave_alone(struct undo_group *group, size_t member, const char *format, ...)
{
    struct buffer cause = {0};

    if (group->members[member]->state != UNDO_NO_COPY)
        return;
    BUFFER_FORMAT(&cause, format);
    group->members[member]->state = UNDO_LEFT_ALONE;
    group->members[member]->cause = buffer_finish(&cause, &group->database->undo->arena);
}

void group_note_conflict(struct undo_group *group, struct undo_row *row, const char *before,
                         const char *after)
{
    if (!row->conflict)
        row->conflict = arena_printf(&group->arena, "%s \"%s\" %s", before,
                                     schema_label(row->table, &group->arena), after);
}

enum group_end group_end_of(const struct error *err)
{
    return (err->kind == ERROR_PERMANENT && !err->denied) || err->kind == ERROR_TOO_LARGE
               ? GROUP_REFUSED
               : GROUP_FAILED;
}

struct row_set group_set_of(struct undo_row *row)
{
    return (struct row_set){row->table, row->roles, !row->change.from, row->keyed, &row->change, 1};
}

struct row_sets group_due_rows(struct undo_group *group)
{
    struct arena *arena = &group->arena;
    struct row_sets sets = {.items = ARENA_NEW(arena, struct row_set, 1),
                            .rows = ARENA_NEW(arena, struct undo_row **, group->row_count)};
    SCOPED(set) shapes = {0};
    SCOPED(buffer) shape = {0};

    for (struct undo_row *row = group->rows; row < group->rows + group->row_count; row++) {
        const uintptr_t table = (uintptr_t)row->table;

        if (row->fate != ROW_DUE)
            continue;
        buffer_truncate(&shape, 0);
        buffer_add(&shape, &table, sizeof table);
        buffer_putc(&shape, (char)(2 * row->keyed + !row->change.from));
        buffer_add(&shape, row->roles, IMAGE_SIZE(row->table));
        const size_t number = set_add(&shapes, shape.bytes, shape.size);
        if (number == sets.count && number)
            sets.items = arena_extend(arena, sets.items, number, sizeof *sets.items);
        if (number == sets.count)
            sets.items[sets.count++] =
                (struct row_set){row->table, row->roles, !row->change.from, .keyed = row->keyed};
        struct row_set *set = &sets.items[number];
        sets.rows[number] =
            arena_extend(arena, sets.rows[number], set->count, sizeof(struct undo_row *));
        sets.rows[number][set->count] = row;
        *ARENA_PUSH(arena, set->rows, set->count) = row->change;
    }
    return sets;
}

void group_name_row(struct buffer *name, const struct undo_row *row, const struct value *image,
                    enum column_role role)
{
    const uintptr_t table = (uintptr_t)row->table;

    buffer_truncate(name, 0);
    buffer_add(name, &table, sizeof table);
    for (size_t i = 0; i < row->table->column_count; i++) {
        size_t size = 0;

        if (!(row->roles[i] & role))
            continue;
        const void *bytes = value_identity(&image[i], &size);
        buffer_putc(name, (char)image[i].type);
        buffer_add(name, &size, sizeof size);
        buffer_add(name, bytes, size);
    }
}
