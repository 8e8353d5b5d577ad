/* What to do about a table from which the engine would let nobody erase. */
#include "adapters/sql/store.h"

#include "base/text.h"

#include <string.h>

/* Statements that the hint has no room for are left to the next check: half of one would fail. */
static bool advise_repairs(struct sql_store *store, const struct table *table, struct error *err)
{
    SCOPED(arena) arena = {0};
    SCOPED(buffer) hint = {0};
    struct sql_builder sql = {.dialect = store->database.dialect, .arena = &arena};
    struct sql_rows rows;
    struct error ignored;

    sql_parameter(&sql, value_text(err->message));
    sql_parameter(&sql, value_text(table->schema ? table->schema : ""));
    sql_parameter(&sql, value_text(table->name));
    if (!sql.dialect->repairs
        || !sql_query(&sql, store->database.connection, sql.dialect->repairs, &rows, &ignored)
        || !rows.count)
        return false;
    const char *advice = value_as_text(sql_row(&rows, 0)[REPAIR_ADVICE]);
    buffer_puts(&hint, advice);
    for (size_t i = 0; i < rows.count; i++) {
        const struct value *row = sql_row(&rows, i);
        const char *statement = value_as_text(row[REPAIR_STATEMENT]);

        if (statement && text_equal(value_as_text(row[REPAIR_ADVICE]), advice)
            && hint.size + strlen(" ") + strlen(statement) < sizeof err->hint)
            buffer_join(&hint, " ", statement);
    }
    error_format_hint(err, "%s", hint.bytes);
    return true;
}

bool sql_refusal_advise(struct sql_store *store, const struct table *table, struct error *err)
{
    const struct sql_refusal *refusal = store->database.dialect->refusals;

    if (err->kind != ERROR_PERMANENT || err->denied || advise_repairs(store, table, err))
        return false;
    for (; refusal && refusal->sign; refusal++)
        if (strstr(err->message, refusal->sign))
            return error_hint(err, "%s", refusal->hint);
    return false;
}
