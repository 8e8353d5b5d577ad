/* SQLite's SQL, which D1 speaks too. */
#pragma once

#include "adapters/sql/dialect.h"
#include "embedded_sql.h"

/* The members of a dialect that the two share. */
#define SQLITE_DIALECT_MEMBERS                                                                 \
    .tables = sql_sqlite_tables, .columns = sql_sqlite_columns,                                \
    .foreign_keys = sql_sqlite_foreign_keys, .triggers = sql_sqlite_triggers,                  \
    .fingerprint = sql_sqlite_fingerprint, .deleting_code = sql_sqlite_deleting_code,          \
    .copying_code = sql_sqlite_copying_code, .defer_checks = "PRAGMA defer_foreign_keys = ON", \
    .index_collation = "COLLATE BINARY", .parameter_mark = '?', .folds_case = true,            \
    .loosely_typed = true, .atomic = true, .exact = sqlite_exact, .match = sqlite_match,       \
    .differs = sqlite_differs, .tuple = sqlite_tuple, .condition = sqlite_condition,           \
    .json = &sqlite_json, .id_part = sqlite_id_part, .typed = sqlite_typed,                    \
    .refers = sqlite_refers, .transport = &sqlite_transport

extern const struct sql_json sqlite_json;
extern const struct sql_transport sqlite_transport;

/* D1 takes at most 2 MB in one parameter. */
enum { LIST_PART_SIZE = 1500000 };

const char *sqlite_exact(struct sql_builder *sql, const char *expression);
const char *sqlite_match(struct sql_builder *sql, const char *expression,
                         const struct column *column, struct spellings values,
                         enum sql_equality equality);
const char *sqlite_differs(struct sql_builder *sql, const char *expression,
                           const struct column *column, const char *assigned);
const char *sqlite_typed(struct sql_builder *sql, const char *expression,
                         const struct column *column);
const char *sqlite_refers(struct sql_builder *sql, const char *parent,
                          const struct column *parent_column, const char *child,
                          const struct column *child_column);
const char *sqlite_id_part(struct sql_builder *sql, const char *expression);
const char *sqlite_tuple(struct sql_builder *sql, const char *const *expressions, size_t count);
const char *sqlite_condition(struct sql_builder *sql, const char *where);

/* A real number in digits that SQLite reads back as the same. */
const char *sqlite_real(struct arena *arena, double real);
