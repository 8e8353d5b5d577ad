/* What the schema and the catalog say about each table and column, before any value is read. */
#include "core/discover/survey.h"

#include "base/text.h"
#include "core/discover/names.h"
#include "core/ports/pointer.h"

#include <string.h>

enum { SHORTEST_ABBREVIATION = 4 };

static struct table_facts *facts_of(const struct survey *survey, const struct table *table)
{
    return table ? &survey->tables[table - survey->schema->tables] : NULL;
}

static struct column_facts *find_column(const struct survey *survey, const struct table *table,
                                        const char *name)
{
    const struct column *column = table && name ? schema_column(survey->schema, table, name) : NULL;

    return column ? &facts_of(survey, table)->columns[column - table->columns] : NULL;
}

bool facts_is_text(const struct column_facts *facts)
{
    return facts->column->holds == COLUMN_TEXT
           || (facts->column->holds == COLUMN_ANY && !*facts->column->type);
}

struct column_name facts_name(const struct column_facts *facts)
{
    return (struct column_name){facts->table->written_schema, facts->table->written_name,
                                facts->column->name};
}

struct column_facts *facts_find(const struct survey *survey, const struct column_name *name)
{
    return find_column(survey, schema_table(survey->schema, name->schema, name->table),
                       name->column);
}

bool facts_name_kind(const struct survey *survey, const char *words,
                     const struct subject_kind *kind)
{
    return text_equal(words, survey->kind_words[kind->number].kind)
           || text_equal(words, survey->kind_words[kind->number].table);
}

bool facts_name_person(const struct survey *survey, const char *words,
                       const struct subject_kind *kind)
{
    bool any = false;

    if (facts_name_kind(survey, words, kind)
        || name_ends_with(words, survey->kind_words[kind->number].kind))
        return true;
    /* Words such as "author" mean the kind that is a person, or any if no kind's name tells. */
    for (size_t i = 0; i < survey->config->catalog->kind_count; i++)
        any = any || name_is_person(survey->kind_words[i].kind);
    return name_is_person(words) && (!any || name_is_person(survey->kind_words[kind->number].kind));
}

bool facts_refers_to(const struct table_facts *table, const char *words)
{
    for (size_t i = 0; i < table->table->column_count; i++)
        if (&table->columns[i] != table->id && text_equal(table->columns[i].referent, words))
            return true;
    return false;
}

struct table_facts *facts_table_named(const struct survey *survey, const char *words)
{
    struct table_facts *exact = NULL;
    struct table_facts *longer = NULL;
    size_t longer_count = 0;

    for (size_t i = 0; i < survey->schema->table_count; i++) {
        struct table_facts *table = &survey->tables[i];

        if (table->skipped || !table->id || !text_starts(table->singular, words))
            continue;
        if (text_equal(table->singular, words) && (!exact || table->table->visible))
            exact = table;
        /* As repo_id does for repository. */
        if (strlen(words) >= SHORTEST_ABBREVIATION && !name_is_person(words)
            && !strchr(table->singular + strlen(words), '_')) {
            longer = table;
            longer_count++;
        }
    }
    return exact || longer_count != 1 ? exact : longer;
}

static const struct column *find_discriminator(const struct column_facts *facts)
{
    const struct table *table = facts->table->table;
    const size_t size = strlen(facts->referent);

    for (size_t i = 0; i < table->column_count; i++) {
        const char *words = facts->table->columns[i].words;

        if (text_starts(words, facts->referent)
            && (text_equal(words + size, "_type") || text_equal(words + size, "_kind")))
            return &table->columns[i];
    }
    return NULL;
}

static void describe_table(struct survey *survey, const struct table *table,
                           struct values templates)
{
    struct table_facts *facts = facts_of(survey, table);
    size_t key_columns = 0;

    facts->table = table;
    facts->written_schema = table->visible ? NULL : table->schema;
    facts->written_name = table->name;
    facts->singular = name_singular(table->name, survey->arena);
    facts->skipped = table->view || table->derived || (survey->config->instance && !table->visible)
                     || coverage_template_for(templates, table);
    facts->columns = ARENA_NEW(survey->arena, struct column_facts, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];

        facts->columns[i] = (struct column_facts){
            .column = column,
            .table = facts,
            .words = name_words(column->name, survey->arena),
            .referent = name_referent(column->name, survey->arena),
            .listed = facts->skipped,
        };
        facts->columns[i].bare = !facts->columns[i].referent
                                 && (name_is_person(facts->columns[i].words)
                                     || name_ends_with(facts->columns[i].words, "by"));
        if (column->primary)
            facts->id = key_columns++ ? NULL : &facts->columns[i];
    }
}

static void link_foreign_keys(const struct survey *survey, const struct table *table)
{
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        const struct foreign_key *key = &table->foreign_keys[i];

        for (size_t j = 0; j < key->column_count; j++) {
            struct column_facts *child = find_column(survey, table, key->columns[j]);
            struct column_facts *parent = find_column(survey, key->parent, key->parent_columns[j]);

            if (!child || !parent || child->link == LINK_FOREIGN_KEY)
                continue;
            parent->has_children = parent->table->has_children = true;
            child->parent = parent;
            child->on_delete = key->on_delete;
            child->link =
                key->column_count == 1 || parent->column->unique ? LINK_FOREIGN_KEY : LINK_PART;
        }
    }
}

static void link_by_name(const struct survey *survey, struct column_facts *facts)
{
    const char *words = facts->referent;
    const bool to_parent = text_equal(words, "parent") || text_starts(words, "parent_");
    struct table_facts *parent =
        text_equal(words, "parent")
            ? facts->table
            : facts_table_named(survey, to_parent ? words + strlen("parent_") : words);

    /* In wp_postmeta, post_id means wp_posts. */
    struct table_facts *sibling = rivals_sibling(survey, facts->table, words);
    parent = sibling ? sibling : parent;
    facts->link = LINK_NAME;
    /* In a table `account`, account_id is its own id, or its id in another system. */
    if (parent == facts->table && !to_parent)
        return;
    while (!parent && !name_is_person(facts->referent) && (words = strchr(words, '_'))) {
        parent = facts_table_named(survey, ++words);
        facts->link = LINK_END_OF_NAME;
    }
    facts->parent = parent && parent->id != facts ? parent->id : NULL;
    if (facts->parent)
        facts->parent->table->has_children = true;
    else
        facts->link = LINK_NONE;
}

/* A table that is named after the role, or whose own key has this very name. */
static const struct table_facts *find_rival(const struct survey *survey,
                                            const struct column_facts *facts)
{
    const char *role = strrchr(facts->referent, '_');
    const struct table_facts *rival = role ? facts_table_named(survey, role + 1) : NULL;

    for (size_t i = 0; !rival && i < survey->schema->table_count; i++) {
        const struct column_facts *id = survey->tables[i].id;

        if (id && !survey->tables[i].skipped && !survey->tables[i].table->foreign_key_count
            && text_equal(id->words, facts->words))
            rival = &survey->tables[i];
    }
    return rival == facts->table ? NULL : rival;
}

static void link_table(const struct survey *survey, struct table_facts *table)
{
    link_foreign_keys(survey, table->table);
    for (size_t i = 0; i < table->table->column_count; i++) {
        struct column_facts *facts = &table->columns[i];

        if (facts->link != LINK_NONE || !facts->referent)
            continue;
        facts->discriminator = find_discriminator(facts);
        if (!facts->discriminator)
            link_by_name(survey, facts);
        if (facts->link == LINK_NONE && name_is_person(facts->referent))
            facts->rival = find_rival(survey, facts);
    }
}

static void note_followers(const struct target *target, struct table_facts *table)
{
    for (size_t i = 0; i < target->follower_count; i++)
        for (size_t j = 0; j < table->table->column_count; j++)
            table->columns[j].followed |=
                pointer_reads(target->followers[i]->pointer, table->columns[j].column->name);
}

static void note_target(struct survey *survey, const struct target *target)
{
    const struct table *table = schema_table(survey->schema, target->schema, target->table);
    struct column_facts *facts = NULL;

    /* Of several columns the first may be a tenant's key, which needs a target of its own. */
    for (size_t i = 0; i < target->column_count; i++) {
        facts = find_column(survey, table, target->columns[i]);
        if (!facts)
            return;
        facts->listed |= target->column_count == 1 || facts->link != LINK_FOREIGN_KEY;
    }
    if (!facts)
        return;
    facts->listed_whole |= !target->path;
    if (target->path)
        *ARENA_PUSH(survey->arena, facts->paths.items, facts->paths.count) =
            value_text(json_string(target->settings.json, "path"));
    facts->table->written_schema = target->schema;
    facts->table->written_name = target->table;
    note_followers(target, facts->table);
    if (target->action == ACTION_DELETE
        || (!facts->table->home
            && (target->action == ACTION_LOOKUP || target->action == ACTION_SCRUB)))
        facts->table->home = target->store;
    facts->table->looked_up |= target->action == ACTION_LOOKUP;
    facts->table->protected |= !target_changes(target);
    facts->table->loses_rows |= target->action == ACTION_DELETE;
    for (size_t i = 0; i < target->assignment_count; i++) {
        struct column_facts *assigned = find_column(survey, table, target->assignments[i].column);

        if (assigned)
            assigned->assigned = true;
    }
    if (target_has_keys(target)) {
        facts->table->keeps_rows |=
            target->action != ACTION_DELETE && target_changes(target) && !target_has_list(target);
        facts->table->scrubbed |= facts->column->unique && target->action != ACTION_UNLINK;
        facts->table->owned |= target->action == ACTION_DELETE;
        facts->holds = target->path || target->pattern || (target->where && facts->discriminator)
                           ? NULL
                           : target->kind;
        return;
    }

    const struct table *parent =
        target->via_table ? schema_table(survey->schema, target->via_schema, target->via_table)
                          : NULL;
    if (parent)
        *ARENA_PUSH(survey->arena, facts->table->followed, facts->table->followed_count) =
            facts_of(survey, parent);
}

static void note_ignored(const struct survey *survey, const struct ignored *ignored)
{
    const struct table *table = schema_table(survey->schema, ignored->schema, ignored->table);
    struct column_facts *only = find_column(survey, table, ignored->column);

    if (only)
        only->listed = only->listed_whole = true;
    for (size_t i = 0; table && !ignored->column && i < table->column_count; i++) {
        struct column_facts *facts = &facts_of(survey, table)->columns[i];

        facts->listed = facts->listed_whole = true;
    }
}

/* The table of a kind's accounts is no target, and what refers to it holds keys. */
static void note_accounts(struct survey *survey, const struct subject_kind *kind)
{
    const struct store_config *config = survey->config;
    const bool here = config->driver == kind->driver
                      && catalog_same_database(config->driver, &config->settings, &kind->truth);
    const char *name = settings_text(&kind->truth, "table");
    const struct table *named =
        here && name
            ? schema_truth_table(survey->schema, settings_text(&kind->truth, "schema"), name)
            : NULL;
    struct column_facts *key = find_column(survey, named, settings_text(&kind->truth, "column"));

    if (key) {
        key->holds = kind;
        key->is_truth = key->listed = key->table->protected = true;
        key->table->truth_of = kind;
    }
    /* A profile's key refers to the login, which may exist before it. */
    if (key && key->link == LINK_FOREIGN_KEY) {
        key->parent->listed = key->parent->table->protected = true;
    }
    for (size_t i = 0; (!key || named->view || config->instance) && i < survey->schema->table_count;
         i++) {
        struct table_facts *table = &survey->tables[i];

        if (table->skipped || !table->id || !facts_name_kind(survey, table->singular, kind))
            continue;
        /* Reached through a gateway or by another URL, this very table may be the truth. */
        table->id->accounts_of = kind;
        table->protected = true;
        table->behind_truth = !config->instance && (here || !kind->driver->open_store);
        if (config->instance && table->table != named) {
            survey->own_accounts = table;
        } else if (here) {
            table->id->listed = true;
            table->id->holds = kind;
        }
    }
}

static void name_kinds(struct survey *survey)
{
    const struct catalog *catalog = survey->config->catalog;

    survey->kind_words = ARENA_NEW(survey->arena, struct kind_words, catalog->kind_count);
    for (size_t i = 0; i < catalog->kind_count; i++) {
        const char *table = settings_text(&catalog->kinds[i].truth, "table");

        survey->kind_words[i].kind = name_singular(catalog->kinds[i].name, survey->arena);
        survey->kind_words[i].table =
            table ? name_subject_of(table, survey->arena) : survey->kind_words[i].kind;
    }
}

/* What another store of the same database lists is no gap. */
static void note_store(struct survey *survey, const struct store_config *store)
{
    if (!coverage_shares_tables(survey->config, store))
        return;
    for (size_t i = 0; i < store->target_count; i++)
        note_target(survey, &store->targets[i]);
    for (size_t i = 0; i < store->ignored_count; i++)
        note_ignored(survey, &store->ignored[i]);
}

void facts_gather(struct survey *survey)
{
    const struct schema *schema = survey->schema;
    const struct store_config *config = survey->config;
    const struct values templates = coverage_templates(config, survey->arena);

    name_kinds(survey);
    survey->tables = ARENA_NEW(survey->arena, struct table_facts, schema->table_count);
    for (size_t i = 0; i < schema->table_count; i++)
        describe_table(survey, &schema->tables[i], templates);
    for (size_t i = 0; i < schema->table_count; i++)
        if (!survey->tables[i].skipped)
            link_table(survey, &survey->tables[i]);
    for (size_t i = 0; i < config->catalog->store_count; i++)
        note_store(survey, &config->catalog->stores[i]);
    for (size_t i = 0; i < config->catalog->kind_count; i++)
        note_accounts(survey, &config->catalog->kinds[i]);
}
