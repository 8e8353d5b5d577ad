#include "adapters/sql/reach.h"

#include <stdint.h>

static const struct table *family_of(const struct table *table)
{
    while (table->ancestor)
        table = table->ancestor;
    return table;
}

static bool has(const struct set *set, const void *item)
{
    const uintptr_t address = (uintptr_t)item;

    return set_find(set, &address, sizeof address, NULL);
}

static void add(struct set *set, const void *item)
{
    const uintptr_t address = (uintptr_t)item;

    set_add(set, &address, sizeof address);
}

static const struct column *family_column(const struct schema *schema, const struct table *table,
                                          const char *name)
{
    const struct column *column = schema_column(schema, family_of(table), name);

    return column ? column : schema_column(schema, table, name);
}

static void note_assignment(struct sql_reach *reach, const struct schema *schema,
                            const struct table *table, const char *column)
{
    add(&reach->updated, family_of(table));
    add(&reach->assigned, family_column(schema, table, column));
}

static bool parent_key_changes(const struct sql_reach *reach, const struct schema *schema,
                               const struct foreign_key *key)
{
    for (size_t i = 0; has(&reach->updated, family_of(key->parent)) && i < key->column_count; i++) {
        const struct column *column = family_column(schema, key->parent, key->parent_columns[i]);

        if (column && (column->generated || has(&reach->assigned, column)))
            return true;
    }
    return false;
}

/* Any foreign key is taken to follow an update; one that does not refuses the batch. */
static void follow(struct sql_reach *reach, const struct schema *schema, const struct table *table,
                   const struct foreign_key *key)
{
    const bool parent_goes =
        key->on_delete != REACTION_REFUSE && has(&reach->deleted_from, family_of(key->parent));
    const bool parent_changes = parent_key_changes(reach, schema, key);

    if (parent_goes && key->on_delete == REACTION_CASCADE)
        add(&reach->deleted_from, family_of(table));
    if (parent_changes)
        add(&reach->followed_update, family_of(table));
    if (parent_changes || (parent_goes && key->on_delete != REACTION_CASCADE))
        for (size_t i = 0; i < key->column_count; i++)
            note_assignment(reach, schema, table, key->columns[i]);
}

struct sql_reach sql_reach_of(const struct sql_scope *scope)
{
    const struct schema *schema = scope->targets->schema;
    struct sql_reach reach = {0};

    FOR_EACH_TARGET (target, scope->targets) {
        /* A trigger may give a target rows that the plan did not find. */
        if (!sql_in_play(scope, target)
            || (!sql_capture_of(scope, target)->rows && !scope->store->has_triggers))
            continue;
        if (table_target_deletes(target))
            add(&reach.deleted_from, family_of(target->table));
        for (size_t i = 0; i < target->change_count; i++)
            note_assignment(&reach, schema, target->table, target->changes[i].column->name);
    }
    for (size_t known = 0; known < reach.deleted_from.count + reach.assigned.count;) {
        known = reach.deleted_from.count + reach.assigned.count;
        for (const struct table *table = schema->tables;
             table < schema->tables + schema->table_count; table++)
            for (size_t i = 0; i < table->foreign_key_count; i++)
                if (table->foreign_keys[i].parent)
                    follow(&reach, schema, table, &table->foreign_keys[i]);
    }
    return reach;
}

void sql_reach_free(struct sql_reach *reach)
{
    set_free(&reach->deleted_from);
    set_free(&reach->updated);
    set_free(&reach->followed_update);
    set_free(&reach->assigned);
}

bool sql_reach_touches(const struct sql_reach *reach, const struct table *table)
{
    return has(&reach->deleted_from, family_of(table)) || has(&reach->updated, family_of(table));
}

bool sql_reach_touches_unseen(const struct sql_reach *reach, const struct sql_scope *scope,
                              const struct table *table)
{
    bool has_alias = table->ancestor != NULL;

    FOR_EACH_TARGET (target, scope->targets)
        has_alias |= target->table != table && schema_related(target->table, table);
    return has(&reach->followed_update, family_of(table))
           || (has_alias && sql_reach_touches(reach, table));
}
