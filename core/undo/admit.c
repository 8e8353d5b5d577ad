/* Two sorts of subject cannot be shown alive by asking the truth: one whose own account was among
 * the erased rows, and a dangling value, whose truth is its parent table. */
#include "core/undo/group.h"

#include "core/ports/store_calls.h"

static void pass_over(void *context, const struct row_facts *row)
{
    (void)context, (void)row;
}

static bool admit_dangling(struct undo_group *group, struct error *err)
{
    struct store *store = group->database->store;
    struct subject *values = ARENA_NEW(&group->arena, struct subject, group->count);
    size_t *members = ARENA_NEW(&group->arena, size_t, group->count);
    struct plan plan = {.rows = {pass_over, NULL}};
    size_t count = 0;

    for (size_t i = 0; i < group->count; i++) {
        const struct undo_subject *subject = group_subject(group, i);

        if (subject->may_return || !subject->subject.kind || !subject->subject.kind->dangling)
            continue;
        members[count] = i;
        values[count++] = subject->subject;
    }
    if (!count)
        return true;
    SCOPED(batch) batch = {0};
    batch_init(&batch, store->config, values, count, NULL);
    batch.values_only = true;
    if (!undo_inspect(group->database, err)
        || !store_plan(store, &batch, &group->arena, &plan, err))
        return false;
    for (size_t i = 0; i < count; i++)
        group_subject(group, members[i])->may_return = plan.has_parent[i];
    return true;
}

static bool is_own_account(const struct undo_subject *subject, struct value stored)
{
    struct key key;

    return key_parse(subject->subject.kind->key_type, stored, &key, NULL) == KEY_VALID
           && key_equal(&key, &subject->subject.key);
}

static bool admit_accounts(struct undo_group *group, const struct subject_kind *kind,
                           struct error *err)
{
    const struct schema *schema = group->database->targets.schema;
    const struct table *table = schema_truth_table(schema, settings_text(&kind->truth, "schema"),
                                                   settings_text(&kind->truth, "table"));
    const struct column *column =
        table ? schema_column(schema, table, settings_text(&kind->truth, "column")) : NULL;
    const struct row_sets sets = column ? group_due_rows(group) : (struct row_sets){0};

    for (size_t s = 0; s < sets.count; s++) {
        const struct row_set *set = &sets.items[s];
        bool *alive = ARENA_NEW(&group->arena, bool, set->count);

        if (set->table != table || !set->inserts)
            continue;
        if (!store_judge_accounts(group->database->store, set, kind, alive, err))
            return false;
        for (size_t i = 0; i < set->count; i++) {
            const struct undo_row *row = sets.rows[s][i];
            const struct undo_subject *subject = group_subject(group, row->owner);

            if (alive[i] && subject->subject.kind == kind
                && is_own_account(subject, row->change.to[column - table->columns]))
                group->brings_account[row->owner] = true;
        }
    }
    return true;
}

static bool has_absent(const struct undo_group *group, const struct subject_kind *kind)
{
    for (size_t i = 0; i < group->count; i++)
        if (!group_subject(group, i)->may_return && group_subject(group, i)->subject.kind == kind)
            return true;
    return false;
}

enum group_end group_admit(struct undo_group *group, struct error *err)
{
    const struct store_config *config = group->database->store->config;
    const struct catalog *catalog = config->catalog;

    if (!admit_dangling(group, err))
        return group_end_of(err);
    for (const struct subject_kind *kind = catalog->kinds;
         kind < catalog->kinds + catalog->kind_count; kind++)
        if (catalog_holds_truth(config, kind) && has_absent(group, kind)
            && !admit_accounts(group, kind, err))
            return group_end_of(err);
    for (size_t i = 0; i < group->count; i++)
        if (!group_subject(group, i)->may_return && !group->brings_account[i])
            group->members[i]->state = UNDO_ABSENT;
    return GROUP_OK;
}
