#include "adapters/sql/cells.h"

#include <string.h>

void sql_add_cell(struct sql_builder *sql, struct sql_cells *cells, const char *column)
{
    *ARENA_PUSH(sql->arena, cells->items, cells->count) =
        sql->dialect->encode
            ? sql_format(sql, "coalesce(%s, '') || ','", sql->dialect->encode_exactly(sql, column))
            : column;
}

void sql_add_computed_cell(struct sql_builder *sql, struct sql_cells *cells, const char *expression)
{
    sql_add_cell(sql, cells, sql->dialect->encode ? "sweep_cell" : expression);
    if (sql->dialect->encode)
        cells->items[cells->count - 1] =
            sql_format(sql, "(SELECT %s FROM (SELECT %s AS sweep_cell LIMIT 1))",
                       cells->items[cells->count - 1], expression);
}

void sql_output_cells(struct sql_builder *sql, struct sql_outputs *outputs, struct sql_cells cells)
{
    if (sql->dialect->encode && cells.count)
        sql_output(sql, outputs, sql_join_all(sql, cells.items, cells.count, "||"));
    for (size_t i = 0; !sql->dialect->encode && i < cells.count; i++)
        sql_output(sql, outputs, cells.items[i]);
}

const struct value *sql_read_cells(struct sql_builder *sql, const struct value *row, size_t count,
                                   struct value *values)
{
    if (!sql->dialect->encode || !count) {
        memcpy(values, row, count * sizeof *values);
        return row + count;
    }
    const char *at = row->type == VALUE_TEXT ? row->bytes : "";
    for (size_t i = 0; i < count; i++) {
        const size_t size = strcspn(at, ",");

        values[i] =
            size ? sql_read(sql, NULL, value_bytes(VALUE_TEXT, at, size)) : value_text(NULL);
        at += size + (at[size] != '\0');
    }
    return row + 1;
}
