#include "adapters/trino/trino.h"

#include "base/text.h"

#include <inttypes.h>

/* A doubled quote is the only escape in Trino's strings. */
static void write_literal(struct buffer *out, struct value value)
{
    switch (value.type) {
    case VALUE_NULL:
        buffer_puts(out, "NULL");
        break;
    case VALUE_INTEGER:
        buffer_printf(out, "%" PRId64, value.integer);
        break;
    case VALUE_REAL:
        buffer_printf(out, "%.17e", value.real);
        break;
    case VALUE_TEXT:
        buffer_quote(out, '\'', value.bytes);
        break;
    case VALUE_BLOB:
        buffer_puts(out, "X'");
        buffer_hex(out, value.bytes, value.size);
        buffer_putc(out, '\'');
        break;
    }
}

static const char *literal(struct sql_builder *sql, struct value value)
{
    struct buffer text = {0};

    write_literal(&text, value);
    return buffer_finish(&text, sql->arena);
}

static const char *assigned(struct sql_builder *sql, const struct column *column,
                            struct value value)
{
    return sql_format(sql, "CAST(%s AS %s)", literal(sql, value), column->type);
}

/* Trino compares text byte for byte. */
static const char *exact(struct sql_builder *sql, const char *expression)
{
    (void)sql;
    return expression;
}

/* Only as Trino itself would spell it. One value of the wrong type would fail a whole list. */
static bool can_hold(const struct column *column, struct value value)
{
    enum key_form form = FORM_UNUSUAL;
    struct key key;

    if (column->holds == COLUMN_BLOB)
        return value.type == VALUE_BLOB;
    if (column->holds == COLUMN_INTEGER && value.type == VALUE_INTEGER)
        return true;
    if (value.type != VALUE_TEXT)
        return value.type == VALUE_INTEGER && column->holds == COLUMN_TEXT;
    if (column->holds != COLUMN_UUID && column->holds != COLUMN_INTEGER)
        return true;
    return key_parse(column->holds == COLUMN_UUID ? KEY_UUID : KEY_INTEGER, value, &key, &form)
               == KEY_VALID
           && form == FORM_TEXT;
}

/* The column stands bare wherever it can, so that Iceberg skips files by their statistics. */
static const char *match(struct sql_builder *sql, const char *expression,
                         const struct column *column, struct spellings values,
                         enum sql_equality equality)
{
    struct buffer list = {0};

    (void)equality;
    for (size_t i = 0; i < values.count; i++) {
        const struct value value = values.items[i].value;

        if (!can_hold(column, value))
            continue;
        buffer_join(&list, ",", column->holds == COLUMN_UUID ? "UUID " : "");
        if (column->holds == COLUMN_INTEGER)
            write_literal(&list, value_integer(value_as_integer(value)));
        else if (value.type == VALUE_INTEGER)
            buffer_printf(&list, "'%" PRId64 "'", value.integer);
        else
            write_literal(&list, value);
    }
    if (!list.size) {
        buffer_free(&list);
        return SQL_NEVER;
    }
    if (column->holds == COLUMN_OTHER)
        expression = sql_format(sql, "CAST(%s AS varchar)", expression);
    return sql_format(sql, "%s IN (%s)", expression, buffer_finish(&list, sql->arena));
}

static const char *differs(struct sql_builder *sql, const char *expression,
                           const struct column *column, const char *value)
{
    (void)column;
    return sql_format(sql, "%s IS DISTINCT FROM %s", expression, value);
}

const char *trino_fill(struct arena *arena, const char *statement, const char *first,
                       const char *second)
{
    struct buffer text = {0};

    for (const char *at = statement; *at; at++) {
        if (text_starts(at, "$1") || text_starts(at, "$2"))
            buffer_puts(&text, *++at == '1' ? first : second);
        else
            buffer_putc(&text, *at);
    }
    return buffer_finish(&text, arena);
}

const struct sql_dialect trino_dialect = {
    .explain = "EXPLAIN (TYPE VALIDATE)",
    .folds_case = true,
    .value = literal,
    .assigned = assigned,
    .exact = exact,
    .match = match,
    .differs = differs,
    .can_hold = can_hold,
    .wipe = trino_wipe,
};
