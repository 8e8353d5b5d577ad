/* Copies of a target's rows that the database itself makes, and that a night would leave. */
#include "cli/check/check.h"

#include "base/text.h"
#include "core/ports/store_calls.h"

#include <string.h>

struct copy_check {
    struct checks *checks;
    const struct store_config *config;
    const struct schema *schema;
    const struct table **tables; /* by target; NULL where there is none */
    bool *named;                 /* by table: it has had its warning */
    struct values templates;
    struct copies copies;
};

/* The first target that erases rows of the table, or NULL. */
static const struct target *erasing_target(const struct copy_check *check,
                                           const struct table *table)
{
    for (size_t i = 0; i < check->config->target_count; i++)
        if (check->tables[i] && schema_related(check->tables[i], table)
            && target_changes(&check->config->targets[i]))
            return &check->config->targets[i];
    return NULL;
}

/* As a target, also of another store of the same database. A template answers for its own. */
static bool is_listed(const struct copy_check *check, const struct table *table)
{
    const struct store_config *own = check->config;

    if (coverage_template_for(check->templates, table))
        return true;
    for (size_t s = 0; s < own->catalog->store_count; s++) {
        const struct store_config *store = &own->catalog->stores[s];

        if (!coverage_shares_tables(own, store))
            continue;
        for (size_t i = 0; i < store->target_count; i++) {
            const struct target *target = &store->targets[i];
            const struct table *listed =
                store->number == own->number
                    ? check->tables[i]
                    : schema_table(check->schema, target->schema, target->table);

            if (listed && target->action != ACTION_LOOKUP && schema_related(listed, table))
                return true;
        }
    }
    return false;
}

static bool is_ignored(const struct copy_check *check, const struct table *table)
{
    for (size_t i = 0; i < check->config->ignored_count; i++) {
        const struct ignored *ignored = &check->config->ignored[i];

        if (!ignored->column
            && schema_table(check->schema, ignored->schema, ignored->table) == table)
            return true;
    }
    return false;
}

static const char *quoted_name(const struct copy_check *check, const struct table *table)
{
    struct buffer name = {0};

    if (!table->visible) {
        buffer_quote(&name, '"', table->schema);
        buffer_putc(&name, '.');
    }
    buffer_quote(&name, '"', table->name);
    return buffer_finish(&name, check->checks->arena);
}

/* Whether an `after` statement names the table, and has that word unless it is NULL. */
static bool after_has(const struct copy_check *check, const struct table *table, const char *word)
{
    FOR_EACH_JSON (statement, json_member(check->config->settings.json, "after")) {
        const char *text = statement->valuestring;

        if ((!word || text_mentions(text, word))
            && (strstr(text, quoted_name(check, table))
                || (text_mentions(text, table->name)
                    && (table->visible || text_mentions(text, table->schema)))))
            return true;
    }
    return false;
}

/* A catalog entry for the table, with those of the further members that have a value. */
static const char *entry_for(const struct copy_check *check, const struct table *table,
                             const char *column, const char *subject, const char *reason)
{
    const char *const members[][2] = {{"schema", table->visible ? NULL : table->schema},
                                      {"table", table->name},
                                      {"column", column},
                                      {"subject", subject},
                                      {"reason", reason}};
    struct buffer line = {0};

    for (size_t i = 0; i < LENGTH(members); i++) {
        if (!members[i][1])
            continue;
        buffer_printf(&line, "%s\"%s\": ", line.size ? ", " : "{", members[i][0]);
        json_write_string(&line, members[i][1]);
    }
    buffer_putc(&line, '}');
    return buffer_finish(&line, check->checks->arena);
}

/* For advice that the catalog cannot show to have been followed. */
static const char *then_ignore(const struct copy_check *check, const struct table *table,
                               const char *advice)
{
    return arena_printf(check->checks->arena, "%s add to \"ignore\": %s", advice,
                        entry_for(check, table, NULL, NULL, "WHY"));
}

static void warn(const struct copy_check *check, const struct table *table, const char *name,
                 const char *message, const char *remedy)
{
    struct arena *arena = check->checks->arena;
    bool *named = &check->named[table - check->schema->tables];

    if (!*named && !is_ignored(check, table))
        checks_add(check->checks,
                   (struct check_finding){SEVERITY_WARNING, name,
                                          arena_printf(arena, "%s.%s", check->config->name,
                                                       schema_label(table, arena)),
                                          message, remedy});
    *named = true;
}

static const char *command_for(const struct copy_check *check, const struct table *index,
                               const char *command)
{
    const char *name = quoted_name(check, index);

    return arena_printf(check->checks->arena, "Add to \"after\": INSERT INTO %s (%s) VALUES ('%s')",
                        name, name, command);
}

/* NULL if the catalog sees to it. An index keeps the words even of rows that were taken out of it,
 * until it is rebuilt or merged. */
static const char *index_remedy(const struct copy_check *check, const struct full_text_index *index)
{
    const struct table *table = index->table;
    const bool loses_rows =
        index->followed || is_listed(check, table) || after_has(check, table, "delete");
    const bool merged = after_has(check, table, "rebuild") || after_has(check, table, "optimize");

    if (index->content == INDEX_OF_TABLE)
        return after_has(check, table, "rebuild") || (loses_rows && after_has(check, table, NULL))
                   ? NULL
                   : command_for(check, table, "rebuild");
    if (index->content != INDEX_OWN_ROWS && after_has(check, table, "rebuild"))
        return "It cannot be rebuilt, so a run fails. Take that statement out of \"after\", and "
               "run the check again.";
    if (index->content == INDEX_UNUSABLE)
        return then_ignore(check, table,
                           "It needs a tokenizer, module or content table that the sweep lacks, so "
                           "the application must rebuild it. Once it does,");
    if (loses_rows)
        return merged || after_has(check, table, "delete-all")
                   ? NULL
                   : command_for(check, table,
                                 index->content == INDEX_OWN_ROWS ? "rebuild" : "optimize");
    if (index->content == INDEX_SEALED)
        return then_ignore(check, table,
                           "It is contentless, so the application must take the rows out or fill "
                           "it anew. Once it does,");
    return then_ignore(
        check, table,
        index->content == INDEX_OWN_ROWS
            ? "It holds its own copy of the text. Make it a target, or delete its rows by a "
              "trigger, and run the check again. If the application deletes them,"
            : "It is contentless. Delete its rows by a trigger on the table that it indexes, and "
              "run the check again. If the application deletes them,");
}

static void check_view(const struct copy_check *check, const struct stored_view *stored)
{
    struct arena *arena = check->checks->arena;
    const struct table *view = stored->view;

    if (!erasing_target(check, stored->source)
        || (stored->may_refresh && after_has(check, view, "refresh")))
        return;
    warn(check, view, "materialized_view",
         arena_printf(arena, "a materialized view keeps what is erased from \"%s\"",
                      schema_label(stored->source, arena)),
         stored->may_refresh
             ? arena_printf(arena, "Add to \"after\": REFRESH MATERIALIZED VIEW %s",
                            quoted_name(check, view))
             : then_ignore(check, view,
                           "Only its owner may refresh it. Make the sweep's role a member of the "
                           "owner and run the check again, or refresh it after each sweep and"));
}

static void check_history(const struct copy_check *check, const struct trigger_effect *trigger,
                          const struct target *source, const struct table *history)
{
    struct arena *arena = check->checks->arena;
    const bool same_key = target_has_keys(source) && !source->path && !source->pattern
                          && !source->where
                          && schema_column(check->schema, history, source->column);

    if (is_listed(check, history))
        return;
    warn(check, history, "history",
         arena_printf(arena, "trigger \"%s\" on \"%s\" fills \"%s\", which is no target",
                      trigger->name, schema_label(trigger->table, arena),
                      schema_label(history, arena)),
         same_key ? arena_printf(
             arena, "List it under \"ignore\" with a reason, or add to \"targets\": %s",
             entry_for(check, history, source->column,
                       check->config->catalog->kind_count > 1 ? source->kind->name : NULL, NULL))
                  : then_ignore(check, history, "Write a target for it, or"));
}

static bool is_understood(const struct copies *copies, const struct table *table, const char *name)
{
    for (size_t i = 0; i < copies->trigger_count; i++)
        if (copies->triggers[i].table == table && text_equal(copies->triggers[i].name, name))
            return copies->triggers[i].understood;
    return false;
}

static void check_other_triggers(const struct copy_check *check, const struct target *target)
{
    const struct table *table = check->tables[target->index];

    if (!table || !target_changes(target) || is_ignored(check, table))
        return;
    for (size_t i = 0; i < target->index; i++)
        if (check->tables[i] == table && target_changes(&check->config->targets[i]))
            return;
    for (size_t i = 0; i < table->trigger_count; i++)
        if (!is_understood(&check->copies, table, table->triggers[i]))
            checks_add(check->checks,
                       (struct check_finding){
                           SEVERITY_WARNING, "trigger", target->label,
                           arena_printf(check->checks->arena, "erasing may fire trigger \"%s\"",
                                        table->triggers[i]),
                           "If it copies the old row, make that table a target too."});
}

void checks_copies(struct checks *checks, struct store *store, const struct schema *schema)
{
    const struct store_config *config = store->config;
    struct copy_check check = {
        .checks = checks,
        .config = config,
        .schema = schema,
        .tables = ARENA_NEW(checks->arena, const struct table *, config->target_count),
        .templates = coverage_templates(config, checks->arena),
        .named = ARENA_NEW(checks->arena, bool, schema->table_count)};
    const struct copies *copies = &check.copies;
    struct error err = {0};

    for (size_t i = 0; i < config->target_count; i++)
        check.tables[i] = schema_table(schema, config->targets[i].schema, config->targets[i].table);
    if (!store_find_copies(store, checks->arena, &check.copies, &err))
        checks_add(checks,
                   (struct check_finding){
                       SEVERITY_WARNING, "unread", config->settings.place,
                       arena_printf(checks->arena, "could not look for copies: %s", err.message),
                       "Run the check again."});
    for (size_t i = 0; i < config->target_count; i++)
        check_other_triggers(&check, &config->targets[i]);
    for (size_t i = 0; i < copies->index_count; i++) {
        const char *remedy = index_remedy(&check, &copies->indexes[i]);

        if (remedy)
            warn(&check, copies->indexes[i].table, "search_index",
                 "a full-text index keeps the words of erased rows", remedy);
    }
    for (size_t i = 0; i < copies->view_count; i++)
        check_view(&check, &copies->views[i]);
    for (size_t i = 0; i < copies->trigger_count; i++) {
        const struct trigger_effect *trigger = &copies->triggers[i];
        const struct target *source = erasing_target(&check, trigger->table);

        for (size_t k = 0; source && k < trigger->fill_count; k++)
            check_history(&check, trigger, source, trigger->fills[k]);
    }
}
