/* Finds the columns that hold another store's ids or addresses, and proposes `via.store` targets.
 * No foreign key vouches for one, so each has a question and none is a gap. */
#include "core/discover/survey.h"

#include "base/text.h"
#include "core/discover/names.h"

#include <string.h>

enum { FOLLOWER_VALUES = 200 };

/* One spelling for all those of a uuid. */
static struct span spelled(struct value value, struct buffer *scratch)
{
    struct key key;

    if (key_parse(KEY_UUID, value, &key, NULL) != KEY_VALID)
        return followed_bytes(value, scratch);
    buffer_truncate(scratch, 0);
    buffer_add(scratch, key_bytes(&key), key.size);
    return (struct span){scratch->bytes, scratch->size};
}

struct overlap coverage_overlap(struct values child, struct values parent)
{
    SCOPED(set) exact = {0};
    SCOPED(set) lowered = {0};
    SCOPED(buffer) scratch = {0};
    SCOPED(buffer) lower = {0};
    struct overlap overlap = {0};

    for (size_t i = 0; i < parent.count; i++) {
        const struct span value = spelled(parent.items[i], &scratch);

        set_add(&exact, value.bytes, value.size);
        followed_lower(value, &lower);
        if (memchr(value.bytes, '@', value.size))
            set_add(&lowered, lower.bytes, lower.size);
    }
    for (size_t i = 0; i < child.count; i++) {
        const struct span value = spelled(child.items[i], &scratch);
        const struct span folded = followed_lower(value, &lower);
        const bool capitals = memcmp(value.bytes, folded.bytes, value.size) != 0;

        if (!value.size)
            continue;
        overlap.sampled++;
        overlap.has_capitals |= capitals;
        if (set_find(&exact, value.bytes, value.size, NULL))
            overlap.exact++;
        else if (set_find(&lowered, folded.bytes, folded.size, NULL))
            (*(capitals ? &overlap.other_case : &overlap.lower_case))++;
    }
    return overlap;
}

static size_t matches(struct overlap overlap)
{
    return overlap.exact + overlap.lower_case + overlap.other_case;
}

/* The name must be the table's. A column that is named after a person is left to the keys. */
static bool is_named_after(const struct survey *survey, const struct column_facts *facts,
                           const struct source *source)
{
    const struct catalog *catalog = survey->config->catalog;

    if (facts->parent && facts->link == LINK_FOREIGN_KEY)
        return facts->parent->table->skipped && !facts->parent->holds
               && text_equal(facts->parent->table->table->name, source->name.table)
               && text_equal(facts->parent->column->name, source->name.column);
    if (facts->parent || facts->discriminator || !text_equal(facts->referent, source->singular)
        || text_equal(facts->table->singular, source->singular))
        return false;
    for (size_t i = 0; i < catalog->kind_count; i++)
        if (facts_name_person(survey, facts->referent, &catalog->kinds[i]))
            return false;
    return true;
}

static bool could_follow(const struct survey *survey, const struct column_facts *facts,
                         const struct source *source, enum source_role role)
{
    return source->role == role && (role == SOURCE_ADDRESS || is_named_after(survey, facts, source))
           && !coverage_shares_tables(survey->config, source->store);
}

/* A list may be mostly of strangers, but ids that mostly lead nowhere are another table's. */
static bool is_telling(const struct source *source, struct overlap overlap)
{
    return source->role == SOURCE_ADDRESS || !source->whole
           || 2 * matches(overlap) >= overlap.sampled;
}

static bool find_source(struct survey *survey, struct column_facts *facts, enum source_role role,
                        struct error *err)
{
    struct coverage *coverage = survey->coverage;
    SCOPED(arena) scratch = {0};
    struct values sample = {0};

    for (size_t i = 0; i < coverage->source_count; i++) {
        struct source *source = &coverage->sources[i];

        if (!could_follow(survey, facts, source, role))
            continue;
        if (!sample.count
            && !survey_read(survey, facts->table, facts->column, FOLLOWER_VALUES, &scratch, &sample,
                            err))
            return false;
        if (!sample.count && facts->link != LINK_FOREIGN_KEY)
            break;
        sources_sample(coverage, source);
        const struct overlap overlap = coverage_overlap(sample, source->sample);
        if ((role == SOURCE_ID && facts->link == LINK_FOREIGN_KEY)
            || (matches(overlap) > matches(facts->overlap) && is_telling(source, overlap))) {
            facts->source = source;
            facts->overlap = overlap;
        }
    }
    return true;
}

bool followers_find_ids(struct survey *survey, struct error *err)
{
    for (size_t i = 0; survey->store && i < survey->schema->table_count; i++)
        for (size_t j = 0; j < survey->schema->tables[i].column_count; j++) {
            struct column_facts *facts = &survey->tables[i].columns[j];

            if (!facts->listed && (facts->referent || facts->parent)
                && !find_source(survey, facts, SOURCE_ID, err))
                return false;
        }
    return true;
}

static struct proposal *propose_follower(struct survey *survey, struct column_facts *facts,
                                         enum action action)
{
    const struct source *source = facts->source;
    struct table_facts *table = facts->table;
    struct proposal *proposal = survey_propose(
        survey, facts, ADVICE_TARGET, "holds %s of %s.%s.%s; %zu of %zu sampled values are there",
        source->role == SOURCE_ID ? "ids" : "addresses", source->store_name, source->name.table,
        source->name.column, matches(facts->overlap), facts->overlap.sampled);

    proposal->gap = false;
    proposal->source = source;
    proposal->action = action;
    if (action == ACTION_DELETE) {
        table->tentative |= !table->loses_rows;
        table->loses_rows = true;
    }
    survey_ask(survey, proposal, "%zu of %zu sampled values are in %s.%s.%s%s.",
               matches(facts->overlap), facts->overlap.sampled, source->store_name,
               source->name.table, source->name.column,
               source->role == SOURCE_ID && facts->column->holds == COLUMN_INTEGER
                   ? ", which proves little for integers"
                   : "");
    if (source->needs_lookup)
        survey_ask(survey, proposal, "A lookup takes %s.%s for the key of \"%s\".",
                   source->name.table, source->key, source->kind->name);
    return proposal;
}

static void propose_id(struct survey *survey, struct column_facts *facts)
{
    const bool clearable = !facts->column->not_null && !facts->column->primary;
    const bool has_owner = children_have_owner(facts->table);
    const bool stays = facts->table->protected || (clearable && children_stand_alone(facts));

    if (stays && !clearable)
        return;
    struct proposal *proposal =
        propose_follower(survey, facts, stays ? ACTION_UNLINK : ACTION_DELETE);
    proposal->includes_others = has_owner && !stays;
    survey_ask(survey, proposal, "Are they ids of that table, which loses rows?%s",
               proposal->includes_others
                   ? " These rows may be other people's, and would go with their parent."
                   : "");
}

static void propose_address(struct survey *survey, struct column_facts *facts, bool lowered)
{
    struct proposal *proposal = propose_follower(survey, facts, ACTION_DELETE);
    struct buffer name = {0};

    buffer_quote(&name, '"', facts->source->name.column);
    proposal->expression = lowered ? arena_printf(survey->arena, "lower(%s)", name.bytes) : NULL;
    buffer_free(&name);
    survey_ask(survey, proposal,
               "Is a row with a deleted account's address theirs to lose? A block list, for one, "
               "should keep it.");
}

/* As within one database, an address decides only where no key does. */
static bool is_found_by_address(const struct table_facts *table)
{
    return !table->loses_rows && !table->keeps_rows && !table->protected
           && !children_have_owner(table);
}

static bool propose_addresses(struct survey *survey, struct table_facts *table, struct error *err)
{
    for (size_t i = 0; i < table->table->column_count; i++) {
        struct column_facts *facts = &table->columns[i];

        if (facts->listed || facts->parent || !facts->has_addresses || facts->source)
            continue;
        if (!find_source(survey, facts, SOURCE_ADDRESS, err))
            return false;
        if (facts->source && (!facts->overlap.lower_case || facts->overlap.has_capitals))
            propose_address(survey, facts, false);
        if (facts->source && facts->overlap.lower_case)
            propose_address(survey, facts, true);
    }
    return true;
}

bool followers_propose(struct survey *survey, struct error *err)
{
    struct table_facts *const end = survey->tables + survey->schema->table_count;
    size_t before = survey->proposals.count;

    for (struct table_facts *table = survey->tables; table < end; table++)
        for (size_t i = 0; i < table->table->column_count; i++)
            if (table->columns[i].source && !table->columns[i].listed)
                propose_id(survey, &table->columns[i]);
    for (struct table_facts *table = survey->tables; table < end; table++) {
        /* A child of a table that has just come to lose rows needs no address. */
        if (survey->proposals.count > before)
            children_propose(survey);
        before = survey->proposals.count;
        if (is_found_by_address(table) && !propose_addresses(survey, table, err))
            return false;
    }
    if (survey->proposals.count > before)
        children_propose(survey);
    return true;
}
