/* Finds the columns that hold ids of rows that get deleted, and proposes `via` targets for them. */
#include "core/discover/survey.h"

#include "core/discover/names.h"

static bool leads_to(struct table_facts *from, const struct table_facts *to, size_t visit)
{
    if (from == to)
        return true;
    if (from->visit == visit)
        return false;
    from->visit = visit;
    for (size_t i = 0; i < from->followed_count; i++)
        if (leads_to(from->followed[i], to, visit))
            return true;
    return false;
}

static bool closes_cycle(struct survey *survey, struct table_facts *child,
                         struct table_facts *parent)
{
    return child != parent && leads_to(parent, child, ++survey->visits);
}

bool children_have_owner(const struct table_facts *table)
{
    for (size_t i = 0; i < table->table->column_count; i++)
        if (table->columns[i].holds)
            return true;
    return false;
}

bool children_stand_alone(const struct column_facts *child)
{
    for (size_t i = 0; i < child->table->table->column_count; i++) {
        const struct column_facts *other = &child->table->columns[i];

        if (other != child && other->parent && other->column->not_null)
            return true;
    }
    return children_have_owner(child->table);
}

/* Whether the row is a mere mark, such as a like, on one of several possible parents. */
static bool is_one_of_targets(const struct column_facts *child)
{
    const struct table_facts *table = child->table;
    size_t parents = 0;

    for (const struct column_facts *facts = table->columns;
         facts < table->columns + table->table->column_count; facts++) {
        if (facts->parent && !facts->holds && facts->column->not_null)
            return false;
        parents += facts->parent && !facts->holds;
    }
    return parents > 1 && !table->has_children && !actions_has_content(table);
}

static bool goes_with_parent(const struct column_facts *facts)
{
    if (facts->table->protected || facts->on_delete == REACTION_SET_NULL
        || facts->on_delete == REACTION_SET_DEFAULT)
        return false;
    return facts->on_delete == REACTION_CASCADE || facts->column->not_null || facts->column->primary
           || !children_stand_alone(facts) || is_one_of_targets(facts);
}

static struct proposal *propose_via(struct survey *survey, struct column_facts *facts,
                                    const struct column_facts *parent, enum action action,
                                    const char *basis)
{
    struct table_facts *table = facts->table;
    struct proposal *proposal =
        survey_propose(survey, facts, ADVICE_TARGET, "%s %s.%s, which loses rows", basis,
                       parent->table->table->name, parent->column->name);

    proposal->parent = facts_name(parent);
    proposal->parent_table = (size_t)(parent->table - survey->tables);
    proposal->action = action;
    proposal->counts_dangling = !survey->plain_only;
    /* The engine, or the table's own key, already takes care of these rows. */
    proposal->gap = !table->owned && facts->on_delete != REACTION_SET_NULL
                    && !parent->table->tentative && facts->link != LINK_PART;
    if (action != ACTION_DELETE)
        return proposal;
    table->tentative = (table->tentative || !table->loses_rows) && !proposal->gap;
    table->loses_rows = true;
    *ARENA_PUSH(survey->arena, table->followed, table->followed_count) = parent->table;
    return proposal;
}

/* NULL if nothing is proposed that changes rows. */
static struct proposal *propose_child(struct survey *survey, struct column_facts *facts,
                                      bool clearable, bool goes)
{
    const char *parent = facts->parent->table->table->name;
    const char *basis = facts->link == LINK_NAME ? "named after" : "foreign key to";
    const bool cycle = closes_cycle(survey, facts->table, facts->parent->table);
    struct proposal *proposal = NULL;

    if (facts->link == LINK_END_OF_NAME) {
        survey_propose(survey, facts, ADVICE_DOUBT,
                       "only the end of its name suggests ids of %s, which loses rows", parent);
    } else if (goes && !cycle) {
        proposal = propose_via(survey, facts, facts->parent, ACTION_DELETE, basis);
    } else if (clearable && (!cycle || facts->table->loses_rows)) {
        proposal = propose_via(survey, facts, facts->parent, ACTION_UNLINK, basis);
        proposal->gap &= !cycle;
    } else if (cycle) {
        survey_propose(survey, facts, ADVICE_IGNORE,
                       "points back at %s, whose rows go with this table's", parent)
            ->gap = false;
    } else {
        survey_propose(survey, facts, ADVICE_DECIDE,
                       "%s %s, which loses rows, but this table's rows must stay", basis, parent)
            ->gap &= !facts->parent->table->tentative;
    }
    return proposal;
}

static bool is_clearable(const struct column *column)
{
    return !column->not_null && !column->primary;
}

static bool is_open_child(const struct column_facts *facts)
{
    return !facts->listed && facts->parent && facts->parent->table->loses_rows
           && facts->link != LINK_PART;
}

/* Its last column stands for it. A key that has a column which finds the parent alone needs none.
 */
static void propose_composite(struct survey *survey, struct table_facts *table,
                              const struct foreign_key *key)
{
    const struct table_facts *parent =
        key->parent ? &survey->tables[key->parent - survey->schema->tables] : NULL;
    struct column_facts *last = NULL;
    bool clearable = false;

    if (key->column_count < 2 || !parent || !parent->loses_rows || survey->plain_only
        || table->skipped)
        return;
    for (size_t i = 0; i < key->column_count; i++) {
        struct column_facts *facts =
            &table->columns[schema_column(survey->schema, table->table, key->columns[i])
                            - table->table->columns];

        if (facts->parent && facts->parent->table == parent
            && (facts->link != LINK_PART || (facts->holds && facts->parent->holds)))
            return;
        last = !facts->listed && facts->parent && facts->parent->table == parent ? facts : last;
        clearable |= is_clearable(facts->column);
    }
    struct proposal *proposal =
        last ? propose_child(survey, last, clearable,
                             !table->protected && key->on_delete != REACTION_SET_NULL
                                 && (key->on_delete == REACTION_CASCADE || !clearable
                                     || !children_have_owner(table)))
             : NULL;
    if (!proposal)
        return;
    proposal->key = key;
    proposal->can_unlink = clearable;
    for (size_t i = 0; i < table->table->column_count; i++)
        table->columns[i].listed |=
            table->columns[i].link == LINK_PART && table->columns[i].parent->table == parent;
}

/* Proposes a target for each value of the discriminator that names a table which loses rows. */
static void propose_polymorphic(struct survey *survey, struct column_facts *facts)
{
    for (size_t i = 0; i < facts->types.count; i++) {
        struct value *type = &facts->types.items[i];
        struct table_facts *parent =
            type->type == VALUE_TEXT
                ? facts_table_named(survey, name_of_type(type->bytes, survey->arena))
                : NULL;

        if (!parent || !parent->loses_rows || parent->id->holds
            || closes_cycle(survey, facts->table, parent))
            continue;
        propose_via(survey, facts, parent->id, ACTION_DELETE, "its type column names")->where =
            survey_where(survey, facts, type->bytes);
        type->type = VALUE_NULL; /* so that the next round passes it by */
    }
}

static void propose_round(struct survey *survey, bool only_deletes)
{
    for (size_t i = 0; i < survey->schema->table_count; i++) {
        for (size_t j = 0; j < survey->schema->tables[i].column_count; j++) {
            struct column_facts *facts = &survey->tables[i].columns[j];

            if (is_open_child(facts) && (!only_deletes || goes_with_parent(facts)))
                propose_child(survey, facts, is_clearable(facts->column), goes_with_parent(facts));

            else if (facts->types.count && !facts->table->protected
                     && !children_have_owner(facts->table))
                propose_polymorphic(survey, facts);
        }
        for (size_t j = 0; j < survey->schema->tables[i].foreign_key_count; j++)
            propose_composite(survey, &survey->tables[i],
                              &survey->schema->tables[i].foreign_keys[j]);
    }
}

void children_propose(struct survey *survey)
{
    size_t before = 0;

    /* Deletes come first, so that a cycle is broken at a link that merely points back. */
    do {
        before = survey->proposals.count;
        propose_round(survey, true);
    } while (survey->proposals.count > before);
    propose_round(survey, false);
}
