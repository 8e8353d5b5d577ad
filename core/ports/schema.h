/* The tables of a live database, in the same terms for every engine. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stddef.h>

enum column_class {
    COLUMN_OTHER,
    COLUMN_UUID,
    COLUMN_INTEGER,
    COLUMN_TEXT,
    COLUMN_BLOB,
    COLUMN_ANY
};

struct column {
    const char *name;
    const char *type; /* as the engine writes it */
    enum column_class holds;
    bool not_null;
    bool generated; /* it cannot be assigned */
    bool numbered;  /* by the engine always: only an insert can give it a value */
    bool indexed;   /* it leads an index that can look its values up */
    bool unique;    /* by itself */
    size_t primary; /* its position in the primary key, from 1; else 0 */

    bool ordered;            /* that index can also list them in order */
    bool bytewise;           /* values that are equal in that order are spelled alike */
    const char *compared_as; /* the type or collation under which the index finds values */
};

enum reaction { REACTION_REFUSE, REACTION_CASCADE, REACTION_SET_NULL, REACTION_SET_DEFAULT };

struct foreign_key {
    const struct table *parent; /* NULL if it does not exist */
    const char **columns;
    const char **parent_columns;
    size_t column_count;
    enum reaction on_delete;
};

/* What tells one row of a table from another. */
enum locator { LOCATOR_NONE, LOCATOR_ROWID, LOCATOR_PRIMARY_KEY, LOCATOR_BLOCKS };

struct table {
    const char *schema; /* NULL where the engine has none */
    const char *name;
    bool visible; /* a target finds it without naming its schema */
    bool on_path; /* so does a truth; the two differ only where a schema is an instance */
    bool view;
    bool is_virtual; /* a module keeps its rows */
    bool derived; /* a partition, or a search index's own storage: reached through another table */
    struct column *columns;
    size_t column_count;
    struct foreign_key *foreign_keys; /* from this table to its parents */
    size_t foreign_key_count;
    const char **triggers; /* those that a delete or update fires */
    size_t trigger_count;
    const char **insert_triggers;
    size_t insert_trigger_count;

    enum locator locator;
    bool replaces;                /* a conflict with a unique value may delete the other row */
    bool reuses_ids;              /* the engine may give a new row the rowid of a deleted one */
    const struct table *ancestor; /* the table of which it is a partition or an heir */
};

struct schema {
    struct table *tables;
    size_t table_count;
    bool folds_case; /* names match in either case */
};

/* NULL if there is none. A NULL `schema_name` finds a visible table. */
const struct table *schema_table(const struct schema *schema, const char *schema_name,
                                 const char *name);
const struct table *schema_truth_table(const struct schema *schema, const char *schema_name,
                                       const char *name);
const struct column *schema_column(const struct schema *schema, const struct table *table,
                                   const char *name);

/* Whether the tables are the same, or one holds the other's rows as its ancestor. */
bool schema_related(const struct table *a, const struct table *b);

/* Whether other tables inherit from it, and so add their rows to its own. Partitions do not count.
 */
bool schema_has_heirs(const struct schema *schema, const struct table *table);

/* Whether the column is part of the primary key or, failing that, is the first that could be one.
 */
bool schema_is_key(const struct table *table, const struct column *column);

/* Whether its rows have a rowid that no column shows, and whether its key is an id that the engine
 * may give to another row later. */
bool schema_hides_rowid(const struct table *table);
bool schema_reuses_key(const struct table *table);

/* Whether its key alone will tell, days later, that a row is the same: a name can be taken again.
 */
bool schema_key_lasts(const struct table *table);

/* [schema.]table, as a catalog would write it. */
const char *schema_label(const struct table *table, struct arena *arena);

/* Whether the engine lets the parent go and keeps the row of `table` that refers to it. */
bool schema_lets_go(const struct schema *schema, const struct table *table,
                    const struct foreign_key *key);

/* Whether any foreign key leads to the table's rows. */
bool schema_is_referred_to(const struct schema *schema, const struct table *table);

/* Whether the engine deletes or changes the table's rows when a parent of theirs goes. */
bool schema_follows_parent(const struct schema *schema, const struct table *table);
