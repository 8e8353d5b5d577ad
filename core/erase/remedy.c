#include "core/erase/remedy.h"

#include "base/text.h"
#include "core/erase/line.h"

#include <strings.h>

#define say(remedy, ...) arena_printf((remedy)->arena, __VA_ARGS__)

const char *remedy_accept(const struct target *target, struct arena *arena)
{
    return arena_printf(arena, "Correct the target, or accept it as it is. %s",
                        line_replace(target, line_set(line_of(target), "review", NULL), arena));
}

static bool is_clearable(const struct column *column)
{
    return column && !column->not_null && !column->primary;
}

static bool can_unlink(const struct table_target *target)
{
    bool any = target->target->path != NULL;

    for (size_t i = 0; i < target->target->column_count; i++)
        any |= is_clearable(target->columns[i]);
    return any;
}

static bool can_clear(const struct remedy *remedy, const struct table *table,
                      const struct foreign_key *key)
{
    bool any = false;

    for (size_t i = 0; i < key->column_count; i++)
        any |= is_clearable(schema_column(remedy->targets->schema, table, key->columns[i]));
    return any;
}

static cJSON *as_unlink(cJSON *line)
{
    return line_set(line_set(line_set(line, "set", NULL), "others", NULL), "action", "unlink");
}

static bool holds_accounts(const struct remedy *remedy, const struct table *table)
{
    const struct catalog *catalog = remedy->target->target->store->catalog;
    bool holds = false;

    for (size_t k = 0; k < catalog->kind_count; k++) {
        const char *name = json_string(catalog->kinds[k].truth.json, "table");

        holds |= name && strcasecmp(name, table->name) == 0;
    }
    return holds;
}

static bool has_owners(const struct remedy *remedy, const struct table *table)
{
    for (size_t i = 0; i < table->foreign_key_count; i++)
        if (table->foreign_keys[i].parent && holds_accounts(remedy, table->foreign_keys[i].parent)
            && table->foreign_keys[i].parent != remedy->target->table)
            return true;
    FOR_EACH_TARGET (target, remedy->targets)
        if (target->table == table && target_has_keys(target->target))
            return true;
    return false;
}

/* Whether the target's rows go with those of `table`, another one, at any remove. */
static bool descends_from(const struct remedy *remedy, const struct table *child,
                          const struct table *table, size_t steps)
{
    FOR_EACH_TARGET (target, remedy->targets)
        if (steps && target->table == child && target->via_table && target->via_table != child
            && table_target_destroys(target)
            && (target->via_table == table
                || descends_from(remedy, target->via_table, table, steps - 1)))
            return true;
    return false;
}

/* A new line must take the place of a target that has just the same rows. */
static const char *place_line(const struct remedy *remedy, const struct table *table,
                              const struct foreign_key *key, cJSON *line)
{
    FOR_EACH_TARGET (target, remedy->targets)
        if (target->table == table && target->via_table == remedy->target->table
            && !target->target->where && table_target_changes(target)
            && target->target->column_count == key->column_count
            && table_target_refers_by(remedy->targets->schema, target, key))
            return line_replace(target->target, line, remedy->arena);
    return line_add(line, remedy->arena);
}

static const char *clear_reference(const struct remedy *remedy, const struct table *table,
                                   const struct foreign_key *key, cJSON *line)
{
    struct buffer cleared = {0};

    for (size_t i = 0; i < key->column_count; i++)
        if (is_clearable(schema_column(remedy->targets->schema, table, key->columns[i])))
            buffer_join(&cleared, " and ", say(remedy, "\"%s\"", key->columns[i]));
    return say(remedy, "This keeps those rows, and sets their %s to NULL. %s",
               buffer_finish(&cleared, remedy->arena),
               place_line(remedy, table, key, as_unlink(line)));
}

/* The schema's own word, a cascade, says that others' rows go. Where it says nothing they stay. */
const char *remedy_cover(const struct remedy *remedy, const struct table *table,
                         const struct foreign_key *key)
{
    cJSON *line = line_following(remedy->targets, table, key, remedy->target->target);
    const bool owned = has_owners(remedy, table);
    const bool accounts = holds_accounts(remedy, table);
    const bool stays =
        accounts || (owned && key->on_delete != REACTION_CASCADE)
        || descends_from(remedy, remedy->target->table, table, remedy->targets->count);

    if (stays && can_clear(remedy, table, key))
        return clear_reference(remedy, table, key, line);
    if (accounts) {
        cJSON_Delete(line);
        return say(remedy, "Those rows are accounts, so what they refer to must stay. %s",
                   line_replace(remedy->target->target, as_unlink(line_of(remedy->target->target)),
                                remedy->arena));
    }
    return say(remedy, "This deletes those rows%s; with \"action\": \"unlink\" they would stay. %s",
               owned ? ", also other people's" : "",
               place_line(remedy, table, key, line_set(line, "others", owned ? "include" : NULL)));
}

static const char *is_retained(const struct remedy *remedy, const struct table_target *retaining)
{
    const char *where = retaining->target->where;

    return say(remedy, "%s IS NOT NULL%s",
               line_column(NULL, retaining->column->name, remedy->arena),
               where ? say(remedy, " AND (%s)", where) : "");
}

/* Rows that a target gives up are listed as retained, so that they are still counted. */
static const char *retain_instead(const struct remedy *remedy, const char *condition,
                                  const char *reason)
{
    const struct target *target = remedy->target->target;
    cJSON *kept =
        line_narrow(as_unlink(line_of(target)), say(remedy, "(%s)", condition), remedy->arena);
    cJSON *rest =
        line_narrow(line_of(target), say(remedy, "(%s) IS NOT TRUE", condition), remedy->arena);

    line_set(line_set(line_set(kept, "action", "retain"), "reason", reason), "dangling", NULL);
    return say(remedy, "%s %s", line_replace(target, rest, remedy->arena),
               line_add(kept, remedy->arena));
}

const char *remedy_keep_referring(const struct remedy *remedy, const struct foreign_key *key,
                                  const struct table_target *retaining)
{
    const struct table *table = retaining->table;
    const char *joined = "";

    if (can_clear(remedy, table, key)
        && !table_target_refers_by(remedy->targets->schema, retaining, key))
        return clear_reference(remedy, table, key,
                               line_following(remedy->targets, table, key, remedy->target->target));
    for (size_t i = 0; i < key->column_count; i++)
        joined =
            say(remedy, "%s%s = %s AND ", joined,
                line_column("retained", key->columns[i], remedy->arena),
                line_column(remedy->target->table->name, key->parent_columns[i], remedy->arena));
    const char *has_retained =
        say(remedy, "EXISTS (SELECT 1 FROM (SELECT * FROM %s WHERE %s) AS retained WHERE %s1 = 1)",
            line_table(table, remedy->arena), is_retained(remedy, retaining), joined);
    return say(remedy, "This also retains the rows that they refer to. %s",
               retain_instead(remedy, has_retained,
                              say(remedy, "retained rows of %s refer to them", table->name)));
}

const char *remedy_keep_retained(const struct remedy *remedy, const struct table_target *retaining)
{
    const struct target *target = remedy->target->target;
    const char *rest = say(remedy, "(%s) IS NOT TRUE", is_retained(remedy, retaining));

    if (table_target_destroys(remedy->target) && can_unlink(remedy->target)
        && !table_target_reads(remedy->target, retaining->column) && !retaining->target->where)
        return say(remedy, "This keeps the rows, and clears only this column. %s",
                   line_replace(target, as_unlink(line_of(target)), remedy->arena));
    if (table_target_reads(remedy->target, retaining->column))
        return say(
            remedy, "This leaves the retained rows out. %s",
            line_replace(target, line_narrow(line_of(target), rest, remedy->arena), remedy->arena));
    if (!table_target_destroys(remedy->target) || !can_unlink(remedy->target))
        return say(
            remedy, "This retains those rows for this column too. %s",
            retain_instead(remedy, is_retained(remedy, retaining), retaining->target->reason));
    cJSON *cleared =
        line_narrow(as_unlink(line_of(target)), say(remedy, "(%s)", is_retained(remedy, retaining)),
                    remedy->arena);
    return say(
        remedy, "This keeps the retained rows, and clears only this column there. %s %s",
        line_replace(target, line_narrow(line_of(target), rest, remedy->arena), remedy->arena),
        line_add(cleared, remedy->arena));
}

const char *remedy_others(const struct remedy *remedy)
{
    const struct target *target = remedy->target->target;

    if (target->action == ACTION_LOOKUP)
        return say(
            remedy, "This lets the children of those rows go all the same. %s",
            line_replace(target, line_set(line_of(target), "others", "include"), remedy->arena));
    if (holds_accounts(remedy, remedy->target->table))
        return say(remedy,
                   "Those rows are accounts. This keeps them, and clears their reference. %s",
                   line_replace(target, as_unlink(line_of(target)), remedy->arena));
    return say(
        remedy,
        "To keep those rows, give this target the action \"unlink\", or anonymize \"%s\" and "
        "drop it. This lets them go with their parent, as likes do. %s",
        target_parent_name(target),
        line_replace(target, line_set(line_of(target), "others", "include"), remedy->arena));
}

/* Children follow a target that anonymizes, and then no longer the other columns that unlink. */
const char *remedy_name_owner(const struct remedy *remedy)
{
    const struct table_target *owner = NULL;
    const char *lines = "";

    FOR_EACH_TARGET (target, remedy->targets)
        if (!owner && remedy->target->target->action == ACTION_UNLINK
            && target->table == remedy->target->table && target_has_keys(target->target)
            && target->target->action == ACTION_UNLINK && !target->target->path)
            owner = target;
    if (owner) {
        cJSON *line = line_set(line_of(owner->target), "action", "anonymize");

        cJSON_AddNullToObject(cJSON_AddObjectToObject(line, "set"), owner->target->column);
        return say(
            remedy,
            "Say who owns the rows of \"%s\": give that column's target the action \"delete\" "
            "or \"anonymize\". This is right only if \"%s\" is the owner. %s",
            owner->target->name, owner->target->column,
            line_replace(owner->target, line, remedy->arena));
    }
    FOR_EACH_TARGET (child, remedy->targets)
        if (table_target_destroys(child) && target_follows(child->target, remedy->target->target))
            lines = say(remedy, "%s %s", lines,
                        line_replace(child->target,
                                     line_set(line_set(as_unlink(line_of(child->target)), "action",
                                                       "retain"),
                                              "reason", "shared with other people"),
                                     remedy->arena));
    for (size_t i = 0; i < remedy->target->target->follower_count; i++)
        lines = say(remedy, "%s Remove %s.", lines,
                    remedy->target->target->followers[i]->settings.place);
    return say(remedy, "Those rows have no one owner. This lets their children stay.%s", lines);
}

const char *remedy_skip_shared(const struct remedy *remedy)
{
    const struct table_target *target = remedy->target;
    const char *joined = NULL;

    for (size_t i = 0; i < target->target->column_count; i++)
        joined = say(remedy, "%s%sCAST(%s AS text) = CAST(%s AS text)", i ? joined : "",
                     i ? " AND " : "",
                     line_column("sharing", target->via_columns[i]->name, remedy->arena),
                     line_column(target->table->name, target->columns[i]->name, remedy->arena));
    cJSON *line = line_narrow(line_of(target->target),
                              say(remedy, "(SELECT count(*) FROM %s AS sharing WHERE %s) < 2",
                                  line_table(target->via_table, remedy->arena), joined),
                              remedy->arena);
    return say(
        remedy,
        "Let \"via\" name a column that is unique, if there is one. This leaves the children "
        "of a shared value. %s",
        line_replace(target->target, line, remedy->arena));
}

const char *remedy_skip_misread(const struct remedy *remedy)
{
    const struct table_target *target = remedy->target;
    const struct pattern *pattern = target->target->pattern;
    const char *column = line_column(NULL, target->column->name, remedy->arena);
    struct buffer separator = {0};
    size_t count = 0;

    for (size_t i = 0; i < pattern->count; i++)
        count += pattern->symbols[i] == pattern->separator;
    buffer_quote(&separator, '\'', say(remedy, "%c", pattern->separator));
    cJSON *line = line_narrow(line_of(target->target),
                              say(remedy, "length(%s) - length(replace(%s, %s, '')) <= %zu", column,
                                  column, buffer_finish(&separator, remedy->arena), count),
                              remedy->arena);
    return say(
        remedy,
        "Erase those rows by hand. This would leave out every text with more separators than "
        "the pattern. %s",
        line_replace(target->target, line, remedy->arena));
}

/* Only a truth in the same database can be asked from SQL; any other heir is given up. */
static const char *living_heir(const struct remedy *remedy, const struct table_target *heir,
                               const char *expression)
{
    const struct settings *truth = &heir->target->kind->truth;
    const char *where = json_string(truth->json, "where");

    if (!catalog_holds_truth(heir->target->store, heir->target->kind) || heir->target->pattern
        || heir->target->path)
        return "NULL";
    return say(
        remedy,
        "(SELECT heir FROM (SELECT %s AS heir FROM %s WHERE %s) AS living WHERE heir = (%s))",
        line_column(NULL, json_string(truth->json, "column"), remedy->arena),
        line_column(json_string(truth->json, "schema"), json_string(truth->json, "table"),
                    remedy->arena),
        where ? where : "1 = 1", expression);
}

const char *remedy_heir(const struct remedy *remedy, const struct table_target *heir)
{
    static const char *const nobody[] = {[KEY_UUID] = "'00000000-0000-0000-0000-000000000000'",
                                         [KEY_INTEGER] = "'-1'",
                                         [KEY_TEXT] = "''"};
    const struct table_target *target = remedy->target;
    const bool clears = is_clearable(heir->column);
    cJSON *line = line_of(target->target);

    for (size_t i = 0; i < target->target->assignment_count; i++) {
        if (target->changes[i].column != heir->column)
            continue;
        const char *living = living_heir(remedy, heir, target->changes[i].expression);
        line_set(json_member(json_member(line, "set"), target->target->assignments[i].column),
                 "sql",
                 clears ? living
                        : say(remedy, "coalesce(%s, %s)", living,
                              heir->target->path ? "'{}'" : nobody[heir->target->kind->key_type]));
    }
    return say(
        remedy,
        "Hand the rows over, or let the expression choose someone alive. This gives them to %s. %s",
        clears ? "nobody" : "a placeholder, for which a foreign key needs an account",
        line_replace(target->target, line, remedy->arena));
}
