#include "adapters/sql/returning.h"

#include "adapters/sql/cells.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

struct named_row {
    struct value name;
    size_t row;   /* among the saved */
    size_t turns; /* in the first of several with one name: how many have been returned */
};

/* It lives in the plan's arena. */
struct correction {
    struct sql_scope *scope;
    const char **names; /* of the columns that name a row, and then of those that are assigned */
    size_t naming_count;
    size_t count;
    struct named_row *rows; /* sorted */
    size_t row_count;
};

static size_t place_of(const struct saved_table *table, const char *name)
{
    size_t i = 0;

    while (i < table->column_count && !text_equal(table->columns[i].name, name))
        i++;
    return i;
}

static struct value name_of(const struct value *values, size_t count, struct arena *arena)
{
    size_t size = 0;
    const char *packed = saved_pack(values, count, &size, arena);

    return value_bytes(VALUE_BLOB, packed, size);
}

static int compare_names(const void *a_row, const void *b_row)
{
    const struct value a = ((const struct named_row *)a_row)->name;
    const struct value b = ((const struct named_row *)b_row)->name;

    return a.size != b.size ? (a.size > b.size) - (a.size < b.size)
                            : memcmp(a.bytes, b.bytes, a.size);
}

/* With room for a NULL at the end, which is where place_of() finds a missing column. */
static struct value *after_of(const struct saved_row *row, struct arena *arena)
{
    struct value *values = ARENA_NEW(arena, struct value, row->table->column_count + 1);

    saved_unpack(row->table, row->after, values);
    return values;
}

static void name_rows(struct correction *correction, const struct table *table)
{
    const struct sql_scope *scope = correction->scope;
    struct value *naming = ARENA_NEW(scope->sql.arena, struct value, correction->naming_count);
    const struct saved_table *last = NULL;
    bool related = false;

    for (size_t i = 0; i < scope->saved->count; i++) {
        const struct saved_row *row = &scope->saved->items[i];
        SCOPED(arena) scratch = {0};

        if (row->table != last)
            related = schema_related(
                schema_table(scope->targets->schema, row->table->schema, row->table->name), table);
        last = row->table;
        if (!row->after || !related)
            continue;
        const struct value *values = after_of(row, &scratch);
        for (size_t k = 0; k < correction->naming_count; k++)
            naming[k] = values[place_of(row->table, correction->names[k])];
        *ARENA_PUSH(scope->sql.arena, correction->rows, correction->row_count) = (struct named_row){
            name_of(naming, correction->naming_count, scope->sql.arena), .row = i};
    }
    if (correction->row_count)
        qsort(correction->rows, correction->row_count, sizeof *correction->rows, compare_names);
}

/* How many rows come before the name or, with `through`, no later than it. */
static size_t rank_of(const struct correction *correction, const struct named_row *wanted,
                      bool through)
{
    size_t first = 0;

    for (size_t end = correction->row_count; first < end;) {
        const size_t middle = (first + end) / 2;

        if (compare_names(&correction->rows[middle], wanted) < (through ? 1 : 0))
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* Rows with one name can stand in for each other, and take turns. */
static bool correct_row(void *context, const struct value *answer)
{
    const struct correction *correction = context;
    struct sql_scope *scope = correction->scope;
    SCOPED(arena) arena = {0};
    struct sql_builder scratch = {.dialect = scope->sql.dialect, .arena = &arena};
    struct value *returned = ARENA_NEW(&arena, struct value, correction->count);

    sql_read_cells(&scratch, answer, correction->count, returned);
    const struct named_row wanted = {.name = name_of(returned, correction->naming_count, &arena)};
    const size_t first = rank_of(correction, &wanted, false);
    const size_t twins = rank_of(correction, &wanted, true) - first;
    if (!twins)
        return true;
    const size_t turn = correction->rows[first].turns++ % twins;
    struct saved_row *row = &scope->saved->items[correction->rows[first + turn].row];
    struct value *after = after_of(row, &arena);
    bool differs = false;
    for (size_t i = correction->naming_count; i < correction->count; i++) {
        struct value *value = &after[place_of(row->table, correction->names[i])];

        differs |= !value_same(value, &returned[i]);
        *value = returned[i];
    }
    if (differs)
        row->after = saved_pack(after, row->table->column_count, NULL, &scope->saved->arena);
    scope->corrected |= differs;
    return true;
}

static bool is_computed(const struct sql_scope *scope, const struct column *column)
{
    FOR_EACH_TARGET (target, scope->targets)
        for (size_t i = 0; sql_in_play(scope, target) && i < target->change_count; i++)
            if (target->changes[i].column == column && target->changes[i].expression)
                return true;
    return false;
}

static void add_returned(struct correction *correction, struct sql_cells *cells, const char *name,
                         const char *expression)
{
    struct sql_builder *sql = &correction->scope->sql;

    *ARENA_PUSH(sql->arena, correction->names, correction->count) = name;
    sql_add_cell(sql, cells, expression);
}

static void add_naming(struct correction *correction, const struct table *table,
                       struct sql_cells *cells)
{
    struct sql_scope *scope = correction->scope;
    struct sql_builder *sql = &scope->sql;
    bool keyed = false;

    for (size_t i = 0; i < table->column_count; i++)
        keyed |= schema_is_key(table, &table->columns[i]);
    if (schema_hides_rowid(table))
        add_returned(correction, cells, "", sql_row_place(&scope->store->database, sql, table));
    for (const struct column *column = table->columns;
         !schema_hides_rowid(table) && column < table->columns + table->column_count; column++)
        if (keyed ? schema_is_key(table, column)
                  : !column->generated && !is_computed(scope, column))
            add_returned(correction, cells, column->name, sql_column(sql, table, column));
    correction->naming_count = correction->count;
}

struct sql_returning sql_returning_for(struct sql_scope *scope, const struct table *table)
{
    struct sql_builder *sql = &scope->sql;
    struct sql_outputs outputs = {0};
    struct sql_cells cells = {0};

    if (!scope->saved || table->is_virtual)
        return (struct sql_returning){.text = ""};
    struct correction *correction = ARENA_NEW(sql->arena, struct correction, 1);
    correction->scope = scope;
    add_naming(correction, table, &cells);
    for (const struct column *column = table->columns;
         column < table->columns + table->column_count; column++)
        if (is_computed(scope, column))
            add_returned(correction, &cells, column->name, sql_column(sql, table, column));
    if (correction->count == correction->naming_count)
        return (struct sql_returning){.text = ""};
    name_rows(correction, table);
    sql_output_cells(sql, &outputs, cells);
    return (struct sql_returning){sql_format(sql, " RETURNING %s", outputs.text),
                                  {.take = correct_row, .context = correction}};
}
