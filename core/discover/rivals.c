/* Other tables that a column may refer to, although its name or most of its values fit the truth.
 */
#include "core/discover/survey.h"

#include "base/set.h"
#include "base/text.h"
#include "core/discover/names.h"

#include <string.h>

static struct table_facts *named_exactly(const struct survey *survey, const char *words)
{
    struct table_facts *table = facts_table_named(survey, words);

    return table && text_equal(table->singular, words) ? table : NULL;
}

struct table_facts *rivals_sibling(const struct survey *survey, const struct table_facts *table,
                                   const char *words)
{
    SCOPED(arena) scratch = {0};
    struct table_facts *found = NULL;

    for (const char *end = table->singular; (end = strchr(end, '_')); end++) {
        struct table_facts *sibling =
            named_exactly(survey, arena_printf(&scratch, "%.*s_%s", (int)(end - table->singular),
                                               table->singular, words));

        /* Beside team_members, a team_users is likelier a second list than a table of people. */
        if (sibling && sibling != table && !facts_refers_to(sibling, words))
            found = sibling;
    }
    return found;
}

bool rivals_type_is_kind(const struct survey *survey, const char *type,
                         const struct subject_kind *kind)
{
    SCOPED(arena) scratch = {0};
    const char *name = name_of_type(type, &scratch);
    size_t end = strlen(type);

    while (end && !strchr("\\:.", type[end - 1]))
        end--;
    while (end && strchr("\\:.", type[end - 1]))
        end--;
    const char *space = name_of_type(arena_copy(&scratch, type, end), &scratch);
    const struct table_facts *own =
        named_exactly(survey, arena_printf(&scratch, "%s_%s", space, name));

    return facts_name_kind(survey, name, kind) && (!own || own->id->holds || own->id->accounts_of);
}

void rivals_ask(struct survey *survey)
{
    SCOPED(arena) scratch = {0};
    SCOPED(set) ids = {0};
    const struct table_facts **owners = NULL; /* by the number of an id */
    size_t owner_count = 0;

    for (const struct table_facts *table = survey->tables;
         table < survey->tables + survey->schema->table_count; table++) {
        const struct column_facts *id = table->id;

        for (size_t i = 0; id && !id->holds && !id->accounts_of && i < id->sample.count; i++)
            if (set_add(&ids, id->sample.items[i].bytes, id->sample.items[i].size) == owner_count)
                *ARENA_PUSH(&scratch, owners, owner_count) = table;
    }
    for (size_t i = 0; owners && i < survey->proposals.count; i++) {
        struct proposal *proposal = &survey->proposals.items[i];
        const struct column_facts *facts = survey_facts(survey, proposal);
        const struct table_facts *rival = NULL;
        size_t count = 0;
        size_t number = 0;

        if (proposal->advice != ADVICE_TARGET || !facts->holds || facts->link == LINK_FOREIGN_KEY)
            continue;
        for (size_t j = 0; j < facts->sample.count; j++)
            if (set_find(&ids, facts->sample.items[j].bytes, facts->sample.items[j].size,
                         &number)) {
                rival = owners[number];
                count++;
            }
        if (rival)
            survey_ask(survey, proposal,
                       "%zu of its sampled values are ids of other tables, such as \"%s\", and "
                       "would be taken for deleted accounts: it needs a \"where\".",
                       count, rival->table->name);
    }
}
