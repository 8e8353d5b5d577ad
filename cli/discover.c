#include "cli/draft.h"

static bool discover(struct invocation *call, struct error *err)
{
    cJSON *draft = cJSON_Duplicate(call->catalog->written, true);
    const bool printed = draft_complete(call, call->catalog, draft, err);

    cJSON_Delete(draft);
    return printed;
}

const struct command discover_command = {
    .name = "discover",
    .summary = "Print the catalog, completed with the targets that it misses.",
    .run = discover,
};
