#include "cli/command.h"
#include "base/text.h"
#include "cli/status/status.h"
#include "core/request/request.h"

#include <string.h>

static bool show_overview(struct invocation *call, int64_t max_age_ms, cJSON *view,
                          struct error *err)
{
    if (!status_overview(call->session, max_age_ms, view, err))
        return false;
    if (json_flag(view, "too_old") || json_integer(view, "overdue_requests"))
        call->status = STATUS_FAILED;
    if (!call->json)
        (call->level == LOG_QUIET ? status_print_attention : status_print_overview)(view);
    return true;
}

static bool show_one(struct invocation *call, cJSON *view, struct error *err)
{
    const char *id = call->operands[0];
    const bool request = text_starts(id, REQUEST_ID_PREFIX);

    if (text_valid(id, strlen(id))
        && !(request ? status_request : status_run)(call->session, id, view, err))
        return false;
    /* What was given may be a key, so it is not repeated. */
    if (!view->child) {
        error_set(err, ERROR_USAGE, "the ledger has no such %s", request ? "request" : "run");
        return error_hint(err, "\"orphan-sweep status\" lists recent runs and open requests. Dry, "
                               "skipped and busy runs are not recorded.");
    }
    if (json_flag(view, "overdue"))
        call->status = STATUS_FAILED;
    if (!call->json && request)
        status_print_request(view, call->level == LOG_VERBOSE);
    else if (!call->json)
        status_print_run(view);
    return true;
}

static bool run_status(struct invocation *call, struct error *err)
{
    int64_t max_age_ms = -1;

    if (!option_duration(call, "max-age", &max_age_ms, err))
        return false;
    if (call->operand_count && max_age_ms >= 0)
        return error_set(err, ERROR_USAGE, "--max-age is about the job, not one run or request");

    cJSON *view = cJSON_CreateObject();
    const bool shown = invocation_open_ledger(call, ACCESS_READ, err)
                       && (call->operand_count ? show_one(call, view, err)
                                               : show_overview(call, max_age_ms, view, err));
    if (shown && call->json)
        json_print(view);
    else
        cJSON_Delete(view);
    return shown;
}

static const struct command_option status_options[] = {
    {"max-age", "DURATION", "exit 1 if the last verified run is older, such as 26h", 0, false},
    {0},
};

const struct command status_command = {
    .name = "status",
    .operands = "[RUN|REQUEST]",
    .summary = "Show recent runs, open requests and what needs a person.",
    .options = status_options,
    .most_operands = 1,
    .run = run_status,
};
