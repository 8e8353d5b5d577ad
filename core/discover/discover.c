/* The steps of a survey, and its two uses. */
#include "core/discover/survey.h"

#include <string.h>

static bool run_survey(struct survey *survey, struct error *err)
{
    facts_gather(survey);
    if (!keys_propose(survey, err))
        return false;
    rivals_ask(survey);
    actions_choose(survey);
    children_propose(survey);
    if (!survey->store)
        return true;
    others_ask(survey);
    return leftovers_find(survey, err);
}

bool coverage_survey(struct store *store, const struct schema *schema,
                     struct absence_checker *const *checkers, struct arena *arena,
                     struct proposals *proposals, struct error *err)
{
    struct survey survey = {.config = store->config,
                            .schema = schema,
                            .store = store,
                            .checkers = checkers,
                            .plain_only = !store->atomic,
                            .arena = arena};
    const bool done = run_survey(&survey, err);

    *proposals = survey.proposals;
    return done;
}

void coverage_warn(const struct store_config *config, const struct schema *schema,
                   void (*warn)(void *context, const char *text), void *context)
{
    SCOPED(arena) arena = {0};
    struct survey survey = {.config = config, .schema = schema, .arena = &arena};
    struct error unused;

    /* Only reading a value can fail. */
    run_survey(&survey, &unused);
    for (size_t i = 0; i < survey.proposals.count; i++) {
        const struct proposal *proposal = &survey.proposals.items[i];

        if (proposal->gap)
            warn(context,
                 arena_printf(&arena,
                              "\"%s\" is not in the catalog and is not swept (%.*s); "
                              "see \"orphan-sweep check\"",
                              proposal->label, (int)strcspn(proposal->note, ";"), proposal->note));
    }
}
