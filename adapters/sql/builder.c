#include "adapters/sql/builder.h"

#include "base/text.h"

struct sql_statement sql_finish(struct sql_draft *draft, const char *text)
{
    const struct sql_statement statement = {
        .text = text, .parameters = draft->parameters, .parameter_count = draft->parameter_count};

    draft->parameters = NULL;
    draft->parameter_count = 0;
    return statement;
}

const char *sql_name(struct sql_draft *draft, const char *name)
{
    struct buffer text = {0};

    buffer_quote(&text, '"', name);
    return buffer_finish(&text, draft->arena);
}

const char *sql_table(struct sql_draft *draft, const struct table *table)
{
    return sql_join(draft, table->schema ? sql_name(draft, table->schema) : NULL, ".",
                    sql_name(draft, table->name));
}

const char *sql_column(struct sql_draft *draft, const struct table *table,
                       const struct column *column)
{
    return sql_join(draft, sql_name(draft, table->name), ".", sql_name(draft, column->name));
}

const char *sql_parameter(struct sql_draft *draft, struct value value)
{
    *ARENA_PUSH(draft->arena, draft->parameters, draft->parameter_count) = value;
    return sql_format(draft, "%c%zu", draft->dialect->parameter_mark, draft->parameter_count);
}

const char *sql_assigned(struct sql_draft *draft, const struct column *column, struct value value)
{
    return draft->dialect->assigned ? draft->dialect->assigned(draft, column, value)
                                    : draft->dialect->value(draft, value);
}

const char *sql_list_parameter(struct sql_draft *draft, struct value part)
{
    for (size_t i = 0; i < draft->parameter_count; i++)
        if (value_as_text(draft->parameters[i]) == part.bytes)
            return sql_format(draft, "%c%zu", draft->dialect->parameter_mark, i + 1);
    return sql_parameter(draft, part);
}

struct sql_list *sql_list(struct sql_draft *draft, struct spellings values, const char *variant)
{
    for (size_t i = 0; i < draft->list_count; i++) {
        struct sql_list *list = &draft->lists[i];

        if (list->values.items == values.items && list->values.count == values.count
            && text_equal(list->variant, variant))
            return list;
    }
    struct sql_list *list = ARENA_PUSH(draft->arena, draft->lists, draft->list_count);
    *list = (struct sql_list){.values = values, .variant = variant};
    return list;
}

const char *sql_join(struct sql_draft *draft, const char *a, const char *separator, const char *b)
{
    if (!a || !b)
        return a ? a : b;
    return sql_format(draft, "%s%s%s", a, separator, b);
}

const char sql_always[] = "1 = 1";

const char *sql_text(struct sql_test test)
{
    return test.text ? test.text : SQL_NEVER;
}

/* Neither this nor sql_or() drops a side, which may have bound a value. */
struct sql_test sql_and(struct sql_draft *draft, struct sql_test a, struct sql_test b)
{
    if (a.text == sql_always || b.text == sql_always)
        return a.text == sql_always ? b : a;
    return sql_test(draft, "%s AND %s", sql_text(a), sql_text(b));
}

struct sql_test sql_or(struct sql_draft *draft, struct sql_test a, struct sql_test b)
{
    if (!a.text || !b.text)
        return a.text ? a : b;
    return sql_test(draft, "(%s OR %s)", a.text, b.text);
}

struct sql_test sql_not(struct sql_draft *draft, struct sql_test test)
{
    return test.text ? sql_test(draft, "NOT coalesce(%s, " SQL_NEVER ")", test.text) : SQL_ALL_ROWS;
}

/* The catalog has made sure that the text cannot leave its parentheses. */
struct sql_test sql_where(struct sql_draft *draft, const char *where)
{
    if (!where)
        return SQL_ALL_ROWS;
    return sql_test(draft, "(%s)",
                    draft->dialect->condition ? draft->dialect->condition(draft, where) : where);
}

struct sql_test sql_match(struct sql_draft *draft, const struct table *table,
                          const struct column *column, struct spellings values)
{
    if (!values.count)
        return SQL_NO_ROWS;
    return (struct sql_test){
        draft->dialect->match(draft, sql_column(draft, table, column), column, values, SQL_EXACT)};
}

void sql_output(struct sql_draft *draft, struct sql_outputs *outputs, const char *expression)
{
    outputs->text = sql_join(draft, outputs->text, ", ",
                             sql_format(draft, "%s AS sweep_%zu", expression, ++outputs->count));
}

void sql_output_stored(struct sql_draft *draft, struct sql_outputs *outputs, const char *expression)
{
    const char *exact = draft->dialect->exact(draft, expression);

    sql_output(draft, outputs,
               draft->dialect->encode ? draft->dialect->encode(draft, exact) : exact);
}

struct value sql_read(struct sql_draft *draft, const struct column *column, struct value cell)
{
    if (!draft->dialect->decode || cell.type != VALUE_TEXT)
        return cell;
    return draft->dialect->decode(column, cell, draft->arena);
}

bool sql_query(struct sql_draft *draft, struct sql_connection *connection, const char *text,
               struct sql_rows *rows, struct error *err)
{
    const struct sql_statement statement = sql_finish(draft, text);

    return connection->operations->query(connection, &statement, draft->arena, rows, err);
}

const struct value *sql_row(const struct sql_rows *rows, size_t number)
{
    return &rows->cells[number * rows->width];
}
