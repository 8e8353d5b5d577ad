#include "adapters/postgres/private.h"

#include "adapters/postgres/failure.h"
#include "adapters/sql/answer.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "embedded_sql.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Lets the server's own timeout, which keeps the connection, come first. */
    REPLY_GRACE_MS = 2000,
    MAINTENANCE_MS = HOUR_SECONDS * SECOND_MS,
};

static bool hang_up(struct postgres_connection *connection, const char *cause, struct error *err)
{
    postgres_pool_discard(connection->pool, connection->server);
    connection->server = NULL;
    connection->cancelled = false;
    return error_set(err, ERROR_TRANSIENT, "%s", cause);
}

static bool lost(struct postgres_connection *connection, struct error *err)
{
    return hang_up(connection, "the connection was lost", err);
}

/* Notices can quote rows, so they are never shown. */
static void note_warning(void *context, const PGresult *notice)
{
    struct postgres_connection *connection = context;

    if (connection)
        connection->warned |=
            text_equal(PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED), "WARNING");
}

static struct postgres_call call_of(const struct postgres_connection *connection)
{
    return (struct postgres_call){connection->pool, connection->url, connection->timeout_ms,
                                  connection->is_second};
}

static bool dial(struct postgres_connection *connection, struct error *err)
{
    connection->server = postgres_pool_take(call_of(connection), err);
    if (connection->server)
        PQsetNoticeReceiver(connection->server, note_warning, connection);
    return connection->server != NULL;
}

static void *send_cancel(void *request)
{
    char unheard[256];

    PQcancel(request, unheard, sizeof unheard);
    PQfreeCancel(request);
    return NULL;
}

/* In a thread, because libpq waits without limit for a server that has gone silent. */
void postgres_cancel(struct postgres_connection *connection)
{
    PGcancel *request = connection->cancelled ? NULL : PQgetCancel(connection->server);

    if (request)
        pthread_detach(thread_start(send_cancel, request));
    connection->cancelled = true;
}

static const char *parameter_text(struct value value, struct arena *arena)
{
    struct buffer text = {0};

    switch (value.type) {
    case VALUE_INTEGER:
        return arena_printf(arena, "%" PRId64, value.integer);
    case VALUE_REAL:
        return arena_printf(arena, "%.15g", value.real);
    case VALUE_BLOB:
        buffer_puts(&text, "\\x");
        buffer_hex(&text, value.bytes, value.size);
        return buffer_finish(&text, arena);
    case VALUE_TEXT:
    case VALUE_NULL:
        break;
    }
    return value_as_text(value);
}

static bool send_statement(PGconn *server, const struct sql_statement *statement)
{
    SCOPED(arena) arena = {0};
    const char **values = ARENA_NEW(&arena, const char *, statement->parameter_count);

    for (size_t i = 0; i < statement->parameter_count; i++)
        values[i] = parameter_text(statement->parameters[i], &arena);
    return PQsendQueryParams(server, statement->text, (int)statement->parameter_count, NULL, values,
                             NULL, NULL, 0);
}

/* libpq would wait for ever on a server that has gone silent. */
static bool next_result(struct postgres_connection *connection, PGresult **result,
                        struct error *err)
{
    PGconn *server = connection->server;

    while (PQisBusy(server)) {
        const int unsent = PQflush(server);
        const int64_t left = connection->deadline - clock_elapsed_ms();
        struct pollfd wanted = {PQsocket(server), unsent ? POLLIN | POLLOUT : POLLIN, 0};

        if (unsent < 0)
            return lost(connection, err);
        if (!PQisBusy(server))
            break;
        if (left <= 0)
            return hang_up(connection, "the server did not answer in time", err);
        const int ready =
            poll(&wanted, 1, (int)MIN(left, connection->while_waiting ? LOOK_EVERY_MS : INT_MAX));
        if ((ready < 0 && errno != EINTR) || !PQconsumeInput(server))
            return lost(connection, err);
        if (!ready && connection->while_waiting)
            connection->while_waiting(connection->context);
    }
    *result = PQgetResult(server);
    return true;
}

/* It borrows the result's bytes. */
static struct value cell_of(const PGresult *result, int row, int column)
{
    return value_text(PQgetisnull(result, row, column) ? NULL : PQgetvalue(result, row, column));
}

/* Leaves the result that ends the rows. */
static bool sink_rows(struct postgres_connection *connection, const struct sql_statement *statement,
                      PGresult **result, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct value *cells = NULL;

    connection->sunk = (struct sql_rows){0};
    PQsetSingleRowMode(connection->server);
    while (next_result(connection, result, err)) {
        const int width = PQnfields(*result);

        cells = cells ? cells : ARENA_NEW(&arena, struct value, (size_t)width);
        for (int row = 0; row < PQntuples(*result); row++) {
            for (int column = 0; column < width; column++)
                cells[column] = cell_of(*result, row, column);
            if (sql_sink_row(statement, cells, &connection->sunk))
                continue;
            PQclear(*result);
            *result = NULL;
            return hang_up(connection, "its rows were refused", err);
        }
        if (PQresultStatus(*result) != PGRES_SINGLE_TUPLE)
            return true;
        PQclear(*result);
        *result = NULL;
    }
    return false;
}

static bool succeeded(const PGresult *result)
{
    return PQresultStatus(result) == PGRES_TUPLES_OK || PQresultStatus(result) == PGRES_COMMAND_OK;
}

static void clear_results(PGresult **results, size_t count)
{
    for (size_t i = 0; i < count; i++)
        PQclear(results[i]);
}

/* Reads the mark that ends a statement's results, or the whole exchange. */
static bool read_end(struct postgres_connection *connection, bool of_exchange, struct error *err)
{
    PGresult *result = NULL;

    if (!next_result(connection, &result, err))
        return false;
    const bool ended = of_exchange ? PQresultStatus(result) == PGRES_PIPELINE_SYNC : !result;
    PQclear(result);
    return ended || lost(connection, err);
}

/* Runs the statements in one round trip. The caller clears `results`, which start as NULL. */
static bool exchange(struct postgres_connection *connection, const struct sql_statement *statements,
                     size_t count, int64_t wait_ms, PGresult **results, struct error *err)
{
    bool ok = true;

    connection->deadline = clock_elapsed_ms() + wait_ms + REPLY_GRACE_MS;
    for (size_t i = 0; ok && i < count; i++)
        ok = send_statement(connection->server, &statements[i]);
    ok = (ok && PQpipelineSync(connection->server)) || lost(connection, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = (sql_has_sink(&statements[i]) ? sink_rows(connection, &statements[i], &results[i], err)
                                           : next_result(connection, &results[i], err))
             && read_end(connection, false, err);
    ok = ok && read_end(connection, true, err);
    for (size_t i = 0; i < count && results[i]; i++)
        if (!succeeded(results[i]))
            return postgres_statement_error(results[i], err);
    return ok;
}

bool postgres_run(struct postgres_connection *connection, const struct sql_statement *statement,
                  PGresult **result, struct error *err)
{
    *result = NULL;
    return exchange(connection, statement, 1, connection->timeout_ms, result, err);
}

void postgres_end(struct postgres_connection *connection)
{
    PGresult *result = NULL;
    struct error ignored;
    const bool clean =
        !connection->server || PQtransactionStatus(connection->server) == PQTRANS_IDLE
        || postgres_run(connection, &(struct sql_statement){.text = "ROLLBACK"}, &result, &ignored);

    PQclear(result);
    if (connection->server && (!clean || connection->cancelled))
        lost(connection, &ignored);
    if (!connection->server)
        return;
    PQsetNoticeReceiver(connection->server, note_warning, NULL);
    postgres_pool_give_back(call_of(connection), connection->server);
    connection->server = NULL;
}

enum { LIMIT_COUNT = 6 };

static struct sql_statement set_limits(const struct postgres_connection *connection,
                                       int64_t lock_wait_ms, bool in_order, struct value *limits)
{
    limits[0] = value_integer(connection->timeout_ms);
    limits[1] = value_integer(MIN(connection->timeout_ms / 2 + 1, lock_wait_ms));
    limits[2] = value_integer(connection->timeout_ms + REPLY_GRACE_MS);
    limits[3] = value_text(connection->base.schema);
    limits[4] = value_integer(in_order);
    limits[5] = value_integer(connection->base.exact_text);
    return (struct sql_statement){
        .text = sql_postgres_limits, .parameters = limits, .parameter_count = LIMIT_COUNT};
}

/* Asked in every transaction, since a pooler or a failover can change the server. */
static bool check_role(const struct postgres_connection *connection, const PGresult *limits,
                       struct error *err)
{
    if (connection->standby == STANDBY_ALLOWED || text_equal(PQgetvalue(limits, 0, 0), "f"))
        return true;
    if (connection->standby == STANDBY_UNTRUSTED)
        error_format(err, ERROR_BLOCKED, "the server is a standby, which may lack new accounts");
    else
        error_format(err, ERROR_PERMANENT, "the server is a standby, which cannot be written");
    return error_hint(err, "Point \"url\" at the primary.");
}

struct sql_rows postgres_rows(const struct postgres_connection *connection,
                              const struct sql_statement *statement, const PGresult *result,
                              struct arena *arena)
{
    if (sql_has_sink(statement))
        return connection->sunk;
    const int count = PQntuples(result);
    const int width = PQnfields(result);
    const char **names = ARENA_NEW(arena, const char *, (size_t)width);
    struct value *cell = ARENA_NEW(arena, struct value, (size_t)count * (size_t)width);
    const struct sql_rows rows = {(size_t)count, (size_t)width, cell, .names = names};

    for (int column = 0; column < width; column++)
        names[column] = arena_string(arena, PQfname(result, column));
    for (int row = 0; row < count; row++)
        for (int column = 0; column < width; column++, cell++)
            *cell = value_copy(arena, cell_of(result, row, column));
    return rows;
}

static bool query(struct sql_connection *base, const struct sql_statement *statement,
                  struct arena *arena, struct sql_rows *rows, struct error *err)
{
    struct postgres_connection *connection = (struct postgres_connection *)base;
    struct value limits[LIMIT_COUNT];
    /* To a snapshot from before a table was rewritten, the table would look empty. */
    const struct sql_statement statements[] = {
        {.text = "BEGIN READ ONLY ISOLATION LEVEL READ COMMITTED"},
        set_limits(connection, connection->lock_wait_ms, statement->in_order, limits),
        *statement,
        {.text = "COMMIT"}};
    PGresult *results[LENGTH(statements)] = {0};
    const bool dialled = dial(connection, err);
    const int64_t start = clock_elapsed_ms();
    const bool ok = dialled
                    && exchange(connection, statements, LENGTH(statements), connection->timeout_ms,
                                results, err)
                    && check_role(connection, results[1], err);

    base->query_ms = clock_elapsed_ms() - start;
    connection->lock_timed_out = postgres_awaited_lock(results[2]);
    base->blames_rows = !connection->lock_timed_out && postgres_blames_rows(results[2]);
    postgres_end(connection);
    if (ok)
        *rows = postgres_rows(connection, statement, results[2], arena);
    clear_results(results, LENGTH(results));
    return ok;
}

bool postgres_begin(struct postgres_connection *connection, const char *begin, const char *lock,
                    int64_t lock_wait_ms, int64_t *process, struct error *err)
{
    struct value limits[LIMIT_COUNT];
    struct sql_statement statements[] = {{.text = begin}, {.text = lock}, {0}};
    PGresult *results[LENGTH(statements)] = {0};
    const size_t last = lock ? 2 : 1;

    statements[last] = set_limits(connection, lock_wait_ms, false, limits);
    const bool ok =
        dial(connection, err)
        && exchange(connection, statements, last + 1, connection->timeout_ms, results, err)
        && check_role(connection, results[last], err);
    *process = ok ? strtoll(PQgetvalue(results[last], 0, 1), NULL, 10) : 0;
    clear_results(results, LENGTH(results));
    return ok;
}

static void close_connection(struct sql_connection *base)
{
    struct postgres_connection *connection = (struct postgres_connection *)base;

    if (connection->second)
        close_connection(&connection->second->base);
    arena_free(&connection->arena);
    free(connection);
}

static const struct sql_operations operations = {.query = query,
                                                 .atomic_batch = postgres_atomic_batch,
                                                 .measure_lag = postgres_measure_lag,
                                                 .close = close_connection};

struct postgres_connection *postgres_second_connection(const struct postgres_connection *connection)
{
    struct postgres_connection *second = memory_zeroed(1, sizeof *second);

    *second = (struct postgres_connection){.base.operations = &operations,
                                           .base.schema = connection->base.schema,
                                           .base.exact_text = connection->base.exact_text,
                                           .pool = connection->pool,
                                           .url = connection->url,
                                           .is_second = true,
                                           .access = ACCESS_READ,
                                           .standby = connection->standby,
                                           .timeout_ms = connection->timeout_ms};
    return second;
}

static bool read_url(struct postgres_connection *connection, const struct settings *settings,
                     struct error *err)
{
    if (!settings_secret(settings, "url", &connection->arena, &connection->url, err))
        return false;
    PQconninfoOption *options = PQconninfoParse(connection->url, NULL);
    if (!options) {
        error_format(err, ERROR_PERMANENT, "\"url\" is not a PostgreSQL connection string");
        return error_hint(err, "Write postgresql://USER:PASSWORD@HOST/DATABASE, percent-encoding "
                               "the password, or service=NAME.");
    }
    for (const PQconninfoOption *option = options; option->keyword; option++)
        if (option->val && *option->val && strstr(option->keyword, "password"))
            error_conceal(option->val);
    connection->pool = postgres_server_of(options);
    PQconninfoFree(options);
    return true;
}

static const char *address_of(PGconn *server, struct arena *arena)
{
    PQconninfoOption *options = memory_check(PQconninfo(server));
    struct buffer address = {0};

    /* Every host of a list counts, so that a failover is no change. A pooler may choose the
     * database by the user's name. */
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        static const char *const parts[] = {"user", "dbname", "host", "hostaddr", "port", NULL};

        if (option->val && text_index(parts, option->keyword) >= 0)
            buffer_printf(&address, " %s=%s", option->keyword, option->val);
    }
    PQconninfoFree(options);
    return arena_printf(arena, "postgres%s", buffer_finish(&address, arena));
}

static bool connect_server(const struct settings *settings, enum access access,
                           enum standby_policy standby, struct sql_connection **result,
                           struct error *err)
{
    struct postgres_connection *connection = memory_zeroed(1, sizeof *connection);
    const int64_t timeout_ms = MIN(settings_ms(settings, "timeout"), INT_MAX / 2);

    *connection = (struct postgres_connection){
        .base = {.operations = &operations},
        .access = access,
        .standby = standby,
        .timeout_ms = timeout_ms,
        .lock_wait_ms = POSTGRES_LOCK_WAIT_MS,
    };
    if (!read_url(connection, settings, err) || !dial(connection, err)) {
        close_connection(&connection->base);
        return false;
    }
    connection->address = address_of(connection->server, &connection->arena);
    postgres_end(connection);
    *result = &connection->base;
    return true;
}

bool postgres_connect(const struct settings *settings, enum access access,
                      struct sql_connection **connection, struct error *err)
{
    return connect_server(settings, access,
                          access == ACCESS_READ ? STANDBY_ALLOWED : STANDBY_CANNOT_WRITE,
                          connection, err);
}

bool postgres_connect_primary(const struct settings *settings, enum access access,
                              struct sql_connection **connection, struct error *err)
{
    return connect_server(settings, access, STANDBY_UNTRUSTED, connection, err);
}

const char *postgres_address(const struct sql_connection *base)
{
    return ((const struct postgres_connection *)base)->address;
}

bool postgres_maintain(struct sql_connection *base, const char *text, struct error *err)
{
    struct postgres_connection *connection = (struct postgres_connection *)base;
    PGresult *result = NULL;

    connection->warned = false;
    const bool ok = dial(connection, err)
                    && exchange(connection, &(struct sql_statement){.text = text}, 1,
                                MAINTENANCE_MS, &result, err);
    PQclear(result);
    postgres_end(connection);
    return ok
           && (!connection->warned
               || error_set(err, ERROR_BUSY, "the table is locked, or this role does not own it"));
}
