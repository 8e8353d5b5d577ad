/* Writing statements. Fragments are strings in the builder's arena; one that binds a value must end
 * up in the next statement finished, and in no later one. Names are quoted and values are bound. */
#pragma once

#include "adapters/sql/dialect.h"

#define SQL_NEVER "1 = 0"

/* A condition on rows. A zeroed one is true of none, so that a slip changes nothing. */
struct sql_test {
    const char *text;
};
extern const char sql_always[];
#define SQL_NO_ROWS ((struct sql_test){NULL})
#define SQL_ALL_ROWS ((struct sql_test){sql_always})

/* A list of values as one parameter's text, kept because many statements bind the same. */
struct sql_list {
    struct spellings values;
    const char *variant;
    struct values parts;       /* none until the dialect has written it */
    struct spellings narrowed; /* for ids of several columns: their values in one of them */
};

/* Start with `dialect` and `arena` set. */
struct sql_builder {
    const struct sql_dialect *dialect;
    struct arena *arena;
    struct value *parameters;
    size_t parameter_count;
    struct sql_list *lists;
    size_t list_count;
    const char *ors[4]; /* the latest texts that sql_or() has made */
};

/* The result columns of a query. Start with a zeroed one. */
struct sql_outputs {
    const char *text;
    size_t count;
};

#define sql_format(sql, ...) arena_printf((sql)->arena, __VA_ARGS__)
#define sql_test(sql, ...) ((struct sql_test){sql_format(sql, __VA_ARGS__)})

/* Hands the values bound so far to a statement, and starts the next. */
struct sql_statement sql_finish(struct sql_builder *sql, const char *text);

const char *sql_name(struct sql_builder *sql, const char *name);
const char *sql_literal(struct sql_builder *sql,
                        const char *text); /* of the catalog, never a row */
const char *sql_table(struct sql_builder *sql, const struct table *table);

/* Always qualified: SQLite would read a lone unknown name as a string. */
const char *sql_column(struct sql_builder *sql, const struct table *table,
                       const struct column *column);
const char *sql_parameter(struct sql_builder *sql, struct value value);

/* The right side of an assignment to the column. */
const char *sql_assigned(struct sql_builder *sql, const struct column *column, struct value value);

/* Binds a part of a list once, however often the statement uses it. */
const char *sql_list_parameter(struct sql_builder *sql, struct value part);

/* Valid until the next call. `values` must not change while the builder lasts. */
struct sql_list *sql_list(struct sql_builder *sql, struct spellings values, const char *variant);

/* Leaves out a part that is NULL. */
const char *sql_join(struct sql_builder *sql, const char *a, const char *separator, const char *b);

/* Joins at least one part with an operator, in halves, because an engine limits an expression's
 * depth. */
const char *sql_join_all(struct sql_builder *sql, const char *const *parts, size_t count,
                         const char *operation);

const char *sql_text(struct sql_test test);
struct sql_test sql_and(struct sql_builder *sql, struct sql_test a, struct sql_test b);
struct sql_test sql_or(struct sql_builder *sql, struct sql_test a, struct sql_test b);
/* For a test of each column: a chain of ORs would be deeper than D1 allows. */
struct sql_test sql_any(struct sql_builder *sql, const struct sql_test *tests, size_t count);

/* True also where the test is unknown. */
struct sql_test sql_not(struct sql_builder *sql, struct sql_test test);

/* A catalog's `where`; all rows if it has none. */
struct sql_test sql_where(struct sql_builder *sql, const char *where);

struct sql_test sql_match(struct sql_builder *sql, const struct table *table,
                          const struct column *column, struct spellings values);

/* Adds a number, or a stored value that sql_read() reads back. */
void sql_output(struct sql_builder *sql, struct sql_outputs *outputs, const char *expression);
void sql_output_stored(struct sql_builder *sql, struct sql_outputs *outputs,
                       const char *expression);
struct value sql_read(struct sql_builder *sql, const struct column *column, struct value cell);

/* Finishes a query and runs it, with its rows in the builder's arena. */
bool sql_query(struct sql_builder *sql, struct sql_connection *connection, const char *text,
               struct sql_rows *rows, struct error *err);
const struct value *sql_row(const struct sql_rows *rows, size_t number);
