#include "adapters/sql/store.h"

#include "adapters/sql/rows.h"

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

static bool resolve_key(const struct sql_database *database, struct sql_target *resolved,
                        struct error *err)
{
    const struct target *target = resolved->target;
    const struct table *parent = NULL;

    if (!sql_find_table(database, target->schema, target->table, &resolved->table, err))
        return false;
    if (resolved->table->view) {
        error_format(err, ERROR_PERMANENT, "\"%s\" is a view", target->name);
        return error_hint(err, "List the table under it: a view hides foreign keys and rows.");
    }
    if (!sql_find_column(database, resolved->table, target->column, &resolved->column, err))
        return false;
    if (!target_has_keys(target))
        return sql_find_table(database, target->via_schema, target->via_table, &parent, err)
               && sql_find_column(database, parent, target->via_column, &resolved->via_column, err);
    if (database->dialect->loosely_typed || can_hold_keys(resolved->column, target->kind->key_type))
        return true;
    error_format(err, ERROR_PERMANENT, "a column of type %s cannot hold %s keys",
                 resolved->column->type, key_type_names[target->kind->key_type]);
    return error_hint(err, "If it holds the id of a parent row, add \"via\".");
}

static bool add_change(struct arena *arena, struct sql_target *resolved,
                       const struct column *column, struct value value, struct error *err)
{
    if (value.type == VALUE_NULL && column->not_null) {
        error_format(err, ERROR_PERMANENT, "column \"%s\" is NOT NULL, so it cannot be cleared",
                     column->name);
        return error_hint(err, "Use \"anonymize\" and give it a value under \"set\".");
    }
    if (sql_assigns(resolved, column))
        return error_set(err, ERROR_PERMANENT, "\"set\" names \"%s\" twice", column->name);
    *ARENA_PUSH(arena, resolved->changes, resolved->change_count) =
        (struct sql_change){column, value};
    return true;
}

static bool resolve_changes(struct sql_database *database, struct sql_target *resolved,
                            struct error *err)
{
    const struct target *target = resolved->target;
    struct arena *arena = &database->arena;
    const struct column **row_key = NULL;

    for (size_t i = 0; i < target->assignment_count; i++) {
        const struct column *column = NULL;

        if (!sql_find_column(database, resolved->table, target->assignments[i].column, &column, err)
            || !add_change(arena, resolved, column, target->assignments[i].value, err))
            return false;
    }
    if (!sql_assigns(resolved, resolved->column)
        && !add_change(arena, resolved, resolved->column, (struct value){0}, err))
        return false;
    if (target->action == ACTION_ANONYMIZE
        && sql_row_key(database, resolved->table, arena, &row_key) == 1
        && !sql_assigns(resolved, row_key[0]))
        resolved->identity = row_key[0];
    return true;
}

/* The statement that would erase, without its WHERE. */
static const char *erasing_head(struct sql_draft *draft, const struct sql_target *target)
{
    const char *table = sql_table(draft, target->table);
    const char *changes = NULL;

    for (size_t i = 0; i < target->change_count; i++)
        changes = sql_join(
            draft, changes, ", ",
            sql_format(draft, "%s = %s", sql_name(draft, target->changes[i].column->name),
                       sql_assigned(draft, target->changes[i].column, target->changes[i].value)));
    return changes ? sql_format(draft, "UPDATE %s SET %s", table, changes)
                   : sql_format(draft, "DELETE FROM %s", table);
}

/* Lets the engine judge the `where`, the values to set and the privileges. */
static bool rehearse(struct sql_store *store, const struct sql_target *target, struct arena *arena,
                     struct error *err)
{
    const struct sql_dialect *dialect = store->database.dialect;
    struct sql_connection *connection = store->database.connection;
    struct sql_draft draft = {.dialect = dialect, .arena = arena};
    const char *where = sql_condition(&draft, target->target->where);
    const char *column = sql_column(&draft, target->table, target->column);
    const char *no_rows = sql_and(&draft, sql_format(&draft, "%s IS NULL", column), where);
    struct sql_rows rows;

    if ((where || !dialect->costly_calls)
        && !sql_query(&draft, connection,
                      sql_format(&draft, "SELECT %s FROM %s WHERE %s LIMIT 0", column,
                                 sql_table(&draft, target->table), no_rows),
                      &rows, err))
        return where && err->kind == ERROR_PERMANENT
               && error_context(err, "reading it with its \"where\"");
    if (store->access == ACCESS_READ || sql_retains(target) || !dialect->explain)
        return true;
    return sql_query(&draft, connection,
                     sql_format(&draft, "%s %s WHERE %s", dialect->explain,
                                erasing_head(&draft, target), no_rows),
                     &rows, err);
}

static bool inspect(struct store *base, const struct target *target, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    struct sql_target *resolved = &store->targets[target->index];
    struct arena arena = {0};

    if (!sql_describe(&store->database, NULL, err))
        return false;
    *resolved = (struct sql_target){.target = target};
    const bool ok = resolve_key(&store->database, resolved, err)
                    && (!sql_updates(resolved) || resolve_changes(&store->database, resolved, err))
                    && rehearse(store, resolved, &arena, err);
    arena_free(&arena);
    return ok || error_context(err, "target \"%s.%s\"", target->name, target->column);
}

static bool scan(struct store *base, const struct target *target, struct cursor *cursor,
                 struct arena *arena, struct values *page, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    const struct sql_target *resolved = &store->targets[target->index];
    const struct sql_source source = {resolved->table, resolved->column, target->where};

    return sql_walk(&store->database, &source, base->config->catalog->page_size, cursor, arena,
                    page, err)
           || sql_read_error(target, err);
}

static bool settle(struct store *base, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;

    return !store->database.dialect->settle || store->database.dialect->settle(store, err);
}

static bool describe(struct store *base, const struct schema **schema, struct error *err)
{
    struct sql_database *database = &((struct sql_store *)base)->database;

    *schema = &database->schema;
    return sql_describe(database, NULL, err);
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
    .count = sql_count,
    .erase = sql_erase,
    .settle = settle,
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
        .base = {.operations = &operations, .config = config, .billed = dialect->costly_calls},
        .database = {.dialect = dialect, .connection = connection},
        .access = access,
        .target_count = config->target_count,
    };
    store->targets = ARENA_NEW(&store->database.arena, struct sql_target, config->target_count);
    connection->rows_read = &store->base.rows_read;
    return &store->base;
}
