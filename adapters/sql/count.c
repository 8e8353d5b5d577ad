/* Counting and exporting a batch's rows. A row that several targets match belongs to the first
 * that deletes it or, failing that, the first that updates it. Retained rows are counted apart. */
#include "adapters/sql/rows.h"

#include "core/base/text.h"

#include <math.h>

static bool comes_before(const struct sql_target *other, const struct sql_target *target)
{
    if (other->table != target->table || sql_retains(other) != sql_retains(target))
        return false;
    return sql_deletes(other) == sql_deletes(target) ? other < target : sql_deletes(other);
}

static const char *own_rows(struct sql_job *job, const struct sql_target *target)
{
    const char *taken = NULL;

    FOR_EACH_TARGET (other, job->store)
        if (comes_before(other, target) && sql_in_play(job, other))
            taken = sql_or(&job->draft, taken, sql_rows_of(job, other));
    return sql_and(&job->draft, sql_rows_of(job, target), sql_not(&job->draft, taken));
}

static bool count_by(struct sql_job *job, const struct sql_target *target,
                     const struct column *column, const char *condition, struct sql_rows *rows,
                     struct error *err)
{
    struct sql_draft *draft = &job->draft;
    const char *grouped = sql_column(draft, target->table, column);
    struct sql_outputs outputs = {0};

    sql_output_stored(draft, &outputs, grouped);
    sql_output(draft, &outputs, "count(*)");
    return sql_ask(job, target,
                   sql_format(draft, "SELECT %s FROM %s WHERE %s GROUP BY %s", outputs.text,
                              sql_table(draft, target->table), condition,
                              draft->dialect->exact(draft, grouped)),
                   rows, err);
}

static bool count_target(struct sql_job *job, const struct sql_target *target, struct tally *tally,
                         struct error *err)
{
    struct sql_rows rows;
    size_t subject = 0;

    if (!count_by(job, target, target->column, own_rows(job, target), &rows, err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        if (!sql_owner(job, target, sql_row(&rows, i)[0], &subject, err))
            return false;
        tally_add(tally, target->target->index, subject, value_as_integer(sql_row(&rows, i)[1]));
    }
    const char *unchanged = sql_rows_unchanged(job, target);
    if (!unchanged)
        return true;
    if (!count_by(job, target, target->identity, unchanged, &rows, err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        if (!sql_owner_in(sql_capture_of(job, target)->identities,
                          sql_read(&job->draft, target->identity, sql_row(&rows, i)[0]), &subject,
                          err))
            return sql_read_error(target->target, err);
        tally_add(tally, target->target->index, subject, 1);
    }
    return true;
}

bool sql_count(struct store *store, const struct batch *batch, const struct plan *plan,
               struct tally *tally, struct error *err)
{
    bool ok = true;

    FOR_EACH_TARGET (target, (struct sql_store *)store) {
        struct arena arena = {0};
        struct sql_job job = sql_job(store, batch, plan, &arena);

        if (ok && sql_in_play(&job, target))
            ok = count_target(&job, target, tally, err);
        arena_free(&arena);
    }
    return ok;
}

/* A column that any target of the table omits is left out, whichever of them finds the row. */
static bool is_omitted(const struct sql_store *store, const struct table *table,
                       const struct column *column)
{
    FOR_EACH_TARGET (target, store) {
        const cJSON *omit = json_member(target->target->settings.json, "omit");

        for (const cJSON *name = omit ? omit->child : NULL; name; name = name->next)
            if (target->table == table
                && schema_column(&store->database.schema, table, name->valuestring) == column)
                return true;
    }
    return false;
}

static void add_field(struct sql_draft *draft, cJSON *row, const struct column *column,
                      struct value cell)
{
    const struct value value = draft->dialect->to_json ? cell : sql_read(draft, column, cell);
    struct buffer text = {0};

    if (value.type == VALUE_NULL || (value.type == VALUE_REAL && !isfinite(value.real))) {
        cJSON_AddNullToObject(row, column->name);
    } else if (draft->dialect->to_json) {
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
        json_add_string(row, column->name, buffer_finish(&text, draft->arena));
    }
}

static bool export_target(struct sql_job *job, const struct sql_target *target,
                          export_visitor *visit, void *context, struct error *err)
{
    struct sql_draft *draft = &job->draft;
    const struct table *table = target->table;
    const struct column **columns = NULL;
    size_t count = 0;
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    sql_output_stored(draft, &outputs, sql_column(draft, table, target->column));
    for (size_t i = 0; i < table->column_count; i++) {
        const char *column = sql_column(draft, table, &table->columns[i]);

        if (is_omitted(job->store, table, &table->columns[i]))
            continue;
        *ARENA_PUSH(draft->arena, columns, count) = &table->columns[i];
        sql_output_stored(draft, &outputs,
                          draft->dialect->to_json
                              ? sql_format(draft, "%s(%s)", draft->dialect->to_json, column)
                              : column);
    }
    if (!sql_ask(job, target,
                 sql_format(draft, "SELECT %s FROM %s WHERE %s", outputs.text,
                            sql_table(draft, table), own_rows(job, target)),
                 &rows, err))
        return false;
    for (size_t i = 0, subject = 0; i < rows.count; i++) {
        if (!sql_owner(job, target, sql_row(&rows, i)[0], &subject, err))
            return false;
        cJSON *row = cJSON_CreateObject();
        for (size_t k = 0; k < count; k++)
            add_field(draft, row, columns[k], sql_row(&rows, i)[k + 1]);
        visit(context, target->target, subject, row);
        cJSON_Delete(row);
    }
    return true;
}

/* A misspelt name would let out the very column that it was meant to keep in. */
static bool check_omissions(const struct sql_store *store, struct error *err)
{
    FOR_EACH_TARGET (target, store) {
        const cJSON *omit = json_member(target->target->settings.json, "omit");
        const struct column *column = NULL;

        for (const cJSON *name = omit ? omit->child : NULL; name; name = name->next)
            if (!sql_find_column(&store->database, target->table, name->valuestring, &column, err))
                return error_context(err, "\"omit\"");
    }
    return true;
}

bool sql_export(struct store *store, const struct batch *batch, const struct plan *plan,
                export_visitor *visit, void *context, struct error *err)
{
    bool ok = check_omissions((struct sql_store *)store, err);

    FOR_EACH_TARGET (target, (struct sql_store *)store) {
        struct arena arena = {0};
        struct sql_job job = sql_job(store, batch, plan, &arena);

        if (ok && sql_in_play(&job, target))
            ok = export_target(&job, target, visit, context, err);
        arena_free(&arena);
    }
    return ok;
}
