#include "base/text.h"
#include "cli/command.h"
#include "core/evidence/claim.h"

#include <stdio.h>
#include <string.h>

static void print_result(const struct invocation *call, const char *reason, bool was_paused)
{
    if (call->json) {
        cJSON *result = cJSON_CreateObject();

        json_add_string(result, "job", call->catalog->job);
        cJSON_AddBoolToObject(result, "paused", reason != NULL);
        json_add_string(result, "reason", reason);
        json_print(result);
    } else if (call->level != LOG_QUIET && reason) {
        puts("Paused. Runs are blocked until \"orphan-sweep resume\".");
    } else if (call->level != LOG_QUIET) {
        puts(was_paused ? "Resumed." : "The sweep was not paused.");
    }
}

static bool set_pause(struct invocation *call, const char *reason, struct error *err)
{
    const char *before = NULL;

    if (!invocation_open_ledger(call, ACCESS_CREATE, err)
        || !claim_pause_reason(call->session, &before, err)
        || ((reason || before) && !claim_set_pause(call->session, reason, err)))
        return false;
    print_result(call, reason, before != NULL);
    return true;
}

static bool pause_job(struct invocation *call, struct error *err)
{
    const char *reason = option_value(call, "reason");

    if (!reason)
        return error_set(err, ERROR_USAGE, "\"pause\" needs --reason TEXT");
    if (!text_valid(reason, strlen(reason)))
        return error_set(err, ERROR_USAGE, "the reason is not UTF-8 text");
    return set_pause(call, reason, err);
}

static bool resume_job(struct invocation *call, struct error *err)
{
    return set_pause(call, NULL, err);
}

static const struct command_option pause_options[] = {
    {"reason", "TEXT", "why; kept in the evidence, so name no customer", 0, false},
    {0},
};

const struct command pause_command = {
    .name = "pause",
    .summary = "Block every run, as before restoring a backup.",
    .options = pause_options,
    .run = pause_job,
};

const struct command resume_command = {
    .name = "resume",
    .summary = "End the pause.",
    .run = resume_job,
};
