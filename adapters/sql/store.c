#include "adapters/sql/store.h"

#include "adapters/sql/answer.h"
#include "adapters/sql/rows.h"
#include "adapters/sql/truth.h"
#include "base/clock.h"

#include <stdlib.h>

static bool can_hold_keys(const struct column *column, enum key_type type)
{
    switch (column->holds) {
    case COLUMN_UUID:
        return type != KEY_INTEGER;
    case COLUMN_INTEGER:
        return type != KEY_UUID;
    case COLUMN_BLOB:
        return type == KEY_UUID;
    case COLUMN_OTHER:
        return false;
    case COLUMN_TEXT:
    case COLUMN_ANY:
        break;
    }
    return true;
}

static bool check_key(const struct sql_database *database, const struct target *target,
                      struct error *err)
{
    const struct table *table = NULL;
    const struct column *column = NULL;

    if (!sql_find_table(database, target->schema, target->table, &table, err))
        return false;
    if (table->view) {
        error_format(err, ERROR_PERMANENT, "\"%s\" is a view", target->name);
        return error_hint(err, "List the table under it: a view hides foreign keys and rows.");
    }
    if (!sql_find_column(database, table, target->column, &column, err))
        return false;
    if (!target_has_keys(target))
        return sql_find_table(database, target->via_schema, target->via_table, &table, err)
               && sql_find_column(database, table, target->via_column, &column, err);
    if (database->dialect->loosely_typed || can_hold_keys(column, target->kind->key_type))
        return true;
    error_format(err, ERROR_PERMANENT, "a column of type %s cannot hold %s keys", column->type,
                 key_type_names[target->kind->key_type]);
    return error_hint(err, "If it holds the id of a parent row, add \"via\".");
}

static bool check_changes(const struct sql_database *database, const struct table_target *target,
                          struct error *err)
{
    for (size_t i = 0; i < target->change_count; i++) {
        const struct column *column = target->changes[i].column;

        if (!column)
            return sql_find_column(database, target->table, target->target->assignments[i].column,
                                   &column, err);
        if (target->changes[i].value.type == VALUE_NULL && column->not_null) {
            error_format(err, ERROR_PERMANENT, "column \"%s\" is NOT NULL, so it cannot be cleared",
                         column->name);
            return error_hint(err, "Use \"anonymize\" and give it a value under \"set\".");
        }
        for (size_t k = 0; k < i; k++)
            if (target->changes[k].column == column)
                return error_set(err, ERROR_PERMANENT, "\"set\" names \"%s\" twice", column->name);
    }
    return true;
}

/* The statement that would erase, without its WHERE. */
static const char *erasing_head(struct sql_builder *sql, const struct table_target *target)
{
    const char *table = sql_table(sql, target->table);
    const char *changes = NULL;

    for (size_t i = 0; i < target->change_count; i++)
        changes = sql_join(
            sql, changes, ", ",
            sql_format(sql, "%s = %s", sql_name(sql, target->changes[i].column->name),
                       sql_assigned(sql, target->changes[i].column, target->changes[i].value)));
    return changes ? sql_format(sql, "UPDATE %s SET %s", table, changes)
                   : sql_format(sql, "DELETE FROM %s", table);
}

/* Lets the engine judge the `where`, the values to set and the privileges. */
static bool try_statements(struct sql_store *store, const struct table_target *target,
                           struct arena *arena, struct error *err)
{
    const struct sql_dialect *dialect = store->database.dialect;
    struct sql_connection *connection = store->database.connection;
    struct sql_builder sql = {.dialect = dialect, .arena = arena};
    const char *where = target->target->where;
    const char *column = sql_column(&sql, target->table, target->column);
    const char *no_rows =
        sql_text(sql_and(&sql, sql_test(&sql, "%s IS NULL", column), sql_where(&sql, where)));
    struct sql_rows rows;

    if ((where || !dialect->costly_calls)
        && !sql_query(&sql, connection,
                      sql_format(&sql, "SELECT %s FROM %s WHERE %s LIMIT 0", column,
                                 sql_table(&sql, target->table), no_rows),
                      &rows, err))
        return where && err->kind == ERROR_PERMANENT
               && error_context(err, "reading it with its \"where\"");
    if (store->access == ACCESS_READ || table_target_retains(target) || !dialect->explain)
        return true;
    return sql_query(
        &sql, connection,
        sql_format(&sql, "%s %s WHERE %s", dialect->explain, erasing_head(&sql, target), no_rows),
        &rows, err);
}

static bool read_fingerprint(struct sql_store *store, struct sql_builder *sql,
                             struct sql_statement *query, struct sql_rows *rows, struct error *err)
{
    const struct store_config *config = store->base.config;
    struct sql_connection *connection = store->database.connection;
    cJSON *names = cJSON_CreateArray();

    for (size_t i = 0; i < config->target_count; i++)
        json_push_string(names, config->targets[i].table);
    sql_parameter(sql, value_text(json_text(sql->arena, names)));
    cJSON_Delete(names);
    *query = sql_finish(sql, sql->dialect->fingerprint);
    return connection->operations->query(connection, query, sql->arena, rows, err);
}

/* The fingerprint comes first, so that a migration between the two fails the check. */
static bool describe_once(struct sql_store *store, struct error *err)
{
    struct sql_database *database = &store->database;
    struct sql_builder sql = {.dialect = database->dialect, .arena = &database->arena};
    struct sql_statement query;
    struct sql_rows rows;

    if (!database->described && store->access != ACCESS_READ && sql.dialect->fingerprint) {
        if (!read_fingerprint(store, &sql, &query, &rows, err))
            return false;
        store->schema_check = sql_same_answer(&sql, query, &rows);
    }
    return sql_describe(database, NULL, err);
}

static bool inspect(struct store *base, const struct target *target, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    struct sql_database *database = &store->database;
    struct table_target *found = &store->targets.items[target->index];
    struct arena arena = {0};

    if (!describe_once(store, err))
        return false;
    *found = table_target_find(&database->schema, target, &database->arena);
    const bool ok = check_key(database, target, err) && check_changes(database, found, err)
                    && try_statements(store, found, &arena, err);
    arena_free(&arena);
    return ok || error_context(err, "target \"%s.%s\"", target->name, target->column);
}

/* A partition's triggers fire for its parent's rows, and a child's when its reference is cleared.
 */
static bool may_fire(const struct table *table, const struct table_target *target)
{
    bool fires = schema_related(table, target->table);

    for (size_t i = 0; i < table->foreign_key_count; i++)
        fires |= table->foreign_keys[i].parent
                 && schema_related(table->foreign_keys[i].parent, target->table);
    return fires && table->trigger_count && !table_target_retains(target);
}

static bool find_truths(struct sql_store *store, struct error *err)
{
    const struct store_config *config = store->base.config;
    const struct catalog *catalog = config->catalog;
    struct sql_source *truths =
        ARENA_NEW(&store->database.arena, struct sql_source, catalog->kind_count);

    for (size_t k = 0; k < catalog->kind_count; k++)
        if (store->access != ACCESS_READ && catalog_holds_truth(config, &catalog->kinds[k])
            && !sql_truth_find(&store->database, &catalog->kinds[k], &truths[k], err))
            return false;
    store->truths = truths;
    return true;
}

bool sql_store_refresh(struct sql_store *store, struct error *err)
{
    const struct store_config *config = store->base.config;
    const struct schema *schema = &store->database.schema;

    if (store->migrated) {
        store->database.described = false;
        store->truths = NULL;
    }
    for (size_t i = 0; store->migrated && i < config->target_count; i++)
        if (!inspect(&store->base, &config->targets[i], err))
            return false;
    store->migrated = false;
    if (store->truths)
        return true;
    store->has_triggers = false;
    FOR_EACH_TARGET (target, &store->targets)
        for (size_t i = 0; i < schema->table_count; i++)
            store->has_triggers |= may_fire(&schema->tables[i], target);
    return find_truths(store, err);
}

bool sql_store_finds_migration(struct sql_store *store)
{
    struct sql_connection *connection = store->database.connection;
    struct arena arena = {0};
    struct sql_rows rows;
    struct error ignored;
    const bool found =
        store->schema_check.text
        && connection->operations->query(connection, &store->schema_check, &arena, &rows, &ignored)
        && !sql_as_expected(&store->schema_check, &rows);

    store->migrated |= found;
    arena_free(&arena);
    return found;
}

bool sql_has_side_effects(const struct sql_store *store)
{
    return store->has_triggers || json_member(store->base.config->settings.json, "after")->child;
}

static bool await_turn(struct store *base, struct error *err)
{
    struct sql_connection *connection = ((struct sql_store *)base)->database.connection;

    return !connection->operations->await_turn
           || connection->operations->await_turn(connection, err);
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

static bool scan(struct store *base, const struct target *target, struct cursor *cursor,
                 struct arena *arena, struct values *page, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    const struct table_target *resolved = &store->targets.items[target->index];
    const struct sql_source source = {resolved->table, resolved->column, target->where};

    return sql_walk(&store->database, &source, base->config->catalog->page_size, cursor, arena,
                    page, err)
           || sql_read_error(target, err);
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
    return describe_once(store, err);
}

static bool sample(struct store *base, const struct table *table, const struct column *column,
                   size_t limit, struct arena *arena, struct values *values, struct error *err)
{
    const struct sql_source source = {table, column, NULL};

    return sql_sample(&((struct sql_store *)base)->database, &source, limit, arena, values, err)
           || error_context(err, "could not read \"%s.%s\"", table->name, column->name);
}

static void close_store(struct store *base)
{
    sql_database_close(&((struct sql_store *)base)->database);
    free(base);
}

static const struct store_operations operations = {
    .inspect = inspect,
    .scan = scan,
    .plan = sql_plan,
    .report_rows = sql_report_rows,
    .await_turn = await_turn,
    .erase = sql_erase,
    .await_end = await_end,
    .wipe = wipe,
    .export = sql_export,
    .describe = describe,
    .sample = sample,
    .close = close_store,
};

struct store *sql_store_new(const struct store_config *config, enum access access,
                            const struct sql_dialect *dialect, struct sql_connection *connection)
{
    struct sql_store *store = memory_zeroed(1, sizeof *store);

    *store = (struct sql_store){
        .base = {.operations = &operations,
                 .config = config,
                 .targets = &store->targets,
                 .atomic = dialect->atomic,
                 .in_flight_ms = dialect->in_flight_ms,
                 .billed = dialect->costly_calls},
        .database = {.dialect = dialect, .connection = connection},
        .access = access,
    };
    struct arena *arena = &store->database.arena;
    store->targets = (struct table_targets){
        &store->database.schema, ARENA_NEW(arena, struct table_target, config->target_count),
        config->target_count};
    store->goes_first = ARENA_NEW(arena, bool, config->target_count);
    store->changed = ARENA_NEW(arena, bool, config->target_count);
    connection->rows_read = &store->base.rows_read;
    return &store->base;
}
