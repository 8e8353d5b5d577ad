#include "cli/fields.h"

#include "base/text.h"

#include <stdio.h>

void fields_copy(cJSON *to, const cJSON *from, const char *const *names)
{
    for (; *names; names++)
        if (json_member(from, *names))
            cJSON_AddItemToObject(to, *names, json_exact_copy(json_member(from, *names)));
}

const char *fields_text(const cJSON *object, const char *name, struct arena *arena)
{
    const cJSON *member = json_member(object, name);
    struct buffer list = {0};

    if (!member)
        return "";
    if (cJSON_IsBool(member))
        return cJSON_IsTrue(member) ? "yes" : "no";
    if (text_equal(name, "seconds"))
        return arena_string(arena, span_text(json_integer(object, name)).text);
    if (cJSON_IsRaw(member) || cJSON_IsNumber(member))
        return arena_string(arena, number_text(json_integer(object, name)).text);
    if (cJSON_IsString(member))
        return member->valuestring;
    FOR_EACH_JSON (item, member)
        if (cJSON_IsString(item))
            buffer_join(&list, ", ", item->valuestring);
    return buffer_finish(&list, arena);
}

void fields_print(const cJSON *object, const struct field *fields, size_t count)
{
    struct text_table table = {.alignment = "ll"};

    for (size_t i = 0; i < count; i++) {
        const char *const cells[] = {fields[i].title,
                                     fields_text(object, fields[i].member, &table.arena)};

        if (*cells[1])
            table_cells(&table, cells, LENGTH(cells));
    }
    table_print(&table);
}

struct text_table fields_table(const cJSON *items, const struct field *fields, size_t count,
                               size_t most, const char *indent)
{
    const size_t size = (size_t)cJSON_GetArraySize(items);
    struct text_table table = {0};

    char *alignment = ARENA_NEW(&table.arena, char, count + 1);
    for (size_t i = 0; i < count; i++) {
        alignment[i] = fields[i].alignment == 'r' ? 'r' : 'l';
        table_cell(&table, "%s%s", i ? "" : indent, fields[i].title);
    }
    table.alignment = alignment;

    const cJSON *item = cJSON_GetArrayItem(items, 0);
    for (size_t row = 0; row < MIN(size, most); row++, item = item->next)
        for (size_t i = 0; i < count; i++)
            table_cell(&table, fields[i].alignment == 'd' ? "%s%.10s" : "%s%s", i ? "" : indent,
                       fields_text(item, fields[i].member, &table.arena));
    return table;
}

void fields_print_rows(const cJSON *items, const struct field *fields, size_t count, size_t most,
                       const char *indent)
{
    const size_t size = (size_t)cJSON_GetArraySize(items);
    struct text_table table = fields_table(items, fields, count, most, indent);

    table_print(&table);
    if (size > most)
        printf("and %zu more, which --json lists\n", size - most);
}

void fields_print_table(const cJSON *items, const struct field *fields, size_t count, size_t most)
{
    if (!cJSON_GetArraySize(items))
        return;
    putchar('\n');
    fields_print_rows(items, fields, count, most, "");
}
