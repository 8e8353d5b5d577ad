#include "core/request/filing.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/evidence/evidence.h"

#include <string.h>

enum { ID_BYTES = 10 };

const char *const request_state_names[] = {"accepted", "running", "waiting_retry", "blocked",
                                           "verified", "failed",  "cancelled",     NULL};

enum request_state request_state(const struct request *request)
{
    const int index = request->state ? text_index(request_state_names, request->state) : -1;

    return index < 0 ? REQUEST_FAILED : (enum request_state)index;
}

bool request_subject(const struct catalog *catalog, const struct request *request,
                     struct subject *subject)
{
    for (size_t i = 0; i < catalog->kind_count; i++) {
        subject->kind = &catalog->kinds[i];
        if (text_equal(subject->kind->name, request->kind))
            return key_parse(subject->kind->key_type, value_text(request->key), &subject->key, NULL)
                   == KEY_VALID;
    }
    return false;
}

/* The id follows from the subject, so two callers at once file the same request. */
static const char *id_of(const struct session *session, const struct subject *subject,
                         struct arena *arena)
{
    const struct hash tombstone = session_hash(session, subject);
    const struct hash hash =
        hasher_hash(session->hasher, arena_printf(arena, "\n%s", session->catalog->job), &tombstone,
                    sizeof tombstone);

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
        requests->items[i].id = ids[i] = id_of(session, &subjects[i], arena);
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
    *request = (struct request){.id = request->id,
                                .version = request->version,
                                .job = session->catalog->job,
                                .kind = subject->kind->name,
                                .key = arena_string(arena, key.text),
                                .state = request_state_names[REQUEST_ACCEPTED],
                                .catalog = session->catalog->digest.text,
                                .accepted_at = clock_now(),
                                .receipt = "{\"rows\":0,\"targets\":[]}"};
    request->due_at = request->accepted_at;
}

void filing_set_state(struct request *request, enum request_state state)
{
    request->state = request_state_names[state];
    if (state >= REQUEST_VERIFIED) {
        request->key = NULL;
        request->ended_at = clock_now();
    }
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
            requests.items[i].state = request_state_names[REQUEST_WAITING_RETRY];
    }
    return true;
}
