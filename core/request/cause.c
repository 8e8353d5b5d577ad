#include "core/request/cause.h"

#include "base/text.h"
#include "core/request/receipt.h"

const char alive_cause[] = "alive";
static const char hold_cause[] = "legal_hold ";

const char *cause_of_holds(const struct held_subjects *held, struct arena *arena)
{
    return arena_printf(arena, "%s%s", hold_cause, held->revision.text);
}

bool request_is_on_hold(const struct request *request)
{
    if (request_state(request) != REQUEST_BLOCKED)
        return false;
    cJSON *receipt = receipt_open(request);
    const char *cause = json_string(receipt, "cause");
    const bool on_hold = cause && text_starts(cause, hold_cause);

    cJSON_Delete(receipt);
    return on_hold;
}
