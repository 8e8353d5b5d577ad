/* A query and the answer that it gave, kept so that a transaction can insist on the same. */
#pragma once

#include "adapters/sql/builder.h"

/* For an engine: whether the statement has a sink, and then its next row. */
bool sql_has_sink(const struct sql_statement *statement);
bool sql_sink_row(const struct sql_statement *statement, const struct value *row,
                  struct sql_rows *rows);

/* Whether a statement that has run, and has its `changes`, met its expectation. */
bool sql_as_expected(const struct sql_statement *statement, const struct sql_rows *rows);

/* A check that fails unless `query` still gives `rows`, in any order. Its outputs must come from
 * sql_output(), and no two rows be alike. The check lives in the builder's arena. */
struct sql_statement sql_same_answer(struct sql_builder *sql, struct sql_statement query,
                                     const struct sql_rows *rows);
