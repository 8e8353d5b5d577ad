#include "core/report/register.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/request/waiting.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_REQUESTS = 500, NEAR_PART = 4 };

static const char *const timeliness_names[] = {NULL, "timely", "near", "overdue", "late"};

static int64_t seconds_of(const struct session *session, const struct request *request)
{
    const int64_t end = request_is_unfinished(request) ? session->started : request->ended_at;

    return MAX(end - request->received_at, 0);
}

enum timeliness request_timeliness(const struct session *session, const struct request *request)
{
    const int64_t allowed = session->catalog->deadline_seconds;
    const int64_t left = allowed - seconds_of(session, request);

    if (!allowed || request_state(request) == REQUEST_CANCELLED
        || waiting_was_filed_by_sweep(request))
        return TIMELINESS_NONE;
    if (!request_is_unfinished(request))
        return left < 0 ? TIMELINESS_LATE : TIMELINESS_TIMELY;
    if (left < 0)
        return TIMELINESS_OVERDUE;
    return left <= allowed / NEAR_PART ? TIMELINESS_NEAR : TIMELINESS_TIMELY;
}

void request_add_clock(const struct session *session, const struct request *request, cJSON *object)
{
    const enum timeliness timeliness = request_timeliness(session, request);

    json_add_string(object, "reference", request->reference);
    json_add_instant(object, "received_at", request->received_at);
    json_add_integer(object, "seconds", seconds_of(session, request));
    json_add_instant(object, "deadline_at",
                     timeliness ? request->received_at + session->catalog->deadline_seconds : 0);
    json_add_string(object, "timeliness", timeliness_names[timeliness]);
    cJSON_AddBoolToObject(object, "overdue", timeliness == TIMELINESS_OVERDUE);
}

static const char *latest_copy(const cJSON *receipt)
{
    static const char *const lists[] = {"targets", "dropped_targets"};
    const char *latest = NULL;

    for (size_t i = 0; i < LENGTH(lists); i++) {
        FOR_EACH_JSON (line, json_member(receipt, lists[i])) {
            const char *until = json_string(line, "restorable_until");

            latest = until && (!latest || strcmp(until, latest) > 0) ? until : latest;
        }
    }
    return latest;
}

struct register_reader {
    struct session *session;
    int64_t since;
    int64_t until;
    cJSON **lines;
    size_t count;
    struct arena arena;
};

/* `receipt` is NULL for a round that it no longer tells of. */
static void add_line(struct register_reader *reader, const struct request *stored,
                     const cJSON *round, const cJSON *receipt)
{
    const bool by_sweep = text_equal(json_string(round, "filed_by"), "sweep");
    const struct request request = {.version = stored->version,
                                    .state = json_string(round, "state"),
                                    .reference = json_string(round, "reference"),
                                    .received_at = json_integer(round, "received_at"),
                                    .ended_at = json_integer(round, "ended_at"),
                                    .receipt = by_sweep ? "{\"unlisted_only\":true}" : NULL};
    const int64_t finished_at = request_is_unfinished(&request) ? 0 : request.ended_at;

    if (request.received_at >= reader->until || (finished_at && finished_at < reader->since))
        return;
    cJSON *line = cJSON_CreateObject();
    json_add_string(line, "request", stored->id);
    json_add_string(line, "subject", stored->kind);
    json_add_string(line, "state", request.state);
    request_add_clock(reader->session, &request, line);
    json_set(line, "further_references",
             cJSON_Duplicate(json_member(round, "further_references"), true));
    json_list(line, "further_references");
    json_add_string(line, "filed_by", json_string(round, "filed_by"));
    json_add_instant(line, "accepted_at", json_integer(round, "accepted_at"));
    json_add_instant(line, "due_at", json_integer(round, "due_at"));
    json_add_instant(line, "ended_at", finished_at);
    json_add_integer(line, "rows", json_integer(round, "rows"));
    json_add_string(line, "restorable_until", latest_copy(receipt));
    json_add_string(line, "reason", finished_at ? NULL : json_string(receipt, "reason"));
    *ARENA_PUSH(&reader->arena, reader->lines, reader->count) = line;
}

static void add_request(struct register_reader *reader, const struct request *request)
{
    cJSON *receipt = receipt_open(request);
    cJSON *rounds = receipt_rounds(request, receipt);

    FOR_EACH_JSON (round, rounds)
        add_line(reader, request, round, round->next ? NULL : receipt);
    cJSON_Delete(rounds);
    cJSON_Delete(receipt);
}

static int compare_lines(const void *a, const void *b)
{
    static const char *const names[] = {"received_at", "accepted_at", "request"};
    int order = 0;

    for (size_t i = 0; !order && i < LENGTH(names); i++) {
        const char *one = json_string(*(cJSON *const *)a, names[i]);
        const char *other = json_string(*(cJSON *const *)b, names[i]);

        order = strcmp(one ? one : "", other ? other : "");
    }
    return order;
}

bool register_read(struct session *session, int64_t since, int64_t until, cJSON **lines,
                   struct error *err)
{
    struct register_reader reader = {session, since, .until = until};
    struct request_filter filter = {.limit = PAGE_REQUESTS};
    struct requests page = {.count = PAGE_REQUESTS};
    bool ok = true;

    while (ok && page.count == PAGE_REQUESTS) {
        SCOPED(arena) arena = {0};

        ok = session_requests(session, filter, &arena, &page, err);
        for (size_t i = 0; ok && i < page.count; i++)
            add_request(&reader, &page.items[i]);
        if (ok && page.count)
            filter.after_id = arena_string(&reader.arena, page.items[page.count - 1].id);
    }
    if (reader.count)
        qsort((void *)reader.lines, reader.count, sizeof *reader.lines, compare_lines);
    *lines = cJSON_CreateArray();
    for (size_t i = 0; i < reader.count; i++)
        cJSON_AddItemToArray(*lines, reader.lines[i]);
    arena_free(&reader.arena);
    return ok;
}

static bool add_known_gaps(struct receipt_reader *reader, cJSON *gaps, struct error *err)
{
    struct session *session = reader->scope.session;

    if (!reader->job_state.json && !job_state_load(&reader->job_state, session, "", err))
        return false;
    for (size_t s = 0; s < session->catalog->store_count; s++)
        scope_add_known_gaps(&reader->job_state, &session->catalog->stores[s], gaps);
    return true;
}

bool receipt_read(struct receipt_reader *reader, const struct request *request, cJSON **receipt,
                  struct error *err)
{
    const char *text = request->receipt ? request->receipt : "{}";

    *receipt = NULL;
    if (!json_parse(text, strlen(text), receipt, err))
        return error_context(err, "the receipt of %s is damaged", request->id);
    if (request_is_unfinished(request)
        && (!scope_note_dropped(&reader->scope, request, *receipt, err)
            || (!json_member(*receipt, "gaps")
                && !add_known_gaps(reader, json_list(*receipt, "gaps"), err))))
        return false;
    json_list(*receipt, "gaps");
    json_list(*receipt, "dropped_targets");
    json_add_string(*receipt, "restorable_until", latest_copy(*receipt));
    return true;
}

void receipt_reader_free(struct receipt_reader *reader)
{
    request_scope_free(&reader->scope);
    job_state_free(&reader->job_state);
}
