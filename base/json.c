#include "base/json.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *json_repeated_name(const cJSON *object)
{
    const char **names = memory_zeroed((size_t)cJSON_GetArraySize(object), sizeof *names);
    const char *repeated = NULL;
    size_t count = 0;

    FOR_EACH_JSON (member, object)
        names[count++] = member->string;
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count && !repeated; i++)
        if (text_equal(names[i - 1], names[i]))
            repeated = names[i];
    free(names);
    return repeated;
}

cJSON *json_member(const cJSON *object, const char *name)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
}

const char *json_string(const cJSON *object, const char *name)
{
    return cJSON_GetStringValue(json_member(object, name));
}

int64_t json_integer(const cJSON *object, const char *name)
{
    const cJSON *member = json_member(object, name);

    if (!member || !(cJSON_IsNumber(member) || cJSON_IsRaw(member)))
        return 0;
    if (member->valuestring)
        return strtoll(member->valuestring, NULL, 10);
    return (int64_t)MAX(-0x1p53, MIN(member->valuedouble, 0x1p53));
}

bool json_flag(const cJSON *object, const char *name)
{
    return cJSON_IsTrue(json_member(object, name));
}

void json_add_integer(cJSON *object, const char *name, int64_t number)
{
    char digits[24];

    snprintf(digits, sizeof digits, "%" PRId64, number);
    cJSON_AddRawToObject(object, name, digits);
}

void json_add_string(cJSON *object, const char *name, const char *text)
{
    cJSON_AddItemToObject(object, name, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void json_set(cJSON *object, const char *name, cJSON *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    if (value)
        cJSON_AddItemToObject(object, name, value);
}

void json_set_string(cJSON *object, const char *name, const char *text)
{
    json_set(object, name, text ? cJSON_CreateString(text) : NULL);
}

void json_set_integer(cJSON *object, const char *name, int64_t number)
{
    json_set(object, name, NULL);
    if (number)
        json_add_integer(object, name, number);
}

void json_set_flag(cJSON *object, const char *name, bool flag)
{
    json_set(object, name, flag ? cJSON_CreateTrue() : NULL);
}

cJSON *json_list(cJSON *object, const char *name)
{
    if (!cJSON_IsArray(json_member(object, name)))
        json_set(object, name, cJSON_CreateArray());
    return json_member(object, name);
}

void json_push_copy_once(cJSON *array, const cJSON *item)
{
    FOR_EACH_JSON (known, array)
        if (cJSON_Compare(known, item, true))
            return;
    cJSON_AddItemToArray(array, cJSON_Duplicate(item, true));
}

void json_add_instant(cJSON *object, const char *name, int64_t instant)
{
    json_add_string(object, name, instant ? clock_timestamp(instant).text : NULL);
}

void json_push_string(cJSON *array, const char *text)
{
    cJSON_AddItemToArray(array, cJSON_CreateString(text));
}

void json_push_once(cJSON *array, const char *text)
{
    FOR_EACH_JSON (item, array)
        if (text_equal(item->valuestring, text))
            return;
    if (text)
        json_push_string(array, text);
}

cJSON *json_push_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();

    cJSON_AddItemToArray(array, object);
    return object;
}

static void make_numbers_raw(cJSON *item)
{
    for (; item; item = item->next) {
        if (cJSON_IsNumber(item) && item->valuestring)
            item->type = cJSON_Raw;
        make_numbers_raw(item->child);
    }
}

cJSON *json_exact_copy(const cJSON *parsed)
{
    cJSON *copy = cJSON_Duplicate(parsed, true);

    make_numbers_raw(copy);
    return copy;
}

void json_write(struct buffer *out, const cJSON *value)
{
    char *text = memory_check(cJSON_PrintUnformatted(value));

    buffer_puts(out, text);
    cJSON_free(text);
}

void json_write_string(struct buffer *out, const char *text)
{
    cJSON *string = cJSON_CreateStringReference(text);

    json_write(out, string);
    cJSON_Delete(string);
}

char *json_text(struct arena *arena, const cJSON *value)
{
    struct buffer text = {0};

    json_write(&text, value);
    return buffer_finish(&text, arena);
}

void json_print(cJSON *value)
{
    SCOPED(buffer) text = {0};

    json_write(&text, value);
    puts(buffer_text(&text));
    cJSON_Delete(value);
}
