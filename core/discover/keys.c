/* Finds the columns that hold keys: by foreign key, by name and by value. */
#include "core/discover/survey.h"

#include "base/text.h"
#include "core/discover/names.h"

#include <string.h>

/* Fewer small integers than this match some user by chance nearly always. */
enum { FEWEST_TELLING_INTEGERS = 5 };

enum clue { CLUE_NONE, CLUE_PERSON, CLUE_NAME, CLUE_ACCOUNTS, CLUE_FOREIGN_KEY };

struct key_guess {
    const struct subject_kind *kind;
    enum clue clue;
    struct sample_counts counts;
};

static bool can_hold(const struct column *column, const struct subject_kind *kind)
{
    switch (column->holds) {
    case COLUMN_TEXT:
    case COLUMN_ANY:
        return true;
    case COLUMN_UUID:
        return kind->key_type != KEY_INTEGER;
    case COLUMN_BLOB:
        return kind->key_type == KEY_UUID;
    case COLUMN_INTEGER:
        return kind->key_type == KEY_INTEGER;
    case COLUMN_OTHER:
        break;
    }
    return false;
}

static bool named_as_elsewhere(const struct survey *survey, const struct column_facts *facts,
                               const struct subject_kind *kind)
{
    const struct catalog *catalog = survey->config->catalog;

    for (size_t i = 0; i < catalog->store_count; i++)
        for (size_t j = 0; j < catalog->stores[i].target_count; j++) {
            const struct target *target = &catalog->stores[i].targets[j];

            if (target->kind == kind && target_has_keys(target) && !target->where && !target->path
                && !target->pattern && text_equal(target->column, facts->column->name))
                return true;
        }
    return false;
}

static enum clue clue_for(const struct survey *survey, const struct column_facts *facts,
                          const struct subject_kind *kind)
{
    const struct column_facts *parent = facts->parent;
    const bool parent_has_keys = parent && (parent->holds == kind || parent->accounts_of == kind);

    if (facts->link == LINK_FOREIGN_KEY || (facts->link == LINK_PART && parent_has_keys))
        return !parent_has_keys ? CLUE_NONE : parent->holds ? CLUE_FOREIGN_KEY : CLUE_NAME;
    if (!can_hold(facts->column, kind))
        return CLUE_NONE;
    if (facts->accounts_of == kind)
        return CLUE_ACCOUNTS;
    if (!facts->referent)
        return CLUE_NONE;
    if (facts_name_kind(survey, facts->referent, kind))
        return CLUE_NAME;
    if (facts->link == LINK_NAME)
        return parent_has_keys ? CLUE_PERSON : CLUE_NONE;
    return facts_name_person(survey, facts->referent, kind)
                   || named_as_elsewhere(survey, facts, kind)
               ? CLUE_PERSON
               : CLUE_NONE;
}

/* Whether to ask the truth about a column that nothing else points to. */
static bool worth_asking(const struct column_facts *facts, const struct subject_kind *kind)
{
    if (facts->link == LINK_FOREIGN_KEY || !can_hold(facts->column, kind)
        || name_is_secret(facts->words))
        return false;
    return kind->key_type != KEY_INTEGER
           || (facts->link == LINK_NONE && !facts->source && facts->table->id != facts
               && (facts->referent || !name_is_quantity(facts->words)));
}

static bool is_better(const struct key_guess *a, const struct key_guess *b)
{
    if (a->clue == CLUE_NONE && a->counts.living == 0)
        return false;
    if (!b->kind)
        return true;
    /* Values outrank a vague name, except for integers, which match by chance. */
    if (a->clue <= CLUE_PERSON && b->clue <= CLUE_PERSON && !a->counts.living != !b->counts.living
        && (a->counts.living ? a : b)->kind->key_type != KEY_INTEGER)
        return a->counts.living > 0;
    return a->clue != b->clue ? a->clue > b->clue : a->counts.living > b->counts.living;
}

static const char *tell_counts(const struct survey *survey, const struct key_guess *found)
{
    return counts_tell(&found->counts, found->kind, survey->arena);
}

static bool has_column(const struct table_facts *table, const char *last_word)
{
    for (size_t i = 0; i < table->table->column_count; i++)
        if (name_ends_with(table->columns[i].words, last_word))
            return true;
    return false;
}

/* Why the column may hold something else; NULL if a foreign key, living uuids or text keys, or both
 * its name and its values show that it does not. */
static const char *doubt_about(const struct survey *survey, const struct column_facts *facts,
                               const struct key_guess *found)
{
    const struct sample_counts *counts = &found->counts;

    if (survey->own_accounts && found->kind->key_type != KEY_UUID
        && !(facts->link == LINK_FOREIGN_KEY && facts->parent && facts->parent->is_truth))
        return "each instance has a table of accounts of its own, whose keys may be others";
    if (found->clue == CLUE_FOREIGN_KEY)
        return NULL;
    if (!counts_mostly_living(counts))
        return "its name says so, but its values do not";
    if (facts->table->id == facts
        && (found->clue == CLUE_NONE || has_column(facts->table, "password")))
        return "it is the table's own primary key";
    if (found->clue == CLUE_NONE && facts->referent && has_column(facts->table, "type_id"))
        return "a type column beside it suggests ids of several tables, which need a \"where\"";
    if (found->kind->key_type != KEY_INTEGER || facts->link == LINK_FOREIGN_KEY)
        return NULL;
    if (facts->table->id == facts)
        return "it is the table's own primary key";
    if (text_equal(facts->words, "uid") && has_column(facts->table, "gid"))
        return "beside a gid it may be the operating system's";
    if (!facts->referent)
        return "small integers match by chance";
    return found->clue != CLUE_NAME && name_is_loose_role(facts->referent)
                   && !name_ends_with(facts->referent, survey->kind_words[found->kind->number].kind)
               ? "such a name often means another system's id"
               : NULL;
}

static struct proposal *propose_target(struct survey *survey, struct column_facts *facts,
                                       const struct key_guess *found, const char *basis)
{
    struct proposal *proposal = survey->store
                                    ? survey_propose(survey, facts, ADVICE_TARGET, "%s; %s", basis,
                                                     tell_counts(survey, found))
                                    : survey_propose(survey, facts, ADVICE_TARGET, "%s", basis);
    const char *doubt = doubt_about(survey, facts, found);

    proposal->kind = facts->holds = found->kind;
    if (doubt)
        survey_ask(survey, proposal, "Does it hold keys of \"%s\"? %s, and %s.", found->kind->name,
                   tell_counts(survey, found), doubt);
    if (found->counts.ghost)
        survey_assign(
            survey, proposal,
            (struct assignment){facts->column->name, .value = value_integer(found->counts.ghost)});
    if (found->counts.ghost && !survey->ghost_has_a_row) {
        survey->ghost = found->counts.ghost;
        survey->ghost_has_a_row = facts->link == LINK_FOREIGN_KEY;
    }
    return proposal;
}

/* Integers cannot tell a role's own table from the truth, so there the names decide. */
static const char *likelier_owner(const struct column_facts *facts, const struct key_guess *found)
{
    const struct table_facts *rival = facts->rival;

    if (found->kind->key_type == KEY_INTEGER && found->clue == CLUE_NAME && facts->link == LINK_NAME
        && facts->parent && !facts->parent->holds && !facts->parent->accounts_of
        && strchr(facts->parent->table->singular, '_'))
        return facts->parent->table->table->name;
    if (found->kind->key_type != KEY_INTEGER || found->clue != CLUE_PERSON)
        return NULL;
    if (facts->table->id == facts && facts->link == LINK_NONE)
        return facts->table->table->name;
    return rival && !rival->id->holds && !rival->id->accounts_of ? rival->table->name : NULL;
}

static void propose_by_value(struct survey *survey, struct column_facts *facts,
                             const struct key_guess *found)
{
    const char *counts = tell_counts(survey, found);

    if (found->kind->key_type == KEY_INTEGER && facts->bare
        && counts_mostly_living(&found->counts)) {
        propose_target(survey, facts, found, "named like a person")->gap = false;
    } else if (found->kind->key_type == KEY_INTEGER) {
        if (counts_mostly_living(&found->counts)
            && (facts->referent || found->counts.living >= FEWEST_TELLING_INTEGERS))
            survey_propose(survey, facts, ADVICE_DOUBT, "matches \"%s\" by value only: %s",
                           found->kind->name, counts);
    } else if (counts_mostly_living(&found->counts)) {
        propose_target(survey, facts, found, "found by value");
    } else if (found->kind->key_type == KEY_UUID) {
        survey_propose(survey, facts, ADVICE_DECIDE,
                       "holds keys of \"%s\" among other values, which a target without \"where\" "
                       "would erase: %s",
                       found->kind->name, counts);
    }
}

/* A table of accounts is the truth itself behind a gateway, or else a copy of it. */
static void propose_accounts(struct survey *survey, struct column_facts *facts,
                             const struct key_guess *found)
{
    if (!counts_mostly_living(&found->counts))
        return;
    if (!found->kind->driver->open_store || found->kind->key_type == KEY_INTEGER) {
        survey_propose(survey, facts, ADVICE_DOUBT,
                       "may be the truth's own table, or a copy of it that should be a target: %s",
                       tell_counts(survey, found));
        facts->holds = found->kind;
    } else {
        propose_target(survey, facts, found, "a copy of the accounts");
    }
}

static void propose_candidate(struct survey *survey, struct column_facts *facts,
                              const struct key_guess *found)
{
    const struct sample_counts *counts = &found->counts;
    const bool tested = counts->keys + counts->malformed > 0;

    if (found->clue == CLUE_FOREIGN_KEY && facts->parent)
        propose_target(survey, facts, found,
                       arena_printf(survey->arena, "foreign key to %s.%s",
                                    facts->parent->table->table->name,
                                    facts->parent->column->name));
    else if (found->clue == CLUE_ACCOUNTS)
        propose_accounts(survey, facts, found);
    else if (found->clue == CLUE_NONE)
        propose_by_value(survey, facts, found);
    else if (likelier_owner(facts, found))
        survey_propose(survey, facts, ADVICE_IGNORE,
                       "named like a key of \"%s\", but likelier an id of %s; %s",
                       found->kind->name, likelier_owner(facts, found), tell_counts(survey, found));
    else if (tested && (found->clue == CLUE_NAME ? counts->keys : counts->living) == 0)
        survey_propose(survey, facts, ADVICE_IGNORE, "named like a key of \"%s\", but %s",
                       found->kind->name, tell_counts(survey, found));
    else
        propose_target(
            survey, facts, found,
            arena_printf(survey->arena, "named like a key of \"%s\"", found->kind->name));
}

static bool has_plainer_type(const struct survey *survey, struct values types, const char *type,
                             const struct subject_kind *kind)
{
    for (size_t i = 0; i < types.count; i++)
        if (types.items[i].type == VALUE_TEXT && types.items[i].size < strlen(type)
            && rivals_type_is_kind(survey, types.items[i].bytes, kind))
            return true;
    return false;
}

/* Proposes a target for each value of the discriminator that names a kind. */
static bool propose_polymorphic(struct survey *survey, struct column_facts *facts,
                                struct error *err)
{
    const struct catalog *catalog = survey->config->catalog;

    if (!survey_sample(survey, facts->table, facts->discriminator, survey->arena, &facts->types,
                       err))
        return false;

    const struct values types = facts->types;
    for (size_t i = 0; i < types.count; i++) {
        const char *type = types.items[i].type == VALUE_TEXT ? types.items[i].bytes : "";

        for (size_t k = 0; k < catalog->kind_count; k++) {
            if (!rivals_type_is_kind(survey, type, &catalog->kinds[k]))
                continue;

            struct proposal *proposal = survey_propose(
                survey, facts, ADVICE_TARGET, "%s says that these rows hold keys of \"%s\"",
                facts->discriminator->name, catalog->kinds[k].name);
            proposal->kind = &catalog->kinds[k];
            proposal->where = survey_where(survey, facts, type);
            if (has_plainer_type(survey, types, type, proposal->kind))
                survey_ask(survey, proposal,
                           "Another value of %s names \"%s\" too. Are both the same accounts?",
                           facts->discriminator->name, proposal->kind->name);
            break;
        }
    }
    return true;
}

/* `sample` is set if it was read. */
static bool find_candidate(struct survey *survey, const struct column_facts *facts,
                           struct arena *scratch, struct values *sample, struct key_guess *best,
                           struct error *err)
{
    const struct catalog *catalog = survey->config->catalog;

    for (size_t i = 0; i < catalog->kind_count; i++) {
        struct key_guess next = {.kind = &catalog->kinds[i]};

        next.clue = clue_for(survey, facts, next.kind);
        if (next.clue == CLUE_NONE && !worth_asking(facts, next.kind))
            continue;
        if (!sample->items
            && !survey_sample(survey, facts->table, facts->column, scratch, sample, err))
            return false;
        if (!survey_count(survey, next.kind, *sample, &next.counts, err))
            return false;
        if (is_better(&next, best))
            *best = next;
    }
    return true;
}

static bool examine(struct survey *survey, struct column_facts *facts, struct error *err)
{
    SCOPED(arena) scratch = {0};
    struct values sample = {0};
    struct key_guess found = {0};

    if ((facts->discriminator && !propose_polymorphic(survey, facts, err))
        || (!facts->listed && !find_candidate(survey, facts, &scratch, &sample, &found, err)))
        return false;
    /* Beside user_id, a user_type is more likely a rank than the name of a table. */
    if (found.kind && (!facts->discriminator || found.clue >= CLUE_NAME))
        propose_candidate(survey, facts, &found);
    else if (found.kind && (found.clue != CLUE_NONE || found.kind->key_type != KEY_INTEGER))
        survey_propose(survey, facts, ADVICE_DECIDE,
                       "may hold keys of \"%s\" in some rows: a target needs a \"where\" on %s",
                       found.kind->name, facts->discriminator->name);
    for (size_t i = 0; (facts->holds || facts->table->id == facts) && i < sample.count; i++)
        if (sample.items[i].type == VALUE_TEXT || sample.items[i].type == VALUE_BLOB)
            *ARENA_PUSH(survey->arena, facts->sample.items, facts->sample.count) =
                value_bytes(sample.items[i].type,
                            arena_copy(survey->arena, sample.items[i].bytes, sample.items[i].size),
                            sample.items[i].size);
    return facts->listed || contents_examine(survey, facts, sample, &scratch, err);
}

/* A column is judged after the one that it refers to. */
static bool examine_in_order(struct survey *survey, struct column_facts *facts, struct error *err)
{
    SCOPED(arena) scratch = {0};

    if (facts->examined)
        return true;
    facts->examined = true;
    if (facts->listed)
        return facts->listed_whole || !facts->paths.count
               || contents_examine(survey, facts, (struct values){0}, &scratch, err);
    return (!facts->parent || examine_in_order(survey, facts->parent, err))
           && examine(survey, facts, err);
}

bool keys_propose(struct survey *survey, struct error *err)
{
    for (size_t i = 0; i < survey->schema->table_count; i++)
        for (size_t j = 0; j < survey->schema->tables[i].column_count; j++)
            if (!examine_in_order(survey, &survey->tables[i].columns[j], err))
                return false;
    return true;
}
