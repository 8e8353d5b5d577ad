/* A row that follows a row of another store is in conflict unless that is back, and the subject's.
 * Otherwise it would hang from nothing, or from a stranger's row. */
#include "core/undo/group.h"

#include "core/erase/follow.h"
#include "core/ports/id.h"

static bool follows_saved_rows(const struct table_target *target)
{
    const struct target *config = target->target;

    return config->pointer && config->pointer->store->driver->saves_rows && target->column
           && !config->path && !config->pattern;
}

/* Only then is it known that a pointer led to it. */
static bool is_found_by_followers(const struct undo_group *group, const struct undo_row *row)
{
    const struct subject_kind *kind = group_subject(group, row->owner)->subject.kind;
    bool any = false;

    FOR_EACH_TARGET (target, &group->database->targets) {
        if (target->table != row->table || !table_target_changes(target))
            continue;
        if (!follows_saved_rows(target)
            || row->change.to[target->column - row->table->columns].type == VALUE_BLOB)
            return false;
        any = true;
    }
    return any && kind && !kind->dangling && row->fate == ROW_DUE;
}

static void name_value(struct buffer *name, size_t target, struct value value)
{
    buffer_truncate(name, 0);
    buffer_add(name, &target, sizeof target);
    id_fold(name, (struct values){&value, 1});
}

static bool read_pointers(struct undo_group *group, struct set *pointed, struct error *err)
{
    struct store *store = group->database->store;
    struct subject *subjects = ARENA_NEW(&group->arena, struct subject, group->count);
    struct following following = {&group->database->undo->readers, .keeps_shared = true};
    SCOPED(batch) batch = {0};
    SCOPED(buffer) name = {0};
    struct batch_findings findings = {.batch = &batch, .arena = &group->arena};
    size_t count = 0;

    for (size_t i = 0; i < group->count; i++)
        if (group_subject(group, i)->subject.kind)
            subjects[count++] = group_subject(group, i)->subject;
    batch_init(&batch, store->config, subjects, count, NULL);
    const bool ok = undo_inspect(group->database, err)
                    && follow_plan(&following, store, &batch, &findings, &(struct plan){0}, err);
    tally_free(&findings.rows);
    for (size_t i = 0; ok && i < store->config->target_count; i++) {
        FOR_EACH_FOLLOWED (number, &batch.followed[i]) {
            const struct span value = followed_value(&batch.followed[i], number);

            name_value(&name, i, value_bytes(VALUE_TEXT, value.bytes, value.size));
            set_add(pointed, name.bytes, name.size);
        }
    }
    return ok;
}

static void require_pointer(struct undo_group *group, struct undo_row *row,
                            const struct set *pointed)
{
    SCOPED(buffer) name = {0};
    const char *parent = NULL;

    FOR_EACH_TARGET (target, &group->database->targets) {
        if (target->table != row->table || !table_target_changes(target))
            continue;
        name_value(&name, target->target->index,
                   row->change.to[target->column - row->table->columns]);
        if (set_find(pointed, name.bytes, name.size, NULL))
            return;
        parent = target->target->pointer->label;
    }
    group_note_conflict(
        group, row, "a row of",
        arena_printf(&group->arena, "follows a value of \"%s\" that is not back", parent));
}

/* A dry run has put nothing back in the other stores. */
enum group_end group_follow(struct undo_group *group, struct error *err)
{
    SCOPED(set) pointed = {0};
    bool read = false;

    if (group->database->undo->dry || !group->database->store->config->ancestors)
        return GROUP_OK;
    for (struct undo_row *row = group->rows; row < group->rows + group->row_count; row++) {
        if (!is_found_by_followers(group, row))
            continue;
        if (!read && !read_pointers(group, &pointed, err))
            return GROUP_FAILED;
        read = true;
        require_pointer(group, row, &pointed);
    }
    return GROUP_OK;
}
