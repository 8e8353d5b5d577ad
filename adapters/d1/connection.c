#include "adapters/d1/d1.h"

#include "adapters/d1/failure.h"
#include "adapters/d1/pace.h"
#include "adapters/http/http.h"
#include "adapters/http/url.h"
#include "adapters/sql/answer.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_PARAMETERS = 100,
    MOST_STATEMENT_BYTES = 100000,
    LOCKOUT_MS = 5 * MINUTE_SECONDS * SECOND_MS,
    OVERLOAD_REST_MS = 11 * SECOND_MS, /* D1 measures its load over ten seconds */
    HTTP_TOO_MANY_REQUESTS = 429,
    OUT_OF_RESOURCES = 7429,
    SQL_ERROR = 7500,
};

/* D1 has no BEGIN, so an expectation that fails must raise an error. A bad JSON path does, and is
 * repeated in the message. */
#define UNEXPECTED "sweep_unexpected_"

struct d1_connection {
    struct sql_connection base;
    struct http *http;
    enum access access;
    int64_t calls_per_minute;
    bool has_turn;           /* for the next batch */
    struct hash strained_by; /* the last call that D1 gave up on */
    const char *path;
    const char *address;
    struct arena arena;
};

/* One call and what came of it. */
struct d1_call {
    cJSON *request;
    size_t statement_count;
    bool reads;
    struct freshness *freshness;
    enum setback setback;
    cJSON *reply;
    const cJSON *results;
    bool rolled_back; /* after a failure: it certainly changed nothing */
    bool unexplained;
    const char *reason; /* D1's own words, which are never shown whole */
};

/* An overload may be the application's, and a reset nobody's, so a call gets a second try. A batch
 * that was reset gets none: that could reset the database for everyone again. */
static bool is_too_much(const struct d1_call *call, enum d1_strain strain, bool again)
{
    if (strain == STRAIN_OVERLOAD)
        return again && !call->reads;
    return again || !call->reads;
}

static void weigh_strain(struct d1_connection *connection, struct d1_call *call,
                         enum d1_strain strain, struct error *err)
{
    SCOPED(buffer) request = {0};

    json_write(&request, call->request);
    const struct hash digest = hash_sha256(request.bytes, request.size);
    const bool again = hash_compare(&digest, &connection->strained_by) == 0;
    connection->strained_by = digest;
    if (strain == STRAIN_OVERLOAD)
        d1_hold_off(OVERLOAD_REST_MS);
    if (is_too_much(call, strain, again)) {
        err->kind = ERROR_TOO_LARGE;
        call->setback = SETBACK_SUBJECT;
        error_format_hint(err, "If it recurs, add the indexes that \"check\" prints, or set "
                               "\"split_subjects\".");
    }
}

static bool engine_error(struct d1_connection *connection, struct d1_call *call, bool strained,
                         struct error *err)
{
    const struct d1_failure failure = d1_explain(call->reason, strained, err);

    call->rolled_back = failure.rolled_back;
    call->setback = failure.setback;
    call->unexplained = failure.unexplained;
    if (failure.strain != STRAIN_NONE)
        weigh_strain(connection, call, failure.strain, err);
    return false;
}

static bool refusal(struct d1_connection *connection, struct d1_call *call, long status,
                    struct error *err)
{
    const cJSON *first = cJSON_GetArrayItem(json_member(call->reply, "errors"), 0);
    const int64_t code = json_integer(first, "code");

    call->reason = json_string(first, "message");
    /* The database's own limits come with the status of the API's rate limit. */
    if (call->reason
        && (code == OUT_OF_RESOURCES || (code == SQL_ERROR && status != HTTP_TOO_MANY_REQUESTS)))
        return engine_error(connection, call, code == OUT_OF_RESOURCES, err);
    if (status / 100 == 2)
        return error_set(err, ERROR_TRANSIENT, "the reply is not a whole answer from D1");
    call->rolled_back = status / 100 == 4 && status != 408;
    if (status == 401 || status == 403) {
        http_status_error(connection->http, "the token was refused", err);
        return error_hint(err, "Use an API token with the D1 permission for this account.");
    }
    if (status == 404) {
        http_status_error(connection->http, "no such account or database", err);
        return error_hint(err,
                          "\"database\" is the id that \"wrangler d1 list\" shows, not the name.");
    }
    http_status_error(connection->http, NULL, err);
    if (status == HTTP_TOO_MANY_REQUESTS)
        d1_hold_off(MIN(err->retry_after_ms, LOCKOUT_MS));
    return false;
}

static bool is_whole(const struct d1_call *call)
{
    size_t count = 0;

    if (!json_flag(call->reply, "success") || !cJSON_IsArray(call->results))
        return false;
    for (const cJSON *result = call->results->child; result; result = result->next, count++)
        if (!json_flag(result, "success"))
            return false;
    return count == call->statement_count;
}

static bool await_turn(struct sql_connection *base, struct error *err)
{
    struct d1_connection *connection = (struct d1_connection *)base;

    connection->has_turn = connection->has_turn || d1_wait_turn(connection->calls_per_minute, err);
    return connection->has_turn;
}

/* A turn that was taken ahead still gives way to a lockout. */
static bool may_send(struct d1_connection *connection, struct d1_call *call, struct error *err)
{
    const int64_t start = clock_elapsed_ms();
    const bool ahead = connection->has_turn && !call->reads;

    connection->has_turn &= !ahead;
    if (!(ahead ? d1_wait_open(err) : d1_wait_turn(connection->calls_per_minute, err)))
        return false;
    freshness_wait(call->freshness, clock_elapsed_ms() - start);
    if (freshness_holds(call->freshness, err))
        return true;
    call->setback = SETBACK_WAITED;
    return false;
}

static bool send_call(struct d1_connection *connection, struct d1_call *call, struct error *err)
{
    static const char *const headers[] = {"Content-Type: application/json", NULL};
    struct buffer body = {0};
    struct http_reply reply = {0};

    json_write(&body, call->request);
    const struct http_request request = {.path = connection->path,
                                         .headers = headers,
                                         .body = body.bytes,
                                         .body_size = body.size,
                                         .repeatable = call->reads};
    const bool answered =
        may_send(connection, call, err) && http_send(connection->http, &request, &reply, err);
    buffer_free(&body);
    call->rolled_back = !answered && !reply.maybe_sent;
    if (!answered)
        return false;
    if (!json_parse(reply.body, reply.size, &call->reply, err))
        call->reply = NULL;
    call->results = json_member(call->reply, "result");
    if (reply.status != 200 || !is_whole(call))
        return refusal(connection, call, reply.status, err);
    for (const cJSON *result = call->results->child; result && connection->base.rows_read;
         result = result->next)
        *connection->base.rows_read += json_integer(json_member(result, "meta"), "rows_read");
    return true;
}

static bool write_statement(cJSON *object, const char *text, const struct sql_statement *statement,
                            struct error *err)
{
    cJSON *parameters = cJSON_AddArrayToObject(object, "params");

    if (statement->parameter_count > MOST_PARAMETERS || strlen(text) > MOST_STATEMENT_BYTES)
        return error_set(err, ERROR_TOO_LARGE, "a statement exceeds D1's %d parameters or %d bytes",
                         MOST_PARAMETERS, MOST_STATEMENT_BYTES);
    json_add_string(object, "sql", text);
    for (size_t i = 0; i < statement->parameter_count; i++)
        json_push_string(parameters, value_as_text(statement->parameters[i]));
    return true;
}

static bool read_rows(const cJSON *result, struct arena *arena, struct sql_rows *rows,
                      struct error *err)
{
    const cJSON *table = json_member(result, "results");
    const cJSON *list = json_member(table, "rows");
    const int width = cJSON_GetArraySize(json_member(table, "columns"));
    const size_t count = (size_t)cJSON_GetArraySize(list);
    struct value *cell = ARENA_NEW(arena, struct value, (count * (size_t)width));

    *rows = (struct sql_rows){.count = count, .width = (size_t)width, .cells = cell};
    if (!cJSON_IsArray(list))
        return error_set(err, ERROR_TRANSIENT, "the reply from D1 lacks its rows");
    FOR_EACH_JSON (row, list) {
        if (!cJSON_IsArray(row) || !width || cJSON_GetArraySize(row) != width)
            return error_set(err, ERROR_TRANSIENT, "the reply from D1 has a malformed row");
        for (const cJSON *item = row->child; item; item = item->next, cell++) {
            if (cJSON_IsString(item))
                *cell = value_copy(arena, value_text(item->valuestring));
            else if (cJSON_IsNumber(item))
                *cell = value_integer(strtoll(item->valuestring, NULL, 10));
        }
    }
    return true;
}

static bool read_answer(const cJSON *result, const struct sql_statement *statement,
                        struct arena *arena, struct sql_rows *rows, struct error *err)
{
    SCOPED(arena) scratch = {0};
    struct sql_rows all;

    if (!sql_has_sink(statement))
        return read_rows(result, arena, rows, err);
    *rows = (struct sql_rows){0};
    if (!read_rows(result, &scratch, &all, err))
        return false;
    for (size_t i = 0; i < all.count; i++)
        if (!sql_sink_row(statement, sql_row(&all, i), rows))
            return error_set(err, ERROR_PERMANENT, "its rows were refused");
    return true;
}

/* The batch has committed, so a reply that cannot be read fails nothing. */
static void feed_sinks(const struct d1_call *call, const struct sql_batch *batch)
{
    const cJSON *result = call->results->child;
    struct sql_rows rows;
    struct error ignored;

    for (size_t i = 0; i < batch->count; i++) {
        if (sql_has_sink(&batch->statements[i]))
            read_answer(result, &batch->statements[i], NULL, &rows, &ignored);
        result =
            batch->statements[i].expect == SQL_EXPECT_CHANGES ? result->next->next : result->next;
    }
}

static void end_call(struct d1_call *call)
{
    cJSON_Delete(call->request);
    cJSON_Delete(call->reply);
}

/* Without the time on the way, which keeps nobody waiting. */
static int64_t engine_ms(const struct d1_call *call)
{
    double ms = 0;

    FOR_EACH_JSON (result, call->results) {
        const cJSON *duration = json_member(json_member(result, "meta"), "duration");

        if (cJSON_IsNumber(duration))
            ms += MAX(0, MIN(duration->valuedouble, MINUTE_SECONDS * SECOND_MS));
    }
    return (int64_t)ms;
}

static bool query(struct sql_connection *base, const struct sql_statement *statement,
                  struct arena *arena, struct sql_rows *rows, struct error *err)
{
    struct d1_call call = {.request = cJSON_CreateObject(), .statement_count = 1, .reads = true};
    const bool ok = write_statement(call.request, statement->text, statement, err)
                    && send_call((struct d1_connection *)base, &call, err)
                    && read_answer(call.results->child, statement, arena, rows, err);

    base->blames_rows = call.setback == SETBACK_SUBJECT;
    base->query_ms = ok ? engine_ms(&call) : 0;
    end_call(&call);
    return ok;
}

/* D1 takes a comment after the semicolon for a second statement, and refuses it. */
static const char *before_semicolon(const char *text, struct arena *arena)
{
    static const char *const spans[][2] = {{"'", "'"}, {"\"", "\""}, {"`", "`"},
                                           {"[", "]"}, {"--", "\n"}, {"/*", "*/"}};
    const char *at = text;

    while (*at && *at != ';') {
        size_t i = 0;

        while (i < LENGTH(spans) && !text_starts(at, spans[i][0]))
            i++;
        const char *end = i < LENGTH(spans) ? strstr(at + strlen(spans[i][0]), spans[i][1]) : at;
        if (!end)
            return text;
        at = end + (i < LENGTH(spans) ? strlen(spans[i][1]) : 1);
    }
    return arena_copy(arena, text, (size_t)(at - text));
}

static const char *failing_if(const char *condition, size_t index, struct arena *arena)
{
    return arena_printf(arena,
                        "SELECT json_extract('{}', CASE WHEN %s THEN '" UNEXPECTED
                        "%zu' ELSE '$' END) "
                        "AS checked",
                        condition, index);
}

/* D1's own figure of changed rows includes cascades, and changes() does not. */
static bool write_batch(struct d1_call *call, const struct sql_batch *batch, struct arena *arena,
                        struct error *err)
{
    cJSON *list = cJSON_AddArrayToObject(call->request, "batch");

    for (size_t i = 0; i < batch->count; i++) {
        const struct sql_statement *statement = &batch->statements[i];
        const char *text = before_semicolon(statement->text, arena);

        if (statement->expect == SQL_EXPECT_ROW || statement->expect == SQL_EXPECT_NO_ROW)
            text = failing_if(arena_printf(arena, "%sEXISTS (%s)",
                                           statement->expect == SQL_EXPECT_ROW ? "NOT " : "", text),
                              i, arena);
        if (!write_statement(json_push_object(list), text, statement, err))
            return false;
        if (statement->expect == SQL_EXPECT_CHANGES)
            json_add_string(
                json_push_object(list), "sql",
                failing_if(arena_printf(arena, "changes() <> %zu", statement->answer.rows), i,
                           arena));
    }
    call->statement_count = (size_t)cJSON_GetArraySize(list);
    return true;
}

/* Unknown words may be the platform's or a trigger's. They are a trigger's if they come again for
 * the same statements, ended so that they cannot commit, while D1 answers other calls. */
static bool is_refused_again(struct d1_connection *connection, const struct d1_call *first,
                             struct arena *arena)
{
    struct d1_call again = {.request = cJSON_Duplicate(first->request, true), .reads = true};
    struct sql_rows rows;
    struct error ignored;

    json_add_string(json_push_object(json_member(again.request, "batch")), "sql",
                    "SELECT json_extract('{}', '" UNEXPECTED "')");
    const bool same =
        !send_call(connection, &again, &ignored) && text_equal(again.reason, first->reason);
    end_call(&again);
    return same
           && query(&connection->base, &(struct sql_statement){.text = "SELECT 1"}, arena, &rows,
                    &ignored);
}

static bool atomic_batch(struct sql_connection *base, struct sql_batch *batch, struct error *err)
{
    struct d1_connection *connection = (struct d1_connection *)base;
    struct d1_call call = {
        .request = cJSON_CreateObject(), .freshness = batch->freshness, .rolled_back = true};
    SCOPED(arena) arena = {0};
    const bool ok = (connection->access != ACCESS_READ
                     || error_set(err, ERROR_PERMANENT, "the connection only reads"))
                    && write_batch(&call, batch, &arena, err) && send_call(connection, &call, err);
    const char *mark = call.reason ? strstr(call.reason, UNEXPECTED) : NULL;

    if (call.unexplained && !mark && is_refused_again(connection, &call, &arena)) {
        error_format(err, ERROR_PERMANENT, "a constraint or trigger refused it");
        call.setback = SETBACK_SUBJECT;
        call.rolled_back = true;
    }
    batch->unexpected = mark != NULL;
    batch->setback = SETBACK_STORE;
    if (!ok && !mark)
        batch->setback = err->kind == ERROR_TOO_LARGE ? SETBACK_SUBJECT : call.setback;
    batch->failed = mark ? strtoul(mark + strlen(UNEXPECTED), NULL, 10) : batch->count;
    batch->outcome = call.rolled_back ? ERASE_NOT_DONE : ERASE_UNKNOWN;
    if (ok) {
        batch->outcome = ERASE_DONE;
        feed_sinks(&call, batch);
    }
    if (ok && sql_lock_time(base))
        base->lock_time->held_ms = engine_ms(&call);
    end_call(&call);
    return ok;
}

static void close_connection(struct sql_connection *base)
{
    struct d1_connection *connection = (struct d1_connection *)base;

    if (connection->http)
        http_close(connection->http);
    arena_free(&connection->arena);
    free(connection);
}

static const struct sql_operations operations = {.query = query,
                                                 .atomic_batch = atomic_batch,
                                                 .await_turn = await_turn,
                                                 .close = close_connection};

bool d1_connect(const struct settings *settings, enum access access, struct sql_connection **result,
                struct error *err)
{
    struct d1_connection *connection = memory_zeroed(1, sizeof *connection);
    const char *account = settings_text(settings, "account");
    const char *database = settings_text(settings, "database");
    const char *token = NULL;
    struct buffer path = {0};

    connection->base.operations = &operations;
    connection->access = access;
    connection->calls_per_minute = settings_integer(settings, "calls_per_minute");
    if (!http_open(settings, &connection->http, err)
        || !settings_secret(settings, "token", &connection->arena, &token, err)
        || !http_add_credential(connection->http, "Authorization", "Bearer ", token, err)) {
        close_connection(&connection->base);
        return false;
    }
    buffer_puts(&path, "/accounts/");
    url_encode(&path, account, strlen(account));
    buffer_puts(&path, "/d1/database/");
    url_encode(&path, database, strlen(database));
    connection->address =
        arena_printf(&connection->arena, "%s%s", http_address(connection->http), path.bytes);
    buffer_puts(&path, "/raw");
    connection->path = buffer_finish(&path, &connection->arena);
    *result = &connection->base;
    return true;
}

const char *d1_address(const struct sql_connection *connection)
{
    return ((const struct d1_connection *)connection)->address;
}
