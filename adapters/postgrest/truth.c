
#include "adapters/http/url.h"
#include "adapters/postgrest/query.h"
#include "adapters/postgrest/reply.h"
#include "adapters/postgrest/token.h"
#include "base/text.h"
#include "core/ports/config.h"

#include <stdlib.h>
#include <string.h>

enum {
    URL_BYTES = 7800, /* nginx and Kong take a request line of 8 KiB */
    LEAST_BUDGET = 1000,
    IDS_PER_CALL = 1000,
    SAMPLE_SIZE = 48,
    LIST_PAGE = 5000,
};

struct postgrest {
    struct truth truth;
    struct http *http;
    enum key_type key_type;
    bool secret_key;
    const char *column;
    const char *function; /* the path to call, or NULL for a table */
    const char *rows;     /* the path and query of all living keys; a condition may follow */
    const char *column_in_url;
    struct arena arena;
};

static bool fetch(struct postgrest *server, struct http_request request,
                  struct postgrest_expectation expected, struct arena *arena,
                  struct truth_answer *answer, struct error *err)
{
    const char *headers[3] = {0};
    size_t count = 0;
    struct http_reply reply;

    if (expected.counted)
        headers[count++] = "Prefer: count=exact";
    if (request.body)
        headers[count] = "Content-Type: application/json";
    request.headers = headers;
    request.repeatable = true;
    expected.column = server->column;
    expected.function = server->function != NULL;
    expected.secret_key = server->secret_key;
    expected.blobs = server->key_type != KEY_TEXT;
    return http_send(server->http, &request, &reply, err)
           && postgrest_read_reply(server->http, &reply, &expected, arena, answer, err);
}

static struct http_request call_function(const struct postgrest *server, struct values ids,
                                         struct arena *arena)
{
    struct buffer body = {0};
    struct buffer id = {0};

    buffer_puts(&body, "{\"ids\":[");
    for (size_t i = 0; i < ids.count; i++) {
        buffer_truncate(&id, 0);
        postgrest_spell(&id, ids.items[i]);
        buffer_puts(&body, i ? "," : "");
        json_write_string(&body, buffer_text(&id));
    }
    buffer_puts(&body, "]}");
    buffer_free(&id);

    const size_t size = body.size;
    return (struct http_request){
        .path = server->function, .body = buffer_finish(&body, arena), .body_size = size};
}

static struct http_request select_rows(const struct postgrest *server, struct values ids,
                                       struct arena *arena)
{
    struct buffer path = {0};

    buffer_printf(&path, "%s&%s=in.(", server->rows, server->column_in_url);
    for (size_t i = 0; i < ids.count; i++) {
        buffer_puts(&path, i ? "," : "");
        postgrest_add_item(&path, ids.items[i]);
    }
    buffer_putc(&path, ')');
    return (struct http_request){.path = buffer_finish(&path, arena)};
}

static bool ask(struct truth *truth, struct values asked, struct arena *arena,
                struct truth_answer *answer, struct error *err)
{
    struct postgrest *server = (struct postgrest *)truth;
    /* The least request holds one key and the canary. */
    const struct postgrest_expectation expected = {.counted = true, .divisible = asked.count > 2};

    return fetch(server,
                 server->function ? call_function(server, asked, arena)
                                  : select_rows(server, asked, arena),
                 expected, arena, answer, err);
}

/* PostgREST does not tell a column's type. A uuid or integer column finds a living key under
 * another spelling, and a text column does not. */
static bool learn_spelling(struct postgrest *server, struct values living, struct arena *arena,
                           struct error *err)
{
    struct key key = {0};
    struct truth_answer answer;

    for (size_t i = 0; i < living.count; i++) {
        struct key candidate;
        enum key_form form = FORM_UNUSUAL;
        const enum key_verdict verdict =
            key_parse(server->key_type, living.items[i], &candidate, &form);

        if (verdict == KEY_MALFORMED || (verdict == KEY_VALID && form != FORM_TEXT)) {
            server->truth.spelling = SPELLING_FREE;
            return true;
        }
        if (verdict == KEY_VALID)
            key = candidate;
    }
    if (!key.size)
        return true;

    const struct value usual = key_spell(&key, FORM_TEXT, arena);
    struct value other = key.type == KEY_UUID ? key_spell(&key, FORM_BARE, arena)
                                              : value_text(arena_printf(arena, "0%s", usual.bytes));
    if (!ask(&server->truth, (struct values){&other, 1}, arena, &answer, err))
        return false;
    const bool fixed =
        answer.held.count && text_equal(value_as_text(answer.held.items[0]), usual.bytes);
    server->truth.spelling = fixed ? SPELLING_FIXED : SPELLING_FREE;
    return true;
}

static bool sample(struct truth *truth, struct arena *arena, struct values *living,
                   struct error *err)
{
    struct postgrest *server = (struct postgrest *)truth;
    struct http_request request = {0};
    struct truth_answer answer;

    if (server->function)
        request = call_function(server, (struct values){0}, arena);
    else
        request.path = arena_printf(arena, "%s&%s=not.is.null&limit=%d", server->rows,
                                    server->column_in_url, SAMPLE_SIZE);
    if (!fetch(server, request, (struct postgrest_expectation){0}, arena, &answer, err))
        return false;
    *living = (struct values){answer.held.items, MIN(answer.held.count, SAMPLE_SIZE)};
    return truth->spelling != SPELLING_UNKNOWN || learn_spelling(server, *living, arena, err);
}

static size_t url_cost(const struct truth *truth, struct value value)
{
    SCOPED(buffer) item = {0};

    (void)truth;
    postgrest_add_item(&item, value);
    const size_t cost = item.size + strlen(",");
    return cost;
}

/* The server's own cap may shorten any page, so only an empty one ends the list. */
static bool list(struct truth *truth, struct cursor *cursor, struct arena *arena,
                 struct values *page, struct error *err)
{
    struct postgrest *server = (struct postgrest *)truth;
    const char *condition = cursor->position.size ? buffer_text(&cursor->position) : "not.is.null";
    const struct http_request request = {
        .path = arena_printf(arena, "%s&%s=%s&order=%s&limit=%d", server->rows,
                             server->column_in_url, condition, server->column_in_url, LIST_PAGE)};
    struct truth_answer answer;

    if (!fetch(server, request, (struct postgrest_expectation){0}, arena, &answer, err))
        return false;
    *page = answer.held;
    cursor->finished = !page->count;
    if (cursor->finished)
        return true;

    struct buffer last = {0};
    struct buffer next = {0};
    postgrest_spell(&last, page->items[page->count - 1]);
    buffer_puts(&next, "gt."); /* what follows is literal, and must not be quoted */
    url_encode(&next, buffer_text(&last), last.size);
    buffer_free(&last);
    if (text_equal(buffer_text(&next), condition)) {
        buffer_free(&next);
        return error_set(err, ERROR_PERMANENT, "the server gave the same page twice");
    }
    buffer_free(&cursor->position);
    cursor->position = next;
    return true;
}

static void close_truth(struct truth *truth)
{
    struct postgrest *server = (struct postgrest *)truth;

    http_close(server->http);
    arena_free(&server->arena);
    free(server);
}

static void aim_at_function(struct postgrest *server, const char *name)
{
    static const struct truth_operations operations = {
        .sample = sample, .ask = ask, .close = close_truth};
    struct buffer path = {0};

    buffer_puts(&path, "/rpc/");
    url_encode(&path, name, strlen(name));
    server->function = buffer_finish(&path, &server->arena);
    server->truth.operations = &operations;
    server->truth.budget = IDS_PER_CALL;
}

static bool aim_at_table(struct postgrest *server, const struct settings *settings,
                         struct error *err)
{
    static const struct truth_operations operations = {
        .sample = sample, .ask = ask, .cost = url_cost, .list = list, .close = close_truth};
    const char *table = settings_text(settings, "table");
    struct buffer text = {0};

    postgrest_add_column(&text, server->column);
    server->column_in_url = buffer_finish(&text, &server->arena);
    buffer_putc(&text, '/');
    url_encode(&text, table, strlen(table));
    /* As text, a bigint keeps its digits and a char(n) loses its padding. */
    buffer_printf(&text, "?select=%s::text", server->column_in_url);
    const bool ok = postgrest_add_filter(&text, settings_text(settings, "filter"), err);
    const size_t fixed =
        strlen(http_address(server->http)) + text.size + strlen(server->column_in_url);

    server->rows = buffer_finish(&text, &server->arena);
    server->truth.operations = &operations;
    server->truth.budget = URL_BYTES - MIN(fixed, URL_BYTES - LEAST_BUDGET);
    return ok;
}

static bool set_up(struct postgrest *server, const struct settings *settings, struct error *err)
{
    const char *function = settings_text(settings, "rpc");
    const char *schema = settings_text(settings, "schema");
    const char *token = NULL;

    if (!http_open(settings, &server->http, err)
        || !settings_secret(settings, "token", &server->arena, &token, err)
        || (token && !postgrest_authorize(server->http, token, err))
        || !http_add_header(server->http, "Accept", "application/json", err)
        || !http_add_header(server->http, "Cache-Control", "no-cache", err)
        || (schema
            && !http_add_header(server->http, function ? "Content-Profile" : "Accept-Profile",
                                schema, err)))
        return false;
    server->secret_key = postgrest_is_secret_key(token);
    if (function)
        aim_at_function(server, function);
    else if (!aim_at_table(server, settings, err))
        return false;
    server->truth.identity = (struct truth_identity){
        arena_printf(&server->arena, "%s%s %s", http_address(server->http),
                     function ? server->function : server->rows, schema ? schema : ""),
        {http_address(server->http),
         arena_printf(&server->arena, "%s.%s.%s", schema ? schema : "",
                      function ? server->function : settings_text(settings, "table"),
                      function ? "" : server->column),
         settings_text(settings, "filter")}};
    return true;
}

static bool open_truth(const struct subject_kind *kind, struct truth **truth, struct error *err)
{
    struct postgrest *server = memory_zeroed(1, sizeof *server);

    server->key_type = kind->key_type;
    server->column = settings_text(&kind->truth, "column");
    server->truth.concurrency = (size_t)settings_integer(&kind->truth, "concurrency");
    server->truth.may_collate = kind->key_type == KEY_TEXT;
    server->truth.spelling = kind->key_type == KEY_TEXT ? SPELLING_FIXED : SPELLING_UNKNOWN;
    if (!set_up(server, &kind->truth, err)) {
        close_truth(&server->truth);
        return false;
    }
    *truth = &server->truth;
    return true;
}

static bool check_truth(const struct subject_kind *kind, struct error *err)
{
    const struct settings *settings = &kind->truth;
    const char *table = settings_text(settings, "table");
    const char *filter = settings_text(settings, "filter");
    struct buffer encoded = {0};
    struct error cause = {0};

    if (!table == !settings_text(settings, "rpc"))
        return settings_error(settings, NULL, err, "give either \"table\" or \"rpc\"");
    if (table && !settings_text(settings, "column"))
        return settings_error(settings, NULL, err, "\"table\" needs a \"column\"");
    if (!table && filter)
        return settings_error(settings, "filter", err, "with \"rpc\", the function must filter");
    const bool ok = postgrest_add_filter(&encoded, filter, &cause);
    buffer_free(&encoded);
    return ok || settings_error(settings, "filter", err, "%s", cause.message);
}

static const char *undecided_column(const struct subject_kind *kind, struct arena *arena)
{
    return postgrest_undecided_column(settings_text(&kind->truth, "filter"), arena);
}

static const struct setting connection[] = {
    {.name = "url", .type = SETTING_SECRET, .required = true},
    {.name = "token", .type = SETTING_SECRET},
    {0},
};

static const struct setting truth_settings[] = {
    {.name = "schema", .type = SETTING_TEXT},
    {.name = "table", .type = SETTING_TEXT},
    {.name = "column", .type = SETTING_TEXT},
    {.name = "filter", .type = SETTING_TEXT},
    {.name = "rpc", .type = SETTING_TEXT},
    {.name = "concurrency", .type = SETTING_INTEGER, .fallback = "8", .least = 1, .most = 64},
    {0},
};

const struct driver postgrest_driver = {
    .type = "postgrest",
    .transport = http_settings,
    .connection = connection,
    .truth_settings = truth_settings,
    .check_truth = check_truth,
    .undecided_column = undecided_column,
    .open_truth = open_truth,
};
