#include "cli/erase/result.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/fields.h"
#include "core/evidence/shares.h"

#include <stdio.h>

enum status erase_status(const struct request *request)
{
    switch (request_state(request)) {
    case REQUEST_ACCEPTED:
    case REQUEST_PENDING:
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

static void set_count(cJSON *line, const char *name, int64_t count)
{
    if (json_member(line, name))
        cJSON_ReplaceItemInObjectCaseSensitive(line, name, cJSON_CreateNumber((double)count));
}

/* Takes the rows of earlier attempts out of the receipt. */
static void narrow_to_attempt(cJSON *receipt, const char *run)
{
    const cJSON *attempt = json_member(receipt, "last_attempt");
    const bool own = text_equal(json_string(attempt, "run"), run);
    const cJSON *shares = own ? json_member(attempt, "shares") : NULL;
    int64_t rows = 0;

    FOR_EACH_JSON (member, shares)
        rows += share_read(member).rows;
    set_count(receipt, "rows", rows);
    if (!own)
        json_set(receipt, "targets", NULL);
    for (cJSON *line = json_list(receipt, "targets")->child; line; line = line->next) {
        const struct share share = share_read(json_member(shares, json_string(line, "id")));

        if (text_equal(json_string(line, "action"), action_names[ACTION_RETAIN]))
            continue;
        set_count(line, "rows", share.rows);
        set_count(line, "others_rows", share.others_rows);
        if (!share.rows && text_equal(json_string(line, "result"), "erased"))
            json_set_string(line, "result",
                            json_integer(line, "shared_values") ? "shared" : "already_absent");
    }
}

static void print_text(const struct request *request, const char *place, const cJSON *receipt,
                       bool in_full)
{
    static const struct field fields[] = {
        {"STORE", "store", 'l'},
        {"TARGET", "target", 'l'},
        {"COLUMN", "column", 'l'},
        {"ACTION", "action", 'l'},
        {"ROWS", "rows", 'r'},
        {"RESULT", "result", 'l'},
        {"RESTORABLE UNTIL", "restorable_until", 'l'},
    };
    const int64_t rows = json_integer(receipt, "rows");
    struct text_table gaps = {.alignment = "l"};

    printf("Request %s%s%s: %s", request->id, place ? " for " : "", place ? place : "",
           request->state);
    if (request_state(request) == REQUEST_ACCEPTED)
        printf(", due %s", clock_timestamp(request->due_at).text);
    if (request_state(request) != REQUEST_ACCEPTED || rows)
        printf(". %s row%s erased", number_text(rows).text, text_plural(rows));
    puts(".");
    if (json_string(receipt, "reason") && request_state(request) != REQUEST_CANCELLED)
        printf("  Why: %s\n", json_string(receipt, "reason"));
    if (in_full && cJSON_GetArraySize(json_member(receipt, "targets")))
        fields_print_rows(json_member(receipt, "targets"), fields, LENGTH(fields), SIZE_MAX, "  ");
    FOR_EACH_JSON (gap, json_member(receipt, "gaps")) {
        const char *name = fields_text(gap, "name", &gaps.arena);

        if (json_string(gap, "target"))
            table_cell(&gaps, "  Not in the catalog, and not searched: %s", name);
        else
            table_cell(&gaps, "  In %s: %s", name, fields_text(gap, "reason", &gaps.arena));
    }
    table_print(&gaps);
}

static void print_json(const struct session *session, const struct request *request,
                       size_t position, const cJSON *receipt)
{
    static const char *const copied[] = {"rows", "targets", "gaps", NULL};
    cJSON *result = cJSON_CreateObject();

    json_add_string(result, "request", request->id);
    json_add_string(result, "state", request->state);
    if (position)
        json_add_integer(result, "position", (int64_t)position);
    json_add_string(result, "subject", request->kind);
    request_add_clock(session, request, result);
    json_add_string(result, "due_at", clock_timestamp(request->due_at).text);
    json_add_string(result, "reason", json_string(receipt, "reason"));
    for (const char *const *name = copied; *name; name++)
        json_set(result, *name, cJSON_Duplicate(json_member(receipt, *name), true));
    json_print(result);
}

bool erase_print(const struct invocation *call, struct receipt_reader *reader,
                 const struct request *request, struct listed_key key, bool alone,
                 struct error *err)
{
    cJSON *receipt = NULL;
    const bool read = receipt_read(reader, request, &receipt, err);

    if (read && request_state(request) != REQUEST_CANCELLED)
        narrow_to_attempt(receipt, call->session->id);
    if (read && call->json)
        print_json(call->session, request, key.position, receipt);
    else if (read && (call->level != LOG_QUIET || erase_status(request) != STATUS_DONE))
        print_text(request, key.place, receipt, alone || call->level == LOG_VERBOSE);
    cJSON_Delete(receipt);
    return read;
}
