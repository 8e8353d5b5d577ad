#include "base/clock.h"
#include "base/stop.h"
#include "base/text.h"
#include "cli/fields.h"
#include "cli/key_list.h"
#include "core/ports/store_calls.h"
#include "core/request/request.h"

#include <stdio.h>
#include <string.h>

static enum status status_of(const struct request *request)
{
    switch (request_state(request)) {
    case REQUEST_ACCEPTED:
    case REQUEST_VERIFIED:
    case REQUEST_CANCELLED:
        return STATUS_DONE;
    case REQUEST_BLOCKED:
        return STATUS_BLOCKED;
    case REQUEST_RUNNING:
    case REQUEST_WAITING_RETRY:
    case REQUEST_FAILED:
        break;
    }
    return STATUS_FAILED;
}

static const struct field target_fields[] = {
    {"STORE", "store", 'l'},
    {"TARGET", "target", 'l'},
    {"COLUMN", "column", 'l'},
    {"ACTION", "action", 'l'},
    {"ROWS", "rows", 'r'},
    {"RESULT", "result", 'l'},
    {"RESTORABLE UNTIL", "restorable_until", 'l'},
};

static void print_text(const struct request *request, const char *place, const cJSON *receipt,
                       bool in_full)
{
    const int64_t rows = json_integer(receipt, "rows");

    printf("Request %s%s%s: %s", request->id, place ? " for " : "", place ? place : "",
           request->state);
    if (request_state(request) == REQUEST_ACCEPTED)
        printf(", due %s.\n", clock_timestamp(request->due_at).text);
    else
        printf(". %s row%s erased.\n", number_text(rows).text, text_plural(rows));
    if (json_string(receipt, "reason") && request_state(request) != REQUEST_CANCELLED)
        printf("  Why: %s\n", json_string(receipt, "reason"));
    if (in_full && cJSON_GetArraySize(json_member(receipt, "targets")))
        fields_print_rows(json_member(receipt, "targets"), target_fields, LENGTH(target_fields),
                          SIZE_MAX, "  ");
}

static void print_json(const struct request *request, size_t position, const cJSON *receipt)
{
    cJSON *result = cJSON_CreateObject();

    json_add_string(result, "request", request->id);
    json_add_string(result, "state", request->state);
    if (position)
        json_add_integer(result, "position", (int64_t)position);
    json_add_string(result, "subject", request->kind);
    json_add_string(result, "due_at", clock_timestamp(request->due_at).text);
    json_add_string(result, "reason", json_string(receipt, "reason"));
    json_add_integer(result, "rows", json_integer(receipt, "rows"));
    cJSON *targets = cJSON_AddArrayToObject(result, "targets");
    FOR_EACH_JSON (line, json_member(receipt, "targets"))
        cJSON_AddItemToArray(targets, cJSON_Duplicate(line, true));
    json_print(result);
}

static bool print_request(const struct invocation *call, const struct request *request,
                          struct listed_key key, bool in_full, struct error *err)
{
    cJSON *receipt = NULL;

    if (!json_parse(request->receipt, strlen(request->receipt), &receipt, err))
        return error_context(err, "the receipt of %s", request->id);
    if (call->json)
        print_json(request, key.position, receipt);
    else if (call->level != LOG_QUIET || status_of(request) != STATUS_DONE)
        print_text(request, key.place, receipt, in_full || call->level == LOG_VERBOSE);
    cJSON_Delete(receipt);
    return true;
}

static bool cancel(struct invocation *call, struct error *err)
{
    struct request request;

    if (call->operand_count || option_given(call, "after") || option_given(call, "living"))
        return error_set(err, ERROR_USAGE,
                         "--cancel takes a request, and no key, --after or --living");
    return invocation_open_ledger(call, ACCESS_CREATE, err)
           && request_cancel(call->session, option_value(call, "cancel"), &request, err)
           && print_request(call, &request, (struct listed_key){0}, true, err);
}

static bool compile_expressions(const struct catalog *catalog, struct error *err)
{
    for (size_t i = 0; i < catalog->store_count; i++)
        if (!store_compile_expressions(&catalog->stores[i], err))
            return false;
    return true;
}

/* Of the erasures that wait on one host, only the next in line connects to anything. */
static bool submit(struct invocation *call, const struct key_list *list, struct request_terms terms,
                   struct requests *requests, struct error *err)
{
    struct turnstile queue = {.descriptor = -1};

    stop_watch(settings_ms(&call->catalog->settings, "time_limit"));
    if (!terms.after_ms)
        queue = turnstile_enter(call->catalog->path, REQUEST_WAIT_MS * 3 / 2);
    terms.queue = &queue;
    const bool ok = (terms.after_ms || compile_expressions(call->catalog, err))
                    && invocation_open_ledger(call, ACCESS_CREATE, err)
                    && request_erase(call->session, list->subjects, list->subject_count, terms,
                                     &call->arena, requests, err);
    turnstile_leave(&queue);
    return ok;
}

static bool erase(struct invocation *call, struct error *err)
{
    struct request_terms terms = {.living = option_given(call, "living")};
    struct key_list list;
    struct requests requests = {0};

    if (option_given(call, "cancel"))
        return cancel(call, err);
    if (!option_duration(call, "after", &terms.after_ms, err) || !key_list_read(call, &list, err)
        || (!terms.after_ms && !catalog_try_secrets(call->catalog, err)))
        return false;
    bool ok = submit(call, &list, terms, &requests, err);
    for (size_t i = 0; ok && i < list.count; i++) {
        const struct request *request = &requests.items[list.keys[i].subject];
        /* One that should have been done by now and is only accepted is no success. */
        const bool overdue = !terms.after_ms && request_state(request) == REQUEST_ACCEPTED;
        const enum status own = overdue ? STATUS_FAILED : status_of(request);

        call->status = MAX(call->status, own);
        ok = print_request(call, request, list.keys[i], list.count == 1, err);
    }
    return ok;
}

static const struct command_option options[] = {
    {"subject", "KIND", "the kind of subject, if the catalog has several", 0, false},
    {"after", "DURATION", "a cooling-off period, such as 7d; a run then carries it out", 0, false},
    {"living", NULL, "erase even if the truth shows the subject alive", 0, false},
    {"cancel", "REQUEST", "withdraw a request that is not yet done", 0, false},
    {0},
};

const struct command erase_command = {
    .name = "erase",
    .operands = "KEY...",
    .summary = "Erase subjects on request; \"-\" reads keys from stdin.",
    .options = options,
    .most_operands = OPERANDS_ANY,
    .run = erase,
};
