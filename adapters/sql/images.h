/* A set's images as a relation named `sweep_saved`, so that one statement deals with many rows.
 *
 *     struct sql_images images = sql_images_of(...);
 *     while (sql_images_next(&images))
 *         write statements for that part
 */
#pragma once

#include "adapters/sql/store.h"

struct sql_images {
    struct sql_builder *sql;
    const struct sql_database *database;
    const struct row_set *set;
    size_t *places[2]; /* by side and column: in a row's array; 0 if it is not sent */
    unsigned *forms;   /* by place */

    struct value part;
    size_t first; /* the set's rows in it */
    size_t end;
};

#define SIDE_BIT(side) (1U << (side))

/* The columns that have all of those roles, and then the loop over them. */
#define FOR_EACH_COLUMN_IN(number, set, roles)                                  \
    for (size_t(number) = 0; (number) < (set)->table->column_count; (number)++) \
        if (row_set_has_roles((set), (number), (roles)))

struct sql_images sql_images_of(struct sql_store *store, struct sql_builder *sql,
                                const struct row_set *set, unsigned sides);
bool sql_images_next(struct sql_images *images);

/* Binds the part. */
const char *sql_images_relation(struct sql_images *images);

/* A row's number in the set, its `place`, and a value of it; past the columns, the rowid. */
const char *sql_image_number(struct sql_images *images);
const char *sql_image_place(struct sql_images *images, const char *type);
const char *sql_image_cell(struct sql_images *images, enum row_side side, size_t column);

/* A value as it was saved, before today's type has read it. */
const char *sql_image_raw(struct sql_images *images, enum row_side side, size_t column);

/* Conditions on a row of the table and an image: that it has another value in a column, the same in
 * all of those roles, and the same key. */
const char *sql_image_differs(struct sql_images *images, enum row_side side, size_t column);
struct sql_test sql_image_equals(struct sql_images *images, enum row_side side, unsigned roles);
struct sql_test sql_image_has_key(struct sql_images *images, enum row_side side);

/* A query over each image with each row that has its key or, without one, equals it. More
 * conditions may follow, after AND. */
const char *sql_images_joined(struct sql_images *images, enum row_side side, const char *outputs);
