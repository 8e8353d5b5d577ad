/* What a proposed key target does to its rows. A row that is the subject's own is deleted. A row
 * that only mentions them must not be, and one that may be shared raises a question. */
#include "core/discover/survey.h"

#include "base/text.h"
#include "core/discover/names.h"

#include <string.h>

#define FOR_EACH_COLUMN(item, facts)                           \
    for (const struct column_facts *(item) = (facts)->columns; \
         (item) < (facts)->columns + (facts)->table->column_count; (item)++)

static const char *role_of(const struct column_facts *facts)
{
    return facts->referent ? facts->referent : facts->words;
}

static bool is_only_mentioned(const struct column_facts *facts)
{
    return name_is_mention(role_of(facts)) || facts->on_delete == REACTION_SET_NULL;
}

static const struct column_facts *other_owner(const struct table_facts *table,
                                              const struct column_facts *facts)
{
    FOR_EACH_COLUMN(other, table)
    if (other != facts && other->holds && !is_only_mentioned(other))
        return other;
    return NULL;
}

/* Whether accounts refer to the same table, as they do to their tenant. */
static bool is_above_accounts(const struct survey *survey, const struct column_facts *parent)
{
    for (const struct table_facts *table = survey->tables;
         table < survey->tables + survey->schema->table_count; table++)
        for (size_t i = 0; table->truth_of && i < table->table->column_count; i++)
            if (table->columns[i].parent == parent && !table->columns[i].column->unique
                && !facts_refers_to(parent->table, table->singular))
                return true;
    return false;
}

static bool is_party(const struct survey *survey, const struct column_facts *id)
{
    return (name_is_party(id->table->singular) && !other_owner(id->table, NULL))
           || is_above_accounts(survey, id);
}

/* A column that names a second party which is no subject: a team, a tenant, a client. A cascade
 * from the account outweighs all but a team. */
static const struct column_facts *party_of(const struct survey *survey,
                                           const struct column_facts *key)
{
    const struct table_facts *table = key->table;

    FOR_EACH_COLUMN(other, table)
    {
        const struct column_facts *parent =
            other->parent && other->parent->table != table ? other->parent : NULL;

        if (!other->holds
            && (name_is_team(other->referent ? other->referent : "")
                || text_equal(other->words, "tenant")
                || (parent
                    && (name_is_team(parent->table->singular)
                        || (key->on_delete != REACTION_CASCADE && is_party(survey, parent))))))
            return other;
    }
    return NULL;
}

static bool has_address(const struct table_facts *table)
{
    FOR_EACH_COLUMN(facts, table)
    if (name_is_address(facts->words))
        return true;
    return false;
}

bool actions_has_content(const struct table_facts *table)
{
    FOR_EACH_COLUMN(facts, table)
    {
        const bool text = facts->column->holds == COLUMN_TEXT || strstr(facts->column->type, "json")
                          || (facts->column->holds == COLUMN_ANY && !*facts->column->type);

        if (!facts->holds && !facts->parent
            && (name_is_money(facts->words) || (text && !name_is_bookkeeping(facts->words))))
            return true;
    }
    return false;
}

/* Marks the tables that a row of this one cannot do without. */
static void mark_parents_shared(struct table_facts *table)
{
    FOR_EACH_COLUMN(facts, table)
    {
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

static bool takes_stand_in(const struct column_facts *facts, const struct proposal *proposal)
{
    return !facts->column->unique && !facts->column->primary && !proposal->path
           && !proposal->pattern;
}

static bool hand_to_ghost(const struct survey *survey, const struct column_facts *facts,
                          struct proposal *proposal)
{
    const bool usable = survey->ghost && proposal->kind->key_type == KEY_INTEGER
                        && takes_stand_in(facts, proposal)
                        && (facts->link != LINK_FOREIGN_KEY || survey->ghost_has_a_row);

    if (!usable)
        return false;
    proposal->action = ACTION_ANONYMIZE;
    if (!proposal->assignment_count)
        survey_assign(
            survey, proposal,
            (struct assignment){facts->column->name, .value = value_integer(survey->ghost)});
    add_to_note(survey, proposal,
                "the row stays and passes to the ghost user: add its personal columns to \"set\"");
    return true;
}

static void choose_delete(struct table_facts *table, const struct proposal *proposal)
{
    table->tentative = (table->tentative || !table->loses_rows) && !proposal->gap;
    table->loses_rows = table->owned = true;
}

/* The row should stay, but its column cannot be NULL and there is no ghost user. */
static void ask_what_stays(const struct survey *survey, const struct column_facts *facts,
                           struct proposal *proposal)
{
    static const char *const nobody[] = {
        [KEY_UUID] = "00000000-0000-0000-0000-000000000000", [KEY_INTEGER] = NULL, [KEY_TEXT] = ""};
    const char *text = nobody[proposal->kind->key_type];

    survey_ask(survey, proposal,
               "The row may not be the subject's own, and NOT NULL rules out \"unlink\".");
    if (facts->link != LINK_FOREIGN_KEY && takes_stand_in(facts, proposal)) {
        proposal->action = ACTION_ANONYMIZE;
        survey_assign(survey, proposal,
                      (struct assignment){facts->column->name,
                                          .value = text ? value_text(text) : value_integer(-1)});
    } else if (facts->table->protected
               || (!other_owner(facts->table, facts) && !facts->table->shared)) {
        proposal->action = ACTION_RETAIN;
        proposal->reason = "the row is not the subject's own, and must name someone";
    } else {
        choose_delete(facts->table, proposal);
    }
}

static void choose_update(const struct survey *survey, const struct column_facts *facts,
                          struct proposal *proposal)
{
    if (proposal->can_unlink) {
        proposal->action = ACTION_UNLINK;
        proposal->assignment_count = 0;
        add_to_note(survey, proposal, "the row is not the subject's own, so it stays");
    } else if (!hand_to_ghost(survey, facts, proposal)) {
        ask_what_stays(survey, facts, proposal);
    }
}

/* Beside user_id, a follower's row is as much theirs, but a granter's or a sponsor's is not. */
static bool has_unknown_role(const struct survey *survey, const struct column_facts *facts,
                             const struct proposal *proposal)
{
    return !facts_name_person(survey, role_of(facts), proposal->kind);
}

/* Gives whether the row is likelier someone else's than the subject's. */
static bool ask_whether_shared(const struct survey *survey, const struct column_facts *facts,
                               struct proposal *proposal)
{
    const struct table_facts *table = facts->table;
    const struct column_facts *owner = other_owner(table, facts);
    const struct column_facts *team = party_of(survey, facts);
    const bool creator = name_is_creator(role_of(facts));
    const bool substance = actions_has_content(table);

    if (name_is_team(table->singular))
        survey_ask(survey, proposal, "A row of \"%s\" may be shared by many people.",
                   table->table->name);
    else if (owner && (substance || creator || has_unknown_role(survey, facts, proposal)))
        survey_ask(survey, proposal, "The row also names someone in \"%s\", and may be theirs too.",
                   owner->column->name);
    else if (team && (substance || creator || table->has_children))
        survey_ask(survey, proposal,
                   "The row also has \"%s\", and may be a team's or a second party's.",
                   team->column->name);
    else if (table->lists_people && !proposal->path)
        survey_ask(survey, proposal, "The row also has a list of people, and may be theirs too.");
    else if (name_is_party(table->singular) && !name_ends_with(table->singular, "account")
             && has_address(table) && !facts->column->unique)
        survey_ask(survey, proposal, "A row of \"%s\" may be another person than the subject.",
                   table->table->name);
    else if (creator || (is_only_mentioned(facts) && substance))
        survey_ask(survey, proposal,
                   "It says who created or handled the row, which need not be whose it is.");
    else if (proposal->path || proposal->pattern)
        survey_ask(survey, proposal, "A key inside a value may only be a mention.");
    return name_is_team(table->singular) || (creator && (owner || team || table->shared));
}

static bool only_mentions(const struct column_facts *facts, const struct proposal *proposal)
{
    const struct table_facts *table = facts->table;

    if (proposal->path || proposal->pattern)
        return (proposal->path && strchr(proposal->path, '*')) || other_owner(table, facts)
               || table->owned;
    /* In a table such as issue_assignees, the mention is the whole row. */
    return facts->on_delete == REACTION_SET_NULL
           || (is_only_mentioned(facts) && facts->on_delete != REACTION_CASCADE
               && !facts->column->primary
               && (!facts->column->not_null || other_owner(table, facts)
                   || name_ends_with(role_of(facts), "by")));
}

static void choose_action(const struct survey *survey, struct proposal *proposal)
{
    struct column_facts *facts = survey_facts(survey, proposal);
    struct table_facts *table = facts->table;

    if (!facts->accounts_of && (table->protected || only_mentions(facts, proposal))) {
        choose_update(survey, facts, proposal);
    } else if ((proposal->assignment_count || table->shared)
               && hand_to_ghost(survey, facts, proposal)) {
        table->keeps_rows = true;
    } else if (!facts->accounts_of && ask_whether_shared(survey, facts, proposal)
               && proposal->can_unlink && facts->on_delete != REACTION_CASCADE) {
        proposal->action = ACTION_UNLINK;
    } else {
        choose_delete(table, proposal);
    }
    table->keeps_rows |=
        proposal->action == ACTION_UNLINK && !name_is_mention(role_of(facts)) && !proposal->path;
    if (proposal->action != ACTION_ANONYMIZE)
        proposal->assignment_count = 0;
}

void actions_choose(struct survey *survey)
{
    for (size_t i = 0; i < survey->schema->table_count; i++)
        if (other_owner(&survey->tables[i], NULL))
            mark_parents_shared(&survey->tables[i]);
    for (size_t i = 0; i < survey->proposals.count; i++)
        if (survey->proposals.items[i].advice == ADVICE_TARGET)
            choose_action(survey, &survey->proposals.items[i]);
}
