#include "adapters/sql/store.h"

#include "base/clock.h"

#include <stdlib.h>

/* A copy is in memory several times over, and more if it must be sent back with the batch. */
enum { USUAL_COPY = 5 << 20, USUAL_SENT_COPY = 3 << 20 };

static bool await_turn(struct store *base, struct error *err)
{
    struct sql_connection *connection = ((struct sql_store *)base)->database.connection;

    return !connection->operations->await_turn
           || connection->operations->await_turn(connection, err);
}

static bool measure_lag(struct store *base, int64_t *lag_ms, struct error *err)
{
    struct sql_connection *connection = ((struct sql_store *)base)->database.connection;

    return connection->operations->measure_lag(connection, lag_ms, err)
           || error_context(err, "could not ask about the replicas");
}

static bool await_end(struct store *base, int64_t intent, struct error *err)
{
    struct sql_connection *connection = ((struct sql_store *)base)->database.connection;
    const int64_t deadline = clock_elapsed_ms() + settings_ms(&base->config->settings, "timeout");
    struct sql_batch batch = {.intent = intent};

    while (base->atomic && !base->in_flight_ms
           && !connection->operations->atomic_batch(connection, &batch, err)) {
        if (batch.setback != SETBACK_WAITED)
            return false;
        if (clock_elapsed_ms() >= deadline)
            return error_set(err, ERROR_BUSY, "an earlier batch is still at work");
    }
    return true;
}

static bool wipe(struct store *base, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;

    return !store->database.dialect->wipe || store->database.dialect->wipe(store, err);
}

static bool describe(struct store *base, const struct schema **schema, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;

    *schema = &store->database.schema;
    return sql_store_describe(store, err);
}

static bool sample(struct store *base, const struct table *table, const struct column *column,
                   size_t limit, struct arena *arena, struct values *values, struct error *err)
{
    const struct sql_source source = {.table = table, .column = column};

    return sql_sample(&((struct sql_store *)base)->database, &source, limit, arena, values, err)
           || error_context(err, "could not read \"%s.%s\"", table->name, column->name);
}

static void close_store(struct store *base)
{
    sql_database_close(&((struct sql_store *)base)->database);
    free(base);
}

static const struct store_operations operations = {
    .inspect = sql_inspect,
    .scan = sql_scan,
    .can_sift = sql_can_sift,
    .sift = sql_sift,
    .plan = sql_plan,
    .report_rows = sql_report_rows,
    .read_pointers = sql_read_pointers,
    .describe_held = sql_describe_held,
    .measure_lag = measure_lag,
    .await_turn = await_turn,
    .erase = sql_erase,
    .await_end = await_end,
    .wipe = wipe,
    .export = sql_export,
    .describe = describe,
    .sample = sample,
    .find_dangling = sql_find_dangling,
    .find_copies = sql_find_copies,
    .try_scrub = sql_try_scrub,
    .save = sql_save,
    .try_undo = sql_try_undo,
    .find_rows = sql_find_rows,
    .judge_accounts = sql_judge_accounts,
    .apply_to_images = sql_apply_to_images,
    .put_back = sql_put_back,
    .close = close_store,
};

bool sql_store_open(sql_connector *connect, const struct sql_dialect *dialect,
                    const struct store_config *config, enum access access, struct store **opened,
                    struct error *err)
{
    struct sql_connection *connection = NULL;

    if (!connect(&config->settings, access, &connection, err))
        return false;
    struct sql_store *store = memory_zeroed(1, sizeof *store);
    *store = (struct sql_store){
        .base = {.operations = &operations,
                 .config = config,
                 .targets = &store->targets,
                 .atomic = dialect->atomic,
                 .in_flight_ms = dialect->in_flight_ms,
                 .usual_copy = dialect->sends_batch_whole ? USUAL_SENT_COPY : USUAL_COPY,
                 .billed = dialect->costly_calls},
        .database = {.dialect = dialect, .connection = connection},
        .connect = connect,
        .access = access,
    };
    struct arena *arena = &store->database.arena;
    store->targets = (struct table_targets){
        &store->database.schema, ARENA_NEW(arena, struct table_target, config->target_count),
        config->target_count};
    store->goes_first = ARENA_NEW(arena, bool, config->target_count);
    store->changed = ARENA_NEW(arena, bool, config->target_count);
    if (dialect->scope)
        connection->schema = config->instance;
    connection->exact_text = config->catalog->undo_seconds > 0;
    connection->rows_read = &store->base.rows_read;
    connection->lock_time = &store->base.lock_time;
    *opened = &store->base;
    return true;
}
