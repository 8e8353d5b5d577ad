#include "adapters/meilisearch/field.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The index behind the filters cuts longer values short. */
enum { LONGEST_FILTERED = 200 };

bool field_lies_in(const char *field, const char *attribute)
{
    return attribute && text_starts(field, attribute)
           && (!field[strlen(attribute)] || field[strlen(attribute)] == '.');
}

const cJSON *field_find(const cJSON *document, const char *field)
{
    const cJSON *found = json_member(document, field);

    if (!cJSON_IsObject(document))
        return cJSON_IsArray(document) ? document : NULL;
    for (const cJSON *item = document->child; item && !found; item = item->next)
        if (field_lies_in(field, item->string))
            found = field_find(item, field + strlen(item->string) + 1);
    return found;
}

struct value field_value(const cJSON *document, const char *field)
{
    const cJSON *item = field_find(document, field);
    char *end = NULL;

    if (!item || cJSON_IsNull(item) || cJSON_IsString(item))
        return value_text(cJSON_GetStringValue(item));
    if (!cJSON_IsNumber(item))
        return value_bytes(VALUE_BLOB, "", 0);
    errno = 0;
    const int64_t integer = strtoll(item->valuestring, &end, 10);
    return *end || errno ? (struct value){.type = VALUE_REAL, .real = item->valuedouble}
                         : value_integer(integer);
}

/* Versions differ in how filters escape, so text that would need it is never put into one. */
static bool fits_filter(const char *text)
{
    size_t size = strlen(text);

    if (size > LONGEST_FILTERED || strpbrk(text, "\"\\"))
        return false;
    text_trim(&text, &size);
    return size > 0;
}

const char *field_filter(const char *field, const struct spelling *spellings, size_t count,
                         struct arena *arena)
{
    struct buffer list = {0};
    bool fits = fits_filter(field);

    for (const struct spelling *item = spellings; item < spellings + count; item++) {
        if (item->value.type == VALUE_INTEGER)
            buffer_printf(&list, "\"%" PRId64 "\",", item->value.integer);
        else if (item->value.type == VALUE_REAL)
            buffer_printf(&list, "\"%.0f\",", item->value.real);
        else if (item->value.type == VALUE_TEXT && (fits &= fits_filter(item->value.bytes)))
            buffer_printf(&list, "\"%s\",", item->value.bytes);
    }
    const char *values = buffer_finish(&list, arena);
    return fits ? arena_printf(arena, "\"%s\" IN [%s]", field, values) : NULL;
}

/* A `*` is a wildcard only at either end. */
static bool matches(const char *pattern, const char *field)
{
    const bool open_start = *pattern == '*';
    const char *text = pattern + open_start;
    const bool open_end = *text && text[strlen(text) - 1] == '*';
    const size_t size = strlen(text) - open_end;
    const char *at = field;

    do
        if (strncmp(at, text, size) == 0 && (open_end || !at[size]))
            return true;
    while (open_start && *at++);
    return false;
}

struct field_rule field_rule_among(const cJSON *attributes, const char *field)
{
    FOR_EACH_JSON (item, attributes) {
        const cJSON *filter = json_member(json_member(item, "features"), "filter");

        if (field_lies_in(field, cJSON_GetStringValue(item)))
            return (struct field_rule){true, true};
        FOR_EACH_JSON (pattern, json_member(item, "attributePatterns"))
            if (cJSON_IsString(pattern) && matches(pattern->valuestring, field))
                return (struct field_rule){!cJSON_IsFalse(json_member(filter, "equality")),
                                           text_equal(pattern->valuestring, field)};
    }
    return (struct field_rule){0};
}
