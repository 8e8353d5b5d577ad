/* A target's two halves as SQL: the term by which it finds a row's owner, and what it assigns. All
 * other queries are written over these, and so are the same for a plain column, a key inside JSON
 * or text, and an id of several columns. */
#pragma once

#include "adapters/sql/builder.h"

/* An expression that binds nothing, and the column as which it is matched and read. */
struct sql_term {
    const char *text;
    const struct column *column;
};

/* A pattern's term is the whole text, and a list's is all its keys, joined like an id's parts. */
struct sql_term sql_term_of(struct sql_builder *sql, const struct table_target *target);
struct sql_term sql_parent_term(struct sql_builder *sql, const struct table_target *child);

/* The term that a keyed target without a list would have if its column held `value`. */
struct sql_term sql_term_over(struct sql_builder *sql, const struct table_target *target,
                              const char *value);

/* The same as the first, but of a list only the keys among `values`. It may bind them. */
struct sql_term sql_term_among(struct sql_builder *sql, const struct table_target *target,
                               struct spellings values);

/* Of the parent's rows, those that have a child among `children`. It reads their table once. */
struct sql_test sql_has_children(struct sql_builder *sql, const struct table_target *child,
                                 struct sql_test children);

/* The reverse, for an id of one column that both tables compare alike. */
struct sql_test sql_has_parent(struct sql_builder *sql, const struct table_target *child,
                               struct sql_test parents);

/* A column of the row's parent, for a `via` on one column. */
const char *sql_parent_value(struct sql_builder *sql, const struct table_target *child,
                             const struct column *column);

struct sql_test sql_has_term(struct sql_builder *sql, const struct table_target *target);
struct sql_test sql_term_in(struct sql_builder *sql, const struct table_target *target,
                            struct spellings values);
struct sql_test sql_parent_term_in(struct sql_builder *sql, const struct table_target *child,
                                   struct spellings values);

/* The keys, or the id, in a value of the target's term. They live in `arena`. */
struct values sql_term_keys(const struct target *target, struct value value, struct arena *arena);

/* The right side of an assignment that does not edit, and whether the column holds anything else.
 */
const char *sql_change_value(struct sql_builder *sql, const struct column_change *change);
struct sql_test sql_change_differs(struct sql_builder *sql, const struct table *table,
                                   const struct column_change *change);

/* The JSON `value` without the keys among `values` at the target's path. */
const char *sql_edited(struct sql_builder *sql, const struct table_target *target,
                       const char *value, struct spellings values);

/* All rows, but for a `scrub` those that do not hold its `set` yet. */
struct sql_test sql_unscrubbed(struct sql_builder *sql, const struct table_target *target);

/* The rows of the table that a target retains, whoever they belong to. */
struct sql_test sql_retained(struct sql_builder *sql, const struct table_targets *targets,
                             const struct table *table);

/* For a value that crosses between stores: the term in the text that a client would read. */
struct sql_term sql_term_printed(struct sql_builder *sql, struct sql_term term);
