/* Trino's client protocol: POST a statement, then follow nextUri until there is none. */
#include "adapters/trino/trino.h"

#include "adapters/http/http.h"
#include "adapters/sql/answer.h"
#include "base/clock.h"
#include "base/retry.h"
#include "base/stop.h"
#include "base/text.h"
#include "embedded_sql.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A statement shorter than this is seen through even after a signal, as on other engines. */
enum { UNSTOPPABLE_MS = 10 * SECOND_MS, HTTP_OK = 200 };

/* A statement that the server is running. */
struct trino_query {
    struct buffer next; /* a path; empty once it has ended */
    int64_t started_ms;
    int64_t changes;
    struct freshness *freshness; /* must hold when it starts to run; may be NULL */
};

struct trino {
    struct sql_connection base;
    const struct settings *settings;
    enum access access;
    struct http *http;
    bool is_iceberg;
    struct trino_query stream;
    const struct cursor *streamed;
};

static void cancel(struct trino *trino, struct trino_query *query)
{
    const struct http_request request = {.method = "DELETE", .path = query->next.bytes};
    struct http_reply reply;
    struct error ignored;

    if (query->next.size)
        http_send(trino->http, &request, &reply, &ignored);
    buffer_free(&query->next);
}

/* Only the path of nextUri is used, so credentials go to no host but the catalog's. */
static bool read_reply(const cJSON *json, struct trino_query *query, struct arena *arena,
                       struct sql_rows *rows, struct error *err)
{
    const char *next = json_string(json, "nextUri");
    const char *path = next ? strstr(next, "/v1/statement/") : NULL;
    const cJSON *error = json_member(json, "error");

    buffer_truncate(&query->next, 0);
    if (cJSON_IsObject(error))
        return trino_failure(error, err);
    if (!path
        && (next || !text_equal(json_string(json_member(json, "stats"), "state"), "FINISHED")))
        return error_set(err, ERROR_PERMANENT, "the reply neither ends the query nor continues it");
    if (path)
        buffer_puts(&query->next, path);
    if (json_member(json, "updateCount"))
        query->changes = json_integer(json, "updateCount");
    return trino_read_rows(json, arena, rows, err);
}

static bool asks_for_repeat(long status)
{
    return status == 429 || status == 502 || status == 503 || status == 504;
}

/* The protocol has the client repeat a request that a gateway turned away. That is harmless: a
 * statement runs only once its first nextUri is fetched, and each one gives the same reply again.
 * Starting over instead would cancel a query that may have run for an hour. */
static bool send_request(struct trino *trino, const struct http_request *request,
                         struct trino_query *query, struct http_reply *reply, struct error *err)
{
    struct retry retry = {.left = settings_integer(trino->settings, "retries")};
    struct freshness *freshness = strstr(request->path, "/executing/") ? NULL : query->freshness;

    while (http_send(trino->http, request, reply, err)) {
        const int64_t refused_at = clock_elapsed_ms();

        if (reply->status == HTTP_OK)
            return true;
        http_status_error(trino->http, NULL, err);
        if (!asks_for_repeat(reply->status))
            break;
        if (!retry_wait(&retry, err)) {
            err->kind = err->kind == ERROR_TRANSIENT ? ERROR_BUSY : err->kind;
            break;
        }
        freshness_wait(freshness, clock_elapsed_ms() - refused_at);
        if (!freshness_holds(freshness, err))
            break;
    }
    return false;
}

/* Starts the statement `text`, or with NULL takes the next reply. A failure ends the query. */
static bool advance(struct trino *trino, const char *text, struct trino_query *query,
                    struct arena *arena, struct sql_rows *rows, struct error *err)
{
    static const char *const headers[] = {"Content-Type: text/plain; charset=utf-8", NULL};
    struct http_request request = {.path = buffer_text(&query->next)};
    struct http_reply reply;
    cJSON *json = NULL;

    if (text) {
        size_t size = strlen(text);

        while (size && (text[size - 1] == ';' || isspace((unsigned char)text[size - 1])))
            size--;
        request = (struct http_request){
            .path = "/v1/statement", .headers = headers, .body = text, .body_size = size};
        query->started_ms = clock_elapsed_ms();
    }
    const int64_t elapsed = clock_elapsed_ms() - query->started_ms;
    bool ok = elapsed < UNSTOPPABLE_MS || stop_check(err);
    if (ok && elapsed > settings_ms(trino->settings, "query_timeout")) {
        error_set(err, ERROR_BUSY, "the query timed out");
        ok = error_hint(err, "Raise \"query_timeout\" for this store.");
    }
    ok = ok && send_request(trino, &request, query, &reply, err)
         && (json_parse(reply.body, reply.size, &json, err)
             || error_context(err, "the reply is not JSON"))
         && read_reply(json, query, arena, rows, err);
    cJSON_Delete(json);
    if (!ok)
        cancel(trino, query);
    return ok;
}

static bool run(struct trino *trino, const char *text, struct trino_query *query,
                struct arena *arena, struct sql_rows *rows, struct error *err)
{
    struct value *cells = NULL;
    size_t count = 0;

    *rows = (struct sql_rows){0};
    do {
        struct sql_rows page = {0};

        if (!advance(trino, text, query, arena, &page, err))
            return false;
        for (size_t i = 0; i < page.count * page.width; i++)
            *ARENA_PUSH(arena, cells, count) = page.cells[i];
        if (page.count)
            *rows = (struct sql_rows){count / page.width, page.width, .cells = cells};
        text = NULL;
    } while (query->next.size);
    buffer_free(&query->next);
    return true;
}

/* Another connector might push a comparison down to an engine that ignores case. */
static bool require_iceberg(struct trino *trino, struct arena *arena, struct error *err)
{
    struct sql_rows rows;

    if (trino->is_iceberg)
        return true;
    if (!run(trino, sql_trino_connector, &(struct trino_query){0}, arena, &rows, err))
        return false;
    trino->is_iceberg = rows.count && text_equal(value_as_text(rows.cells[0]), "iceberg");
    return trino->is_iceberg
           || error_set(err, ERROR_PERMANENT, "Trino has no Iceberg catalog named \"%s\"",
                        settings_text(trino->settings, "catalog"));
}

static bool query(struct sql_connection *connection, const struct sql_statement *statement,
                  struct arena *arena, struct sql_rows *rows, struct error *err)
{
    struct trino *trino = (struct trino *)connection;

    return require_iceberg(trino, arena, err)
           && run(trino, statement->text, &(struct trino_query){0}, arena, rows, err);
}

/* After a failure the query starts over, so rows repeat. */
static bool stream(struct sql_connection *connection, const struct sql_statement *statement,
                   struct cursor *cursor, struct arena *arena, struct sql_rows *rows,
                   struct error *err)
{
    struct trino *trino = (struct trino *)connection;

    if (!cursor->position.size || cursor != trino->streamed)
        cancel(trino, &trino->stream);
    trino->streamed = cursor;
    if (!advance(trino, trino->stream.next.size ? NULL : statement->text, &trino->stream, arena,
                 rows, err))
        return false;
    if (!cursor->position.size)
        buffer_puts(&cursor->position, "begun");
    cursor->finished = !trino->stream.next.size;
    return true;
}

static bool run_batch(struct sql_connection *connection, struct sql_batch *batch, struct error *err)
{
    struct trino *trino = (struct trino *)connection;

    batch->outcome = ERASE_NOT_DONE;
    batch->failed = batch->count;
    if (trino->access == ACCESS_READ)
        return error_set(err, ERROR_PERMANENT, "the store is open for reading only");
    for (size_t i = 0; i < batch->count; i++) {
        struct sql_statement *statement = &batch->statements[i];
        struct arena arena = {0};
        const bool first_change =
            statement->expect == SQL_EXPECT_ANYTHING && batch->outcome == ERASE_NOT_DONE;
        struct trino_query query = {.freshness = first_change ? batch->freshness : NULL};
        struct sql_rows rows;

        if (!freshness_holds(query.freshness, err)) {
            batch->setback = SETBACK_WAITED;
            return false;
        }
        if (statement->expect == SQL_EXPECT_ANYTHING)
            batch->outcome = ERASE_UNKNOWN;
        const bool ok = run(trino, statement->text, &query, &arena, &rows, err);
        statement->changes = query.changes;
        batch->unexpected = ok && !sql_as_expected(statement, &rows);
        arena_free(&arena);
        if (batch->unexpected)
            error_set(err, ERROR_PERMANENT, "a check among the statements failed");
        if (!ok || batch->unexpected) {
            batch->failed = i;
            return false;
        }
    }
    batch->outcome = ERASE_DONE;
    return true;
}

static void close_connection(struct sql_connection *connection)
{
    struct trino *trino = (struct trino *)connection;

    cancel(trino, &trino->stream);
    if (trino->http)
        http_close(trino->http);
    free(trino);
}

static bool add_credentials(struct trino *trino, struct arena *arena, struct error *err)
{
    const char *password = NULL;
    const char *token = NULL;
    struct buffer basic = {0};

    if (!settings_secret(trino->settings, "password", arena, &password, err)
        || !settings_secret(trino->settings, "token", arena, &token, err))
        return false;
    if (!password)
        return !token || http_add_credential(trino->http, "Authorization", "Bearer ", token, err);
    const char *login =
        arena_printf(arena, "%s:%s", settings_text(trino->settings, "user"), password);
    base64_write(&basic, login, strlen(login));
    return http_add_credential(trino->http, "Authorization", "Basic ", buffer_finish(&basic, arena),
                               err);
}

bool trino_connect(const struct settings *settings, enum access access,
                   struct sql_connection **connection, struct error *err)
{
    static const struct sql_operations operations = {
        .query = query, .stream = stream, .atomic_batch = run_batch, .close = close_connection};
    struct trino *trino = memory_zeroed(1, sizeof *trino);
    const char *schema = settings_text(settings, "schema");
    struct arena arena = {0};

    *trino = (struct trino){.base.operations = &operations, .settings = settings, .access = access};
    const bool ok =
        http_open(settings, &trino->http, err)
        && http_add_header(trino->http, "X-Trino-Source", "orphan-sweep", err)
        && http_add_header(trino->http, "X-Trino-Time-Zone", "UTC", err)
        && http_add_header(trino->http, "X-Trino-User", settings_text(settings, "user"), err)
        && http_add_header(trino->http, "X-Trino-Catalog", settings_text(settings, "catalog"), err)
        && (!schema || http_add_header(trino->http, "X-Trino-Schema", schema, err))
        && add_credentials(trino, &arena, err);

    arena_free(&arena);
    if (!ok)
        close_connection(&trino->base);
    *connection = ok ? &trino->base : NULL;
    return ok;
}
