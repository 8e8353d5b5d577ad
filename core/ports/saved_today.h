/* Saved rows in the terms of today's schema. */
#pragma once

#include "core/ports/row_set.h"
#include "core/ports/saved.h"

struct table_today {
    const struct table *table;
    size_t *places;       /* by saved column, unless it is a link: in an image */
    unsigned char *roles; /* without those that depend on the row */
    bool *is_key;         /* by column */
    const char *flaw;     /* NULL if its rows can go back */
};

struct table_today saved_table_today(const struct schema *schema, const struct saved_table *saved,
                                     struct arena *arena);

/* A set of that one row, for a table without a flaw. `roles` may be changed. */
struct row_set saved_row_today(const struct saved_row *row, const struct table_today *today,
                               struct row_change *change, unsigned char **roles,
                               struct arena *arena);

/* The row packed again, with the values of an image. */
const char *saved_row_with(const struct saved_row *row, const struct table_today *today,
                           const struct value *image, struct arena *arena);
