#include "adapters/trino/trino.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 64 };

/* Decimals and binary values come as strings, and arrays, maps and rows as JSON. */
static struct value read_cell(const cJSON *cell, const char *type, struct arena *arena)
{
    const bool decimal = text_starts(type, "decimal");
    struct buffer bytes = {0};
    char *end = NULL;

    if (cJSON_IsNull(cell))
        return (struct value){0};
    if (!cell->valuestring) {
        cJSON *exact = json_exact_copy(cell);
        const struct value text = value_text(json_text(arena, exact));

        cJSON_Delete(exact);
        return text;
    }
    if (decimal || cJSON_IsNumber(cell)) {
        errno = 0;
        const int64_t integer = strtoll(cell->valuestring, &end, 10);
        if (!*end && !errno)
            return value_integer(integer);
        if (cJSON_IsNumber(cell))
            return (struct value){.type = VALUE_REAL, .real = cell->valuedouble};
    }
    if (!text_equal(type, "varbinary") || !base64_read(&bytes, cell->valuestring))
        return value_copy(arena, value_text(cell->valuestring));
    const size_t size = bytes.size;
    return value_bytes(VALUE_BLOB, buffer_finish(&bytes, arena), size);
}

bool trino_read_rows(const cJSON *reply, struct arena *arena, struct sql_rows *rows,
                     struct error *err)
{
    const cJSON *columns = json_member(reply, "columns");
    const cJSON *data = json_member(reply, "data");

    *rows = (struct sql_rows){0};
    if (!data || cJSON_IsNull(data))
        return true;
    if (!cJSON_IsArray(data) || !cJSON_IsArray(columns))
        return error_set(err, ERROR_PERMANENT, "the reply's rows are in an unknown form");
    const size_t width = (size_t)cJSON_GetArraySize(columns);
    struct value *cells = NULL;
    size_t count = 0;

    FOR_EACH_JSON (row, data) {
        if (!cJSON_IsArray(row) || (size_t)cJSON_GetArraySize(row) != width)
            return error_set(err, ERROR_PERMANENT, "a row of the reply lacks columns");
        for (const cJSON *cell = row->child, *column = columns->child; cell;
             cell = cell->next, column = column->next) {
            const char *type = json_string(column, "type");

            *ARENA_PUSH(arena, cells, count) = read_cell(cell, type ? type : "", arena);
        }
    }
    *rows = (struct sql_rows){.count = width ? count / width : 0, .width = width, .cells = cells};
    return true;
}

/* Only the error's name is passed on: its message may quote the statement or a row. */
bool trino_failure(const cJSON *error, struct error *err)
{
    static const char *const passing[] = {"ABANDONED_QUERY", "TRANSACTION_CONFLICT", NULL};
    const char *name = json_string(error, "errorName");
    const char *message = json_string(error, "message");
    enum error_kind kind = ERROR_TRANSIENT;

    if (!name || strlen(name) > LONGEST_NAME || name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")])
        name = "an unnamed error";
    if (text_equal(name, "QUERY_TEXT_TOO_LARGE")
        || text_equal(name, "QUERY_EXCEEDED_COMPILER_LIMIT"))
        kind = ERROR_TOO_LARGE;
    else if (text_equal(json_string(error, "errorType"), "USER_ERROR")
             && text_index(passing, name) < 0)
        kind = ERROR_PERMANENT;
    error_set(err, kind, "Trino answered %s", name);
    err->denied = text_equal(name, "PERMISSION_DENIED");
    if (message && text_starts(message, "Retention specified"))
        return error_hint(err, "Raise this store's \"retention\" to the server's minimum.");
    return error_hint(err, "Its query history has the full message.");
}
