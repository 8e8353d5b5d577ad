#include "core/request/filing.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/evidence/evidence.h"

#include <string.h>

enum { ID_BYTES = 10 };

const char *const request_state_names[] = {"accepted", "running",   "waiting_retry",
                                           "blocked",  "pending",   "verified",
                                           "failed",   "cancelled", NULL};

enum request_state request_state(const struct request *request)
{
    const int index = request->state ? text_index(request_state_names, request->state) : -1;

    return index < 0 ? REQUEST_FAILED : (enum request_state)index;
}

bool request_is_unfinished(const struct request *request)
{
    return request->version && (!request->ended_at || request_state(request) == REQUEST_FAILED);
}

bool request_subject(const struct catalog *catalog, const struct request *request,
                     struct subject *subject)
{
    return subject_from_text(catalog, request->kind, request->key, subject);
}

const char *filing_id(const struct session *session, const char *job, struct hash tombstone,
                      struct arena *arena)
{
    const struct hash hash = hasher_hash(session->hasher, arena_printf(arena, "\n%s", job),
                                         &tombstone, sizeof tombstone);

    return arena_printf(arena, REQUEST_ID_PREFIX "%.*s", 2 * ID_BYTES, hash_to_text(&hash).text);
}

bool filing_read(struct session *session, const struct subject *subjects, size_t count,
                 struct arena *arena, struct requests *requests, struct error *err)
{
    const char **ids = ARENA_NEW(arena, const char *, count);
    struct requests stored = {0};
    SCOPED(set) places = {0};
    size_t place = 0;

    *requests = (struct requests){ARENA_NEW(arena, struct request, count), count};
    for (size_t i = 0; i < count; i++) {
        requests->items[i].id = ids[i] =
            filing_id(session, session->catalog->job, session_hash(session, &subjects[i]), arena);
        set_add(&places, ids[i], strlen(ids[i]));
    }
    const bool read = session_requests(
        session, (struct request_filter){.ids = ids, .id_count = count}, arena, &stored, err);
    for (size_t i = 0; read && i < stored.count; i++)
        if (set_find(&places, stored.items[i].id, strlen(stored.items[i].id), &place))
            requests->items[place] = stored.items[i];
    return read;
}

void filing_open(const struct session *session, const struct subject *subject,
                 struct request *request, struct arena *arena)
{
    struct key_text key;

    key_to_text(&subject->key, &key);
    request->job = session->catalog->job;
    request->kind = subject->kind->name;
    request->key = arena_string(arena, key.text);
    request->living = false;
    request->attempts = 0;
    request->due_at = clock_now();
    filing_set_state(request, REQUEST_ACCEPTED);
}

void filing_set_state(struct request *request, enum request_state state)
{
    request->state = request_state_names[state];
    request->ended_at = state >= REQUEST_VERIFIED ? clock_now() : 0;
    if (state == REQUEST_VERIFIED || state == REQUEST_CANCELLED)
        request->key = NULL;
}

bool filing_write(struct session *session, struct requests requests, const bool *chosen,
                  bool *conflict, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct ledger_change change = {.requests.items =
                                       ARENA_NEW(&arena, struct request, requests.count)};
    cJSON *body = cJSON_CreateObject();
    bool written = true;

    json_add_string(body, "actor", session->actor);
    json_add_string(body, "catalog", session->catalog->digest.text);
    cJSON *list = cJSON_AddArrayToObject(body, "requests");
    for (size_t i = 0; i < requests.count; i++) {
        struct request *request = &requests.items[i];

        if (chosen && !chosen[i])
            continue;
        cJSON *item = json_push_object(list);
        request->version++;
        change.requests.items[change.requests.count++] = *request;
        json_add_string(item, "id", request->id);
        json_add_string(item, "state", request->state);
        json_add_string(item, "catalog", request->catalog);
        cJSON_AddBoolToObject(item, "living", request->living);
        json_set_string(item, "reference", request->reference);
        json_set_integer(item, "repeat_at", request->repeat_at);
        json_add_integer(item, "received_at", request->received_at);
        json_add_integer(item, "accepted_at", request->accepted_at);
        json_add_integer(item, "due_at", request->due_at);
    }
    *conflict = false;
    if (change.requests.count)
        written = evidence_append(session, &(struct entry){.kind = "request"}, body, change,
                                  conflict, err);
    else
        cJSON_Delete(body);
    return written;
}

bool filing_write_each(struct session *session, struct requests requests, const bool *chosen,
                       struct error *err)
{
    bool conflict = false;

    if (!filing_write(session, requests, chosen, &conflict, err))
        return false;
    const bool singly = conflict;
    for (size_t i = 0; singly && i < requests.count; i++) {
        if (chosen && !chosen[i])
            continue;
        requests.items[i].version--;
        if (!filing_write(session, (struct requests){&requests.items[i], 1}, NULL, &conflict, err))
            return false;
        /* The next version is another's, so no later write of this copy may succeed. */
        requests.items[i].version -= conflict;
        if (conflict)
            filing_set_state(&requests.items[i], REQUEST_WAITING_RETRY);
    }
    return true;
}
