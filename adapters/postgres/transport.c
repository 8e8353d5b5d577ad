/* A saved value is the text that its type printed, and the type reads it back. */
#include "adapters/postgres/postgres.h"

#include "adapters/sql/builder.h"

#include <inttypes.h>

/* Only a catalog's own values are numbers. */
static unsigned write_value(struct buffer *out, struct value value)
{
    if (value.type == VALUE_INTEGER)
        buffer_printf(out, "%" PRId64, value.integer);
    else if (value.type == VALUE_REAL)
        buffer_printf(out, "\"%.15g\"", value.real);
    else if (value.type == VALUE_NULL)
        buffer_puts(out, "null");
    else
        json_write_string(out, value.bytes);
    return 0;
}

static const char *relation(struct sql_builder *sql, const char *parameter)
{
    return sql_format(sql, "jsonb_array_elements(%s::jsonb)", parameter);
}

static const char *cell(struct sql_builder *sql, size_t place, const struct column *column,
                        unsigned forms)
{
    (void)forms;
    return sql_format(sql, "CAST(sweep_saved.value ->> %zu AS %s)", place, column->type);
}

const struct sql_transport postgres_transport = {
    .write = write_value,
    .relation = relation,
    .cell = cell,
    .insert_option = " OVERRIDING SYSTEM VALUE",
};
