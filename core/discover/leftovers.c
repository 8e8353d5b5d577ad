/* What a night would leave of a person although every key is in the catalog. */
#include "core/discover/survey.h"

#include "base/text.h"
#include "core/discover/names.h"

#include <stdlib.h>
#include <string.h>

static const char *quoted(const struct survey *survey, const char *name)
{
    struct buffer text = {0};

    buffer_quote(&text, '"', name);
    return buffer_finish(&text, survey->arena);
}

static bool is_json(const struct column_facts *facts)
{
    return strstr(facts->column->type, "json") || strstr(facts->column->type, "JSON");
}

static bool is_open(const struct column_facts *facts)
{
    return !facts->listed && !facts->assigned && !facts->column->primary
           && !facts->column->generated;
}

static bool is_personal(const struct column_facts *facts)
{
    return facts->has_addresses
           || (!facts->parent && name_is_personal(facts->words)
               && (facts_is_text(facts) || is_json(facts)
                   || text_equal(facts->column->type, "inet")));
}

static struct proposal *leave(struct survey *survey, struct column_facts *facts, const char *check,
                              const char *note, const char *remedy)
{
    struct proposal *proposal = survey_propose(survey, facts, ADVICE_LEFTOVER, "%s", note);

    proposal->check = check;
    proposal->remedy = remedy;
    return proposal;
}

static const char *list_words(struct values words, bool (*fits)(const char *), struct arena *arena)
{
    const char *list = "";

    for (size_t i = 0; i < words.count; i++) {
        const char *word = value_as_text(words.items[i]);

        if (word && !strpbrk(word, "' _-\\") && fits(name_words(word, arena)))
            list = arena_printf(arena, "%s%s'%s'", list, *list ? ", " : "", word);
    }
    return list;
}

/* The condition of being alive that the column suggests, or NULL. */
static bool read_mark(struct survey *survey, struct column_facts *facts, const char **alive,
                      struct error *err)
{
    SCOPED(arena) scratch = {0};
    const char *name = quoted(survey, facts->column->name);
    const char *type = name_words(facts->column->type, &scratch);
    const bool flag = strstr(type, "bool") != NULL;
    const bool number = facts->column->holds == COLUMN_INTEGER;
    struct values words = {0};

    if ((name_is_deletion(facts->words) || name_is_dormancy(facts->words))
        && !strstr(facts->words, "_by") && !facts->referent
        && !name_ends_with(facts->words, "reason"))
        *alive = arena_printf(survey->arena,
                              flag     ? "%s IS NOT TRUE"
                              : number ? "coalesce(%s, 0) = 0"
                                       : "%s IS NULL",
                              name);
    else if (name_ends_with(facts->words, "active") && (flag || number)
             && !strstr(facts->words, "last"))
        *alive =
            arena_printf(survey->arena, flag ? "%s IS NOT FALSE" : "coalesce(%s, 1) <> 0", name);
    else if ((name_ends_with(facts->words, "status") || name_ends_with(facts->words, "state"))
             && !survey_sample(survey, facts->table, facts->column, &scratch, &words, err))
        return false;
    const char *marks = list_words(words, name_is_deletion, &scratch);
    if (!*marks)
        marks = list_words(words, name_is_dormancy, &scratch);
    if (*marks)
        *alive =
            arena_printf(survey->arena, "coalesce(CAST(%s AS text), '') NOT IN (%s)", name, marks);
    return true;
}

static bool find_marks(struct survey *survey, struct table_facts *table, struct error *err)
{
    const char *where = json_string(table->truth_of->truth.json, "where");

    for (struct column_facts *facts = table->columns;
         facts < table->columns + table->table->column_count; facts++) {
        const char *alive = NULL;

        if (facts->listed || (where && strstr(name_words(where, survey->arena), facts->words)))
            continue;
        if (!read_mark(survey, facts, &alive, err))
            return false;
        if (!alive)
            continue;
        cJSON *setting = cJSON_CreateObject();
        json_add_string(setting, "where",
                        where ? arena_printf(survey->arena, "(%s) AND %s", where, alive) : alive);
        leave(survey, facts, "deletion_mark",
              "may mark an account as deleted, but the truth counts such accounts as alive",
              arena_printf(survey->arena,
                           "If it does, and not just as suspended, give init this condition with "
                           "--where, or put it into %s: %s",
                           table->truth_of->truth.place, json_text(survey->arena, setting)));
        cJSON_Delete(setting);
    }
    return true;
}

/* PostgreSQL, the engine with schemas, holds a column to its declared length. */
static const char *placeholder(const struct survey *survey, const struct column_facts *key,
                               const struct column_facts *facts)
{
    enum { LONGEST_UUID = 36, LONGEST_INTEGER = 19, DECIMAL = 10 };
    const char *ending = name_is_address(facts->words) ? "@example.invalid" : "";
    const char *id = quoted(survey, key->column->name);
    const char *declared = facts->table->table->schema ? strchr(facts->column->type, '(') : NULL;
    const long room = declared ? strtol(declared + 1, NULL, DECIMAL) - (long)strlen(ending) : 0;
    const long needed = (long)strlen("gone-")
                        + (key->column->holds == COLUMN_INTEGER ? LONGEST_INTEGER : LONGEST_UUID);

    return arena_printf(
        survey->arena, "%s%s",
        room > 0 && room < needed
            ? arena_printf(survey->arena, "substr(md5(CAST(%s AS text)), 1, %ld)", id, room)
            : arena_printf(survey->arena, "'gone-' || %s", id),
        *ending ? arena_printf(survey->arena, " || '%s'", ending) : "");
}

/* A placeholder keeps a NOT NULL or unique column valid. No password has "!" as its hash. */
static bool scrubbed_value(const struct survey *survey, const struct column_facts *key,
                           const struct column_facts *facts, struct assignment *assignment)
{
    *assignment = (struct assignment){.column = facts->column->name};
    if (is_json(facts) && facts->column->not_null)
        assignment->value = value_text("{}");
    else if (facts->column->not_null && facts_is_text(facts) && name_is_password(facts->words))
        assignment->value = value_text("!");
    else if (facts->column->not_null && facts_is_text(facts))
        assignment->expression = placeholder(survey, key, facts);
    return !facts->column->not_null || facts_is_text(facts) || is_json(facts);
}

/* No list of words knows all that is personal, so the reader is shown the rest. */
static const char *name_unscrubbed(const struct survey *survey, const struct table_facts *table)
{
    struct buffer names = {0};

    for (const struct column_facts *facts = table->columns;
         facts < table->columns + table->table->column_count; facts++)
        if (is_open(facts) && !facts->parent && !facts->holds && !name_is_quantity(facts->words))
            buffer_join(&names, ", ", facts->column->name);
    const char *list = buffer_finish(&names, survey->arena);
    return *list ? arena_printf(survey->arena, "; add to \"set\" what is personal among %s", list)
                 : "";
}

static void propose_scrub(struct survey *survey, struct table_facts *table)
{
    struct column_facts *key =
        &table->columns[schema_column(survey->schema, table->table,
                                      json_string(table->truth_of->truth.json, "column"))
                        - table->table->columns];
    struct proposal scrub = {0};

    for (struct column_facts *facts = table->columns;
         facts < table->columns + table->table->column_count; facts++) {
        struct assignment assignment;

        if (!is_open(facts) || facts->has_children
            || !(is_personal(facts)
                 || (name_is_password(facts->words) && facts_is_text(facts)
                     && !name_is_quantity(facts->words) && !name_ends_with(facts->words, "token")))
            || !scrubbed_value(survey, key, facts, &assignment))
            continue;
        survey_assign(survey, &scrub, assignment);
        facts->assigned = true;
    }
    if (!scrub.assignment_count)
        return;
    struct proposal *proposal =
        survey_propose(survey, key, ADVICE_TARGET,
                       "a deleted account's own row stays, and with it %zu personal column%s%s",
                       scrub.assignment_count, text_plural((long long)scrub.assignment_count),
                       name_unscrubbed(survey, table));
    proposal->gap = false;
    proposal->kind = table->truth_of;
    proposal->action = ACTION_SCRUB;
    proposal->assignments = scrub.assignments;
    proposal->assignment_count = scrub.assignment_count;
    table->scrubbed = table->keeps_rows = true;
}

/* The address column of the accounts, if a deleted one's row is there to be followed. */
static const struct column_facts *followable_address(const struct survey *survey)
{
    for (const struct table_facts *table = survey->tables;
         table < survey->tables + survey->schema->table_count; table++)
        for (size_t i = 0; table->truth_of && table->scrubbed && !table->skipped
                           && i < table->table->column_count;
             i++)
            if (name_is_address(table->columns[i].words) && !strchr(table->columns[i].words, '_'))
                return &table->columns[i];
    return NULL;
}

static void find_address(struct survey *survey, struct column_facts *facts,
                         const struct column_facts *accounts)
{
    const struct table_facts *table = facts->table;
    const bool own = table->owned && !strstr(table->singular, "invit")
                     && (is_json(facts) || name_is_address(facts->words))
                     && !strstr(facts->words, "to_");

    if (own || table->looked_up
        || !(facts->has_addresses || (name_is_address(facts->words) && facts_is_text(facts))))
        return;
    if (!accounts || table->loses_rows || table->keeps_rows || table->has_children
        || table->protected || !facts_is_text(facts) || !name_is_address(facts->words)) {
        leave(survey, facts, "address",
              "may hold a deleted account's address, in a row that no key leads to",
              "The application must erase such rows while it still knows the address.");
        return;
    }
    struct proposal *proposal =
        survey_propose(survey, facts, ADVICE_TARGET, "holds addresses, as %s.%s does",
                       accounts->table->table->name, accounts->column->name);
    proposal->gap = false;
    proposal->parent = facts_name(accounts);
    proposal->parent_table = (size_t)(accounts->table - survey->tables);
    survey_ask(survey, proposal,
               "Is a row with a deleted account's address theirs to lose? A block list, for one, "
               "should keep it.");
}

static bool is_large_object(const struct column_facts *facts)
{
    return text_equal(facts->column->type, "oid") || text_equal(facts->column->type, "lo");
}

static bool points_outside(const struct column_facts *facts)
{
    return is_large_object(facts)
           || (facts_is_text(facts) && name_is_file(facts->words)
               && (facts->has_file_names || name_ends_with(facts->words, "key")
                   || name_ends_with(facts->words, "path") || strstr(facts->words, "file_name")));
}

static bool has_store_of_files(const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->store_count; i++)
        if (catalog->stores[i].driver->separator == '/')
            return true;
    return false;
}

/* Also where a scrub clears the column, which strands the file just as well. */
static bool find_pointers(struct survey *survey, struct table_facts *table, struct error *err)
{
    for (struct column_facts *facts = table->columns;
         facts < table->columns + table->table->column_count; facts++) {
        const bool faint = !points_outside(facts);

        if (facts->listed || facts->followed
            || (faint && !(facts->has_file_names && has_store_of_files(survey->config->catalog))))
            continue;
        struct source *source = ARENA_NEW(survey->arena, struct source, 1);
        *source = sources_describe(survey, facts, SOURCE_FILE);
        if (!is_large_object(facts)
            && !survey_sample(survey, table, facts->column, survey->arena, &source->sample, err))
            return false;
        struct proposal *proposal =
            leave(survey, facts, "pointer",
                  "may name a file or object, which stays when its row is erased",
                  "The application must delete it.");
        proposal->source = is_large_object(facts) ? NULL : source;
        proposal->faint = faint;
        facts->listed = !faint;
    }
    return true;
}

static void examine_table(struct survey *survey, struct table_facts *table,
                          const struct column_facts *accounts)
{
    const bool marked = table->truth_of && json_member(table->truth_of->truth.json, "where");
    const bool stays = !table->owned && (table->truth_of ? marked : table->keeps_rows);

    for (struct column_facts *facts = table->columns;
         facts < table->columns + table->table->column_count; facts++) {
        if (facts->listed || facts->assigned)
            continue;
        if (stays && !facts->column->generated
            && (table->truth_of || !name_ends_with(facts->words, "name")
                || strchr(facts->words, '_'))
            && is_personal(facts))
            leave(survey, facts, "stays", "may be personal, and stays in a row that is not deleted",
                  "Name it under \"set\" of that table's target, with the action \"anonymize\" or "
                  "\"scrub\". Rows that an earlier night unlinked must be cleaned by hand.");
        else if (!table->truth_of && !(table->id && table->id->accounts_of))
            find_address(survey, facts, accounts);
    }
}

bool leftovers_find(struct survey *survey, struct error *err)
{
    struct table_facts *const end = survey->tables + survey->schema->table_count;

    for (struct table_facts *table = survey->tables; table < end; table++) {
        if (!table->truth_of || table->skipped)
            continue;
        if (!find_marks(survey, table, err))
            return false;
        if (json_member(table->truth_of->truth.json, "where") && !table->scrubbed)
            propose_scrub(survey, table);
    }
    const struct column_facts *accounts = followable_address(survey);
    for (struct table_facts *table = survey->tables; table < end; table++) {
        if ((table->loses_rows || sources_staying_key(table)) && !find_pointers(survey, table, err))
            return false;
        examine_table(survey, table, accounts);
    }
    return true;
}
