/* What the SQL store and the SQL truth share: a connection, its dialect and what it holds. */
#pragma once

#include "adapters/sql/term.h"

struct sql_database {
    const struct sql_dialect *dialect;
    struct sql_connection *connection;
    struct schema schema;
    bool described;
    struct value scope;   /* the dialect's answer for an instance; NULL for all tables */
    unsigned shortenings; /* of a walk's pages, after one was too much for the engine */
    struct arena arena;
};

/* If the connection is one schema's, limits what is described to the tables that concern it. */
bool sql_narrow(struct sql_database *database, const struct store_config *config,
                struct error *err);

/* Reads the schema, once: all of it, or just the columns of the tables named `only`. */
bool sql_describe(struct sql_database *database, const char *only, struct error *err);

/* Then: reads the columns of the store's lookups in views, which an engine may leave out. */
bool sql_describe_lookups(struct sql_database *database, const struct store_config *config,
                          struct error *err);

/* These fail with the nearest name. */
bool sql_find_table(const struct sql_database *database, const char *schema, const char *name,
                    const struct table **table, struct error *err);
bool sql_find_column(const struct sql_database *database, const struct table *table,
                     const char *name, const struct column **column, struct error *err);

/* The columns that tell the table's rows apart, in order; none if it has no such thing. */
size_t sql_row_key(const struct sql_database *database, const struct table *table,
                   struct arena *arena, const struct column ***columns);

/* What tells a row from its twins for as long as nothing changes it; SQL's NULL if nothing does. */
const char *sql_row_place(const struct sql_database *database, struct sql_builder *sql,
                          const struct table *table);

/* The table without the rows of those that inherit from it. */
const char *sql_table_alone(const struct sql_database *database, struct sql_builder *sql,
                            const struct table *table);

void sql_database_close(struct sql_database *database);

/* One column's values, in the rows that meet `where`, which may be NULL. */
struct sql_source {
    const struct table *table;
    const struct column *column;
    const char *where;
    const char *term;                  /* an expression to read instead; may be NULL */
    const struct table_target *target; /* whose scrubbed rows are left out; likewise */
    bool with_scrubbed;                /* all the same */
};

/* The same for a term of the table, which may be a column. */
struct sql_source sql_source_of(const struct table *table, struct sql_term term, const char *where);

/* The next page. Each is one short query, and together they read the table or its index once. */
bool sql_walk(struct sql_database *database, const struct sql_source *source, size_t page_size,
              struct cursor *cursor, struct arena *arena, struct values *page, struct error *err);

/* Up to `limit` distinct values, from a bounded number of rows. */
bool sql_sample(struct sql_database *database, const struct sql_source *source, size_t limit,
                struct arena *arena, struct values *values, struct error *err);
