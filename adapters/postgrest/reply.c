#include "adapters/postgrest/reply.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char check_table[] = "Check \"table\" and \"schema\".";
static const char check_rpc[] = "Check \"rpc\" and \"schema\"; its argument must be named \"ids\".";
static const char check_token[] = "Check \"token\".";
#define DATA_API \
    "On Supabase the Data API may be off: turn it on, or use a truth of type \"postgres\"."

static const struct {
    const char *code;
    const char *cause;
    const char *hint;
} known_codes[] = {
    {"42501", "permission denied", "Grant the token's role access to the table or function."},
    {"42P01", "no such table", check_table},
    {"PGRST205", "no such table", check_table},
    {"42703", "no such column", "Check \"column\" and \"filter\"."},
    {"PGRST100", "the query was not understood", "Check \"filter\"."},
    {"PGRST202", "no such function", check_rpc},
    {"PGRST106", "the schema is not exposed",
     "Expose it, or use a view as in sql/supabase. " DATA_API},
    {"PGRST002", "the server could not read its schemas", DATA_API},
    {"PGRST301", "the token was refused", check_token},
    {"PGRST303", "the token has expired or was refused", check_token},
    {"PGRST003", "no database connection was free", "Lower \"concurrency\"."},
    {"57014", "the statement timed out", "Index the truth's column."},
};

static const char *error_code(const cJSON *body)
{
    const char *code = json_string(body, "code");

    if (!code)
        return NULL;
    const size_t size = strspn(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
    return !code[size] && size == (text_starts(code, "PGRST") ? 8U : 5U) ? code : NULL;
}

static bool says(const cJSON *body, const char *word)
{
    return text_mentions(json_string(body, "message"), word);
}

static bool explain_status(struct http *http, long status, const cJSON *body, struct arena *arena,
                           struct error *err)
{
    const char *code = error_code(body);

    for (size_t i = 0; i < LENGTH(known_codes); i++) {
        if (text_equal(code, known_codes[i].code)) {
            http_status_error(http, arena_printf(arena, "%s (%s)", known_codes[i].cause, code),
                              err);
            return error_hint(err, "%s", known_codes[i].hint);
        }
    }
    if (status == 540) {
        error_set(err, ERROR_BUSY, "HTTP 540: the project is paused");
    } else if (status == 401 && says(body, "legacy")) {
        http_status_error(http, "the project has turned its legacy API keys off", err);
        error_hint(err, "Use a secret key (sb_secret_...) as \"token\".");
    } else if (!code && (status == 401 || status == 403)) {
        http_status_error(http, "the token was refused", err);
        error_hint(err, "%s", check_token);
    } else {
        http_status_error(http, code ? arena_printf(arena, "error %s", code) : NULL, err);
        if (!code && status == 404)
            error_hint(err, "Check \"url\": on Supabase it ends in /rest/v1.");
    }
    return false;
}

/* How servers and gateways say that the URL, or its echo in Content-Location, was too long. */
static bool suggests_too_long(long status, const char *code)
{
    return !code && (status == 400 || status == 502 || status == 520);
}

static bool check_count(struct http *http, long status, int64_t received, bool function,
                        struct error *err)
{
    const char *range = http_header(http, "Content-Range");
    const char *slash = range ? strchr(range, '/') : NULL;
    char *end = NULL;
    const int64_t total =
        slash && isdigit((unsigned char)slash[1]) ? strtoll(slash + 1, &end, 10) : -1;

    if (total < 0 || *end) {
        error_set(err, ERROR_PERMANENT, "the reply has no exact count, so it may be cut short");
        return error_hint(err, "A proxy must pass on the Prefer and Content-Range headers.");
    }
    /* A function that returns an array gives one row, which no cap can cut. */
    if (status != 206 && (total == received || (function && text_equal(range, "0-0/1"))))
        return true;
    if (total > received)
        return error_set(err, ERROR_TOO_LARGE, "the server capped its reply at %lld row%s",
                         (long long)received, text_plural(received));
    return error_set(err, ERROR_PERMANENT, "the reply's count does not agree with its rows");
}

static struct value stored_value(const char *text, bool blobs, struct arena *arena)
{
    const size_t size = strlen(text);

    if (blobs && text_starts(text, "\\x") && size % 2 == 0) {
        char *bytes = arena_alloc(arena, size / 2, 1);

        if (text_from_hex(bytes, text + 2, size / 2 - 1))
            return value_bytes(VALUE_BLOB, bytes, size / 2 - 1);
    }
    return value_text(arena_string(arena, text));
}

static const cJSON *id_of(const cJSON *row, const struct postgrest_expectation *expected)
{
    if (!cJSON_IsObject(row))
        return expected->function ? row : NULL;
    if (expected->column)
        return json_repeated_name(row) ? NULL : json_member(row, expected->column);
    return row->child && !row->child->next ? row->child : NULL;
}

static bool read_rows(const cJSON *rows, const struct postgrest_expectation *expected,
                      struct arena *arena, struct values *held, struct error *err)
{
    held->items = ARENA_NEW(arena, struct value, (size_t)cJSON_GetArraySize(rows));
    FOR_EACH_JSON (row, rows) {
        const cJSON *id = id_of(row, expected);

        if (!cJSON_IsString(id) && !cJSON_IsNumber(id))
            return error_set(err, ERROR_PERMANENT, "a row of the reply holds no id");
        held->items[held->count++] = stored_value(id->valuestring, expected->blobs, arena);
    }
    return true;
}

static bool judge(struct http *http, long status, const cJSON *body,
                  const struct postgrest_expectation *expected, struct arena *arena,
                  struct truth_answer *answer, struct error *err)
{
    if (status / 100 != 2) {
        const char *code = error_code(body);

        answer->refused = expected->counted && status == 400
                          && (text_equal(code, "22P02") || text_equal(code, "22003"));
        if (answer->refused)
            return true;
        explain_status(http, status, body, arena, err);
        /* A token that was made a moment ago is refused while the server's clock is behind. */
        if (text_equal(code, "PGRST303") && (expected->secret_key || says(body, "future")))
            err->kind = ERROR_TRANSIENT;
        if (expected->divisible && suggests_too_long(status, code))
            err->kind = ERROR_TOO_LARGE;
        return false;
    }
    /* array_agg() of no rows is null. That names nobody, not even the canary. */
    if (!cJSON_IsArray(body) && !(expected->function && cJSON_IsNull(body))) {
        error_set(err, ERROR_PERMANENT, "the reply is not a JSON array");
        return error_hint(err, "Check \"url\": on Supabase it ends in /rest/v1.");
    }
    return read_rows(body, expected, arena, &answer->held, err)
           && (!expected->counted
               || check_count(http, status, (int64_t)answer->held.count, expected->function, err));
}

bool postgrest_read_reply(struct http *http, const struct http_reply *reply,
                          const struct postgrest_expectation *expected, struct arena *arena,
                          struct truth_answer *answer, struct error *err)
{
    struct error not_json = {0};
    cJSON *body = NULL;

    *answer = (struct truth_answer){0};
    json_parse(reply->body, reply->size, &body, &not_json);
    const bool whole = judge(http, reply->status, body, expected, arena, answer, err);
    cJSON_Delete(body);
    return whole;
}
