#include "core/erase/line.h"

cJSON *line_of(const struct target *target)
{
    const struct store_config *store = target->store;
    const cJSON *written = json_member(json_member(store->catalog->written, "stores"), store->name);

    return cJSON_Duplicate(cJSON_GetArrayItem(json_member(written, "targets"), (int)target->index),
                           true);
}

static void add_place(cJSON *object, const char *schema, const char *table, const char **columns,
                      size_t count)
{
    if (schema)
        json_add_string(object, "schema", schema);
    json_add_string(object, "table", table);
    cJSON_AddItemToObject(object, "column",
                          count > 1 ? cJSON_CreateStringArray(columns, (int)count)
                                    : cJSON_CreateString(columns[0]));
}

/* A table that has a target must be spelled as that one spells it. */
cJSON *line_following(const struct table_targets *targets, const struct table *table,
                      const struct foreign_key *key, const struct target *parent)
{
    const char *schema = table->visible ? NULL : table->schema;
    const char *name = table->name;
    cJSON *line = cJSON_CreateObject();

    FOR_EACH_TARGET (target, targets) {
        schema = target->table == table ? target->target->schema : schema;
        name = target->table == table ? target->target->table : name;
    }
    add_place(line, schema, name, key->columns, key->column_count);
    add_place(cJSON_AddObjectToObject(line, "via"), parent->schema, parent->table,
              key->parent_columns, key->column_count);
    return line;
}

cJSON *line_set(cJSON *line, const char *name, const char *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(line, name);
    if (value)
        json_add_string(line, name, value);
    return line;
}

cJSON *line_narrow(cJSON *line, const char *condition, struct arena *arena)
{
    const char *where = json_string(line, "where");

    return line_set(line, "where",
                    where ? arena_printf(arena, "(%s) AND %s", where, condition) : condition);
}

static const char *finish(cJSON *line, const char *words, struct arena *arena)
{
    const char *text = arena_printf(arena, "%s: %s", words, json_text(arena, line));

    cJSON_Delete(line);
    return text;
}

const char *line_add(cJSON *line, struct arena *arena)
{
    return finish(line, "Add this target", arena);
}

const char *line_replace(const struct target *target, cJSON *line, struct arena *arena)
{
    return finish(line, arena_printf(arena, "Replace %s with", target->settings.place), arena);
}

const char *line_column(const char *table, const char *column, struct arena *arena)
{
    struct buffer text = {0};

    if (table) {
        buffer_quote(&text, '"', table);
        buffer_putc(&text, '.');
    }
    buffer_quote(&text, '"', column);
    return buffer_finish(&text, arena);
}

const char *line_table(const struct table *table, struct arena *arena)
{
    return line_column(table->visible ? NULL : table->schema, table->name, arena);
}
