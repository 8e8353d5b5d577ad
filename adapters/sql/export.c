/* The rows that a batch counts, as JSON. */
#include "adapters/sql/report.h"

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

/* Its cells are the columns that may be given, then the id of each child that follows. */
struct target_export {
    struct sql_scope *scope;
    const struct table_target *target;
    export_visitor *visit;
    void *context;
    const struct column **columns;
    size_t column_count;
    const struct value *cells;
    struct value *ids;
};

/* The rest of a JSON value is not the subject's. */
static cJSON *mention_of(const struct table_target *target, const struct mention *mention,
                         const cJSON *row)
{
    cJSON *object = cJSON_CreateObject();

    for (size_t i = 0; i < target->target->column_count; i++) {
        const char *name = target->columns[i]->name;

        if (json_member(row, name) && target->target->path)
            json_add_string(object, name, value_as_text(mention->value));
        else if (json_member(row, name))
            cJSON_AddItemToObject(object, name, cJSON_Duplicate(json_member(row, name), true));
    }
    return object;
}

static void export_row(void *context, const struct row_facts *facts)
{
    const struct target_export *export = context;
    const struct table_target *target = export->target;
    SCOPED(arena) arena = {0};
    struct sql_builder sql = {.dialect = export->scope->sql.dialect, .arena = &arena};
    const struct value *cell = export->cells;
    const struct mention *own = facts->mentions;
    cJSON *row = cJSON_CreateObject();

    while (own->target != target || !own->matched)
        own++;
    for (size_t i = 0; i < export->column_count; i++)
        add_field(&sql, row, export->columns[i], *cell++);
    FOR_EACH_TARGET (child, export->scope->targets)
        if (target_names_parent(child->target, target->target))
            export->ids[child->target->index] =
                sql_read(&sql, sql_parent_term(&sql, child).column, *cell++);
    cJSON *mention = mention_of(target, own, row);
    export->visit(export->context, &(struct exported_row){target->target, own->subject, row, facts,
                                                          mention, export->ids});
    cJSON_Delete(mention);
    cJSON_Delete(row);
}

static bool export_target(struct target_export *export, struct error *err)
{
    struct sql_scope *scope = export->scope;
    struct sql_builder *sql = &scope->sql;
    const struct table *table = export->target->table;
    const char **cells =
        ARENA_NEW(sql->arena, const char *, table->column_count + scope->targets->count);
    size_t count = 0;

    for (size_t i = 0; i < table->column_count; i++) {
        const char *column = sql_column(sql, table, &table->columns[i]);

        if (is_omitted(scope->store, table, &table->columns[i]))
            continue;
        *ARENA_PUSH(sql->arena, export->columns, export->column_count) = &table->columns[i];
        cells[count++] = sql->dialect->to_json
                             ? sql_format(sql, "%s(%s)", sql->dialect->to_json, column)
                             : column;
    }
    FOR_EACH_TARGET (child, scope->targets)
        if (target_names_parent(child->target, export->target->target))
            cells[count++] = sql_parent_term(sql, child).text;
    export->ids = ARENA_NEW(sql->arena, struct value, scope->targets->count);
    const struct sql_report report = {.facts = {.relation = ROW_MATCHED, .table = table},
                                      .from =
                                          sql_from(scope, table, own_rows(scope, export->target)),
                                      .cells = cells,
                                      .cell_count = count,
                                      .read = &export->cells};
    return sql_report(scope, &report, (struct row_visitor){export_row, export}, err);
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
            ok = export_target(&(struct target_export){&scope, target, visit, .context = context},
                               err);
    }
    return ok;
}
