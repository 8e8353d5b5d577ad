/* The receipt of one erasure request. It never holds the key. */
#include "cli/status/status.h"

#include "base/text.h"
#include "core/report/history.h"
#include "core/request/request.h"

#include <string.h>

static const char *next_step(const struct request *request, struct arena *arena)
{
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
        return "remove the cause and repeat \"orphan-sweep erase KEY\"";
    case REQUEST_ACCEPTED:
    case REQUEST_VERIFIED:
    case REQUEST_CANCELLED:
        break;
    }
    return NULL;
}

void status_describe_request(const struct catalog *catalog, const struct request *request,
                             const cJSON *receipt, cJSON *item)
{
    struct arena arena = {0};

    json_add_string(item, "request", request->id);
    json_add_string(item, "state", request->state);
    json_add_string(item, "subject", request->kind);
    json_add_instant(item, "accepted_at", request->accepted_at);
    json_add_instant(item, "due_at", request->due_at);
    json_add_instant(item, "ended_at", request->ended_at);
    json_add_string(item, "reason", json_string(receipt, "reason"));
    json_add_string(item, "next", next_step(request, &arena));
    arena_free(&arena);

    cJSON *stores = cJSON_AddArrayToObject(item, "unfinished_stores");
    cJSON *owners = cJSON_AddArrayToObject(item, "owners");
    FOR_EACH_JSON (line, json_member(receipt, "targets")) {
        const char *owner = history_owner(catalog, json_string(line, "store"));

        if (text_equal(json_string(line, "state"), "verified"))
            continue;
        json_push_once(stores, json_string(line, "store"));
        if (!text_equal(json_string(line, "cause"), "truth"))
            json_push_once(owners, owner ? owner : json_string(line, "owner"));
    }
}

struct timeline {
    const char *id;
    cJSON *steps;
};

static bool add_step(void *context, const struct entry *entry, const cJSON *body, struct error *err)
{
    const struct timeline *timeline = context;

    (void)err;
    FOR_EACH_JSON (request, json_member(body, "requests")) {
        if (!text_equal(json_string(request, "id"), timeline->id))
            continue;
        cJSON *step = json_push_object(timeline->steps);
        json_add_instant(step, "at", entry->at);
        json_add_string(step, "state", json_string(request, "state"));
        json_add_string(step, "actor", json_string(body, "actor"));
        json_add_integer(step, "entry", entry->seq);
    }
    return true;
}

bool status_request(struct session *session, const char *id, cJSON *view, struct error *err)
{
    static const char *const copied[] = {"rows", "targets", NULL};
    const char *job = session->catalog->job;
    const struct request_filter filter = {.ids = &id, .id_count = 1};
    struct requests found = {0};
    cJSON *receipt = NULL;

    if (!session_requests(session, filter, &session->arena, &found, err))
        return false;
    if (!found.count)
        return true;
    const struct request *request = found.items;
    if (request->receipt && !json_parse(request->receipt, strlen(request->receipt), &receipt, err))
        return error_context(err, "the receipt of %s is damaged", id);
    status_describe_request(session->catalog, request, receipt, view);
    cJSON_AddBoolToObject(view, "living", request->living);
    json_add_integer(view, "attempts", request->attempts);
    json_add_string(view, "catalog", request->catalog);
    fields_copy(view, receipt, copied);
    cJSON_Delete(receipt);

    struct timeline timeline = {id, cJSON_AddArrayToObject(view, "history")};
    return evidence_each(session, (struct entry_filter){.job = job, .kind = "request"}, add_step,
                         &timeline, err);
}

void status_print_request(const cJSON *view)
{
    static const struct field fields[] = {
        {"Request", "request", 'l'},
        {"State", "state", 'l'},
        {"Reason", "reason", 'l'},
        {"Waits for", "unfinished_stores", 'l'},
        {"Owner", "owners", 'l'},
        {"Next", "next", 'l'},
        {"Kind of subject", "subject", 'l'},
        {"Even if alive", "living", 'l'},
        {"Accepted", "accepted_at", 'l'},
        {"Due", "due_at", 'l'},
        {"Ended", "ended_at", 'l'},
        {"Attempts", "attempts", 'l'},
        {"Catalog", "catalog", 'l'},
        {"Rows erased", "rows", 'l'},
    };
    static const struct field targets[] = {
        {"STORE", "store", 'l'},
        {"TARGET", "target", 'l'},
        {"COLUMN", "column", 'l'},
        {"ACTION", "action", 'l'},
        {"ROWS", "rows", 'r'},
        {"RESULT", "result", 'l'},
        {"IN BACKUPS UNTIL", "restorable_until", 'l'},
        {"KEPT FOR", "reason", 'l'},
    };
    static const struct field steps[] = {{"WHEN", "at", 'l'},
                                         {"STATE", "state", 'l'},
                                         {"BY", "actor", 'l'},
                                         {"ENTRY", "entry", 'r'}};

    fields_print(view, fields, LENGTH(fields));
    fields_print_table(json_member(view, "targets"), targets, LENGTH(targets), SIZE_MAX);
    fields_print_table(json_member(view, "history"), steps, LENGTH(steps), SIZE_MAX);
}
