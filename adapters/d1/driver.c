#include "adapters/d1/d1.h"

#include "adapters/http/http.h"
#include "adapters/sql/store.h"
#include "adapters/sql/truth.h"
#include "adapters/sqlite/dialect.h"
#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* D1 gives a call 30 seconds, and may have queued it for as long. */
enum { IN_FLIGHT_MS = 60 * SECOND_MS };

static const struct setting api_settings[] = {
    {.name = "account", .type = SETTING_TEXT, .required = true},
    {.name = "database", .type = SETTING_TEXT, .required = true},
    {.name = "token", .type = SETTING_SECRET, .required = true},
    {.name = "url", .type = SETTING_SECRET, .fallback = "\"https://api.cloudflare.com/client/v4\""},
    {.name = "calls_per_minute", .type = SETTING_INTEGER, .fallback = "120", .least = 1},
    {0},
};

/* The client outwaits D1, to hear why it gave up. */
static const struct setting transport[] = {HTTP_SETTINGS, TIMEOUT_SETTING("45s"), {0}};

static const struct setting store_settings[] = {SQL_BATCH_SETTINGS, {0}};

/* Parameters are strings. The plus sign takes away the affinity that a cast would give. */
static const char *bind_as_text(struct sql_builder *sql, struct value value)
{
    struct buffer hex = {0};

    if (value.type == VALUE_NULL)
        return "NULL";
    if (value.type == VALUE_INTEGER)
        return sql_format(
            sql, "+CAST(%s AS INTEGER)",
            sql_parameter(sql, value_text(sql_format(sql, "%" PRId64, value.integer))));
    if (value.type == VALUE_REAL)
        return sql_format(sql, "+CAST(%s AS REAL)",
                          sql_parameter(sql, value_text(sqlite_real(sql->arena, value.real))));
    if (value.type == VALUE_TEXT && text_valid(value.bytes, value.size))
        return sql_parameter(sql, value);
    buffer_hex(&hex, value.bytes, value.size);
    const char *bytes = sql_format(sql, "unhex(%s)",
                                   sql_parameter(sql, value_text(buffer_finish(&hex, sql->arena))));
    return value.type == VALUE_BLOB ? bytes : sql_format(sql, "+CAST(%s AS TEXT)", bytes);
}

/* JavaScript would round large integers and mend broken text, so a value travels as a letter for
 * its type, then digits. */
static const char *encode(struct sql_builder *sql, const char *expression)
{
    return sql_format(
        sql,
        "CASE typeof(%s) WHEN 'text' THEN 't' || hex(%s) WHEN 'blob' THEN 'b' || "
        "hex(%s) WHEN 'integer' THEN 'i' || (%s) WHEN 'real' THEN 'r' || quote(%s) END",
        expression, expression, expression, expression, expression);
}

/* quote() may get a real's last digit wrong, so here it is an integer and a power of two. */
static const char *encode_exactly(struct sql_builder *sql, const char *column)
{
    const char *power = sql_format(sql, "max(floor(log2(abs(%s))) - 54, -1074)", column);

    return sql_format(sql,
                      "CASE WHEN typeof(%s) = 'real' AND abs(%s) NOT IN (0, 9e999) THEN 'p' || "
                      "CAST(%s / pow(2, %s) AS INTEGER) || ' ' || (%s) ELSE %s END",
                      column, column, column, power, power, encode(sql, column));
}

static struct value decode(const struct column *column, struct value cell, struct arena *arena)
{
    const size_t size = cell.size / 2;
    char *power = NULL;

    (void)column;
    if (cell.bytes[0] == 'p') {
        const double whole = (double)strtoll(cell.bytes + 1, &power, 10);

        return (struct value){.type = VALUE_REAL,
                              .real = ldexp(whole, (int)strtol(power, NULL, 10))};
    }
    if (cell.bytes[0] == 'i')
        return value_integer(strtoll(cell.bytes + 1, NULL, 10));
    if (cell.bytes[0] == 'r')
        return (struct value){.type = VALUE_REAL, .real = strtod(cell.bytes + 1, NULL)};
    char *bytes = ARENA_NEW(arena, char, size + 1);
    if (cell.size % 2 == 0 || !text_from_hex(bytes, cell.bytes + 1, size))
        return (struct value){0};
    return value_bytes(cell.bytes[0] == 't' ? VALUE_TEXT : VALUE_BLOB, bytes, size);
}

static const struct sql_dialect dialect = {
    SQLITE_DIALECT_MEMBERS,
    .sends_batch_whole = true,
    .in_flight_ms = IN_FLIGHT_MS,
    .costly_calls = true,
    .value = bind_as_text,
    .encode = encode,
    .encode_exactly = encode_exactly,
    .decode = decode,
};

static bool check_store(const struct store_config *config, struct error *err)
{
    return !settings_flag(&config->settings, "vacuum")
           || settings_error(&config->settings, "vacuum", err, "D1 does not allow VACUUM");
}

static bool open_store(const struct store_config *config, enum access access, struct store **store,
                       struct error *err)
{
    return sql_store_open(d1_connect, &dialect, config, access, store, err);
}

static bool open_truth(const struct subject_kind *kind, struct truth **truth, struct error *err)
{
    struct sql_connection *connection = NULL;

    return d1_connect(&kind->truth, ACCESS_READ, &connection, err)
           && sql_truth_open(kind, &dialect, connection, d1_address(connection), truth, err);
}

const struct driver d1_driver = {
    .type = "d1",
    .transport = transport,
    .connection = api_settings,
    .truth_settings = sql_truth_settings,
    .store_settings = store_settings,
    .has_tables = true,
    .saves_rows = true,
    .restorable_ms = INT64_C(30) * DAY_SECONDS * SECOND_MS,
    .restorable_by = "D1 Time Travel",
    .check_store = check_store,
    .open_store = open_store,
    .open_truth = open_truth,
};
