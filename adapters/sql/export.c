/* The rows that a batch counts, as JSON. */
#include "adapters/sql/rows.h"

#include "base/text.h"

#include <math.h>

static struct sql_test own_rows(struct sql_scope *scope, const struct table_target *target)
{
    struct sql_test taken = SQL_NO_ROWS;

    FOR_EACH_TARGET (other, scope->targets)
        if (table_target_precedes(other, target) && sql_in_play(scope, other))
            taken = sql_or(&scope->sql, taken, sql_matched(scope, other));
    return sql_and(&scope->sql, sql_matched(scope, target), sql_not(&scope->sql, taken));
}

/* A column that any target of the table omits is left out, whichever of them finds the row. */
static bool is_omitted(const struct sql_store *store, const struct table *table,
                       const struct column *column)
{
    FOR_EACH_TARGET (target, &store->targets) {
        const cJSON *omit = json_member(target->target->settings.json, "omit");

        FOR_EACH_JSON (name, omit)
            if (target->table == table
                && schema_column(&store->database.schema, table, name->valuestring) == column)
                return true;
    }
    return false;
}

static void add_field(struct sql_builder *sql, cJSON *row, const struct column *column,
                      struct value cell)
{
    const struct value value = sql->dialect->to_json ? cell : sql_read(sql, column, cell);
    struct buffer text = {0};

    if (value.type == VALUE_NULL || (value.type == VALUE_REAL && !isfinite(value.real))) {
        cJSON_AddNullToObject(row, column->name);
    } else if (sql->dialect->to_json) {
        cJSON_AddRawToObject(row, column->name, value.bytes);
    } else if (value.type == VALUE_INTEGER) {
        json_add_integer(row, column->name, value.integer);
    } else if (value.type == VALUE_REAL) {
        cJSON_AddNumberToObject(row, column->name, value.real);
    } else if (value.type == VALUE_TEXT && text_valid(value.bytes, value.size)) {
        json_add_string(row, column->name, value.bytes);
    } else {
        buffer_puts(&text, "\\x");
        buffer_hex(&text, value.bytes, value.size);
        json_add_string(row, column->name, buffer_finish(&text, sql->arena));
    }
}

static bool export_target(struct sql_scope *scope, const struct table_target *target,
                          export_visitor *visit, void *context, struct error *err)
{
    struct sql_builder *sql = &scope->sql;
    const struct table *table = target->table;
    const struct column **columns = NULL;
    size_t count = 0;
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    sql_output_stored(sql, &outputs, sql_column(sql, table, target->column));
    for (size_t i = 0; i < table->column_count; i++) {
        const char *column = sql_column(sql, table, &table->columns[i]);

        if (is_omitted(scope->store, table, &table->columns[i]))
            continue;
        *ARENA_PUSH(sql->arena, columns, count) = &table->columns[i];
        sql_output_stored(sql, &outputs,
                          sql->dialect->to_json
                              ? sql_format(sql, "%s(%s)", sql->dialect->to_json, column)
                              : column);
    }
    if (!sql_ask(scope, target,
                 sql_format(sql, "SELECT %s %s", outputs.text,
                            sql_from(scope, table, own_rows(scope, target))),
                 &rows, err))
        return false;
    for (size_t i = 0, subject = 0; i < rows.count; i++) {
        if (!sql_owner(scope, target, sql_read(sql, target->column, sql_row(&rows, i)[0]), &subject,
                       err))
            return false;
        cJSON *row = cJSON_CreateObject();
        for (size_t k = 0; k < count; k++)
            add_field(sql, row, columns[k], sql_row(&rows, i)[k + 1]);
        visit(context, target->target, subject, row);
        cJSON_Delete(row);
    }
    return true;
}

/* A misspelt name would let out the very column that it was meant to keep in. */
static bool check_omissions(const struct sql_store *store, struct error *err)
{
    FOR_EACH_TARGET (target, &store->targets) {
        const cJSON *omit = json_member(target->target->settings.json, "omit");
        const struct column *column = NULL;

        FOR_EACH_JSON (name, omit)
            if (!sql_find_column(&store->database, target->table, name->valuestring, &column, err))
                return error_context(err, "\"omit\"");
    }
    return true;
}

bool sql_export(struct store *store, const struct batch *batch, const struct plan *plan,
                export_visitor *visit, void *context, struct error *err)
{
    bool ok = check_omissions((struct sql_store *)store, err);

    (void)batch;
    FOR_EACH_TARGET (target, store->targets) {
        SCOPED(arena) arena = {0};
        struct sql_scope scope = sql_scope_in(plan->captured, &arena);

        if (ok && sql_in_play(&scope, target))
            ok = export_target(&scope, target, visit, context, err);
    }
    return ok;
}
