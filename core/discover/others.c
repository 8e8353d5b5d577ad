/* A child may be someone else's row. One question on the target from which several such children
 * hang holds them all, so that an account's posts cost one answer and not one for each table. */
#include "core/discover/survey.h"

#include "base/bits.h"
#include "base/text.h"

#include <string.h>

enum { MOST_NAMED = 8 };

struct hanging_rows {
    struct survey *survey;
    struct bits *above; /* by proposal: the tables with whose rows it goes, at any remove */
    size_t *counts;     /* by table: how many children of others hang from it */
};

/* Whether the row has an owner, someone's address (guest_email) or a second parent that has an
 * owner, apart from this parent. */
static bool may_be_others(const struct survey *survey, const struct proposal *child)
{
    const struct table_facts *table = &survey->tables[child->table];
    const struct column_facts *own = survey_facts(survey, child);

    if (!child->parent.table || own->on_delete == REACTION_SET_NULL)
        return false;
    for (const struct column_facts *facts = table->columns;
         facts < table->columns + table->table->column_count; facts++)
        if (facts->holds || (facts->has_addresses && strchr(facts->words, '_'))
            || (facts != own && facts->parent && facts->link != LINK_PART
                && facts->link != LINK_END_OF_NAME && facts->parent->table != table
                && facts->parent->table->loses_rows && facts->on_delete != REACTION_SET_NULL))
            return true;
    return table->owned;
}

static void mark_above(const struct survey *survey, size_t table, struct bits *above)
{
    if (bits_has(above, table))
        return;
    bits_add(above, table);
    for (size_t i = 0; i < survey->tables[table].followed_count; i++)
        mark_above(survey, (size_t)(survey->tables[table].followed[i] - survey->tables), above);
}

/* It deletes, and hangs from no other table of this store. */
static bool is_root(const struct proposal *proposal)
{
    return proposal->advice == ADVICE_TARGET && (proposal->kind || proposal->source)
           && proposal->action == ACTION_DELETE;
}

/* What the catalog already lists cannot be given a question. */
static bool hangs_from_listed(const struct survey *survey, const struct bits *above)
{
    const struct store_config *config = survey->config;

    for (const struct target *target = config->targets;
         target < config->targets + config->target_count; target++) {
        const struct table *table =
            target->action == ACTION_DELETE
                ? schema_table(survey->schema, target->schema, target->table)
                : NULL;

        if (table && bits_has(above, (size_t)(table - survey->schema->tables)))
            return true;
    }
    return false;
}

static bool is_asked_above(const struct hanging_rows *hanging, const struct bits *above)
{
    const struct proposals *all = &hanging->survey->proposals;

    for (const struct proposal *root = all->items; root < all->items + all->count; root++)
        if (is_root(root) && bits_has(above, root->table) && !root->question
            && hanging->counts[root->table] < 2)
            return false;
    return !hangs_from_listed(hanging->survey, above);
}

static void ask_at_root(const struct hanging_rows *hanging, struct proposal *root)
{
    const struct survey *survey = hanging->survey;
    SCOPED(buffer) names = {0};
    SCOPED(bits) named = {0};
    size_t count = 0;

    for (size_t i = 0; i < survey->proposals.count; i++) {
        const struct proposal *child = &survey->proposals.items[i];

        if (!bits_has(&hanging->above[i], root->table) || bits_has(&named, child->table))
            continue;
        bits_add(&named, child->table);
        if (count++ < MOST_NAMED)
            buffer_join(&names, ", ", child->place.table);
    }
    if (count)
        survey_ask(survey, root,
                   "Other people's rows may hang from these, in %zu table%s (%s%s), and would go "
                   "or be unlinked with them: see \"others\" there.",
                   count, text_plural((long long)count), names.bytes,
                   count > MOST_NAMED ? ", ..." : "");
}

void others_ask(struct survey *survey)
{
    struct proposal *all = survey->proposals.items;
    const size_t count = survey->proposals.count;
    struct hanging_rows hanging = {survey, ARENA_NEW(survey->arena, struct bits, count),
                                   ARENA_NEW(survey->arena, size_t, survey->schema->table_count)};

    for (size_t i = 0; i < count; i++) {
        if (!may_be_others(survey, &all[i]))
            continue;
        all[i].includes_others = all[i].action == ACTION_DELETE;
        mark_above(survey, all[i].parent_table, &hanging.above[i]);
        for (size_t t = 0; t < survey->schema->table_count; t++)
            hanging.counts[t] += bits_has(&hanging.above[i], t);
    }
    for (size_t i = 0; i < count; i++)
        if (hanging.above[i].count && !is_asked_above(&hanging, &hanging.above[i]))
            survey_ask(
                survey, &all[i],
                "These rows may be other people's, and hang from rows of \"%s\" that get erased.",
                all[i].parent.table);
    for (size_t i = 0; i < count; i++)
        if (is_root(&all[i]) && (all[i].question || hanging.counts[all[i].table] > 1))
            ask_at_root(&hanging, &all[i]);
    for (size_t i = 0; i < count; i++)
        bits_free(&hanging.above[i]);
}
