/* What the rows' conflicts mean for their subjects. */
#include "core/undo/group.h"

/* A transaction put back all of a subject's rows or none, but the application may have changed some
 * since. So one whose end was not seen is judged by most of them. */
static void spare_finished(struct undo_group *group)
{
    ptrdiff_t *back = ARENA_NEW(&group->arena, ptrdiff_t, group->count); /* less the others */
    struct undo_row *end = group->rows + group->row_count;

    for (const struct undo_row *row = group->rows; row < end; row++)
        back[row->owner] += (row->fate == ROW_BACK) - (row->fate == ROW_DUE);
    for (struct undo_row *row = group->rows; row < end; row++)
        if (row->fate == ROW_DUE && group->begun[row->owner] && back[row->owner] > 0)
            row->fate = ROW_BACK;
}

enum group_end group_judge(struct undo_group *group, struct error *err)
{
    struct undo_row *end = group->rows + group->row_count;

    spare_finished(group);
    for (struct undo_row *row = group->rows; row < end; row++) {
        if (row->fate == ROW_DUE && row->conflict && group->database->gives_up)
            row->fate = ROW_GIVEN_UP;
        if (row->fate == ROW_DUE && row->held && row->change.from)
            group_note_conflict(group, row, "a row of", "is under someone else's legal hold");
        if (row->fate == ROW_DUE && row->conflict && row->shared) {
            error_format(err, ERROR_PERMANENT, "a row of several subjects has changed");
            return GROUP_REFUSED;
        }
    }
    for (const struct undo_row *row = group->rows; row < end; row++) {
        if (row->fate != ROW_DUE || !row->conflict)
            continue;
        if (group->members[row->owner]->state == UNDO_NO_COPY)
            group->members[row->owner]->in_conflict = !row->held && !group->database->undo->partial;
        group_leave_alone(group, row->owner, "%s", row->conflict);
    }
    return GROUP_OK;
}
