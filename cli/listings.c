#include "cli/listings.h"

#include "base/text.h"
#include "core/evidence/holds.h"
#include "core/report/history.h"
#include "core/report/register.h"
#include "core/request/cause.h"

static const struct field hold_columns[] = {{"LEGAL HOLD", "hold", 'l'},
                                            {"KIND", "subject", 'l'},
                                            {"PLACED", "placed_at", 'l'},
                                            {"ENDS", "ends_at", 'l'},
                                            {"REASON", "reason", 'l'}};
const struct listing hold_fields = {hold_columns, LENGTH(hold_columns)};

static const struct field request_columns[] = {{"REQUEST", "request", 'l'},
                                               {"REFERENCE", "reference", 'l'},
                                               {"STATE", "state", 'l'},
                                               {"AGE", "seconds", 'r'},
                                               {"DUE", "due_at", 'l'},
                                               {"DEADLINE", "timeliness", 'l'},
                                               {"WAITS FOR", "unfinished_stores", 'l'}};
const struct listing open_request_fields = {request_columns, LENGTH(request_columns)};

void listing_add_holds(const struct job_status *job_status, cJSON *list)
{
    for (size_t i = 0; i < job_status->holds.count; i++)
        hold_to_json(&job_status->holds.items[i], json_push_object(list));
}

static const char *next_step(const struct request *request, struct arena *arena)
{
    if (request_is_on_hold(request))
        return "nothing: a run carries it out when the legal hold has ended";
    switch (request_state(request)) {
    case REQUEST_RUNNING:
    case REQUEST_WAITING_RETRY:
        return "orphan-sweep run";
    case REQUEST_BLOCKED:
        return arena_printf(arena,
                            "remove the cause and repeat \"orphan-sweep erase KEY\", or "
                            "orphan-sweep erase --cancel %s",
                            request->id);
    case REQUEST_FAILED:
        return request->key ? arena_printf(
                   arena, "remove the cause, then orphan-sweep erase --retry %s", request->id)
                            : "remove the cause and repeat \"orphan-sweep erase KEY\"";
    case REQUEST_ACCEPTED:
    case REQUEST_PENDING:
    case REQUEST_VERIFIED:
    case REQUEST_CANCELLED:
        break;
    }
    return NULL;
}

void listing_describe_request(const struct session *session, const struct request *request,
                              const cJSON *receipt, cJSON *item)
{
    SCOPED(arena) arena = {0};

    json_add_string(item, "request", request->id);
    json_add_string(item, "state", request->state);
    json_add_string(item, "subject", request->kind);
    request_add_clock(session, request, item);
    json_add_instant(item, "accepted_at", request->accepted_at);
    json_add_instant(item, "due_at", request->due_at);
    json_add_instant(item, "ended_at", request->ended_at);
    json_add_string(item, "reason", json_string(receipt, "reason"));
    json_add_string(item, "next", next_step(request, &arena));
    cJSON_AddBoolToObject(item, "legal_hold", request_is_on_hold(request));

    cJSON *stores = cJSON_AddArrayToObject(item, "unfinished_stores");
    cJSON *owners = cJSON_AddArrayToObject(item, "owners");
    FOR_EACH_JSON (line, json_member(receipt, "targets")) {
        const char *owner = history_owner(session->catalog, json_string(line, "store"));

        if (text_equal(json_string(line, "state"), "verified"))
            continue;
        json_push_once(stores, json_string(line, "store"));
        if (!text_equal(json_string(line, "cause"), "truth"))
            json_push_once(owners, owner ? owner : json_string(line, "owner"));
    }
}

void listing_add_requests(const struct session *session, const struct job_status *job_status,
                          cJSON *list)
{
    for (size_t i = 0; i < job_status->requests.count; i++) {
        /* One damaged receipt must not hide the rest; its own view tells of it. */
        cJSON *receipt = receipt_open(&job_status->requests.items[i]);

        listing_describe_request(session, &job_status->requests.items[i], receipt,
                                 json_push_object(list));
        cJSON_Delete(receipt);
    }
}
