/* A batch in PostgreSQL, which keeps no writer out.
 *
 * It runs at READ COMMITTED, so that `after` statements and triggers can share rows with the
 * application. A check before the changes would then be stale at once, and locking the rows first
 * needs the UPDATE privilege. So the changes come first and lock their rows, and then a second
 * connection runs the checks: it sees all that others have committed, and nothing of the batch.
 * It also sees when the batch is waiting for a lock.
 *
 * A batch that compares its own answers takes one snapshot as well, or the application's writes
 * would pass for its own. If it then meets a row that has changed, it tries without.
 *
 * Where no second connection is to be had, the batch takes one snapshot and checks first. Any row
 * that changes under it then fails it. */
#include "adapters/postgres/private.h"

#include "adapters/postgres/failure.h"
#include "adapters/sql/answer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "embedded_sql.h"

#include <stdlib.h>

enum {
    /* The confirmation is old by then, and the server has had its second to find a deadlock. */
    ERASURE_LOCK_WAIT_MS = FRESH_FOR_MS + 100,
    IMPATIENT_LOCK_WAIT_MS = 75,
    /* Alone, the batch could neither add its waits up nor see what was committed during them. */
    LONE_LOCK_WAIT_MS = 5,
    /* A migration may be queued behind the batch, and the application behind that. */
    SECOND_LOCK_WAIT_MS = 100,
    SECOND_WAIT_MS = 2000,
    UNNOTICED_LIMITS = 3,
};

struct postgres_transaction {
    struct postgres_connection *connection;
    struct sql_batch *batch;
    struct postgres_connection *second; /* NULL if there is none, or nothing to check */
    int64_t process;
    const struct sql_statement *running;
    int64_t looked_at;
    bool awaits_table; /* rather than a row, when last seen waiting */
    bool awaited_rows;
    bool failed;
    bool steady;     /* it is to have one snapshot, even with a second connection */
    bool conflicted; /* with a change that its snapshot does not show */

    struct lock_time *time; /* may be NULL */
    int64_t since;
    int64_t waited_ms; /* for locks */
    int64_t asked_at;
    int64_t blocking_ms; /* for how long others have been seen waiting for it */
    bool yields;         /* to them, since it is waiting itself */
};

static bool ask_second(struct postgres_transaction *transaction,
                       const struct sql_statement *statement, struct arena *arena,
                       struct sql_rows *rows, struct error *err)
{
    struct sql_connection *second = &transaction->second->base;

    return second->operations->query(second, statement, arena, rows, err);
}

static bool find_awaited_lock(struct postgres_transaction *transaction, bool *waits,
                              struct error *err)
{
    const struct value process = value_integer(transaction->process);
    const struct sql_statement statement = {
        .text = sql_postgres_awaited_lock, .parameters = &process, .parameter_count = 1};
    SCOPED(arena) arena = {0};
    struct sql_rows rows = {0};
    const bool asked = ask_second(transaction, &statement, &arena, &rows, err);
    const int64_t now = clock_elapsed_ms();

    *waits = asked && rows.cells[0].type != VALUE_NULL;
    if (*waits)
        transaction->awaits_table = text_equal(value_as_text(rows.cells[0]), "relation");
    if (transaction->since && (!asked || text_equal(value_as_text(rows.cells[1]), "t")))
        transaction->blocking_ms += now - transaction->asked_at;
    transaction->asked_at = now;
    return asked;
}

static int64_t worked_ms(const struct postgres_transaction *transaction)
{
    return clock_elapsed_ms() - transaction->since - transaction->waited_ms;
}

/* Row locks mostly keep nobody waiting, and to give up would only waste the work. */
static bool is_lenient(const struct postgres_transaction *transaction)
{
    return transaction->time && transaction->time->several && transaction->second;
}

static int64_t time_left_ms(const struct postgres_transaction *transaction)
{
    const int64_t limit_ms = transaction->time ? transaction->time->limit_ms : 0;

    if (!limit_ms)
        return INT64_MAX;
    if (!is_lenient(transaction))
        return limit_ms - worked_ms(transaction);
    return MIN(UNNOTICED_LIMITS * limit_ms - worked_ms(transaction),
               limit_ms - transaction->blocking_ms);
}

static bool is_overdue(const struct postgres_transaction *transaction)
{
    return time_left_ms(transaction) <= 0;
}

static void watch(void *context)
{
    struct postgres_transaction *transaction = context;
    const int64_t since = transaction->looked_at;
    struct error ignored;
    bool waits = false;

    if (transaction->second)
        find_awaited_lock(transaction, &waits, &ignored);
    transaction->looked_at = clock_elapsed_ms();
    if (waits) {
        const int64_t ms = transaction->looked_at - since;

        transaction->awaited_rows |= !transaction->awaits_table && !transaction->running->follows;
        transaction->waited_ms += ms;
        freshness_wait(transaction->batch->freshness, ms);
    }
    transaction->yields |=
        waits && transaction->time && transaction->blocking_ms >= transaction->time->budget_ms;
    if (waits ? transaction->yields : is_overdue(transaction))
        postgres_cancel(transaction->connection);
}

static bool give_up(struct postgres_transaction *transaction, struct error *err)
{
    if (!transaction->yields) {
        transaction->batch->setback = SETBACK_SIZE;
        return sql_too_long(&transaction->connection->base, err);
    }
    transaction->batch->setback = transaction->awaits_table ? SETBACK_STORE : SETBACK_SUBJECT;
    return error_set(err, ERROR_TRANSIENT,
                     "another transaction holds a lock, and others were waiting for the batch");
}

/* A pooler with one server connection would let the second connection wait for the batch itself. */
static bool open_second(struct postgres_transaction *transaction)
{
    struct postgres_connection *connection = transaction->connection;
    struct error err = {0};
    bool waits = false;

    if (!connection->second)
        connection->second = postgres_second_connection(connection);
    transaction->second = connection->second;
    transaction->second->lock_wait_ms = SECOND_LOCK_WAIT_MS;
    transaction->second->timeout_ms = MIN(connection->timeout_ms, SECOND_WAIT_MS);
    connection->alone = !find_awaited_lock(transaction, &waits, &err);
    transaction->second->timeout_ms = connection->timeout_ms;
    if (connection->alone) {
        log_detail("no second connection (%s); erasing under one snapshot", err.message);
        transaction->second = NULL;
    }
    return !connection->alone;
}

/* The tables are locked before the snapshot is taken, so that it shows any migration of them. */
static bool begin_alone(struct postgres_transaction *transaction, struct error *err)
{
    const char *tables = transaction->batch->deleted_tables;
    SCOPED(arena) arena = {0};

    return postgres_begin(
        transaction->connection, "BEGIN ISOLATION LEVEL REPEATABLE READ",
        tables ? arena_printf(&arena, "LOCK TABLE %s IN ROW EXCLUSIVE MODE NOWAIT", tables) : NULL,
        LONE_LOCK_WAIT_MS, &transaction->process, err);
}

static bool begin(struct postgres_transaction *transaction, struct error *err)
{
    struct postgres_connection *connection = transaction->connection;
    const struct sql_batch *batch = transaction->batch;
    int64_t lock_wait_ms = batch->intent ? ERASURE_LOCK_WAIT_MS : POSTGRES_LOCK_WAIT_MS;

    if (connection->access == ACCESS_READ)
        return error_set(err, ERROR_PERMANENT, "the connection only reads");
    lock_wait_ms = batch->impatient ? IMPATIENT_LOCK_WAIT_MS : lock_wait_ms;
    if (!batch->checks || !connection->alone) {
        if (!postgres_begin(connection,
                            transaction->steady ? "BEGIN ISOLATION LEVEL REPEATABLE READ"
                                                : "BEGIN ISOLATION LEVEL READ COMMITTED",
                            NULL, lock_wait_ms, &transaction->process, err))
            return false;
        if (!batch->checks || open_second(transaction))
            return true;
        postgres_end(connection);
    }
    return begin_alone(transaction, err);
}

static bool mark(struct postgres_transaction *transaction, struct error *err)
{
    struct sql_batch *batch = transaction->batch;
    const struct value intent = value_integer(batch->intent);
    const struct sql_statement statement = {.text = batch->count ? sql_postgres_mark_batch
                                                                 : sql_postgres_await_batch,
                                            .parameters = &intent,
                                            .parameter_count = 1};
    PGresult *result = NULL;
    const bool marked =
        !batch->intent || postgres_run(transaction->connection, &statement, &result, err);

    if (!marked && postgres_awaited_lock(result))
        batch->setback = SETBACK_WAITED;
    PQclear(result);
    return marked;
}

static bool judge(struct sql_batch *batch, size_t index, const struct sql_rows *rows,
                  struct error *err)
{
    if (sql_as_expected(&batch->statements[index], rows))
        return true;
    batch->unexpected = true;
    batch->failed = index;
    return error_set(err, ERROR_PERMANENT, "the database was not as expected");
}

static bool run_statement(struct postgres_transaction *transaction, size_t index, struct error *err)
{
    struct postgres_connection *connection = transaction->connection;
    struct sql_batch *batch = transaction->batch;
    struct sql_statement *statement = &batch->statements[index];
    SCOPED(arena) arena = {0};
    struct sql_rows rows = {0};
    PGresult *result = NULL;

    transaction->running = statement;
    transaction->looked_at = clock_elapsed_ms();
    transaction->awaits_table = false;
    connection->while_waiting = watch;
    connection->context = transaction;
    bool ok = postgres_run(connection, statement, &result, err);
    connection->while_waiting = NULL;
    if (connection->cancelled && (ok || postgres_was_cancelled(result))) {
        batch->failed = index;
        ok = give_up(transaction, err);
    } else if (ok) {
        const bool reads = text_starts(PQcmdStatus(result), "SELECT");

        statement->changes = reads ? 0 : strtoll(PQcmdTuples(result), NULL, 10);
        if (!statement->follows)
            rows = postgres_rows(connection, statement, result, &arena);
        ok = judge(batch, index, &rows, err);
    } else {
        batch->failed = index;
        transaction->conflicted = postgres_met_change(result);
        if (postgres_blames_rows(result)
            && !(postgres_awaited_lock(result) && transaction->awaits_table))
            batch->setback = SETBACK_SUBJECT;
    }
    PQclear(result);
    return ok;
}

/* A trigger or an `after` statement may have locked a whole table against the second connection.
 * Either way the batch is worth another try at once. */
static void give_way(struct postgres_transaction *transaction)
{
    const struct value process = value_integer(transaction->process);
    const struct sql_statement statement = {
        .text = sql_postgres_exclusive_lock, .parameters = &process, .parameter_count = 1};
    SCOPED(arena) arena = {0};
    struct sql_rows rows = {0};
    struct error ignored;

    transaction->batch->setback = SETBACK_WAITED;
    transaction->connection->alone =
        ask_second(transaction, &statement, &arena, &rows, &ignored) && rows.count;
}

static int64_t time_for_check(const struct postgres_transaction *transaction)
{
    const int64_t timeout_ms = transaction->connection->timeout_ms;

    return transaction->failed
               ? timeout_ms
               : MIN(MAX(time_left_ms(transaction), 2 * (int64_t)SECOND_LOCK_WAIT_MS), timeout_ms);
}

static bool check_on_second(struct postgres_transaction *transaction, size_t count,
                            struct error *err)
{
    struct sql_batch *batch = transaction->batch;
    bool ok = true;

    for (size_t i = 0; ok && transaction->second && i < count; i++) {
        SCOPED(arena) arena = {0};
        struct sql_rows rows;

        transaction->second->timeout_ms = time_for_check(transaction);
        const bool shortened =
            transaction->second->timeout_ms < transaction->connection->timeout_ms;
        ok = ask_second(transaction, &batch->statements[i], &arena, &rows, err)
             && judge(batch, i, &rows, err);
        transaction->second->timeout_ms = transaction->connection->timeout_ms;
        if (!ok && err->kind == ERROR_TOO_LARGE && shortened)
            give_up(transaction, err);
        if (!ok && transaction->second->lock_timed_out && !transaction->failed)
            give_way(transaction);
    }
    return ok;
}

/* The second connection comes before the `after` statements, which may lock whole tables. */
static bool run_statements(struct postgres_transaction *transaction, struct error *err)
{
    struct sql_batch *batch = transaction->batch;
    bool checked = false;
    struct error stale;

    for (size_t i = transaction->second ? batch->checks : 0; i < batch->count; i++) {
        if (batch->statements[i].follows && !checked) {
            if (!check_on_second(transaction, batch->checks, err))
                return false;
            checked = true;
        }
        if (!freshness_holds(batch->freshness, err))
            return false;
        if (is_lenient(transaction) && clock_elapsed_ms() - transaction->asked_at > LOOK_EVERY_MS)
            find_awaited_lock(transaction, &(bool){false}, &stale);
        if (is_overdue(transaction))
            return give_up(transaction, err);
        if (run_statement(transaction, i, err))
            continue;
        /* It may only have met what the application has changed since the plan. */
        transaction->failed = true;
        postgres_end(transaction->connection);
        if (err->kind == ERROR_PERMANENT)
            check_on_second(transaction, batch->checks, &stale);
        return false;
    }
    return check_on_second(transaction, checked ? batch->closing_checks : batch->checks, err)
           && freshness_holds(batch->freshness, err);
}

static enum erase_outcome commit(struct postgres_transaction *transaction, struct error *err)
{
    struct postgres_connection *connection = transaction->connection;
    PGresult *result = NULL;
    enum erase_outcome outcome = ERASE_UNKNOWN;

    postgres_run(connection, &(struct sql_statement){.text = "COMMIT"}, &result, err);
    const bool answered = PQresultStatus(result) == PGRES_COMMAND_OK;
    if (answered && text_equal(PQcmdStatus(result), "COMMIT")) {
        outcome = ERASE_DONE;
    } else if (answered) {
        error_format(err, ERROR_TRANSIENT, "the server rolled the transaction back");
        outcome = ERASE_NOT_DONE;
    } else if (connection->server) {
        transaction->batch->setback =
            postgres_blames_rows(result) ? SETBACK_SUBJECT : SETBACK_STORE;
        outcome = ERASE_NOT_DONE;
    }
    PQclear(result);
    return outcome;
}

/* Gives whether it deserves a try without the one snapshot. */
static bool try_batch(struct sql_connection *base, struct sql_batch *batch, bool steady,
                      struct error *err)
{
    struct postgres_transaction transaction = {.connection = (struct postgres_connection *)base,
                                               .batch = batch,
                                               .steady = steady,
                                               .time = sql_lock_time(base)};
    const int64_t start = clock_elapsed_ms();
    struct error aged;

    batch->unexpected = false;
    batch->setback = SETBACK_STORE;
    batch->failed = batch->count;
    bool ok = begin(&transaction, err) && mark(&transaction, err);
    const bool begun = ok;
    transaction.since = clock_elapsed_ms();
    freshness_wait(batch->freshness, transaction.since - start);
    ok = ok && run_statements(&transaction, err);
    batch->outcome = ok ? commit(&transaction, err) : ERASE_NOT_DONE;
    if (transaction.time) {
        transaction.time->held_ms = worked_ms(&transaction);
        transaction.time->unnoticed =
            is_lenient(&transaction) && transaction.blocking_ms <= transaction.time->budget_ms;
    }
    postgres_end(transaction.connection);
    if (begun && !ok && !batch->unexpected && !freshness_holds(batch->freshness, &aged)) {
        /* A wait for rows is some subject's trouble, and one for a table the store's. */
        if (transaction.awaited_rows)
            batch->setback = SETBACK_SUBJECT;
        else if (!transaction.awaits_table)
            batch->setback = SETBACK_WAITED;
    }
    return steady && transaction.conflicted;
}

bool postgres_atomic_batch(struct sql_connection *base, struct sql_batch *batch, struct error *err)
{
    if (try_batch(base, batch, batch->compares, err)) {
        try_batch(base, batch, false, err);
        if (batch->unexpected && batch->statements[batch->failed].noted) {
            batch->unexpected = false;
            batch->setback = SETBACK_SUBJECT;
            error_format(err, ERROR_TRANSIENT,
                         "rows under a legal hold changed, perhaps by another transaction");
            error_format_hint(err, "Run when the application writes less to them, and to the rows "
                                   "that the erasure's triggers update.");
        }
    }
    return batch->outcome == ERASE_DONE;
}
