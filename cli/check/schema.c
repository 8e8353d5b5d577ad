/* The checks that read only a store's schema. */
#include "cli/check/check.h"

#include "base/text.h"
#include "core/discover/coverage.h"
#include "core/erase/decide.h"
#include "core/erase/remedy.h"

#include <string.h>

/* A target and where it is in the schema. */
struct checked_target {
    struct checks *checks;
    const struct target *target;
    const struct schema *schema;
    const struct table *table;
};

static bool report(const struct checked_target *checked, enum severity severity, const char *check,
                   const char *message, const char *remedy)
{
    checks_add(checked->checks,
               (struct check_finding){severity, check, checked->target->label, message, remedy});
    return severity != SEVERITY_PROBLEM;
}

static const char *suggest(struct arena *arena, const struct nearest *nearest)
{
    return nearest->name ? arena_printf(arena, "Did you mean \"%s\"?", nearest->name)
                         : "Check that this is the right database.";
}

static const struct table *find_table(const struct checked_target *checked, const char *schema,
                                      const char *name)
{
    const struct table *table = schema_table(checked->schema, schema, name);
    struct arena *arena = checked->checks->arena;
    struct nearest nearest = {.wanted = name};

    if (table)
        return table;
    for (size_t i = 0; i < checked->schema->table_count; i++)
        text_consider(&nearest, checked->schema->tables[i].name);
    report(checked, SEVERITY_PROBLEM, "table",
           arena_printf(arena, "there is no table \"%s\"", name),
           text_equal(nearest.name, name) ? "Check the target's \"schema\"."
                                          : suggest(arena, &nearest));
    return NULL;
}

static const struct column *find_column(const struct checked_target *checked,
                                        const struct table *table, const char *name)
{
    const struct column *column = schema_column(checked->schema, table, name);
    struct arena *arena = checked->checks->arena;
    struct nearest nearest = {.wanted = name};

    if (column)
        return column;
    for (size_t i = 0; i < table->column_count; i++)
        text_consider(&nearest, table->columns[i].name);
    report(checked, SEVERITY_PROBLEM, "column",
           arena_printf(arena, "table \"%s\" has no column \"%s\"", table->name, name),
           suggest(arena, &nearest));
    return NULL;
}

static bool check_updates(const struct checked_target *checked)
{
    const struct target *target = checked->target;
    const struct table_target found =
        table_target_find(checked->schema, target, checked->checks->arena);
    bool sound = true;

    for (size_t i = 0; i < found.change_count; i++) {
        const struct column *column = found.changes[i].column;

        if (!column)
            sound = find_column(checked, checked->table, target->assignments[i].column) && sound;
        else if (column_change_is_refused(&found.changes[i]))
            sound = report(
                checked, SEVERITY_PROBLEM, "not_null",
                arena_printf(checked->checks->arena,
                             "\"%s\" would set \"%s\" to NULL, but it is NOT NULL",
                             action_names[target->action], column->name),
                "Drop the constraint, or use \"anonymize\" and give it a value under \"set\".");
    }
    return sound;
}

/* NULL if one is missing. Otherwise one that has an index, or the first. */
static const struct column *find_columns(const struct checked_target *checked,
                                         const struct table *table, const char *const *names)
{
    const struct column *best = NULL;

    for (size_t i = 0; table && i < checked->target->column_count; i++) {
        const struct column *column = find_column(checked, table, names[i]);

        if (!column)
            return NULL;
        best = !best || column->indexed ? column : best;
    }
    return best;
}

static bool check_other_names(const struct checked_target *checked)
{
    const struct target *target = checked->target;
    const cJSON *omit = json_member(target->settings.json, "omit");
    bool sound = true;

    FOR_EACH_JSON (name, omit)
        sound = find_column(checked, checked->table, name->valuestring) && sound;
    if (!target->via_table)
        return sound;

    const struct table *parent = find_table(checked, target->via_schema, target->via_table);
    return find_columns(checked, parent, target->via_columns) && sound;
}

/* The finding is the follower's, since that is the line to correct. */
static bool check_pointers(const struct checked_target *checked)
{
    const struct target *target = checked->target;
    struct checked_target follower = *checked;
    bool sound = true;

    for (size_t i = 0; i < target->follower_count; i++) {
        const struct target *first = target->store->targets;
        const char *column = target->followers[i]->pointer->column;

        follower.target = target->followers[i];
        if (!column || schema_column(checked->schema, checked->table, column))
            continue;
        while (!target_follows(follower.target, first))
            first++;
        if (first == target)
            find_column(&follower, checked->table, column);
        sound = false;
    }
    return sound;
}

static bool is_first_of_its_column(const struct target *target)
{
    for (size_t i = 0; i < target->index; i++) {
        const struct target *other = &target->store->targets[i];

        if (target_shares_table(other, target) && text_equal(other->column, target->column))
            return false;
    }
    return true;
}

static void check_index(const struct checked_target *checked, const struct column *column)
{
    struct arena *arena = checked->checks->arena;
    const struct table *table = checked->table;
    SCOPED(buffer) remedy = {0};

    if (column->indexed || table->view || checked->target->path
        || !is_first_of_its_column(checked->target))
        return;
    buffer_puts(&remedy, "CREATE INDEX ");
    buffer_quote(&remedy, '"', arena_printf(arena, "%s_%s_idx", table->name, column->name));
    buffer_puts(&remedy, " ON ");
    if (!table->visible) {
        buffer_quote(&remedy, '"', table->schema);
        buffer_putc(&remedy, '.');
    }
    buffer_quote(&remedy, '"', table->name);
    buffer_puts(&remedy, " (");
    buffer_quote(&remedy, '"', column->name);
    buffer_puts(&remedy, ");");
    report(checked, SEVERITY_WARNING, "index", "no index, so each sweep reads the whole table",
           remedy.bytes);
}

bool checks_target_schema(struct checks *checks, const struct target *target,
                          const struct schema *schema)
{
    struct checked_target checked = {checks, target, schema, NULL};

    checked.table = find_table(&checked, target->schema, target->table);

    const struct column *column = find_columns(&checked, checked.table, target->columns);
    if (!column)
        return false;
    check_index(&checked, column);

    const bool updates_sound = check_updates(&checked);
    const bool pointers_sound = check_pointers(&checked);
    return check_other_names(&checked) && updates_sound && pointers_sound;
}

/* Such a delete is held whenever it reaches the row of another subject. */
static void check_reach(struct checks *checks, const struct table_targets *targets,
                        const struct table_target *target)
{
    const struct table_target *owner =
        target->table && table_target_deletes(target) ? decide_owner_column(targets, target) : NULL;

    if (owner)
        report(&(struct checked_target){.checks = checks, .target = target->target},
               SEVERITY_WARNING, "reaches_others",
               arena_printf(checks->arena,
                            "a subject is held if this reaches a row whose \"%s\" names another",
                            owner->target->column),
               remedy_others(&(struct remedy){targets, target, checks->arena}));
}

static const char *remedy_for_key(struct checks *checks, const struct table_targets *targets,
                                  const struct table *table, const struct foreign_key *key)
{
    struct remedy remedy = {targets, targets->items, checks->arena};

    while (!remedy.target->table || !table_target_deletes(remedy.target)
           || !schema_related(key->parent, remedy.target->table))
        remedy.target++;
    FOR_EACH_TARGET (target, targets)
        if (target->table == table && target->column && table_target_retains(target))
            return remedy_keep_referring(&remedy, key, target);
    return remedy_cover(&remedy, table, key);
}

/* No target of this store can stand for a table of every instance. */
static const char template_remedy[] =
    "A template cannot cover a foreign key into another store. Drop the key and follow the table "
    "with \"via\", make the key ON DELETE SET NULL, or keep the parent's rows.";

/* `named` has the places of a template's findings so far, which are given once. */
static void check_foreign_keys(struct checks *checks, const struct store_config *config,
                               const struct table_targets *targets, const struct table *table,
                               const char *template, struct set *named)
{
    struct table shown = *table;

    shown.schema = template ? template : table->schema;
    for (size_t i = 0; !table->derived && i < table->foreign_key_count; i++) {
        const struct foreign_key *key = &table->foreign_keys[i];
        const bool cascades = key->on_delete == REACTION_CASCADE;

        /* A key that lets go holds a subject only for retained rows, which there may never be. */
        if (schema_lets_go(targets->schema, table, key)
            || !decide_reference_holds(targets, table, key))
            continue;
        const char *place = coverage_label(config, &shown, key->columns[0], checks->arena);
        const size_t before = named->count;
        if (template && set_add(named, place, strlen(place)) < before)
            continue;
        checks_add(
            checks,
            (struct check_finding){
                SEVERITY_PROBLEM, "foreign_key", place,
                arena_printf(checks->arena,
                             "a delete from \"%s\" would %s this table, so a run holds the subject",
                             key->parent->name, cascades ? "cascade into" : "be refused by"),
                template ? template_remedy : remedy_for_key(checks, targets, table, key)});
    }
}

static void check_ignored(struct checks *checks, const struct store_config *config,
                          const struct schema *schema)
{
    for (size_t i = 0; i < config->ignored_count; i++) {
        const struct ignored *ignored = &config->ignored[i];
        const struct table *table = schema_table(schema, ignored->schema, ignored->table);
        bool of_truth = false;

        for (size_t k = 0; k < checks->catalog->kind_count; k++)
            of_truth |= checks_accepts_reuse(ignored, &checks->catalog->kinds[k]);
        if (!of_truth
            && (!table || (ignored->column && !schema_column(schema, table, ignored->column))))
            checks_add(
                checks,
                (struct check_finding){
                    SEVERITY_WARNING, "ignore",
                    arena_printf(checks->arena, "%s.ignore[%zu]", config->settings.place, i),
                    arena_printf(checks->arena, "there is no %s \"%s\"", table ? "column" : "table",
                                 table ? ignored->column : ignored->table),
                    "Correct or remove the entry."});
    }
}

static void check_ledger_apart(struct checks *checks, const struct store_config *config,
                               const struct schema *schema)
{
    const struct catalog *catalog = checks->catalog;

    /* The tables give it away when the two connect by different URLs. */
    if (catalog->ledger_driver == config->driver
        && (catalog_same_database(config->driver, &catalog->ledger, &config->settings)
            || (schema_table(schema, NULL, "cron_idempotency_claims")
                && schema_table(schema, NULL, "tombstones"))))
        checks_add(
            checks,
            (struct check_finding){
                SEVERITY_PROBLEM, "ledger", config->settings.place,
                "holds the ledger, so restoring it would lose the tombstones that \"replay\" needs",
                "Keep the ledger in a database of its own."});
}

void checks_store_schema(struct checks *checks, const struct store_config *config,
                         const struct schema *schema)
{
    const struct table_targets targets = {
        schema, ARENA_NEW(checks->arena, struct table_target, config->target_count),
        config->target_count};
    const struct values templates = coverage_templates(config, checks->arena);
    SCOPED(set) named = {0};

    for (size_t i = 0; i < targets.count; i++)
        targets.items[i] = table_target_find(schema, &config->targets[i], checks->arena);
    FOR_EACH_TARGET (target, &targets)
        check_reach(checks, &targets, target);
    for (size_t i = 0; i < schema->table_count; i++)
        check_foreign_keys(checks, config, &targets, &schema->tables[i],
                           coverage_template_for(templates, &schema->tables[i]), &named);
    check_ignored(checks, config, schema);
    check_ledger_apart(checks, config, schema);
}
