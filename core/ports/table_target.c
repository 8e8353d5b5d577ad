#include "core/ports/table_target.h"

#include "base/text.h"

bool column_change_is_refused(const struct column_change *change)
{
    return change->column->not_null && change->value.type == VALUE_NULL && !change->expression
           && !change->edits;
}

static bool is_another_targets(const struct target *target, const char *column)
{
    const struct store_config *store = target->store;

    for (const struct target *other = store->targets; other < store->targets + store->target_count;
         other++)
        for (size_t i = 0; target_shares_table(other, target) && i < other->column_count; i++)
            if (!text_equal(other->column, target->column) && text_equal(other->columns[i], column))
                return true;
    return false;
}

static void clear_column(struct table_target *found, const struct column *column,
                         struct arena *arena)
{
    *ARENA_PUSH(arena, found->changes, found->change_count) =
        (struct column_change){.column = column, .edits = found->target->path != NULL};
}

/* Of several columns, one that cannot be NULL or that another target reads stays, as a tenant's. */
static void clear_columns(struct table_target *found, struct arena *arena)
{
    const struct target *target = found->target;
    const struct column *last = found->columns[target->column_count - 1];
    const size_t before = found->change_count;

    for (size_t i = 0; i < target->column_count; i++)
        if (table_target_assigns(found, found->columns[i]))
            return;
    for (size_t i = 0; i < target->column_count; i++) {
        if (!found->columns[i] || found->columns[i]->not_null || found->columns[i]->primary)
            continue;
        last = found->columns[i];
        if (!is_another_targets(target, target->columns[i]))
            clear_column(found, last, arena);
    }
    if (found->change_count == before)
        clear_column(found, last, arena);
}

static void find_changes(const struct schema *schema, struct table_target *found,
                         struct arena *arena)
{
    const struct target *target = found->target;

    for (size_t i = 0; i < target->assignment_count; i++)
        *ARENA_PUSH(arena, found->changes, found->change_count) = (struct column_change){
            .column = schema_column(schema, found->table, target->assignments[i].column),
            .value = target->assignments[i].value,
            .expression = target->assignments[i].expression};
    if (target->action != ACTION_SCRUB)
        clear_columns(found, arena);
}

static const struct column **find_columns(const struct schema *schema, const struct table *table,
                                          const char *const *names, size_t count,
                                          struct arena *arena)
{
    const struct column **columns = ARENA_NEW(arena, const struct column *, count);

    for (size_t i = 0; table && i < count; i++)
        columns[i] = schema_column(schema, table, names[i]);
    return columns;
}

static void find_accounts(const struct schema *schema, struct table_target *found,
                          struct arena *arena)
{
    const struct store_config *store = found->target->store;

    found->accounts = ARENA_NEW(arena, const struct column *, store->catalog->kind_count);
    for (size_t k = 0; found->table && k < store->catalog->kind_count; k++) {
        const struct subject_kind *kind = &store->catalog->kinds[k];
        const char *name = json_string(kind->truth.json, "table");
        const struct table *truth =
            name ? schema_truth_table(schema, json_string(kind->truth.json, "schema"), name) : NULL;

        if (truth && schema_related(truth, found->table) && catalog_holds_truth(store, kind))
            found->accounts[k] =
                schema_column(schema, found->table, json_string(kind->truth.json, "column"));
    }
}

struct table_target table_target_find(const struct schema *schema, const struct target *target,
                                      struct arena *arena)
{
    struct table_target found = {.target = target,
                                 .table = schema_table(schema, target->schema, target->table)};

    if (target->via_table)
        found.via_table = schema_table(schema, target->via_schema, target->via_table);
    found.columns = find_columns(schema, found.table, target->columns, target->column_count, arena);
    found.via_columns =
        find_columns(schema, found.via_table, target->via_columns, target->column_count, arena);
    found.column = found.columns[0];
    found.via_column = found.via_columns[0];
    find_accounts(schema, &found, arena);
    if (found.table && table_target_updates(&found))
        find_changes(schema, &found, arena);
    return found;
}

bool table_target_has_accounts(const struct table_target *target)
{
    for (size_t k = 0; k < target->target->store->catalog->kind_count; k++)
        if (target->accounts[k])
            return true;
    return false;
}

bool table_target_deletes(const struct table_target *target)
{
    return target->target->action == ACTION_DELETE;
}

bool table_target_updates(const struct table_target *target)
{
    return table_target_changes(target) && !table_target_deletes(target);
}

bool table_target_changes(const struct table_target *target)
{
    return target_changes(target->target);
}

bool table_target_retains(const struct table_target *target)
{
    return target->target->action == ACTION_RETAIN;
}

bool table_target_destroys(const struct table_target *target)
{
    return target->target->action != ACTION_UNLINK && table_target_changes(target);
}

bool table_target_assigns(const struct table_target *target, const struct column *column)
{
    for (size_t i = 0; i < target->change_count; i++)
        if (target->changes[i].column == column)
            return true;
    return false;
}

bool table_target_reads(const struct table_target *target, const struct column *column)
{
    for (size_t i = 0; i < target->target->column_count; i++)
        if (target->columns[i] == column)
            return true;
    return false;
}

bool table_target_overwrites(const struct table_target *changer, const struct table_target *target)
{
    const struct json_path *path = target->target->path;

    for (size_t i = 0; i < changer->change_count; i++)
        if (table_target_reads(target, changer->changes[i].column)
            && (!changer->changes[i].edits || !path
                || text_equal(path->text, changer->target->path->text)))
            return true;
    return false;
}

/* Where several targets share the column, the heir is of the kind that the row's owner was. */
const struct table_target *table_target_heir(const struct table_targets *targets,
                                             const struct table_target *target,
                                             const struct column_change *change)
{
    const struct table_target *heir = NULL;

    FOR_EACH_TARGET (keyed, targets)
        if (change->expression && keyed->column == change->column && target_has_keys(keyed->target)
            && !target_has_list(keyed->target) && (!heir || keyed == target))
            heir = keyed;
    return heir;
}

bool table_target_bequeaths(const struct table_targets *targets, const struct table_target *target)
{
    for (size_t i = 0; i < target->change_count; i++)
        if (table_target_heir(targets, target, &target->changes[i]))
            return true;
    return false;
}

bool table_target_precedes(const struct table_target *other, const struct table_target *target)
{
    if (other->table != target->table || other->target->action == ACTION_LOOKUP
        || target->target->action == ACTION_LOOKUP
        || table_target_retains(other) != table_target_retains(target))
        return false;
    if (table_target_deletes(other) != table_target_deletes(target))
        return table_target_deletes(other);
    return other->target->index < target->target->index;
}

static bool takes_from_children(const struct target *child)
{
    return target_erases(child) && child->action != ACTION_UNLINK;
}

bool table_target_reaches_others(const struct table_targets *targets,
                                 const struct table_target *target)
{
    const struct target *own = target->target;

    if (own->action != ACTION_UNLINK && !target_has_list(own))
        return !target_has_keys(own) && target_erases(own);
    FOR_EACH_TARGET (child, targets)
        if (takes_from_children(child->target) && target_follows(child->target, own))
            return true;
    for (size_t i = 0; i < own->follower_count; i++)
        if (takes_from_children(own->followers[i]))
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
        if (table_target_reads(target, schema_column(schema, target->table, key->columns[i])))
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

bool table_target_joins_plainly(const struct table_target *child)
{
    const struct column *own = child->column;
    const struct column *id = child->via_column;

    return child->target->column_count == 1 && id->unique && own->holds == id->holds
           && (id->holds == COLUMN_INTEGER || id->holds == COLUMN_UUID
               || (id->holds == COLUMN_TEXT && own->bytewise && id->bytewise
                   && text_equal(own->compared_as, id->compared_as)));
}
