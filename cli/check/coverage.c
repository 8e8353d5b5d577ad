/* What the catalog lacks, and what a night would leave behind. */
#include "cli/check/check.h"

#include "cli/draft.h"
#include "cli/init/uploads.h"

static const char *remedy_for(struct checks *checks, const struct proposal *proposal)
{
    struct arena *arena = checks->arena;

    if (proposal->advice == ADVICE_TARGET)
        return arena_printf(
            arena, "%sList it under \"ignore\" with a reason, or add to \"targets\": %s",
            proposal->source ? uploads_parent_advice(checks->catalog, proposal->source, arena) : "",
            draft_line(draft_target(checks->catalog, proposal), arena));
    const char *entry = draft_line(draft_ignore(proposal, "WHY"), arena);
    if (proposal->advice == ADVICE_LEFTOVER)
        return arena_printf(arena, "%s Or add to \"ignore\": %s", proposal->remedy, entry);
    return arena_printf(arena, "Write a target for it, or add to \"ignore\": %s", entry);
}

static void add_proposal(struct checks *checks, struct proposal proposal)
{
    if (proposal.advice == ADVICE_LEFTOVER && proposal.source) {
        const struct upload_place place = uploads_find(checks->catalog, &proposal, checks->arena);

        if (proposal.faint && !place.store)
            return;
        proposal.remedy = uploads_advice(checks->catalog, &proposal, place, checks->arena);
    }
    checks_add(checks, (struct check_finding){
                           proposal.gap ? SEVERITY_GAP : SEVERITY_WARNING,
                           proposal.check ? proposal.check : "coverage", proposal.label,
                           proposal.check ? proposal.note
                                          : arena_printf(checks->arena, "not in the catalog: %s",
                                                         proposal.note),
                           remedy_for(checks, &proposal)});
}

void checks_coverage_by_names(struct checks *checks, const struct store_config *config,
                              const struct schema *schema)
{
    const struct proposals proposals = coverage_by_names(config, schema, checks->arena);

    for (size_t i = 0; i < proposals.count; i++)
        if (proposals.items[i].gap)
            add_proposal(checks, proposals.items[i]);
}

void checks_coverage(struct checks *checks, const struct sampler *sampler)
{
    const char *place = sampler->store->config->settings.place;
    struct proposals proposals = {0};
    struct error err = {0};

    if (!coverage_survey(checks->coverage, sampler, checks->arena, &proposals, &err)) {
        checks_fail(checks, "coverage", place, &err, "Run the check again.");
        return;
    }
    for (size_t i = 0; i < proposals.unread_count; i++)
        checks_add(checks,
                   (struct check_finding){SEVERITY_WARNING, "unread", place, proposals.unread[i],
                                          "Grant SELECT on it, or list it under \"ignore\"."});
    for (size_t i = 0; i < proposals.count; i++)
        add_proposal(checks, proposals.items[i]);
    for (size_t i = 0; i < proposals.source_count; i++)
        coverage_offer(checks->coverage, &proposals.sources[i]);
}
