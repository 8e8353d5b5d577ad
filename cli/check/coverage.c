/* What the catalog lacks, and what a night would leave behind. */
#include "cli/check/check.h"

#include "cli/draft.h"

static const char *remedy_for(struct checks *checks, const struct proposal *proposal)
{
    const bool target = proposal->advice == ADVICE_TARGET;
    cJSON *entry = target ? draft_target(checks->catalog, proposal) : draft_ignore(proposal, "WHY");
    struct buffer remedy = {0};

    if (target)
        buffer_puts(&remedy, "List it under \"ignore\" with a reason, or add to \"targets\": ");
    else if (proposal->advice == ADVICE_LEFTOVER)
        buffer_printf(&remedy, "%s Or add to \"ignore\": ", proposal->remedy);
    else
        buffer_puts(&remedy, "Write a target for it, or add to \"ignore\": ");
    draft_write_line(&remedy, entry);
    cJSON_Delete(entry);
    return buffer_finish(&remedy, checks->arena);
}

void checks_coverage(struct checks *checks, struct store *store, const struct schema *schema)
{
    struct proposals proposals = {0};
    struct error err = {0};

    if (!coverage_survey(store, schema, checks->checkers, checks->arena, &proposals, &err)) {
        checks_fail(checks, "coverage", store->config->settings.place, &err,
                    "Run the check again.");
        return;
    }
    for (size_t i = 0; i < proposals.unread_count; i++)
        checks_add(checks,
                   (struct check_finding){SEVERITY_WARNING, "unread", store->config->settings.place,
                                          proposals.unread[i],
                                          "Grant SELECT on it, or list it under \"ignore\"."});
    for (size_t i = 0; i < proposals.count; i++) {
        const struct proposal *proposal = &proposals.items[i];

        checks_add(checks,
                   (struct check_finding){
                       proposal->gap ? SEVERITY_GAP : SEVERITY_WARNING,
                       proposal->check ? proposal->check : "coverage", proposal->label,
                       proposal->check
                           ? proposal->note
                           : arena_printf(checks->arena, "not in the catalog: %s", proposal->note),
                       remedy_for(checks, proposal)});
    }
}
