#include "core/request/receipt.h"

#include "base/clock.h"
#include "base/text.h"

cJSON *receipt_open(const struct request *request)
{
    cJSON *receipt = json_parse_or_null(request->receipt);

    if (cJSON_IsObject(receipt))
        return receipt;
    cJSON_Delete(receipt);
    return json_parse_or_null("{\"rows\":0,\"targets\":[]}");
}

void receipt_close(struct request *request, cJSON *receipt, struct arena *arena)
{
    request->receipt = json_text(arena, receipt);
    cJSON_Delete(receipt);
}

bool receipt_flag(const struct request *request, const char *name)
{
    cJSON *receipt = receipt_open(request);
    const bool flag = json_flag(receipt, name);

    cJSON_Delete(receipt);
    return flag;
}

static cJSON *last_round(const struct request *request, const cJSON *receipt)
{
    cJSON *round = cJSON_CreateObject();

    json_add_string(round, "reference", request->reference);
    json_set(round, "further_references",
             cJSON_Duplicate(json_member(receipt, "further_references"), true));
    json_add_string(round, "state", request->state);
    json_add_string(round, "filed_by", json_flag(receipt, "unlisted_only") ? "sweep" : "erase");
    json_add_string(round, "catalog", request->catalog);
    cJSON_AddBoolToObject(round, "living", request->living);
    json_add_integer(round, "received_at", request->received_at);
    json_add_integer(round, "accepted_at", request->accepted_at);
    json_add_integer(round, "due_at", request->due_at);
    json_add_integer(round, "ended_at", request->ended_at);
    json_add_integer(round, "rows",
                     json_integer(receipt, "rows") - json_integer(receipt, "rows_before"));
    return round;
}

cJSON *receipt_rounds(const struct request *request, const cJSON *receipt)
{
    const cJSON *earlier = json_member(receipt, "earlier");
    cJSON *rounds = cJSON_IsArray(earlier) ? cJSON_Duplicate(earlier, true) : cJSON_CreateArray();

    cJSON_AddItemToArray(rounds, last_round(request, receipt));
    return rounds;
}

static void renew(const struct request *request, cJSON *receipt)
{
    static const char *const passing[] = {"reason", "cause", "frozen"};

    for (size_t i = 0; i < LENGTH(passing); i++)
        json_set(receipt, passing[i], NULL);
    json_set_flag(receipt, "recheck", true);
    json_set_integer(receipt, "earlier_attempts",
                     json_integer(receipt, "earlier_attempts") + request->attempts);
}

void receipt_continue_round(struct request *request, struct arena *arena)
{
    cJSON *receipt = receipt_open(request);

    renew(request, receipt);
    receipt_close(request, receipt, arena);
}

static void drop_lines_without_rows(cJSON *lines)
{
    for (cJSON *line = lines->child, *next = NULL; line; line = next) {
        next = line->next;
        if (!json_integer(line, "rows"))
            cJSON_Delete(cJSON_DetachItemViaPointer(lines, line));
    }
}

void receipt_begin_round(const struct session *session, struct request *request, bool by_sweep,
                         struct arena *arena)
{
    cJSON *receipt = receipt_open(request);

    /* A sweep's own is taken over as it stands. */
    if (request->version && !request_is_unfinished(request)) {
        json_set(receipt, "earlier", receipt_rounds(request, receipt));
        json_set_integer(receipt, "rows_before", json_integer(receipt, "rows"));
    }
    renew(request, receipt);
    if (!by_sweep)
        drop_lines_without_rows(json_list(receipt, "targets"));
    drop_lines_without_rows(json_list(receipt, "dropped_targets"));
    json_set(receipt, "further_references", NULL);
    json_set(receipt, "waiting", NULL);
    json_set(receipt, "gaps", NULL);
    json_set_flag(receipt, "unlisted_only", by_sweep);
    if (!request_is_unfinished(request))
        json_set_integer(receipt, "counted_through", session->head_seq);
    receipt_close(request, receipt, arena);
    request->reference = NULL;
    request->catalog = session->catalog->digest.text;
    request->received_at = request->accepted_at = clock_now();
}

bool receipt_note_origin(struct request *request, const char *reference, int64_t received_at,
                         struct arena *arena)
{
    bool changed = received_at && received_at < request->received_at;

    if (changed)
        request->received_at = received_at;
    if (!reference || text_equal(reference, request->reference))
        return changed;
    if (!request->reference) {
        request->reference = reference;
        return true;
    }
    cJSON *receipt = receipt_open(request);
    cJSON *further = json_list(receipt, "further_references");
    const int known = cJSON_GetArraySize(further);
    json_push_once(further, reference);
    changed |= cJSON_GetArraySize(further) > known;
    receipt_close(request, receipt, arena);
    return changed;
}

static bool adds_nothing(const struct request *request, const cJSON *receipt, const cJSON *before)
{
    return text_equal(json_string(before, "state"), request->state)
           && json_integer(receipt, "rows") == json_integer(receipt, "rows_before")
           && (json_flag(receipt, "unlisted_only")
               || !text_equal(json_string(before, "filed_by"), "sweep"))
           && (!request->reference
               || text_equal(request->reference, json_string(before, "reference")))
           && !json_member(receipt, "further_references")
           && (request->received_at == request->accepted_at
               || request->received_at == json_integer(before, "received_at"));
}

static const char *copy_of(const cJSON *round, const char *name, struct arena *arena)
{
    return json_string(round, name) ? arena_string(arena, json_string(round, name)) : NULL;
}

void receipt_drop_idle_round(struct request *request, cJSON *receipt, struct arena *arena)
{
    cJSON *earlier = json_member(receipt, "earlier");
    cJSON *before = cJSON_GetArrayItem(earlier, cJSON_GetArraySize(earlier) - 1);

    if (!before || !adds_nothing(request, receipt, before))
        return;
    json_set_integer(receipt, "rechecked_at", request->ended_at);
    json_set_integer(receipt, "rows_before",
                     json_integer(receipt, "rows") - json_integer(before, "rows"));
    json_set(receipt, "further_references",
             cJSON_DetachItemFromObject(before, "further_references"));
    json_set_flag(receipt, "unlisted_only", text_equal(json_string(before, "filed_by"), "sweep"));
    request->repeat_at = request->accepted_at;
    request->reference = copy_of(before, "reference", arena);
    request->catalog = copy_of(before, "catalog", arena);
    request->living = json_flag(before, "living");
    request->received_at = json_integer(before, "received_at");
    request->accepted_at = json_integer(before, "accepted_at");
    request->due_at = json_integer(before, "due_at");
    request->ended_at = json_integer(before, "ended_at");
    cJSON_Delete(cJSON_DetachItemViaPointer(earlier, before));
}
