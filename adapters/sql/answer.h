/* A query and the answer that it gave, kept so that a transaction can insist on the same. */
#pragma once

#include "adapters/sql/builder.h"

/* Whether a statement that has run, and has its `changes`, met its expectation. */
bool sql_as_expected(const struct sql_statement *statement, const struct sql_rows *rows);

/* A check that fails unless `query` still gives `rows`, in any order. Its outputs must come from
 * sql_output(), and no two rows be alike. The check lives in the builder's arena. */
struct sql_statement sql_same_answer(struct sql_builder *sql, struct sql_statement query,
                                     const struct sql_rows *rows);
