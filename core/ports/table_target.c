#include "core/ports/table_target.h"

static void find_changes(const struct schema *schema, struct table_target *found,
                         struct arena *arena)
{
    const struct target *target = found->target;

    for (size_t i = 0; i < target->assignment_count; i++)
        *ARENA_PUSH(arena, found->changes, found->change_count) = (struct column_change){
            schema_column(schema, found->table, target->assignments[i].column),
            target->assignments[i].value};
    if (!table_target_assigns(found, found->column))
        ARENA_PUSH(arena, found->changes, found->change_count)->column = found->column;
}

struct table_target table_target_find(const struct schema *schema, const struct target *target,
                                      struct arena *arena)
{
    struct table_target found = {.target = target,
                                 .table = schema_table(schema, target->schema, target->table)};

    if (target->via_table)
        found.via_table = schema_table(schema, target->via_schema, target->via_table);
    if (found.via_table)
        found.via_column = schema_column(schema, found.via_table, target->via_column);
    if (found.table)
        found.column = schema_column(schema, found.table, target->column);
    if (found.table && table_target_updates(&found))
        find_changes(schema, &found, arena);
    return found;
}

bool table_target_deletes(const struct table_target *target)
{
    return target->target->action == ACTION_DELETE;
}

bool table_target_updates(const struct table_target *target)
{
    return !table_target_deletes(target) && !table_target_retains(target);
}

bool table_target_retains(const struct table_target *target)
{
    return target->target->action == ACTION_RETAIN;
}

bool table_target_destroys(const struct table_target *target)
{
    return table_target_deletes(target) || target->target->action == ACTION_ANONYMIZE;
}

bool table_target_assigns(const struct table_target *target, const struct column *column)
{
    for (size_t i = 0; i < target->change_count; i++)
        if (target->changes[i].column == column)
            return true;
    return false;
}

bool table_target_precedes(const struct table_target *other, const struct table_target *target)
{
    if (other->table != target->table
        || table_target_retains(other) != table_target_retains(target))
        return false;
    if (table_target_deletes(other) != table_target_deletes(target))
        return table_target_deletes(other);
    return other->target->index < target->target->index;
}

bool table_target_reaches_others(const struct table_targets *targets,
                                 const struct table_target *target)
{
    if (target->target->action != ACTION_UNLINK)
        return target->via_column && table_target_destroys(target);
    FOR_EACH_TARGET (child, targets)
        if (table_target_destroys(child) && target_follows(child->target, target->target))
            return true;
    return false;
}

bool table_target_names_owner(const struct table_target *keyed, const struct table_target *reaching)
{
    return target_has_keys(keyed->target)
           && (!reaching->target->kind || reaching->target->kind == keyed->target->kind);
}

bool table_target_refers_by(const struct schema *schema, const struct table_target *target,
                            const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++)
        if (schema_column(schema, target->table, key->columns[i]) == target->column)
            return true;
    return false;
}

bool table_target_clears(const struct schema *schema, const struct table_target *target,
                         const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++)
        if (table_target_assigns(target, schema_column(schema, target->table, key->columns[i])))
            return true;
    return table_target_deletes(target);
}

const struct table *table_targets_listing(const struct table_targets *targets,
                                          const struct table *table)
{
    for (const struct table *listed = table; listed; listed = listed->ancestor)
        FOR_EACH_TARGET (target, targets)
            if (target->table == listed)
                return listed;
    return table;
}
