/* How one engine's SQL differs from the others'. The hooks give fragments of the statement being
 * built, in its arena. `expression` is SQL already, such as a qualified column. */
#pragma once

#include "adapters/sql/connection.h"

struct sql_builder;
struct sql_store;

/* The columns that a dialect's describing statements give. Flags are 0 or 1. Rows come table by
 * table, and a foreign key's columns in order. */
enum described_table {
    DESCRIBED_SCHEMA, /* these two start the rows of all four statements */
    DESCRIBED_TABLE,
    TABLE_VISIBLE,
    TABLE_KIND,    /* 'view', 'derived', 'virtual' (its columns are asked for by name) or NULL */
    TABLE_LOCATOR, /* 'rowid', 'primary', 'blocks' or NULL */
    TABLE_REPLACES,
    TABLE_ANCESTOR_SCHEMA,
    TABLE_ANCESTOR,
    TABLE_REUSES_IDS, /* may be left out */
};

enum described_column {
    COLUMN_NAME = 2,
    COLUMN_TYPE,
    COLUMN_CLASS, /* 'uuid', 'integer', 'text', 'blob', 'any' or NULL */
    COLUMN_NOT_NULL,
    COLUMN_PRIMARY,
    COLUMN_INDEXED,
    COLUMN_UNIQUE,
    COLUMN_ORDERED,
    COLUMN_BYTEWISE,
    COLUMN_COMPARED_AS,
    COLUMN_GENERATED, /* 1 if it is computed, 2 if it is always numbered */
};

enum described_reference {
    REFERENCE_POSITION = 2, /* from 0 */
    REFERENCE_PARENT_SCHEMA,
    REFERENCE_PARENT,
    REFERENCE_COLUMN,
    REFERENCE_PARENT_COLUMN, /* NULL for that column of the primary key */
    REFERENCE_ON_DELETE,
};

enum described_trigger { TRIGGER_NAME = 2, TRIGGER_INSERTS };

enum described_code {
    CODE_KIND = 2, /* 'trigger' on the table, 'virtual' table, or 'view' that stores its rows */
    CODE_NAME,     /* of a trigger; for a view, of a table that it reads */
    CODE_SCHEMA,   /* of that table */
    CODE_TEXT,
    CODE_FLAG, /* the trigger runs code beyond its text; this user may refresh the view */
};

enum described_repair {
    REPAIR_ADVICE,
    REPAIR_STATEMENT, /* follows the advice; may be NULL */
};

struct sql_refusal {
    const char *sign; /* in the engine's message */
    const char *hint;
};

enum sql_equality {
    SQL_EXACT,      /* the same spelling */
    SQL_EQUIVALENT, /* the column's own idea of equality */
};

/* A place in a JSON value, or in an array. */
struct sql_place {
    const char *value; /* an expression that binds nothing */
    const struct column *column;
    const struct json_path *path;
    bool numbers; /* may be keys */
    bool rough;   /* a key that is unreadable may come out as a key, if that is quicker */
};

/* The elements of the list at a place. */
struct sql_elements {
    const char *from;       /* no rows if the list is missing or unreadable */
    const char *key;        /* of one element */
    const char *unreadable; /* a condition */
};

/* Keys inside JSON. A key is always text: NULL if there is none, and empty if it is unreadable. */
struct sql_json {
    bool (*can_hold)(const struct column *column, const struct json_path *path);
    const char *(*key)(struct sql_builder *sql, const struct sql_place *place);
    struct sql_elements (*elements)(struct sql_builder *sql, const struct sql_place *place);

    /* The value with null at the place or, in a list, with only the elements that meet `stays`. */
    const char *(*edit)(struct sql_builder *sql, const struct sql_place *place, const char *stays);
    const char *join_texts; /* an aggregate function that takes a text and a separator */
    bool has_rough;         /* a rough key is quicker */
};

/* Saved rows on their way back. They travel as one JSON array, with an array for each. */
struct sql_transport {
    /* Adds a value, and gives the bit of the form that it took, if that was not the plain one. */
    unsigned (*write)(struct buffer *out, struct value value);
    const char *(*relation)(struct sql_builder *sql, const char *parameter); /* of `value`s */
    /* The value at that place of `sweep_saved.value`, which has one of those forms. */
    const char *(*cell)(struct sql_builder *sql, size_t place, const struct column *column,
                        unsigned forms);
    const char *insert_option; /* lets an insert give any column a value */
    size_t most_bytes;         /* of an array with several rows; 0 for no limit */
};

struct sql_dialect {
    /* `tables` and `columns` take one table's name, or an empty one for all. The next two may be
     * NULL. `blocks` takes a schema and a table with LOCATOR_BLOCKS, and gives its length
     * and a number that changes when the table is rewritten. */
    const char *tables;
    const char *columns;
    const char *foreign_keys;
    const char *triggers;
    const char *blocks;
    /* Takes a quoted table and a column. Gives, from its statistics or else as NULL: 1 if jumping
     * from key to key is quicker than reading the index; the rows; the keys. Only an engine with it
     * sifts. */
    const char *walk_costs;
    /* For an engine whose schemas can be instances. Takes one, and the truths' tables as a JSON
     * array of quoted names. Its one value, or NULL for all tables, is then the last parameter of
     * the first four above and of the fingerprint. */
    const char *scope;
    /* With it. Takes an instance, its template and SQL. Gives a table that the SQL names, which
     * other instances have, and for which this one would use a namesake outside it. */
    const char *stand_in;
    /* Takes the targets' tables as a JSON array of names. Its answer, named as by sql_output(),
     * changes with whatever a plan relies on. May be NULL. */
    const char *fingerprint;
    /* Takes a table's name, and gives a row if a trigger may delete from it or, given 'updates'
     * as well, update it. May be NULL. */
    const char *deleting_code;
    /* Takes a quoted table, and gives the columns that may be read. NULL if all always may. */
    const char *readable_columns;
    /* Takes a quoted table. Gives whether all its columns may be read, and whether rows may be
     * inserted. NULL if both always may. */
    const char *undo_privileges;
    /* Gives the columns of `enum described_code`, for `check` alone. May be NULL. */
    const char *copying_code;
    /* Takes the message with which the engine refused to erase, the schema and the table. Gives the
     * columns of `enum described_repair` for each flaw that the message is about. May be NULL. */
    const char *repairs;
    const struct sql_refusal *refusals; /* for the other messages; ends with zeros; may be NULL */

    const char *explain; /* makes a statement prove its privileges and do nothing; may be NULL */
    /* Tables that refer to each other need one of these two: a statement that puts off foreign key
     * checks until the commit, or a single statement that deletes from them all. */
    const char *defer_checks;
    bool deletes_at_once;
    const char *run_deferred;    /* runs now what would wait for the commit; may be NULL */
    const char *index_collation; /* follows a column that is walked in its index; may be NULL */
    const char *to_json;         /* the function that exports a column; NULL if cells have types */
    char parameter_mark;
    bool folds_case;
    bool loosely_typed;         /* any column may hold any value */
    bool hashes_anti_joins;     /* so NOT EXISTS needs no index */
    bool functions_read_tables; /* so a `where` may, without naming one */
    bool atomic;                /* a batch is a transaction */
    bool sends_batch_whole;     /* and no result is seen before its commit */
    int64_t in_flight_ms;       /* as in `struct store` */
    bool costly_calls;          /* calls are rationed and rows read are billed */

    const char *(*value)(struct sql_builder *sql, struct value value);

    /* Compares, sorts and groups by spelling. */
    const char *(*exact)(struct sql_builder *sql, const char *expression);

    /* True where the column holds one of the values, of which there is at least one. */
    const char *(*match)(struct sql_builder *sql, const char *expression,
                         const struct column *column, struct spellings values,
                         enum sql_equality equality);

    /* True unless the column holds what assigning `assigned`, also SQL, would leave there. */
    const char *(*differs)(struct sql_builder *sql, const char *expression,
                           const struct column *column, const char *assigned);

    /* The rest may be NULL. */

    /* Only an engine with these four has the settings that need SQL over a row's values. */
    const struct sql_json *json;
    /* One part of an id, as core/ports/id.h describes it, without the comma; NULL for NULL. */
    const char *(*id_part)(struct sql_builder *sql, const char *expression);
    /* True at least wherever a foreign key would take the child's value for the parent's. */
    const char *(*refers)(struct sql_builder *sql, const char *parent,
                          const struct column *parent_column, const char *child,
                          const struct column *child_column);
    /* What assigning the expression would leave in the column, for comparing with it. */
    const char *(*typed)(struct sql_builder *sql, const char *expression,
                         const struct column *column);

    const struct sql_transport *transport; /* for an engine that is `atomic` */

    /* The text that a client reads, where a cast to text may give another. */
    const char *(*printed)(struct sql_builder *sql, const char *expression);

    /* One text that tells apart the values of several expressions. */
    const char *(*tuple)(struct sql_builder *sql, const char *const *expressions, size_t count);

    /* A value to assign, for an engine that converts nothing by itself. */
    const char *(*assigned)(struct sql_builder *sql, const struct column *column,
                            struct value value);

    /* Rewrites a user's condition. */
    const char *(*condition)(struct sql_builder *sql, const char *where);

    /* Carry a value across a transport that would bend it. A NULL `column` asks for the value in a
     * form fit only to be sent back. */
    const char *(*encode)(struct sql_builder *sql, const char *expression);
    const char *(*encode_exactly)(struct sql_builder *sql, const char *column); /* at more length */
    struct value (*decode)(const struct column *column, struct value cell, struct arena *arena);

    bool (*can_hold)(const struct column *column, struct value value);
    bool (*wipe)(struct sql_store *store, struct error *err);
};
