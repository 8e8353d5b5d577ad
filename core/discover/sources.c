/* The columns of a store that other stores could follow, and the parent target that each needs. */
#include "core/discover/survey.h"

#include "base/text.h"
#include "core/discover/names.h"

#include <string.h>

enum { SOURCE_VALUES = 10000, MOST_ADDRESS_SOURCES = 20 };

const struct column_facts *sources_staying_key(const struct table_facts *table)
{
    if (table->loses_rows || table->skipped)
        return NULL;
    if (!table->truth_of)
        return table->behind_truth && table->id->holds ? table->id : NULL;
    for (size_t i = 0; i < table->table->column_count; i++)
        if (table->columns[i].is_truth && json_member(table->truth_of->truth.json, "where"))
            return &table->columns[i];
    return NULL;
}

static bool overwrites(enum action action)
{
    return action == ACTION_SCRUB || action == ACTION_ANONYMIZE;
}

/* Beside a target that overwrites another column, such as `invited_by`, a lookup leaves no doubt
 * whose the value is. */
static void find_parent(const struct survey *survey, const struct column_facts *key,
                        struct source *source)
{
    const struct store_config *store = source->store;
    bool looked_up = false;
    bool proposed = false;
    bool others = false;

    for (const struct target *target = store->targets;
         target < store->targets + store->target_count; target++) {
        const struct column_facts *facts = facts_find(
            survey, &(struct column_name){target->schema, target->table, target->column});

        if (!facts || facts->table != key->table)
            continue;
        looked_up |= target->action == ACTION_LOOKUP;
        source->listed |= facts == key && overwrites(target->action);
        others |= facts != key && overwrites(target->action);
    }
    for (const struct proposal *item = survey->proposals.items;
         item < survey->proposals.items + survey->proposals.count; item++)
        if (item->advice == ADVICE_TARGET && item->table == source->table
            && overwrites(item->action))
            *(survey_facts(survey, item) == key ? &proposed : &others) = true;
    source->kind = key->holds;
    source->key = key->column->name;
    source->needs_lookup = !looked_up && (others || !(source->listed || proposed));
    source->listed = looked_up || (source->listed && !others);
}

struct source sources_describe(const struct survey *survey, const struct column_facts *facts,
                               enum source_role role)
{
    const struct table_facts *table = facts->table;
    const struct column_facts *key = sources_staying_key(table);
    const struct store_config *own = &survey->config->catalog->stores[survey->config->number];
    struct source source = {.role = role,
                            .store = table->home ? table->home : own,
                            .name = facts_name(facts),
                            .singular = table->singular,
                            .table = (size_t)(table - survey->tables),
                            .listed = !key && table->home};

    source.store_name = source.store->name;
    if (key)
        find_parent(survey, key, &source);
    return source;
}

/* Its address is the account's own, and not that of someone whom they know. */
static bool has_a_row_for_each_account(const struct table_facts *table)
{
    for (size_t i = 0; table->owned && i < table->table->column_count; i++)
        if (table->columns[i].holds
            && (table->columns[i].column->unique || table->id == &table->columns[i]))
            return true;
    return sources_staying_key(table) != NULL;
}

static bool is_own_address(const struct column_facts *facts)
{
    return name_is_address(facts->words) && facts_is_text(facts)
           && (!strchr(facts->words, '_') || text_equal(facts->words, "email_address")
               || text_equal(facts->words, "user_email")
               || text_equal(facts->words, "primary_email"));
}

static void add_source(struct survey *survey, const struct column_facts *facts,
                       enum source_role role)
{
    const struct source source = sources_describe(survey, facts, role);

    *ARENA_PUSH(survey->arena, survey->proposals.sources, survey->proposals.source_count) = source;
}

void sources_gather(struct survey *survey)
{
    for (const struct table_facts *table = survey->tables;
         table < survey->tables + survey->schema->table_count; table++) {
        if (table->skipped || (table->home && table->home->number != survey->config->number))
            continue;
        if (table->loses_rows && table->id)
            add_source(survey, table->id, SOURCE_ID);
        for (size_t i = 0; i < table->table->column_count; i++)
            if (is_own_address(&table->columns[i]) && has_a_row_for_each_account(table))
                add_source(survey, &table->columns[i], SOURCE_ADDRESS);
    }
}

static const char *keep(struct arena *arena, const char *text)
{
    return text ? arena_string(arena, text) : NULL;
}

void coverage_offer(struct coverage *coverage, const struct source *offered)
{
    struct arena *arena = &coverage->arena;

    if (offered->role == SOURCE_ADDRESS && coverage->address_count++ >= MOST_ADDRESS_SOURCES)
        return;
    struct source *source = ARENA_PUSH(arena, coverage->sources, coverage->source_count);
    *source = *offered;
    source->store_name = keep(arena, offered->store_name);
    source->name =
        (struct column_name){keep(arena, offered->name.schema), keep(arena, offered->name.table),
                             keep(arena, offered->name.column)};
    source->singular = keep(arena, offered->singular);
    source->key = keep(arena, offered->key);
}

/* Few sources are ever asked for, so the store is opened again for them. */
void sources_sample(struct coverage *coverage, struct source *source)
{
    struct sampler *parent = &coverage->parent;
    struct error ignored;

    if (source->sampled)
        return;
    source->sampled = true;
    if (!parent->store || parent->store->config->number != source->store->number) {
        sampler_close(parent);
        if (!sampler_open(parent, source->store, &ignored))
            return;
    }
    const struct table *table =
        schema_table(parent->schema, source->name.schema, source->name.table);
    const struct column *column =
        table ? schema_column(parent->schema, table, source->name.column) : NULL;
    if (!column
        || !sampler_read(parent, table, column, SOURCE_VALUES, &coverage->arena, &source->sample,
                         &ignored))
        source->sample = (struct values){0};
    source->whole = !parent->partial && source->sample.count < SOURCE_VALUES;
}

void coverage_free(struct coverage *coverage)
{
    sampler_close(&coverage->parent);
    arena_free(&coverage->arena);
}
