/* Looks the targets up in the schema, and again after a migration. */
#include "adapters/sql/answer.h"
#include "adapters/sql/store.h"
#include "adapters/sql/truth.h"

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

static bool check_container(const struct sql_dialect *dialect, const struct target *target,
                            const struct column *column, struct error *err)
{
    if (target->path ? dialect->json->can_hold(column, target->path)
                     : dialect->loosely_typed || column->holds == COLUMN_TEXT)
        return true;
    return error_set(err, ERROR_PERMANENT, "%s, not one of type %s",
                     target->path ? "\"path\" needs a json or jsonb column, or for $[*] an array"
                                  : "\"pattern\" needs a column of text",
                     column->type);
}

static bool find_columns(const struct sql_database *database, const struct table *table,
                         const char *const *names, size_t count, const struct column **last,
                         struct error *err)
{
    return sql_find_column(database, table, names[0], last, err)
           && (count == 1 || find_columns(database, table, names + 1, count - 1, last, err));
}

static bool check_key(const struct sql_database *database, const struct target *target,
                      struct error *err)
{
    const struct table *table = NULL;
    const struct column *column = NULL;

    if (!sql_find_table(database, target->schema, target->table, &table, err))
        return false;
    if (table->view && target->action != ACTION_LOOKUP) {
        error_format(err, ERROR_PERMANENT, "\"%s\" is a view", target->name);
        return error_hint(err, "List the table under it: a view hides foreign keys and rows.");
    }
    if (!find_columns(database, table, target->columns, target->column_count, &column, err))
        return false;
    if (target->pointer)
        return true;
    if (!target_has_keys(target))
        return sql_find_table(database, target->via_schema, target->via_table, &table, err)
               && find_columns(database, table, target->via_columns, target->column_count, &column,
                               err);
    if (target->path || target->pattern)
        return check_container(database->dialect, target, column, err);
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
        if (column_change_is_refused(&target->changes[i])) {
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

    for (const struct column_change *change = target->changes;
         change < target->changes + target->change_count; change++) {
        const char *value =
            change->edits ? sql_edited(sql, target, sql_column(sql, target->table, change->column),
                                       (struct spellings){0})
                          : sql_change_value(sql, change);

        changes = sql_join(sql, changes, ", ",
                           sql_format(sql, "%s = %s", sql_name(sql, change->column->name), value));
    }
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
    if (store->access == ACCESS_READ || !table_target_changes(target) || !dialect->explain)
        return true;
    return sql_query(&sql, connection,
                     sql_format(&sql, "%s %s WHERE %s", dialect->explain,
                                erasing_head(&sql, target), no_rows),
                     &rows, err)
           || sql_refusal_advise(store, target->table, err);
}

/* Such values travel in hex, which must be that of UTF-8. */
static bool check_encoding(struct sql_store *store, const struct target *target,
                           struct arena *arena, struct error *err)
{
    struct sql_builder sql = {.dialect = store->database.dialect, .arena = arena};
    struct sql_rows rows;

    if (sql.dialect->costly_calls || !sql.dialect->loosely_typed
        || (target->column_count == 1 && !target->path))
        return true;
    return sql_query(&sql, store->database.connection, "SELECT 1 WHERE hex('a') = '61'", &rows, err)
           && (rows.count
               || error_set(err, ERROR_PERMANENT,
                            "\"path\" and a list of columns need a database in UTF-8"));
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
    if (sql->dialect->scope)
        sql_parameter(sql, store->database.scope);
    *query = sql_finish(sql, sql->dialect->fingerprint);
    return connection->operations->query(connection, query, sql->arena, rows, err);
}

static const char *all_sql(struct sql_builder *sql, const struct store_config *config)
{
    const char *text = NULL;

    FOR_EACH_JSON (statement, json_member(config->settings.json, "after"))
        text = sql_join(sql, text, " ", statement->valuestring);
    for (const struct target *target = config->targets;
         target < config->targets + config->target_count; target++) {
        text = sql_join(sql, text, " ", target->where);
        for (size_t i = 0; i < target->assignment_count; i++)
            text = sql_join(sql, text, " ", target->assignments[i].expression);
        for (size_t i = 0; i < target->follower_count; i++)
            text = sql_join(sql, text, " ", target->followers[i]->pointer->expression);
    }
    return text;
}

/* Some frameworks keep an empty copy of each tenant's table in the default schema. */
static bool check_no_stand_in(struct sql_store *store, struct error *err)
{
    const struct store_config *config = store->base.config;
    SCOPED(arena) arena = {0};
    struct sql_builder sql = {.dialect = store->database.dialect, .arena = &arena};
    const char *text = store->database.connection->schema ? all_sql(&sql, config) : NULL;
    struct sql_rows rows;

    if (!text)
        return true;
    sql_parameter(&sql, value_text(config->instance));
    sql_parameter(&sql,
                  value_text(settings_text(&config->settings, config->driver->template_setting)));
    sql_parameter(&sql, value_text(text));
    if (!sql_query(&sql, store->database.connection, sql.dialect->stand_in, &rows, err))
        return false;
    if (!rows.count)
        return true;
    error_format(
        err, ERROR_PERMANENT,
        "it lacks the table \"%s\", which the catalog's SQL names and other instances have",
        value_as_text(rows.cells[0]));
    return error_hint(err, "Migrate it or, if a shared table is meant, name that with its schema.");
}

/* The fingerprint comes first, so that a migration between the two fails the check. */
bool sql_store_describe(struct sql_store *store, struct error *err)
{
    struct sql_database *database = &store->database;
    struct sql_builder sql = {.dialect = database->dialect, .arena = &database->arena};
    struct sql_statement query;
    struct sql_rows rows;

    if (database->described)
        return true;
    if (!check_no_stand_in(store, err) || !sql_narrow(database, store->base.config, err))
        return false;
    if (store->access != ACCESS_READ && sql.dialect->fingerprint) {
        if (!read_fingerprint(store, &sql, &query, &rows, err))
            return false;
        store->schema_check = sql_same_answer(&sql, query, &rows);
    }
    return sql_describe(database, NULL, err)
           && sql_describe_lookups(database, store->base.config, err);
}

bool sql_inspect(struct store *base, const struct target *target, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    struct sql_database *database = &store->database;
    struct table_target *found = &store->targets.items[target->index];
    SCOPED(arena) arena = {0};

    if (!sql_store_describe(store, err))
        return false;
    *found = table_target_find(&database->schema, target, &database->arena);
    const bool ok = check_key(database, target, err) && check_changes(database, found, err)
                    && check_encoding(store, target, &arena, err)
                    && sql_try_expressions(store, found, &arena, err)
                    && sql_try_pointers(store, found, &arena, err)
                    && try_statements(store, found, &arena, err);
    if (!ok)
        found->table = NULL;

    return ok
           || (err->kind != ERROR_CATALOG
               && error_context(err, "target \"%s.%s\"", target->name, target->column));
}

/* A partition's triggers fire for its parent's rows; a child's, when its reference is cleared. */
static bool may_fire(const struct table *table, const struct table_target *target)
{
    bool fires = schema_related(table, target->table);

    for (size_t i = 0; i < table->foreign_key_count; i++)
        fires |= table->foreign_keys[i].parent
                 && schema_related(table->foreign_keys[i].parent, target->table);
    return fires && table->trigger_count && table_target_changes(target);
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
        if (!sql_inspect(&store->base, &config->targets[i], err))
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
    SCOPED(arena) arena = {0};
    struct sql_rows rows;
    struct error ignored;
    const bool found =
        store->schema_check.text
        && connection->operations->query(connection, &store->schema_check, &arena, &rows, &ignored)
        && !sql_as_expected(&store->schema_check, &rows);

    store->migrated |= found;
    return found;
}

bool sql_has_side_effects(const struct sql_store *store)
{
    return store->has_triggers || json_member(store->base.config->settings.json, "after")->child;
}
