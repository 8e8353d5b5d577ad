#include "cli/init/complete.h"

static bool discover(struct invocation *call, struct error *err)
{
    cJSON *draft = cJSON_Duplicate(call->catalog->written, true);
    const bool printed = draft_complete(call, call->catalog, draft, err);

    cJSON_Delete(draft);
    return printed;
}

static const struct command_option options[] = {
    {"ask", NULL, "on a terminal, go through the new questions one at a time", 0, false},
    {0},
};

const struct command discover_command = {
    .name = "discover",
    .summary = "Print the catalog, completed with the targets that it misses.",
    .options = options,
    .run = discover,
};
