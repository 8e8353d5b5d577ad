#include "core/undo/limits.h"

static void add_limit(struct set *limits, const char *format, ...) PRINTF_LIKE(2);
static void add_limit(struct set *limits, const char *format, ...)
{
    SCOPED(buffer) text = {0};

    BUFFER_FORMAT(&text, format);
    set_add(limits, text.bytes, text.size + 1);
}

struct table_targets undo_targets(const struct store_config *config, const struct schema *schema,
                                  struct arena *arena)
{
    const struct table_targets targets = {
        schema, ARENA_NEW(arena, struct table_target, config->target_count), config->target_count};

    for (size_t i = 0; i < targets.count; i++)
        targets.items[i] = table_target_find(schema, &config->targets[i], arena);
    return targets;
}

void undo_limit_of_role(const struct store_config *config, struct set *limits)
{
    add_limit(limits, "deleted rows of store \"%s\" until it is run with a role that has INSERT",
              config->name);
}

void undo_limits_of_store(const struct store_config *config, struct set *limits)
{
    const cJSON *after = json_member(config->settings.json, "after");
    bool changes = false;

    for (size_t i = 0; i < config->target_count; i++)
        changes |= target_changes(&config->targets[i]);
    if (changes && !config->driver->saves_rows)
        add_limit(limits, "anything that is erased in store \"%s\", of type %s", config->name,
                  config->driver->type);
    else if (changes && after && after->child)
        add_limit(limits, "what the \"after\" statements of store \"%s\" did", config->name);
}

static bool has_target(const struct table_targets *targets, const struct table *table,
                       bool (*sort)(const struct table_target *))
{
    FOR_EACH_TARGET (target, targets)
        if (table && target->table && sort(target) && schema_related(target->table, table))
            return true;
    return false;
}

/* A target that follows that very reference takes the rows first, and so has saved them. */
static bool is_cleared_by_engine(const struct table_targets *targets, const struct table *table,
                                 const struct foreign_key *key)
{
    if (!schema_lets_go(targets->schema, table, key)
        || !has_target(targets, key->parent, table_target_deletes))
        return false;
    FOR_EACH_TARGET (target, targets)
        if (target->table && target->column && schema_related(target->table, table)
            && !target->target->where && table_target_changes(target)
            && table_target_refers_by(targets->schema, target, key))
            return false;
    return true;
}

void undo_limits_of_tables(const struct store_config *config, const struct table_targets *targets,
                           struct set *limits)
{
    const struct schema *schema = targets->schema;
    SCOPED(arena) arena = {0};

    for (const struct table *table = schema->tables; table < schema->tables + schema->table_count;
         table++) {
        bool changed = table->trigger_count && has_target(targets, table, table_target_changes);
        SCOPED(buffer) names = {0};

        for (const struct foreign_key *key = table->foreign_keys;
             key < table->foreign_keys + table->foreign_key_count; key++) {
            if (!is_cleared_by_engine(targets, table, key))
                continue;
            changed = true;
            add_limit(limits,
                      "the values that ON DELETE SET %s takes from \"%s.%s\" in store \"%s\"",
                      key->on_delete == REACTION_SET_NULL ? "NULL" : "DEFAULT",
                      schema_label(table, &arena), key->columns[0], config->name);
        }
        for (size_t i = 0; changed && i < table->trigger_count; i++)
            buffer_join(&names, ", ", table->triggers[i]);
        if (names.size)
            add_limit(limits, "what the triggers of \"%s\" in store \"%s\" did (%s)",
                      schema_label(table, &arena), config->name, buffer_text(&names));
        buffer_truncate(&names, 0);
        for (size_t i = 0; i < table->insert_trigger_count; i++)
            buffer_join(&names, ", ", table->insert_triggers[i]);
        if (names.size && has_target(targets, table, table_target_deletes))
            add_limit(limits,
                      "rows of \"%s\" in store \"%s\" without firing its insert triggers (%s)",
                      schema_label(table, &arena), config->name, buffer_text(&names));
    }
}

void undo_limits_to_json(const struct set *limits, cJSON *object)
{
    cJSON *list = cJSON_AddArrayToObject(object, "not_restored");

    for (size_t i = 0; i < limits->count; i++)
        json_push_string(list, set_member(limits, i, &(size_t){0}));
}
