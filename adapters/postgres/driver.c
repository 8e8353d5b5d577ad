#include "adapters/postgres/postgres.h"

#include "adapters/postgres/pool.h"
#include "adapters/sql/rows.h"
#include "adapters/sql/truth.h"
#include "base/text.h"
#include "core/ports/instances.h"
#include "embedded_sql.h"

#include <inttypes.h>
#include <string.h>

static const struct setting server_settings[] = {
    {.name = "url", .type = SETTING_SECRET, .required = true},
    {0},
};

static const struct setting store_settings[] = {
    {.name = "schemas", .type = SETTING_TEXT},
    {.name = "max_lag", .type = SETTING_DURATION, .least = 1},
    SQL_BATCH_SETTINGS,
    {0},
};

static const char *exact(struct sql_builder *sql, const char *expression)
{
    return sql_format(sql, "(%s::text COLLATE \"C\")", expression);
}

static bool is_decimal(const char *text)
{
    static const char digits[] = "0123456789";

    text += *text == '-';
    const char *end = text + strspn(text, digits);
    if (end == text || (*text == '0' && end > text + 1))
        return false;
    return !*end || (*end == '.' && !end[1 + strspn(end + 1, digits)]);
}

static bool can_hold_number(const struct column *column, struct value value)
{
    struct key key;

    if (value.type == VALUE_TEXT && !is_decimal(value.bytes))
        return false;
    if (text_equal(column->compared_as, "numeric"))
        return value.type == VALUE_TEXT || value.type == VALUE_INTEGER;
    if (value.type == VALUE_REAL || (value.type == VALUE_TEXT && strchr(value.bytes, '.'))
        || key_parse(KEY_INTEGER, value, &key, NULL) == KEY_MALFORMED)
        return false;
    if (text_equal(column->compared_as, "int2"))
        return key.integer >= INT16_MIN && key.integer <= INT16_MAX;
    if (text_equal(column->compared_as, "int4"))
        return key.integer >= INT32_MIN && key.integer <= INT32_MAX;
    return true;
}

/* Only as the server itself would spell it. One value of the wrong type would fail a whole list. */
static bool can_hold(const struct column *column, struct value value)
{
    enum key_form form = FORM_UNUSUAL;
    struct key key;

    if (column->holds == COLUMN_BLOB || value.type == VALUE_BLOB)
        return column->holds == COLUMN_BLOB && value.type == VALUE_BLOB;
    if (value.type == VALUE_TEXT && !value.size)
        return column->holds == COLUMN_TEXT;
    if (column->holds == COLUMN_INTEGER)
        return can_hold_number(column, value);
    if (column->holds == COLUMN_UUID)
        return value.type == VALUE_TEXT && key_parse(KEY_UUID, value, &key, &form) != KEY_MALFORMED
               && form == FORM_TEXT;
    return value.type == VALUE_INTEGER
           || (value.type == VALUE_TEXT && text_valid(value.bytes, value.size));
}

static void write_element(struct buffer *out, struct value value)
{
    buffer_putc(out, '"');
    if (value.type == VALUE_INTEGER) {
        buffer_printf(out, "%" PRId64, value.integer);
    } else if (value.type == VALUE_BLOB) {
        buffer_puts(out, "\\\\x");
        buffer_hex(out, value.bytes, value.size);
    } else {
        for (const char *at = value.bytes; *at;) {
            const size_t plain = strcspn(at, "\"\\");

            buffer_add(out, at, plain);
            at += plain;
            if (*at)
                buffer_printf(out, "\\%c", *at++);
        }
    }
    buffer_putc(out, '"');
}

static const char *any_of(struct sql_builder *sql, const struct column *column,
                          struct spellings values, const char *type)
{
    struct sql_list *list =
        sql_list(sql, values,
                 sql_format(sql, "%s as %s", column->compared_as ? column->compared_as : "", type));
    struct buffer array = {0};

    if (!list->parts.count) {
        buffer_putc(&array, '{');
        for (size_t i = 0; i < values.count; i++) {
            if (!can_hold(column, values.items[i].value))
                continue;
            if (array.size > 1)
                buffer_putc(&array, ',');
            write_element(&array, values.items[i].value);
        }
        buffer_putc(&array, '}');
        *ARENA_PUSH(sql->arena, list->parts.items, list->parts.count) =
            value_text(buffer_finish(&array, sql->arena));
    }
    return sql_format(sql, "ANY (%s::%s[])", sql_list_parameter(sql, list->parts.items[0]), type);
}

/* An extension's type has its operator beside it, perhaps off the search path. */
static const char *equals(struct sql_builder *sql, const char *type)
{
    const char *dot = strrchr(type, '.');

    return dot ? sql_format(sql, "OPERATOR(%.*s.=)", (int)(dot - type), type) : "=";
}

static const char *match(struct sql_builder *sql, const char *expression,
                         const struct column *column, struct spellings values,
                         enum sql_equality equality)
{
    const char *type = column->compared_as;
    const bool blurs =
        column->holds == COLUMN_TEXT && !(column->bytewise && text_equal(type, "text"));
    const char *found = NULL;

    if (column->holds != COLUMN_OTHER)
        found = sql_format(sql, "%s %s %s", expression, equals(sql, type),
                           any_of(sql, column, values, type));
    if (found && (!blurs || equality == SQL_EQUIVALENT))
        return found;
    return sql_join(
        sql, found, " AND ",
        sql_format(sql, "%s = %s", exact(sql, expression), any_of(sql, column, values, "text")));
}

/* A cast gives an inet its /32, but also rids a char(n) of its padding. */
static const char *printed(struct sql_builder *sql, const char *expression)
{
    return sql_format(sql,
                      "(CASE WHEN pg_typeof(%s) = 'bpchar'::regtype THEN %s::text "
                      "WHEN %s IS NOT NULL THEN concat(%s) END)",
                      expression, expression, expression, expression);
}

static const char *tuple(struct sql_builder *sql, const char *const *expressions, size_t count)
{
    const char *joined = NULL;

    for (size_t i = 0; i < count; i++)
        joined = sql_join(sql, joined, ", ", expressions[i]);
    return sql_format(sql, "ROW(%s)::text", joined);
}

static const char *typed(struct sql_builder *sql, const char *expression,
                         const struct column *column)
{
    return sql_format(sql, "CAST(%s AS %s)", expression, column->type);
}

/* As text, because some types have no equality. */
static const char *differs(struct sql_builder *sql, const char *expression,
                           const struct column *column, const char *assigned)
{
    return sql_format(sql, "%s IS DISTINCT FROM %s", exact(sql, expression),
                      exact(sql, typed(sql, assigned, column)));
}

/* A date equals its midnight, and a collation may ignore accents; only the server can tell. Where
 * it has no such equality the texts are compared. */
static const char *refers(struct sql_builder *sql, const char *parent,
                          const struct column *parent_column, const char *child,
                          const struct column *child_column)
{
    const bool parent_text = parent_column->holds == COLUMN_TEXT;
    const bool child_text = child_column->holds == COLUMN_TEXT;

    if (parent_text && !parent_column->bytewise)
        return sql_format(sql, "%s::text = %s::text", parent, child);
    if (parent_text || child_text)
        return sql_format(sql, "%s = %s", exact(sql, parent), exact(sql, child));
    return sql_format(sql, "%s = %s", parent, child);
}

static const char *id_part(struct sql_builder *sql, const char *expression)
{
    return sql_format(sql, "'t' || encode(convert_to(%s::text, 'UTF8'), 'hex')", expression);
}

static struct value decode(const struct column *column, struct value cell, struct arena *arena)
{
    const char *point = column && column->holds == COLUMN_INTEGER ? strchr(cell.bytes, '.') : NULL;

    if (point && !point[1 + strspn(point + 1, "0")])
        return value_text(arena_copy(arena, cell.bytes, (size_t)(point - cell.bytes)));
    if (!column || column->holds != COLUMN_BLOB || cell.size < 2)
        return cell;
    const size_t size = (cell.size - 2) / 2;
    char *bytes = ARENA_NEW(arena, char, size + 1);
    return text_from_hex(bytes, cell.bytes + 2, size) ? value_bytes(VALUE_BLOB, bytes, size) : cell;
}

/* A handle that changed nothing is finishing for an earlier run, whose tables it does not know. */
static bool needs_vacuum(const struct sql_store *store, const struct table *table)
{
    bool any_changed = false;
    bool changed = false;
    bool erases = false;

    FOR_EACH_TARGET (target, &store->targets) {
        any_changed |= store->changed[target->target->index];
        changed |= target->table == table && store->changed[target->target->index];
        erases |= target->table == table && table_target_changes(target);
    }
    return any_changed ? changed : erases;
}

/* Truncating would take an exclusive lock. */
static bool wipe(struct sql_store *store, struct error *err)
{
    const struct schema *schema = &store->database.schema;
    SCOPED(arena) arena = {0};
    struct sql_builder sql = {.dialect = store->database.dialect, .arena = &arena};
    bool ok = true;

    if (!settings_flag(&store->base.config->settings, "vacuum"))
        return true;
    for (size_t i = 0; i < schema->table_count; i++) {
        const struct table *table = &schema->tables[i];

        if (needs_vacuum(store, table)
            && !postgres_maintain(
                store->database.connection,
                sql_format(&sql, "VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON, TRUNCATE OFF) %s",
                           sql_table(&sql, table)),
                err))
            ok = error_context(err, "could not vacuum \"%s\"", schema_label(table, &arena));
    }
    return ok;
}

static const struct sql_dialect dialect = {
    .tables = sql_postgres_tables,
    .columns = sql_postgres_columns,
    .foreign_keys = sql_postgres_foreign_keys,
    .triggers = sql_postgres_triggers,
    .blocks = sql_postgres_blocks,
    .walk_costs = sql_postgres_walk_costs,
    .scope = sql_postgres_scope,
    .stand_in = sql_postgres_stand_in,
    .fingerprint = sql_postgres_fingerprint,
    .deleting_code = sql_postgres_deleting_code,
    .readable_columns = sql_postgres_readable_columns,
    .undo_privileges = sql_postgres_undo_privileges,
    .copying_code = sql_postgres_copying_code,
    .repairs = sql_postgres_repairs,
    .deletes_at_once = true,
    .hashes_anti_joins = true,
    .run_deferred = "SET CONSTRAINTS ALL IMMEDIATE",
    .functions_read_tables = true,
    .atomic = true,
    .explain = "EXPLAIN",
    .to_json = "to_jsonb",
    .parameter_mark = '$',
    .value = sql_parameter,
    .exact = exact,
    .match = match,
    .differs = differs,
    .printed = printed,
    .tuple = tuple,
    .json = &postgres_json,
    .transport = &postgres_transport,
    .id_part = id_part,
    .typed = typed,
    .refers = refers,
    .decode = decode,
    .can_hold = can_hold,
    .wipe = wipe,
};

static bool open_store(const struct store_config *config, enum access access, struct store **store,
                       struct error *err)
{
    return sql_store_open(postgres_connect, &dialect, config, access, store, err);
}

static bool list_schemas(const struct store_config *config, struct arena *arena,
                         struct instance_names *names, struct error *err)
{
    struct sql_connection *connection = NULL;
    struct sql_rows rows = {0};

    if (!postgres_connect(&config->settings, ACCESS_READ, &connection, err))
        return false;
    const bool ok = connection->operations->query(
        connection, &(struct sql_statement){.text = sql_postgres_schemas}, arena, &rows, err);
    for (size_t i = 0; ok && i < rows.count; i++) {
        const char *name = value_as_text(rows.cells[i]);

        if (instance_name_fits(settings_text(&config->settings, "schemas"), name))
            *ARENA_PUSH(arena, names->items, names->count) = (struct instance_name){name, NULL};
    }
    connection->operations->close(connection);
    return ok;
}

static bool open_truth(const struct subject_kind *kind, struct truth **truth, struct error *err)
{
    struct sql_connection *connection = NULL;

    return postgres_connect_primary(&kind->truth, ACCESS_READ, &connection, err)
           && sql_truth_open(kind, &dialect, connection, postgres_address(connection), truth, err);
}

const struct driver postgres_driver = {
    .type = "postgres",
    .connection = server_settings,
    .truth_settings = sql_truth_settings,
    .store_settings = store_settings,
    .has_tables = true,
    .saves_rows = true,
    .template_setting = "schemas",
    .list_instances = list_schemas,
    .open_store = open_store,
    .open_truth = open_truth,
    .open_ledger = postgres_ledger_open,
    .limit_connections = postgres_pool_limit,
    .hang_up = postgres_pool_hang_up,
};
