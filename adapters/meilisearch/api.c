#include "adapters/meilisearch/api.h"

#include "base/clock.h"
#include "base/stop.h"
#include "base/text.h"

#include <string.h>

enum { FIRST_NAP_MS = 5, LONGEST_NAP_MS = 1000, LONGEST_CODE = 64 };

/* Codes come from a fixed list, while messages quote filters and ids. */
static const char *error_code(const cJSON *error)
{
    const char *code = json_string(error, "code");

    return code && strlen(code) <= LONGEST_CODE
                   && !code[strspn(code, "abcdefghijklmnopqrstuvwxyz_")]
               ? code
               : NULL;
}

bool meilisearch_call(struct http *http, const char *path, const char *suffix, cJSON *body,
                      cJSON **json, struct error *err)
{
    static const char *const headers[] = {"Content-Type: application/json", NULL};
    struct arena arena = {0};
    struct http_request request = {.path = arena_printf(&arena, "%s%s", path, suffix)};
    struct http_reply reply;

    if (body) {
        request.repeatable = true; /* reading twice, or deleting the same ids, does no harm */
        request.headers = headers;
        request.body = json_text(&arena, body);
        request.body_size = strlen(request.body);
    }
    *json = NULL;
    const bool sent = http_send(http, &request, &reply, err);
    cJSON_Delete(body);
    arena_free(&arena);
    if (!sent)
        return false;
    const bool parsed = json_parse(reply.body, reply.size, json, err);
    if (reply.status / 100 == 2)
        return parsed || error_context(err, "the reply is not JSON");
    http_status_error(http, error_code(*json), err);
    if (text_equal(error_code(*json), "invalid_api_key"))
        return error_hint(err, "The key needs the actions documents.get, documents.delete, "
                               "indexes.get, settings.get, stats.get and tasks.get.");
    return false;
}

static bool read_task(struct http *http, const char *number, bool *succeeded, struct error *err)
{
    cJSON *task = NULL;
    bool ok = meilisearch_call(http, "/tasks/", number, NULL, &task, err);
    const char *status = json_string(task, "status");
    const char *code = error_code(json_member(task, "error"));

    *succeeded = text_equal(status, "succeeded");
    if (ok && !*succeeded && !text_equal(status, "enqueued") && !text_equal(status, "processing"))
        ok = error_set(err, ERROR_PERMANENT, "task %s did not succeed: %s", number,
                       code ? code : "it was cancelled");
    cJSON_Delete(task);
    return ok;
}

bool meilisearch_await(struct http *http, const cJSON *receipt, int64_t timeout_ms,
                       struct error *err)
{
    const int64_t deadline = clock_elapsed_ms() + timeout_ms;
    const cJSON *number = json_member(receipt, "taskUid");
    bool succeeded = false;

    if (!cJSON_IsNumber(number))
        return error_set(err, ERROR_PERMANENT, "the reply names no task");
    for (int64_t nap = FIRST_NAP_MS; read_task(http, number->valuestring, &succeeded, err);
         nap = MIN(2 * nap, LONGEST_NAP_MS)) {
        if (succeeded)
            return true;
        if (clock_elapsed_ms() >= deadline) {
            error_set(err, ERROR_BUSY, "task %s has not finished in time", number->valuestring);
            return error_hint(err, "Run again later, or raise \"task_timeout\" for this store.");
        }
        if (!stop_sleep(nap, err))
            break;
    }
    return false;
}
