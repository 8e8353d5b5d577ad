/* Reading whole rows exactly as they are stored. An engine that must encode its values also allows
 * few columns, so there a list of cells travels as one text. */
#pragma once

#include "adapters/sql/builder.h"

struct sql_cells {
    const char **items;
    size_t count;
};

/* The second is for an expression that is more than a column, and is evaluated once. */
void sql_add_cell(struct sql_builder *sql, struct sql_cells *cells, const char *column);
void sql_add_computed_cell(struct sql_builder *sql, struct sql_cells *cells,
                           const char *expression);

void sql_output_cells(struct sql_builder *sql, struct sql_outputs *outputs, struct sql_cells cells);

/* Reads so many cells from `row` into `values`, and gives the rest of the row. They borrow from the
 * row or the builder's arena. */
const struct value *sql_read_cells(struct sql_builder *sql, const struct value *row, size_t count,
                                   struct value *values);
