#include "core/ports/schema.h"

#include <string.h>
#include <strings.h>

static bool same_name(const struct schema *schema, const char *a, const char *b)
{
    return (schema->folds_case ? strcasecmp(a, b) : strcmp(a, b)) == 0;
}

const struct table *schema_table(const struct schema *schema, const char *schema_name,
                                 const char *name)
{
    for (size_t i = 0; i < schema->table_count; i++) {
        const struct table *table = &schema->tables[i];

        if (!same_name(schema, table->name, name))
            continue;
        if (schema_name ? table->schema && same_name(schema, table->schema, schema_name)
                        : table->visible)
            return table;
    }
    return NULL;
}

const struct table *schema_truth_table(const struct schema *schema, const char *schema_name,
                                       const char *name)
{
    if (schema_name)
        return schema_table(schema, schema_name, name);
    for (size_t i = 0; i < schema->table_count; i++)
        if (schema->tables[i].on_path && same_name(schema, schema->tables[i].name, name))
            return &schema->tables[i];
    return NULL;
}

const struct column *schema_column(const struct schema *schema, const struct table *table,
                                   const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (same_name(schema, table->columns[i].name, name))
            return &table->columns[i];
    return NULL;
}

static bool descends(const struct table *table, const struct table *from)
{
    while (table && table != from)
        table = table->ancestor;
    return table != NULL;
}

bool schema_related(const struct table *a, const struct table *b)
{
    return descends(a, b) || descends(b, a);
}

bool schema_has_heirs(const struct schema *schema, const struct table *table)
{
    for (size_t i = 0; i < schema->table_count; i++)
        if (schema->tables[i].ancestor == table && !schema->tables[i].derived)
            return true;
    return false;
}

bool schema_is_key(const struct table *table, const struct column *column)
{
    const struct column *stand_in = NULL;

    for (const struct column *other = table->columns; other < table->columns + table->column_count;
         other++) {
        if (other->primary)
            return column->primary > 0;
        if (!stand_in && other->unique && other->not_null && !other->generated)
            stand_in = other;
    }
    return column == stand_in;
}

bool schema_hides_rowid(const struct table *table)
{
    size_t parts = 0;
    bool integer = false;

    for (const struct column *column = table->columns;
         column < table->columns + table->column_count; column++) {
        parts += column->primary > 0;
        integer |= column->primary && strcasecmp(column->type, "integer") == 0;
    }
    return table->locator == LOCATOR_ROWID && !(parts == 1 && integer);
}

bool schema_reuses_key(const struct table *table)
{
    return table->reuses_ids && !schema_hides_rowid(table);
}

bool schema_key_lasts(const struct table *table)
{
    bool numbered = false;

    for (const struct column *column = table->columns;
         column < table->columns + table->column_count; column++) {
        if (!schema_is_key(table, column))
            continue;
        if (!column->not_null || column->generated)
            return false;
        numbered |= column->holds == COLUMN_INTEGER || column->holds == COLUMN_UUID;
    }
    return numbered && !schema_reuses_key(table);
}

const char *schema_label(const struct table *table, struct arena *arena)
{
    return table->visible ? table->name : arena_printf(arena, "%s.%s", table->schema, table->name);
}

bool schema_lets_go(const struct schema *schema, const struct table *table,
                    const struct foreign_key *key)
{
    bool nullable = false;

    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = schema_column(schema, table, key->columns[i]);

        nullable |= column && !column->not_null;
    }
    return key->on_delete == REACTION_SET_DEFAULT
           || (key->on_delete == REACTION_SET_NULL && nullable);
}

bool schema_is_referred_to(const struct schema *schema, const struct table *table)
{
    for (const struct table *child = schema->tables; child < schema->tables + schema->table_count;
         child++)
        for (size_t i = 0; i < child->foreign_key_count; i++)
            if (child->foreign_keys[i].parent
                && schema_related(child->foreign_keys[i].parent, table))
                return true;
    return false;
}

bool schema_follows_parent(const struct schema *schema, const struct table *table)
{
    for (const struct table *kin = schema->tables; kin < schema->tables + schema->table_count;
         kin++)
        for (size_t i = 0; i < kin->foreign_key_count; i++)
            if (kin->foreign_keys[i].on_delete != REACTION_REFUSE && schema_related(kin, table))
                return true;
    return false;
}
