/* What a proposed key target does to its rows. A row that is the subject's own is deleted. A row
 * that only mentions them, or that other people's rows hang from, must not be. */
#include "core/discover/survey.h"

#include "core/discover/names.h"

static bool is_only_mentioned(const struct column_facts *facts)
{
    return facts->referent && name_is_mention(facts->referent);
}

static size_t count_owners(const struct table_facts *table)
{
    size_t owners = 0;

    for (size_t i = 0; i < table->table->column_count; i++)
        owners += table->columns[i].holds && !is_only_mentioned(&table->columns[i]);
    return owners;
}

/* Marks the tables that a row of this one cannot do without. */
static void mark_parents_shared(struct table_facts *table)
{
    for (size_t i = 0; i < table->table->column_count; i++) {
        const struct column_facts *facts = &table->columns[i];

        if (!facts->parent || facts->holds || facts->link == LINK_END_OF_NAME
            || facts->parent->table->shared
            || !(facts->column->not_null || facts->on_delete == REACTION_CASCADE))
            continue;
        facts->parent->table->shared = true;
        mark_parents_shared(facts->parent->table);
    }
}

static void add_to_note(const struct survey *survey, struct proposal *proposal, const char *clause)
{
    proposal->note = arena_printf(survey->arena, "%s; %s", proposal->note, clause);
}

static bool hand_to_ghost(const struct survey *survey, const struct column_facts *facts,
                          struct proposal *proposal)
{
    const bool usable = survey->ghost && proposal->kind->key_type == KEY_INTEGER
                        && !facts->column->unique && !facts->column->primary
                        && (facts->link != LINK_FOREIGN_KEY || survey->ghost_has_a_row);

    if (usable) {
        proposal->action = ACTION_ANONYMIZE;
        proposal->stand_in = proposal->stand_in ? proposal->stand_in : survey->ghost;
        add_to_note(
            survey, proposal,
            "the row stays and passes to the ghost user: add its personal columns to \"set\"");
    }
    return usable;
}

/* The row must stay. */
static void choose_update(const struct survey *survey, const struct column_facts *facts,
                          struct proposal *proposal)
{
    if (!facts->column->not_null && !facts->column->primary) {
        proposal->action = ACTION_UNLINK;
        add_to_note(survey, proposal, "the row is not the subject's own, so it stays");
    } else if (!hand_to_ghost(survey, facts, proposal)) {
        proposal->advice = ADVICE_DECIDE;
        add_to_note(survey, proposal,
                    "the row may not be the subject's own, and NOT NULL rules out \"unlink\"");
    }
}

static void choose_action(const struct survey *survey, struct proposal *proposal)
{
    struct column_facts *facts = facts_find(survey, &proposal->place);
    struct table_facts *table = facts->table;
    /* In a table such as issue_assignees, the mention is the whole row. */
    const bool only_mentions = is_only_mentioned(facts) && facts->on_delete != REACTION_CASCADE
                               && !facts->column->primary
                               && (!facts->column->not_null || count_owners(table) > 0
                                   || name_ends_with(facts->referent, "by"));

    if (!facts->accounts_of
        && (table->protected || only_mentions || facts->on_delete == REACTION_SET_NULL))
        choose_update(survey, facts, proposal);
    else if (!(proposal->stand_in || table->shared) || !hand_to_ghost(survey, facts, proposal))
        table->loses_rows = table->owned = true;
}

void actions_choose(struct survey *survey)
{
    for (size_t i = 0; i < survey->schema->table_count; i++)
        if (count_owners(&survey->tables[i]) > 0)
            mark_parents_shared(&survey->tables[i]);
    for (size_t i = 0; i < survey->proposals.count; i++)
        if (survey->proposals.items[i].advice == ADVICE_TARGET)
            choose_action(survey, &survey->proposals.items[i]);
}
