#include "core/ports/saved_today.h"

#include "base/text.h"

#include <stdlib.h>

static void find_column(struct table_today *today, const struct schema *schema,
                        const struct saved_column *was, size_t *place, struct arena *arena)
{
    const struct table *table = today->table;
    const struct column *column = *was->name ? schema_column(schema, table, was->name) : NULL;

    *place = column ? (size_t)(column - table->columns) : table->column_count;
    if (!*was->name)
        today->roles[*place] = schema_hides_rowid(table) ? ROLE_KNOWN : 0;
    else if (!column || column->generated)
        today->flaw = arena_printf(arena, "\"%s\" no longer has a column \"%s\" to hold a value",
                                   schema_label(table, arena), was->name);
    else
        today->roles[*place] =
            (unsigned char)(ROLE_KNOWN | (was->finds ? ROLE_FINDS : 0)
                            | (text_equal(was->type, column->type) ? 0 : ROLE_RETYPED));
}

struct table_today saved_table_today(const struct schema *schema, const struct saved_table *saved,
                                     struct arena *arena)
{
    struct table_today today = {.table = schema_table(schema, saved->schema, saved->name)};
    const struct table *table = today.table;

    if (!table || table->view) {
        today.flaw = arena_printf(arena, "the table \"%s\" is gone", saved->name);
        return today;
    }
    today.places = ARENA_NEW(arena, size_t, saved->column_count);
    today.roles = ARENA_NEW(arena, unsigned char, IMAGE_SIZE(table));
    today.is_key = ARENA_NEW(arena, bool, table->column_count);
    for (size_t i = 0; i < saved->column_count; i++)
        if (!saved->columns[i].link)
            find_column(&today, schema, &saved->columns[i], &today.places[i], arena);
    for (size_t i = 0; i < table->column_count; i++)
        today.is_key[i] = schema_is_key(table, &table->columns[i]);
    return today;
}

static struct value *image_of(const struct saved_table *saved, const struct table_today *today,
                              const char *packed, struct arena *arena)
{
    struct value *image = ARENA_NEW(arena, struct value, IMAGE_SIZE(today->table));
    struct value *values = memory_zeroed(saved->column_count, sizeof *values);

    saved_unpack(saved, packed, values);
    for (size_t i = 0; i < saved->column_count; i++)
        if (!saved->columns[i].link)
            image[today->places[i]] = values[i];
    free(values);
    return image;
}

/* SQLite lets a primary key be NULL, and then it tells nothing. */
static bool has_key(const struct table_today *today, const struct row_change *change)
{
    bool any = false;

    for (size_t i = 0; i < today->table->column_count; i++) {
        if (today->is_key[i]
            && (change->to[i].type == VALUE_NULL
                || (change->from && change->from[i].type == VALUE_NULL)))
            return false;
        any |= today->is_key[i];
    }
    return any;
}

struct row_set saved_row_today(const struct saved_row *row, const struct table_today *today,
                               struct row_change *change, unsigned char **roles,
                               struct arena *arena)
{
    *change = (struct row_change){
        .to = image_of(row->table, today, row->before, arena),
        .from = row->after ? image_of(row->table, today, row->after, arena) : NULL};
    *roles = (unsigned char *)arena_copy(arena, today->roles, IMAGE_SIZE(today->table));
    const bool keyed = has_key(today, change);
    for (size_t i = 0; i < today->table->column_count; i++) {
        if ((*roles)[i] && (!change->from || !value_same(&change->to[i], &change->from[i])))
            (*roles)[i] |= ROLE_ASSIGNED;
        if (keyed && today->is_key[i])
            (*roles)[i] |= ROLE_KEY;
    }
    return (struct row_set){today->table, *roles, !change->from, keyed, change, 1};
}

const char *saved_row_with(const struct saved_row *row, const struct table_today *today,
                           const struct value *image, struct arena *arena)
{
    const size_t count = row->table->column_count;
    struct value *values = ARENA_NEW(arena, struct value, count);

    saved_unpack(row->table, row->before, values);
    for (size_t i = 0; i < count; i++)
        if (!row->table->columns[i].link)
            values[i] = image[today->places[i]];
    return saved_pack(values, count, NULL, arena);
}
