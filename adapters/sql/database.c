#include "adapters/sql/database.h"

#include "base/text.h"

static const char *text_at(const struct value *row, size_t column)
{
    return value_as_text(row[column]);
}

static bool flag_at(const struct value *row, size_t column)
{
    return value_as_integer(row[column]) != 0;
}

/* The place of the cell's text in the list; 0 for any other. */
static int choice_at(const struct value *row, size_t column, const char *const *names)
{
    const int index = text_at(row, column) ? text_index(names, text_at(row, column)) : 0;

    return MAX(index, 0);
}

static struct table *table_at(struct schema *schema, const struct value *row, size_t column)
{
    const char *name = text_at(row, column + 1);
    const struct table *table = name ? schema_table(schema, text_at(row, column), name) : NULL;

    return table ? &schema->tables[table - schema->tables] : NULL;
}

/* Without an instance's search path, so that a truth's name means what it does to the truth. */
static bool ask(struct sql_database *database, const struct sql_statement *statement,
                struct sql_rows *rows, struct error *err)
{
    struct sql_connection *connection = database->connection;
    const char *schema = connection->schema;

    connection->schema = NULL;
    const bool ok =
        connection->operations->query(connection, statement, &database->arena, rows, err);
    connection->schema = schema;
    return ok;
}

static bool fetch(struct sql_database *database, const char *text, const char *name,
                  struct sql_rows *rows, struct error *err)
{
    const struct value parameters[] = {value_text(name), database->scope};
    const struct sql_statement statement = {
        .text = text,
        .parameters = name ? parameters : parameters + 1,
        .parameter_count = (size_t)(name != NULL) + (database->dialect->scope != NULL)};

    *rows = (struct sql_rows){0};
    return !text || ask(database, &statement, rows, err);
}

bool sql_narrow(struct sql_database *database, const struct store_config *config, struct error *err)
{
    const struct catalog *catalog = config->catalog;
    struct sql_builder sql = {.dialect = database->dialect, .arena = &database->arena};
    struct sql_rows rows;

    if (!database->connection->schema)
        return true;
    cJSON *truths = cJSON_CreateArray();
    for (size_t k = 0; k < catalog->kind_count; k++) {
        const char *schema = json_string(catalog->kinds[k].truth.json, "schema");
        const char *table = json_string(catalog->kinds[k].truth.json, "table");

        if (table && catalog_holds_truth(config, &catalog->kinds[k]))
            json_push_string(truths, sql_table(&sql, &(struct table){schema, .name = table}));
    }
    sql_parameter(&sql, value_text(database->connection->schema));
    sql_parameter(&sql, value_text(json_text(sql.arena, truths)));
    cJSON_Delete(truths);
    const struct sql_statement statement = sql_finish(&sql, database->dialect->scope);
    if (!ask(database, &statement, &rows, err))
        return false;
    database->scope = rows.cells[0];
    return true;
}

static void add_column(struct sql_database *database, struct table *table, const struct value *row)
{
    static const char *const classes[] = {"", "uuid", "integer", "text", "blob", "any", NULL};

    *ARENA_PUSH(&database->arena, table->columns, table->column_count) = (struct column){
        .name = text_at(row, COLUMN_NAME),
        .type = text_at(row, COLUMN_TYPE),
        .holds = (enum column_class)choice_at(row, COLUMN_CLASS, classes),
        .not_null = flag_at(row, COLUMN_NOT_NULL),
        .generated = value_as_integer(row[COLUMN_GENERATED]) == 1,
        .numbered = value_as_integer(row[COLUMN_GENERATED]) == 2,
        .primary = (size_t)value_as_integer(row[COLUMN_PRIMARY]),
        .indexed = flag_at(row, COLUMN_INDEXED),
        .unique = flag_at(row, COLUMN_UNIQUE),
        .ordered = flag_at(row, COLUMN_ORDERED),
        .bytewise = flag_at(row, COLUMN_BYTEWISE),
        .compared_as = text_at(row, COLUMN_COMPARED_AS),
    };
}

static const struct column *primary_column(const struct table *table, size_t position)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].primary == position)
            return &table->columns[i];
    return NULL;
}

/* The name as its table spells it, or NULL. */
static const char *resolve(const struct schema *schema, const struct table *table, const char *name,
                           size_t position)
{
    const struct column *column =
        name ? schema_column(schema, table, name) : primary_column(table, position);

    return column ? column->name : NULL;
}

static void add_reference(struct sql_database *database, struct table *table,
                          const struct value *row)
{
    static const char *const reactions[] = {"", "CASCADE", "SET NULL", "SET DEFAULT", NULL};
    struct schema *schema = &database->schema;
    struct arena *arena = &database->arena;

    if (!flag_at(row, REFERENCE_POSITION) || !table->foreign_key_count)
        *ARENA_PUSH(arena, table->foreign_keys, table->foreign_key_count) = (struct foreign_key){
            .parent = table_at(schema, row, REFERENCE_PARENT_SCHEMA),
            .on_delete = (enum reaction)choice_at(row, REFERENCE_ON_DELETE, reactions),
        };
    struct foreign_key *key = &table->foreign_keys[table->foreign_key_count - 1];
    size_t count = key->column_count;
    const char *parent_column =
        key->parent ? resolve(schema, key->parent, text_at(row, REFERENCE_PARENT_COLUMN), count + 1)
                    : NULL;

    if (!parent_column)
        key->parent = NULL;
    *ARENA_PUSH(arena, key->parent_columns, count) = parent_column ? parent_column : "";
    *ARENA_PUSH(arena, key->columns, key->column_count) = text_at(row, REFERENCE_COLUMN);
}

static void add_trigger(struct sql_database *database, struct table *table, const struct value *row)
{
    const char *name = text_at(row, TRIGGER_NAME);

    if (value_as_integer(row[TRIGGER_INSERTS]))
        *ARENA_PUSH(&database->arena, table->insert_triggers, table->insert_trigger_count) = name;
    else
        *ARENA_PUSH(&database->arena, table->triggers, table->trigger_count) = name;
}

static bool read_parts(struct sql_database *database, const char *text, const char *name,
                       void (*add)(struct sql_database *, struct table *, const struct value *),
                       struct error *err)
{
    struct table *table = NULL;
    struct sql_rows rows;

    if (!fetch(database, text, name, &rows, err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const struct value *row = sql_row(&rows, i);

        if (!table || !text_equal(table->name, text_at(row, DESCRIBED_TABLE))
            || !text_equal(table->schema, text_at(row, DESCRIBED_SCHEMA)))
            table = table_at(&database->schema, row, DESCRIBED_SCHEMA);
        if (table)
            add(database, table, row);
    }
    return true;
}

static void add_tables(struct sql_database *database, const struct sql_rows *rows)
{
    static const char *const locators[] = {"", "rowid", "primary", "blocks", NULL};
    const char *instance = database->connection->schema;
    struct schema *schema = &database->schema;

    *schema = (struct schema){ARENA_NEW(&database->arena, struct table, rows->count), rows->count,
                              database->dialect->folds_case};
    for (size_t i = 0; i < rows->count; i++) {
        const struct value *row = sql_row(rows, i);

        schema->tables[i] = (struct table){
            .schema = text_at(row, DESCRIBED_SCHEMA),
            .name = text_at(row, DESCRIBED_TABLE),
            .visible = instance ? text_equal(text_at(row, DESCRIBED_SCHEMA), instance)
                                : flag_at(row, TABLE_VISIBLE),
            .on_path = flag_at(row, TABLE_VISIBLE),
            .view = text_equal(text_at(row, TABLE_KIND), "view"),
            .is_virtual = text_equal(text_at(row, TABLE_KIND), "virtual"),
            .derived = text_equal(text_at(row, TABLE_KIND), "derived"),
            .locator = (enum locator)choice_at(row, TABLE_LOCATOR, locators),
            .replaces = flag_at(row, TABLE_REPLACES),
            .reuses_ids = rows->width > TABLE_REUSES_IDS && flag_at(row, TABLE_REUSES_IDS),
        };
    }
    for (size_t i = 0; i < rows->count; i++)
        schema->tables[i].ancestor = table_at(schema, sql_row(rows, i), TABLE_ANCESTOR_SCHEMA);
}

/* A virtual table whose module is missing has no columns, and must not hide the other tables. */
static bool read_virtual_tables(struct sql_database *database, const struct sql_rows *tables,
                                struct error *err)
{
    for (size_t i = 0; i < tables->count; i++) {
        const struct value *row = sql_row(tables, i);

        if (text_equal(text_at(row, TABLE_KIND), "virtual")
            && !read_parts(database, database->dialect->columns, text_at(row, DESCRIBED_TABLE),
                           add_column, err)
            && err->kind != ERROR_PERMANENT)
            return false;
    }
    return true;
}

bool sql_describe(struct sql_database *database, const char *only, struct error *err)
{
    const struct sql_dialect *dialect = database->dialect;
    struct sql_rows tables;

    if (database->described)
        return true;
    if (!fetch(database, dialect->tables, only ? only : "", &tables, err))
        return false;
    add_tables(database, &tables);
    database->described =
        read_parts(database, dialect->columns, only ? only : "", add_column, err)
        && (only
            || (read_virtual_tables(database, &tables, err)
                && read_parts(database, dialect->foreign_keys, NULL, add_reference, err)
                && read_parts(database, dialect->triggers, NULL, add_trigger, err)));
    return database->described;
}

bool sql_describe_lookups(struct sql_database *database, const struct store_config *config,
                          struct error *err)
{
    for (const struct target *target = config->targets;
         target < config->targets + config->target_count; target++) {
        const struct table *view =
            target->action == ACTION_LOOKUP
                ? schema_table(&database->schema, target->schema, target->table)
                : NULL;

        if (view && view->view && !view->column_count
            && !read_parts(database, database->dialect->columns, view->name, add_column, err)) {
            database->described = false;
            return error_context(err, "could not read the view \"%s\"", view->name);
        }
    }
    return true;
}

static bool suggest(const struct nearest *nearest, struct error *err)
{
    return nearest->name && error_hint(err, "Did you mean \"%s\"?", nearest->name);
}

bool sql_find_table(const struct sql_database *database, const char *schema, const char *name,
                    const struct table **table, struct error *err)
{
    struct nearest nearest = {.wanted = name};

    *table = schema_table(&database->schema, schema, name);
    if (*table)
        return true;
    error_format(err, ERROR_PERMANENT, "table \"%s%s%s\" does not exist", schema ? schema : "",
                 schema ? "." : "", name);
    for (size_t i = 0; i < database->schema.table_count; i++) {
        const struct table *other = &database->schema.tables[i];

        if (database->connection->schema && !other->visible)
            continue;
        if (text_equal(other->name, name))
            return other->schema ? error_hint(err, "Set \"schema\" to \"%s\".", other->schema)
                                 : error_hint(err, "Leave \"schema\" out: this engine has none.");
        text_consider(&nearest, other->name);
    }
    return suggest(&nearest, err);
}

bool sql_find_column(const struct sql_database *database, const struct table *table,
                     const char *name, const struct column **column, struct error *err)
{
    struct nearest nearest = {.wanted = name};

    *column = schema_column(&database->schema, table, name);
    if (*column)
        return true;
    error_format(err, ERROR_PERMANENT, "table \"%s\" has no column \"%s\"", table->name, name);
    for (size_t i = 0; i < table->column_count; i++)
        text_consider(&nearest, table->columns[i].name);
    return suggest(&nearest, err);
}

size_t sql_row_key(const struct sql_database *database, const struct table *table,
                   struct arena *arena, const struct column ***columns)
{
    /* A column of the table may have taken any of these names. */
    static const struct column rowids[] = {{.name = "rowid", .holds = COLUMN_INTEGER},
                                           {.name = "_rowid_", .holds = COLUMN_INTEGER},
                                           {.name = "oid", .holds = COLUMN_INTEGER}};
    size_t count = 0;

    *columns = ARENA_NEW(arena, const struct column *, table->column_count + 2);
    for (size_t i = 0; table->locator == LOCATOR_ROWID && !count && i < LENGTH(rowids); i++)
        if (!schema_column(&database->schema, table, rowids[i].name))
            (*columns)[count++] = &rowids[i];
    while (table->locator == LOCATOR_PRIMARY_KEY
           && ((*columns)[count] = primary_column(table, count + 1)))
        count++;
    return count;
}

const char *sql_row_place(const struct sql_database *database, struct sql_builder *sql,
                          const struct table *table)
{
    const char *name = sql_name(sql, table->name);
    const struct column **key = NULL;

    if (!database->dialect->loosely_typed)
        return sql_format(sql, "(%s.tableoid::text || %s.ctid::text)", name, name);
    return table->locator == LOCATOR_ROWID && sql_row_key(database, table, sql->arena, &key)
               ? sql_column(sql, table, key[0])
               : "NULL";
}

const char *sql_table_alone(const struct sql_database *database, struct sql_builder *sql,
                            const struct table *table)
{
    return sql_format(sql, "%s%s", schema_has_heirs(&database->schema, table) ? "ONLY " : "",
                      sql_table(sql, table));
}

void sql_database_close(struct sql_database *database)
{
    database->connection->operations->close(database->connection);
    arena_free(&database->arena);
}
