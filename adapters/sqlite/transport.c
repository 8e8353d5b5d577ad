/* What JSON cannot carry exactly travels as an object: a blob or unusual text in hex, and a real as
 * an integer with a power of two, since SQLite may round digits that it reads. */
#include "adapters/sqlite/dialect.h"

#include "adapters/sql/builder.h"
#include "base/text.h"

#include <inttypes.h>

enum json_form { AS_BLOB = 1, AS_HEX_TEXT = 2, AS_POWER = 4 };

enum { FRACTION_BITS = 52, EXPONENTS = 2048, EXPONENT_OF_ONE = 1023 + FRACTION_BITS };

/* Infinity comes out as 2 to the 1024th, which overflows to it. */
static void write_real(struct buffer *out, struct value value)
{
    const uint64_t bits = (uint64_t)value.integer;
    const uint64_t one = UINT64_C(1) << FRACTION_BITS;
    const int exponent = (int)(bits / one % EXPONENTS);
    const uint64_t whole = bits % one + (exponent ? one : 0);

    buffer_printf(out, "{\"m\":%s%" PRIu64 "%s,\"e\":%d}", value.integer < 0 ? "-" : "", whole,
                  whole ? "" : ".0", MAX(exponent, 1) - EXPONENT_OF_ONE);
}

/* An escape takes six bytes, and no value may grow beyond twice its size. */
static bool is_plain_text(struct value value)
{
    size_t growth = 0;

    for (size_t i = 0; i < value.size; i++)
        growth += (unsigned char)value.bytes[i] < ' '
                      ? 5
                      : (size_t)(value.bytes[i] == '"' || value.bytes[i] == '\\');
    return growth <= value.size && text_valid(value.bytes, value.size);
}

static unsigned write_value(struct buffer *out, struct value value)
{
    if (value.type == VALUE_NULL) {
        buffer_puts(out, "null");
    } else if (value.type == VALUE_INTEGER) {
        buffer_printf(out, "%" PRId64, value.integer);
    } else if (value.type == VALUE_REAL) {
        write_real(out, value);
        return AS_POWER;
    } else if (value.type == VALUE_TEXT && is_plain_text(value)) {
        json_write_string(out, value.bytes);
    } else {
        buffer_puts(out, value.type == VALUE_BLOB ? "{\"b\":\"" : "{\"t\":\"");
        buffer_hex(out, value.bytes, value.size);
        buffer_puts(out, "\"}");
        return value.type == VALUE_BLOB ? AS_BLOB : AS_HEX_TEXT;
    }
    return 0;
}

static const char *relation(struct sql_builder *sql, const char *parameter)
{
    return sql_format(sql, "json_each(%s)", parameter);
}

static const char *member(struct sql_builder *sql, size_t place, const char *name)
{
    return sql_format(sql, "json_extract(sweep_saved.value, '$[%zu]%s')", place, name);
}

static const char *cell(struct sql_builder *sql, size_t place, const struct column *column,
                        unsigned forms)
{
    const char *all = member(sql, place, "");

    (void)column;
    if (forms & AS_BLOB)
        all = sql_format(sql, "unhex(%s), %s", member(sql, place, ".b"), all);
    if (forms & AS_HEX_TEXT)
        all = sql_format(
            sql, sql->dialect->encode ? "CAST(unhex(%s) AS TEXT), %s" : "sweep_text(unhex(%s)), %s",
            member(sql, place, ".t"), all);
    if (forms & AS_POWER)
        all = sql_format(sql, "%s * pow(2, %s), %s", member(sql, place, ".m"),
                         member(sql, place, ".e"), all);
    return forms ? sql_format(sql, "coalesce(%s)", all) : all;
}

const struct sql_transport sqlite_transport = {
    .write = write_value,
    .relation = relation,
    .cell = cell,
    .insert_option = "",
    .most_bytes = LIST_PART_SIZE,
};
