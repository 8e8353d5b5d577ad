/* Rows as they were before a batch changed them. A row's values are packed, since a batch has tens
 * of thousands; the packing is also the undo log's format, and so never changes. */
#pragma once

#include "core/ports/batch.h"
#include "core/ports/table_target.h"

/* A link is no column, and has a `via` target's id as its name. Without a type it holds one of
 * these, or NULL if the row hung from no parent. Otherwise its type names the parent's column that
 * said whose that was, and it holds the value. */
enum link_state { LINK_FOUND = 1, LINK_UNCHECKED };

struct saved_column {
    const char *name; /* empty for a rowid that no column shows */
    const char *type;
    bool finds; /* a target finds the row by it */
    bool link;
};

/* A row that is updated has only the columns that change, and those that tell it from others. */
struct saved_table {
    const char *schema; /* may be NULL */
    const char *name;
    struct saved_column *columns;
    size_t column_count;
    size_t number; /* in its list */
};

struct saved_tables {
    struct saved_table **items;
    size_t count;
};

/* A subject whom a target finds in a row. It is all text, since the catalog may change. */
struct row_claim {
    const char *kind;
    const char *key;
    const char *target; /* its id */
    bool deletes;
    bool inherited; /* from a parent; not kept in the log */
};

struct row_claims {
    struct row_claim *items;
    size_t count;
};

struct saved_row {
    const struct saved_table *table;
    const char *before;
    const char *after;         /* NULL if the row was deleted */
    struct row_claims *claims; /* NULL if it names nobody but its owner */
    uint32_t owner;            /* in whose copy it lies: a place in the batch */
    uint32_t number;           /* in its batch; the same in every copy that has the row */
};

/* A zeroed one is empty. */
struct saved_rows {
    struct saved_tables tables;
    struct saved_row *items;
    size_t count;
    size_t capacity;
    size_t cost;   /* about the bytes that they take */
    bool outgrown; /* they were too many, and are only some */
    struct arena arena;
};

void saved_rows_add(struct saved_rows *saved, struct saved_row row);
void saved_rows_free(struct saved_rows *saved);

/* Appends an empty table to the list. */
struct saved_table *saved_table_add(struct saved_tables *tables, const char *schema,
                                    const char *name, struct arena *arena);

/* The first may set `size`. The second fills a value for each column, which borrows its bytes. */
const char *saved_pack(const struct value *values, size_t count, size_t *size, struct arena *arena);
void saved_unpack(const struct saved_table *table, const char *packed, struct value *values);

/* Adds the claim unless the row has it, and gives whether it is new. It borrows the texts. */
bool saved_claim(struct saved_row *row, struct row_claim claim, struct arena *arena);

/* Whether the claim is that of someone else in the batch, and then their place. An inherited one
 * does not count: the row may lack its owner's, which another's undo would have to respect. */
bool saved_is_sharer(const struct batch *batch, const struct saved_row *row,
                     const struct row_claim *claim, size_t *place);

/* A row that a `via` leads to from a row of several subjects gets their claims too. */
void saved_inherit_claims(struct saved_rows *saved, const struct table_targets *targets);

/* Rows on their way into the undo log. A zeroed one is empty. */
struct saved_text {
    struct buffer bytes;
    size_t size; /* about what they will take when they are read again */
    const struct saved_row *last;
};
void saved_text_free(struct saved_text *text);

/* Bytes for the undo log, and back. Those that are read must have been authenticated, and last as
 * long as the result. */
void saved_write_tables(struct buffer *out, struct saved_tables tables);
struct saved_tables saved_read_tables(const char *bytes, size_t size, struct arena *arena);
void saved_write_row(struct saved_text *text, const struct saved_row *row);
void saved_read_rows(struct saved_rows *saved, struct saved_tables tables, const char *bytes,
                     size_t size, size_t owner);
