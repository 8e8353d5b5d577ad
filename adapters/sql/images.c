/* A row's array is its number, its place, and the known values of each side that is sent. */
#include "adapters/sql/images.h"

enum { NUMBER_AT, PLACE_AT, VALUES_AT };

/* A few tell nearly all rows apart, and an engine limits a statement's length. */
enum { MOST_HASHED_COLUMNS = 12 };

static const struct column big_integer = {.type = "bigint"};

struct sql_images sql_images_of(struct sql_store *store, struct sql_builder *sql,
                                const struct row_set *set, unsigned sides)
{
    struct sql_images images = {sql, &store->database, .set = set};
    size_t count = VALUES_AT;

    store->database.connection->exact_text = true;
    for (enum row_side side = SIDE_TO; side <= SIDE_FROM; side++) {
        images.places[side] = ARENA_NEW(sql->arena, size_t, IMAGE_SIZE(set->table));
        for (size_t i = 0; i < IMAGE_SIZE(set->table); i++)
            if ((sides & SIDE_BIT(side)) && row_set_has_roles(set, i, ROLE_KNOWN))
                images.places[side][i] = count++;
    }
    images.forms = ARENA_NEW(sql->arena, unsigned, count);
    return images;
}

static void write_row(struct sql_images *images, size_t number, struct buffer *out)
{
    const struct sql_transport *transport = images->sql->dialect->transport;
    const struct row_change *row = &images->set->rows[number];

    buffer_printf(out, "%c[%zu,", out->size ? ',' : '[', number);
    transport->write(out, row->place);
    for (enum row_side side = SIDE_TO; side <= SIDE_FROM; side++) {
        for (size_t i = 0; i < IMAGE_SIZE(images->set->table); i++) {
            const size_t place = images->places[side][i];

            if (!place)
                continue;
            buffer_putc(out, ',');
            images->forms[place] |=
                transport->write(out, (side == SIDE_TO ? row->to : row->from)[i]);
        }
    }
    buffer_putc(out, ']');
}

bool sql_images_next(struct sql_images *images)
{
    const size_t most_bytes = images->sql->dialect->transport->most_bytes;
    struct buffer part = {0};

    for (images->first = images->end; images->end < images->set->count; images->end++) {
        const size_t size = part.size;

        write_row(images, images->end, &part);
        if (most_bytes && size && part.size > most_bytes) {
            buffer_truncate(&part, size);
            break;
        }
    }
    buffer_putc(&part, ']');
    images->part = value_text(buffer_finish(&part, images->sql->arena));
    return images->end > images->first;
}

const char *sql_images_relation(struct sql_images *images)
{
    struct sql_builder *sql = images->sql;

    return sql_format(
        sql, "%s AS sweep_saved",
        sql->dialect->transport->relation(sql, sql_list_parameter(sql, images->part)));
}

static const char *cell_at(struct sql_images *images, size_t place, const struct column *column)
{
    return images->sql->dialect->transport->cell(images->sql, place, column, images->forms[place]);
}

const char *sql_image_number(struct sql_images *images)
{
    return cell_at(images, NUMBER_AT, &big_integer);
}

const char *sql_image_place(struct sql_images *images, const char *type)
{
    return cell_at(images, PLACE_AT, &(struct column){.type = type});
}

const char *sql_image_cell(struct sql_images *images, enum row_side side, size_t column)
{
    const struct table *table = images->set->table;

    return cell_at(images, images->places[side][column],
                   column < table->column_count ? &table->columns[column] : &big_integer);
}

const char *sql_image_raw(struct sql_images *images, enum row_side side, size_t column)
{
    return cell_at(images, images->places[side][column], &(struct column){.type = "text"});
}

static const char *column_at(struct sql_images *images, size_t column)
{
    return sql_column(images->sql, images->set->table, &images->set->table->columns[column]);
}

const char *sql_image_differs(struct sql_images *images, enum row_side side, size_t column)
{
    return images->sql->dialect->differs(images->sql, column_at(images, column),
                                         &images->set->table->columns[column],
                                         sql_image_cell(images, side, column));
}

struct sql_test sql_image_equals(struct sql_images *images, enum row_side side, unsigned roles)
{
    struct sql_builder *sql = images->sql;
    const char **parts = NULL;
    size_t count = 0;

    FOR_EACH_COLUMN_IN (i, images->set, roles | ROLE_KNOWN)
        *ARENA_PUSH(sql->arena, parts, count) = sql_image_differs(images, side, i);
    return count ? sql_test(sql, "NOT (%s)", sql_join_all(sql, parts, count, "OR")) : SQL_ALL_ROWS;
}

struct sql_test sql_image_has_key(struct sql_images *images, enum row_side side)
{
    struct sql_builder *sql = images->sql;
    const struct table *table = images->set->table;
    const char *all = NULL;

    FOR_EACH_COLUMN_IN (i, images->set, ROLE_KEY)
        all = sql_join(
            sql, all, " AND ",
            sql_format(sql, "%s = %s", column_at(images, i), sql_image_cell(images, side, i)));
    if (row_set_has_roles(images->set, table->column_count, ROLE_KEY))
        all = sql_format(sql, "%s = %s", sql_row_place(images->database, sql, table),
                         sql_image_cell(images, side, table->column_count));
    return (struct sql_test){all};
}

/* An index spares reading the whole table, but cannot find a NULL among other values. */
static struct sql_test narrowed(struct sql_images *images, enum row_side side)
{
    const struct row_set *set = images->set;

    FOR_EACH_COLUMN_IN (i, set, ROLE_KNOWN) {
        const struct column *column = &set->table->columns[i];
        bool usable = column->indexed && column->holds != COLUMN_OTHER;

        for (size_t row = images->first; usable && row < images->end; row++)
            usable =
                (side == SIDE_TO ? set->rows[row].to : set->rows[row].from)[i].type != VALUE_NULL;
        if (usable)
            return sql_test(images->sql, "%s IN (SELECT %s FROM sweep_saved)", column_at(images, i),
                            sql_image_cell(images, side, i));
    }
    return SQL_ALL_ROWS;
}

/* Such an engine limits the length of a text. */
static const char *shortened(struct sql_builder *sql, const char *value)
{
    return sql->dialect->loosely_typed ? sql_format(sql, "substr(%s, 1, 200)", value) : value;
}

/* One text for the row and one for the image let the engine hash or index the join. What an update
 * assigned is left out of them, since a column may have converted it. */
static const char *joined_by_values(struct sql_images *images, enum row_side side,
                                    const char *outputs)
{
    struct sql_builder *sql = images->sql;
    const struct row_set *set = images->set;
    const char *columns[MOST_HASHED_COLUMNS] = {"0"};
    const char *cells[MOST_HASHED_COLUMNS] = {"0"};
    size_t count = 1;

    FOR_EACH_COLUMN_IN (i, set, ROLE_KNOWN) {
        if (count == MOST_HASHED_COLUMNS || row_set_has_roles(set, i, ROLE_RETYPED)
            || (side == SIDE_FROM && row_set_has_roles(set, i, ROLE_ASSIGNED)))
            continue;
        columns[count] = shortened(sql, column_at(images, i));
        cells[count++] = shortened(sql, sql_image_cell(images, side, i));
    }
    return sql_format(
        sql,
        "WITH sweep_saved AS MATERIALIZED (SELECT value, %s AS sweep_tuple FROM %s) "
        "SELECT %s FROM %s CROSS JOIN sweep_saved WHERE sweep_saved.sweep_tuple = %s AND %s",
        sql->dialect->tuple(sql, cells, count), sql_images_relation(images), outputs,
        sql_table_alone(images->database, sql, set->table),
        sql->dialect->tuple(sql, columns, count),
        sql_text(sql_and(sql, narrowed(images, side), sql_image_equals(images, side, 0))));
}

const char *sql_images_joined(struct sql_images *images, enum row_side side, const char *outputs)
{
    if (!images->set->keyed)
        return joined_by_values(images, side, outputs);
    return sql_format(images->sql, "SELECT %s FROM %s CROSS JOIN %s WHERE %s", outputs,
                      sql_images_relation(images),
                      sql_table_alone(images->database, images->sql, images->set->table),
                      sql_text(sql_image_has_key(images, side)));
}
