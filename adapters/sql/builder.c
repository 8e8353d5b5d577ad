#include "adapters/sql/builder.h"

#include "base/text.h"

#include <string.h>

struct sql_statement sql_finish(struct sql_builder *sql, const char *text)
{
    const struct sql_statement statement = {
        .text = text, .parameters = sql->parameters, .parameter_count = sql->parameter_count};

    sql->parameters = NULL;
    sql->parameter_count = 0;
    return statement;
}

const char *sql_name(struct sql_builder *sql, const char *name)
{
    struct buffer text = {0};

    buffer_quote(&text, '"', name);
    return buffer_finish(&text, sql->arena);
}

const char *sql_literal(struct sql_builder *sql, const char *text)
{
    struct buffer quoted = {0};

    buffer_quote(&quoted, '\'', text);
    return buffer_finish(&quoted, sql->arena);
}

const char *sql_table(struct sql_builder *sql, const struct table *table)
{
    return sql_join(sql, table->schema ? sql_name(sql, table->schema) : NULL, ".",
                    sql_name(sql, table->name));
}

const char *sql_column(struct sql_builder *sql, const struct table *table,
                       const struct column *column)
{
    return sql_join(sql, sql_name(sql, table->name), ".", sql_name(sql, column->name));
}

const char *sql_parameter(struct sql_builder *sql, struct value value)
{
    *ARENA_PUSH(sql->arena, sql->parameters, sql->parameter_count) = value;
    return sql_format(sql, "%c%zu", sql->dialect->parameter_mark, sql->parameter_count);
}

const char *sql_assigned(struct sql_builder *sql, const struct column *column, struct value value)
{
    return sql->dialect->assigned ? sql->dialect->assigned(sql, column, value)
                                  : sql->dialect->value(sql, value);
}

const char *sql_list_parameter(struct sql_builder *sql, struct value part)
{
    for (size_t i = 0; i < sql->parameter_count; i++)
        if (value_as_text(sql->parameters[i]) == part.bytes)
            return sql_format(sql, "%c%zu", sql->dialect->parameter_mark, i + 1);
    return sql_parameter(sql, part);
}

struct sql_list *sql_list(struct sql_builder *sql, struct spellings values, const char *variant)
{
    for (size_t i = 0; i < sql->list_count; i++) {
        struct sql_list *list = &sql->lists[i];

        if (list->values.items == values.items && list->values.count == values.count
            && text_equal(list->variant, variant))
            return list;
    }
    struct sql_list *list = ARENA_PUSH(sql->arena, sql->lists, sql->list_count);
    *list = (struct sql_list){.values = values, .variant = variant};
    return list;
}

const char *sql_join(struct sql_builder *sql, const char *a, const char *separator, const char *b)
{
    if (!a || !b)
        return a ? a : b;
    return sql_format(sql, "%s%s%s", a, separator, b);
}

const char *sql_join_all(struct sql_builder *sql, const char *const *parts, size_t count,
                         const char *operation)
{
    if (count == 1)
        return parts[0];
    return sql_format(sql, "(%s) %s (%s)", sql_join_all(sql, parts, count / 2, operation),
                      operation,
                      sql_join_all(sql, parts + count / 2, count - count / 2, operation));
}

const char sql_always[] = "1 = 1";

const char *sql_text(struct sql_test test)
{
    return test.text ? test.text : SQL_NEVER;
}

/* Neither this nor sql_or() drops a side, which may have bound a value. */
struct sql_test sql_and(struct sql_builder *sql, struct sql_test a, struct sql_test b)
{
    if (a.text == sql_always || b.text == sql_always)
        return a.text == sql_always ? b : a;
    return sql_test(sql, "%s AND %s", sql_text(a), sql_text(b));
}

struct sql_test sql_or(struct sql_builder *sql, struct sql_test a, struct sql_test b)
{
    if (!a.text || !b.text)
        return a.text ? a : b;
    /* SQLite's parser takes only a hundred parentheses inside each other. */
    size_t place = 0;
    while (place + 1 < LENGTH(sql->ors) && sql->ors[place] != a.text)
        place++;
    const struct sql_test both =
        sql->ors[place] == a.text
            ? sql_test(sql, "%.*s OR %s)", (int)strlen(a.text) - 1, a.text, b.text)
            : sql_test(sql, "(%s OR %s)", a.text, b.text);
    memmove(sql->ors + 1, sql->ors, place * sizeof *sql->ors);
    sql->ors[0] = both.text;
    return both;
}

struct sql_test sql_any(struct sql_builder *sql, const struct sql_test *tests, size_t count)
{
    const char **parts = NULL;
    size_t size = 0;

    for (size_t i = 0; i < count; i++)
        if (tests[i].text)
            *ARENA_PUSH(sql->arena, parts, size) = tests[i].text;
    return size ? sql_test(sql, "(%s)", sql_join_all(sql, parts, size, "OR")) : SQL_NO_ROWS;
}

struct sql_test sql_not(struct sql_builder *sql, struct sql_test test)
{
    return test.text ? sql_test(sql, "NOT coalesce(%s, " SQL_NEVER ")", test.text) : SQL_ALL_ROWS;
}

/* The catalog has made sure that the text cannot leave its parentheses. */
struct sql_test sql_where(struct sql_builder *sql, const char *where)
{
    if (!where)
        return SQL_ALL_ROWS;
    return sql_test(sql, "(%s)",
                    sql->dialect->condition ? sql->dialect->condition(sql, where) : where);
}

struct sql_test sql_match(struct sql_builder *sql, const struct table *table,
                          const struct column *column, struct spellings values)
{
    if (!values.count)
        return SQL_NO_ROWS;
    return (struct sql_test){
        sql->dialect->match(sql, sql_column(sql, table, column), column, values, SQL_EXACT)};
}

void sql_output(struct sql_builder *sql, struct sql_outputs *outputs, const char *expression)
{
    outputs->text = sql_join(sql, outputs->text, ", ",
                             sql_format(sql, "%s AS sweep_%zu", expression, ++outputs->count));
}

void sql_output_stored(struct sql_builder *sql, struct sql_outputs *outputs, const char *expression)
{
    const char *exact = sql->dialect->exact(sql, expression);

    sql_output(sql, outputs, sql->dialect->encode ? sql->dialect->encode(sql, exact) : exact);
}

struct value sql_read(struct sql_builder *sql, const struct column *column, struct value cell)
{
    if (!sql->dialect->decode || cell.type != VALUE_TEXT)
        return cell;
    return sql->dialect->decode(column, cell, sql->arena);
}

bool sql_query(struct sql_builder *sql, struct sql_connection *connection, const char *text,
               struct sql_rows *rows, struct error *err)
{
    const struct sql_statement statement = sql_finish(sql, text);

    return connection->operations->query(connection, &statement, sql->arena, rows, err);
}

const struct value *sql_row(const struct sql_rows *rows, size_t number)
{
    return &rows->cells[number * rows->width];
}
