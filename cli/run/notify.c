/* The webhook, which gets the run's JSON with a line of `text` for a chat, and the heartbeat. */
#include "cli/run/alarms.h"

#include "adapters/http/http.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/text.h"
#include "cli/listings.h"
#include "core/evidence/claim.h"

#include <string.h>

enum { STORES_NAMED = 8, REQUESTS_NAMED = 3 };

/* Who is affected, from the result's `stores`. */
struct affected_stores {
    struct buffer names; /* of the first few, with their owners */
    cJSON *owners;
    size_t troubled; /* by a fault of their own */
    size_t waiting;  /* for a truth */
    size_t failed;
    size_t stores;
};

static void survey(const cJSON *result, struct affected_stores *affected)
{
    FOR_EACH_JSON (store, json_member(result, "stores")) {
        const char *state = json_string(store, "state");
        const char *owner = json_string(store, "owner");

        affected->stores++;
        if (text_equal(json_string(store, "cause"), "truth")) {
            affected->waiting++;
            continue;
        }
        affected->failed += text_equal(state, "failed");
        if (!text_equal(state, "failed") && !text_equal(state, "blocked"))
            continue;
        json_push_once(affected->owners, owner);
        if (affected->troubled++ < STORES_NAMED)
            buffer_printf(&affected->names, "%s%s %s%s%s%s", affected->names.size ? ", " : "",
                          json_string(store, "store"), state, owner ? " (" : "", owner ? owner : "",
                          owner ? ")" : "");
    }
    if (affected->troubled > STORES_NAMED)
        buffer_puts(&affected->names, ", ...");
}

static const char *scope_of(const struct affected_stores *affected)
{
    const size_t count = affected->troubled + affected->waiting;

    if (!count)
        return "no_store";
    return count == affected->stores ? "all_stores" : "some_stores";
}

/* Slack reads <...> as a link or a mention. */
static const char *escape_markup(const char *text, struct arena *arena)
{
    struct buffer escaped = {0};

    for (; *text; text++) {
        if (*text == '&')
            buffer_puts(&escaped, "&amp;");
        else if (*text == '<' || *text == '>')
            buffer_puts(&escaped, *text == '<' ? "&lt;" : "&gt;");
        else
            buffer_putc(&escaped, (char)((unsigned char)*text < ' ' ? ' ' : *text));
    }
    return buffer_finish(&escaped, arena);
}

static void name_requests(struct buffer *line, const cJSON *result, const char *member,
                          const char *state)
{
    const cJSON *ids = json_member(result, member);
    const int count = cJSON_GetArraySize(ids);

    if (count)
        buffer_printf(line, " Erasure requests %s: %d (", state, count);
    for (int i = 0; i < MIN(count, REQUESTS_NAMED); i++)
        buffer_printf(line, "%s%s", i ? ", " : "", cJSON_GetArrayItem(ids, i)->valuestring);
    if (count)
        buffer_puts(line, count > REQUESTS_NAMED ? ", ...)." : ").");
}

static const char *headline(struct session *session, const cJSON *result,
                            const struct affected_stores *affected)
{
    const struct diagnostics *diagnostics = &session->diagnostics;
    struct buffer line = {0};

    buffer_printf(&line, "%s: %s %s: %s.", session->catalog->job,
                  json_member(result, "run") ? "run" : "erase", session->id,
                  json_string(result, "state"));
    name_requests(&line, result, "overdue_requests", "overdue");
    name_requests(&line, result, "failed_requests", "failed");
    if (affected->waiting)
        buffer_printf(&line, " The truth is the cause for %zu of %zu store%s.", affected->waiting,
                      affected->stores, text_plural((long long)affected->stores));
    if (affected->failed == affected->stores && affected->stores > 1)
        buffer_printf(&line, " All %zu stores failed, so look for a common cause: %s.",
                      affected->stores, buffer_text(&affected->names));
    else if (affected->troubled)
        buffer_printf(&line, " %zu of %zu store%s: %s.", affected->troubled, affected->stores,
                      text_plural((long long)affected->stores), buffer_text(&affected->names));
    if (diagnostics->block_count)
        buffer_printf(&line, " Blocked: %s. Next: %s", diagnostics->blocks[0].reason,
                      diagnostics->blocks[0].release);
    else if (diagnostics->failure_count)
        buffer_printf(&line, " Error: %s", diagnostics->failures[0].message);
    return escape_markup(buffer_finish(&line, &session->arena), &session->arena);
}

static void address_to_people(struct session *session, cJSON *result)
{
    struct affected_stores affected = {.owners = json_list(result, "owners")};

    survey(result, &affected);
    json_add_string(result, "job", session->catalog->job);
    json_add_string(result, "scope", scope_of(&affected));
    json_add_string(result, "cause", affected.waiting ? "truth" : NULL);
    json_add_string(result, "text", headline(session, result, &affected));
    /* Slack takes `blocks` for its own layout, and refuses a message with any other. */
    cJSON_AddItemToObject(result, "blocked_by", cJSON_DetachItemFromObject(result, "blocks"));
    buffer_free(&affected.names);
}

static bool call(const struct settings *settings, struct http_request request, struct error *err)
{
    struct retry retry = {.left = settings_integer(settings, "retries")};
    struct http *http = NULL;
    struct http_reply reply;
    bool sent = false;

    if (!http_open(settings, &http, err))
        return false;
    do
        sent = http_send(http, &request, &reply, err)
               && (reply.status / 100 == 2 || http_status_error(http, NULL, err));
    while (!sent && retry_wait(&retry, err));
    http_close(http);
    return sent;
}

static bool post(const struct settings *settings, const char *body, struct error *err)
{
    static const char *const headers[] = {"Content-Type: application/json", NULL};

    return call(settings,
                (struct http_request){.headers = headers, .body = body, .body_size = strlen(body)},
                err);
}

void alarms_send_heartbeat(struct session *session)
{
    const struct settings heartbeat =
        settings_child(&session->catalog->settings, "heartbeat", &session->arena);
    struct error err = {0};

    if (heartbeat.json && !call(&heartbeat, (struct http_request){0}, &err))
        diagnostics_warn(&session->diagnostics, "could not send the heartbeat: %s", err.message);
}

/* Adds the ids of the failed and the overdue requests, and the owners whom they wait for. Gives a
 * text that changes with those and with the day; NULL if there are none. */
static const char *add_troubled_requests(struct session *session, cJSON *result)
{
    struct job_status job_status = {0};
    cJSON *requests = cJSON_CreateArray();
    cJSON *failed = json_list(result, "failed_requests");
    cJSON *overdue = json_list(result, "overdue_requests");
    struct error err = {0};

    if (job_status_read_requests(session, &job_status, &err)
        && (job_status.failed_requests || job_status.overdue_requests))
        listing_add_requests(session, &job_status, requests);
    else if (err.message[0])
        diagnostics_warn(&session->diagnostics, "could not look for overdue requests: %s",
                         err.message);
    FOR_EACH_JSON (request, requests) {
        const bool has_failed = text_equal(json_string(request, "state"), "failed");

        if (has_failed)
            json_push_string(failed, json_string(request, "request"));
        if (json_flag(request, "overdue"))
            json_push_string(overdue, json_string(request, "request"));
        FOR_EACH_JSON (owner, json_member(request, "owners"))
            if (has_failed || json_flag(request, "overdue"))
                json_push_once(json_list(result, "owners"), owner->valuestring);
    }
    cJSON_Delete(requests);
    arena_free(&job_status.arena);
    if (!failed->child && !overdue->child)
        return NULL;
    const char *text =
        arena_printf(&session->arena, "%s%s%s", claim_day(session->catalog, session->started).text,
                     json_text(&session->arena, failed), json_text(&session->arena, overdue));
    const struct hash hash = hash_sha256(text, strlen(text));
    return arena_string(&session->arena, hash_to_text(&hash).text);
}

void alarms_notify(struct session *session, cJSON *result, bool went_wrong, bool has_ledger)
{
    const struct settings notify =
        settings_child(&session->catalog->settings, "notify", &session->arena);
    const bool looks = has_ledger && (notify.json || session->catalog->deadline_seconds);
    const struct fact telling = {arena_printf(&session->arena, "told:%s", session->catalog->job),
                                 looks ? add_troubled_requests(session, result) : NULL};
    const int overdue = cJSON_GetArraySize(json_member(result, "overdue_requests"));
    const char *told = NULL;
    struct error err = {0};
    const bool reminds =
        telling.value
        && !(session_fact(session, telling.name, &told, &err) && text_equal(told, telling.value));
    bool sent = true;

    if (reminds && overdue)
        diagnostics_warn(&session->diagnostics,
                         "erasure requests that are overdue: %d; see \"orphan-sweep status\"",
                         overdue);
    if (notify.json && (went_wrong || reminds)) {
        address_to_people(session, result);
        sent = post(&notify, json_text(&session->arena, result), &err);
    }
    if (!sent)
        diagnostics_warn(&session->diagnostics, "could not send the notification: %s", err.message);
    else if (reminds && !session_set_fact(session, telling, &err))
        log_detail("the reminder will be repeated: %s", err.message);
    cJSON_Delete(result);
}

void alarms_notify_failed_request(struct session *session)
{
    cJSON *result = cJSON_CreateObject();

    json_add_string(result, "state", "failed");
    diagnostics_to_json(&session->diagnostics, FOR_RESULT, result);
    alarms_notify(session, result, true, true);
}
