/* The steps of a survey, and its two uses. */
#include "core/discover/survey.h"

#include <string.h>

static bool run_survey(struct survey *survey, struct error *err)
{
    facts_gather(survey);
    if (!followers_find_ids(survey, err) || !keys_propose(survey, err))
        return false;
    rivals_ask(survey);
    actions_choose(survey);
    children_propose(survey);
    if (!survey->store)
        return true;
    if (!followers_propose(survey, err))
        return false;
    others_ask(survey);
    if (!leftovers_find(survey, err))
        return false;
    sources_gather(survey);
    return true;
}

bool coverage_survey(struct coverage *coverage, const struct sampler *sampler, struct arena *arena,
                     struct proposals *proposals, struct error *err)
{
    struct store *store = sampler->store;
    struct survey survey = {.config = store->config,
                            .schema = sampler->schema,
                            .store = store,
                            .sampler = sampler,
                            .coverage = coverage,
                            .plain_only = !store->atomic,
                            .arena = arena};
    const bool done = run_survey(&survey, err);

    *proposals = survey.proposals;
    return done;
}

struct proposals coverage_by_names(const struct store_config *config, const struct schema *schema,
                                   struct arena *arena)
{
    struct survey survey = {.config = config, .schema = schema, .arena = arena};
    struct error unused;

    /* Only reading a value can fail. */
    run_survey(&survey, &unused);
    return survey.proposals;
}

void coverage_add_gap(cJSON *gaps, const struct store_config *config, const char *name,
                      const char *table, const char *column, const char *reason)
{
    cJSON *gap = cJSON_CreateObject();

    json_add_string(gap, "name", name);
    json_add_string(gap, "store", config->name);
    json_add_string(gap, "target", table);
    json_add_string(gap, "column", column);
    json_add_string(gap, "reason", reason);
    json_push_copy_once(gaps, gap);
    cJSON_Delete(gap);
}

void coverage_add_gaps(const struct store_config *config, const struct schema *schema, cJSON *gaps)
{
    SCOPED(arena) arena = {0};
    const struct proposals proposals = coverage_by_names(config, schema, &arena);

    for (size_t i = 0; i < proposals.count; i++) {
        const struct proposal *proposal = &proposals.items[i];

        if (proposal->gap)
            coverage_add_gap(gaps, config, proposal->label, proposal->place.table,
                             proposal->place.column,
                             arena_copy(&arena, proposal->note, strcspn(proposal->note, ";")));
    }
}
