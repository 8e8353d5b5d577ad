#include "adapters/sqlite/dialect.h"

#include "adapters/sql/builder.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *sqlite_exact(struct sql_builder *sql, const char *expression)
{
    return sql_format(sql, "%s COLLATE BINARY", expression);
}

const char *sqlite_real(struct arena *arena, double real)
{
    if (isinf(real))
        return real < 0 ? "-9e999" : "9e999";
    return arena_printf(arena, "%.17e", real);
}

static bool is_number(struct value value)
{
    return value.type == VALUE_INTEGER || value.type == VALUE_REAL;
}

static bool needs_hex(struct value value)
{
    return value.type == VALUE_BLOB
           || (value.type == VALUE_TEXT && !text_valid(value.bytes, value.size));
}

/* A text column turns numbers into text as it stores them, and an integer column digits into
 * numbers. */
static bool never_stored(const struct column *column, struct value value)
{
    if (column->holds == COLUMN_TEXT)
        return is_number(value);
    return column->holds == COLUMN_INTEGER && value.type == VALUE_TEXT && value.size
           && strspn(value.bytes, "0123456789") == value.size;
}

/* What JSON cannot carry goes as hex: a blob in an array, broken text in an object. */
static void write_item(struct buffer *out, struct value value, struct arena *arena)
{
    if (value.type == VALUE_INTEGER) {
        buffer_printf(out, "%" PRId64, value.integer);
    } else if (value.type == VALUE_REAL) {
        buffer_puts(out, sqlite_real(arena, value.real));
    } else if (needs_hex(value)) {
        buffer_puts(out, value.type == VALUE_BLOB ? "[\"" : "{\"t\":\"");
        buffer_hex(out, value.bytes, value.size);
        buffer_puts(out, value.type == VALUE_BLOB ? "\"]" : "\"}");
    } else {
        json_write_string(out, value.bytes);
    }
}

static void end_part(struct sql_list *list, struct buffer *items, struct arena *arena)
{
    *ARENA_PUSH(arena, list->parts.items, list->parts.count) =
        value_text(arena_printf(arena, "[%s]", buffer_text(items)));
    buffer_free(items);
}

/* A NULL `column` keeps every value. */
static void write_list(struct sql_list *list, const struct column *column, struct arena *arena)
{
    struct buffer items = {0};

    for (size_t i = 0; i < list->values.count; i++) {
        const struct value value = list->values.items[i].value;

        if (column && never_stored(column, value))
            continue;
        if (items.size > LIST_PART_SIZE)
            end_part(list, &items, arena);
        if (items.size)
            buffer_putc(&items, ',');
        write_item(&items, value, arena);
    }
    end_part(list, &items, arena);
}

/* The list has no affinity, so the column's own applies and its index can be used. */
static const char *in_list(struct sql_builder *sql, const char *expression, struct values parts,
                           bool hex)
{
    const char *item = hex ? "CASE type WHEN 'array' THEN unhex(json_extract(value, '$[0]')) "
                             "WHEN 'object' THEN CAST(unhex(json_extract(value, '$.t')) AS TEXT) "
                             "ELSE value END"
                           : "+value";
    struct sql_test any = SQL_NO_ROWS;

    for (size_t i = 0; i < parts.count; i++)
        any = sql_or(sql, any,
                     sql_test(sql, "%s IN (SELECT %s FROM json_each(%s))", expression, item,
                              sql_list_parameter(sql, parts.items[i])));
    return sql_text(any);
}

const char *sqlite_match(struct sql_builder *sql, const char *expression,
                         const struct column *column, struct spellings values,
                         enum sql_equality equality)
{
    const bool exact = equality == SQL_EXACT;
    const char *collation = column->compared_as ? column->compared_as : "BINARY";
    bool converts = false; /* the column's affinity or collation could make unlike values equal */
    bool hex = false;

    for (size_t i = 0; i < values.count; i++) {
        const struct value value = values.items[i].value;

        hex |= needs_hex(value);
        converts |= value.type == VALUE_TEXT && !never_stored(column, value)
                    && (column->holds != COLUMN_TEXT || !text_equal(collation, "BINARY"));
    }
    struct sql_list *list =
        sql_list(sql, values, exact ? sql_format(sql, "%d", (int)column->holds) : NULL);
    if (!list->parts.count)
        write_list(list, exact ? column : NULL, sql->arena);
    if (!exact)
        return in_list(sql, expression, list->parts, hex);

    const char *found =
        in_list(sql, sql_format(sql, "%s COLLATE %s", expression, sql_name(sql, collation)),
                list->parts, hex);
    if (!converts)
        return found;
    /* The plus sign takes the affinity away, and with it the index. */
    return sql_join(
        sql, found, " AND ",
        in_list(sql, sql_format(sql, "+%s COLLATE BINARY", expression), list->parts, hex));
}

const char *sqlite_differs(struct sql_builder *sql, const char *expression,
                           const struct column *column, const char *assigned)
{
    (void)column;
    return sql_format(sql, "%s IS NOT %s", sqlite_exact(sql, expression), assigned);
}

/* Without an affinity of its own, it gets the column's. */
const char *sqlite_typed(struct sql_builder *sql, const char *expression,
                         const struct column *column)
{
    (void)column;
    return sql_format(sql, "+%s", expression);
}

/* The parent's affinity and the collation of its index decide, so that the index is used. */
const char *sqlite_refers(struct sql_builder *sql, const char *parent,
                          const struct column *parent_column, const char *child,
                          const struct column *child_column)
{
    (void)child_column;
    return sql_format(
        sql, "%s COLLATE %s = +%s", parent,
        sql_name(sql, parent_column->compared_as ? parent_column->compared_as : "BINARY"), child);
}

/* 7, 7.0 and '7' come out alike. */
const char *sqlite_id_part(struct sql_builder *sql, const char *expression)
{
    return sql_format(sql,
                      "CASE typeof(%s) WHEN 'null' THEN NULL WHEN 'blob' THEN 'b' || hex(%s) "
                      "WHEN 'real' THEN 't' || hex(CASE WHEN %s = CAST(%s AS INTEGER) "
                      "THEN CAST(%s AS INTEGER) ELSE %s END) ELSE 't' || hex(%s) END",
                      expression, expression, expression, expression, expression, expression,
                      expression);
}

/* quote() keeps a value's type and digits, but ends text at a NUL. */
const char *sqlite_tuple(struct sql_builder *sql, const char *const *expressions, size_t count)
{
    const char **parts = ARENA_NEW(sql->arena, const char *, count);

    for (size_t i = 0; i < count; i++)
        parts[i] = sql_format(sql, "quote(%s) || ifnull(length(CAST(%s AS BLOB)), '')",
                              expressions[i], expressions[i]);
    return sql_format(sql, "(%s)", sql_join_all(sql, parts, count, "|| ',' ||"));
}

/* SQLite reads a misspelt "name" as a string, which can make a condition true of every row. A
 * misspelt `name` is an error. */
const char *sqlite_condition(struct sql_builder *sql, const char *where)
{
    struct buffer text = {0};
    char closer = 0;

    for (const char *at = where; *at; at++) {
        if (closer == '"' && *at == '"' && at[1] == '"') {
            buffer_putc(&text, *at++);
        } else if (closer == '"' && *at == '`') {
            buffer_puts(&text, "``");
        } else if (*at == '"' && (!closer || closer == '"')) {
            buffer_putc(&text, '`');
            closer = closer ? '\0' : '"';
        } else {
            buffer_putc(&text, *at);
            if (*at == closer)
                closer = 0;
            else if (!closer && (*at == '\'' || *at == '['))
                closer = *at == '[' ? ']' : '\'';
        }
    }
    return buffer_finish(&text, sql->arena);
}
