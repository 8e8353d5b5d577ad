/* The webhook: the run's JSON, with a line of `text` that a chat service shows. */
#include "cli/run/alarms.h"

#include "adapters/http/http.h"
#include "base/retry.h"
#include "base/text.h"

#include <string.h>

enum { STORES_NAMED = 8 };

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

static const char *headline(struct session *session, const cJSON *result,
                            const struct affected_stores *affected)
{
    const struct diagnostics *diagnostics = &session->diagnostics;
    struct buffer line = {0};

    buffer_printf(&line, "%s: run %s: %s.", session->catalog->job, session->id,
                  json_string(result, "state"));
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
    struct affected_stores affected = {.owners = cJSON_AddArrayToObject(result, "owners")};

    survey(result, &affected);
    json_add_string(result, "job", session->catalog->job);
    json_add_string(result, "scope", scope_of(&affected));
    json_add_string(result, "cause", affected.waiting ? "truth" : NULL);
    json_add_string(result, "text", headline(session, result, &affected));
    /* Slack takes `blocks` for its own layout, and refuses a message with any other. */
    cJSON_AddItemToObject(result, "blocked_by", cJSON_DetachItemFromObject(result, "blocks"));
    buffer_free(&affected.names);
}

static bool post(const struct settings *settings, const char *body, struct error *err)
{
    static const char *const headers[] = {"Content-Type: application/json", NULL};
    const struct http_request request = {
        .headers = headers, .body = body, .body_size = strlen(body)};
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

void alarms_notify(struct session *session, cJSON *result)
{
    const struct settings notify =
        settings_child(&session->catalog->settings, "notify", &session->arena);
    struct error err = {0};

    if (notify.json) {
        address_to_people(session, result);
        if (!post(&notify, json_text(&session->arena, result), &err))
            diagnostics_warn(&session->diagnostics, "could not send the notification: %s",
                             err.message);
    }
    cJSON_Delete(result);
}
