/* What an undo asks before it puts rows back. */
#include "adapters/sql/images.h"

#include "base/text.h"

/* A digit for each known column: 1 if the row has the image's value. */
static const char *likeness(struct sql_images *images, enum row_side side)
{
    struct sql_builder *sql = images->sql;
    const char **digits = NULL;
    size_t count = 0;

    FOR_EACH_COLUMN_IN (i, images->set, ROLE_KNOWN)
        *ARENA_PUSH(sql->arena, digits, count) = sql_format(
            sql, "CASE WHEN %s THEN '0' ELSE '1' END", sql_image_differs(images, side, i));
    return sql_join_all(sql, digits, count, "||");
}

static bool ask(struct sql_images *images, const char *text, struct sql_rows *rows,
                struct error *err)
{
    struct sql_connection *connection = images->database->connection;
    struct sql_builder *sql = images->sql;

    if (sql_query(sql, connection, text, rows, err))
        return true;
    if (err->kind == ERROR_PERMANENT && !connection->blames_rows)
        err->kind = ERROR_BUSY;
    return error_context(err, "comparing the copy with \"%s\"",
                         schema_label(images->set->table, sql->arena));
}

static size_t number_in(const struct sql_images *images, struct value cell)
{
    return MIN((size_t)value_as_integer(cell), images->set->count - 1);
}

bool sql_find_rows(struct store *base, const struct row_set *set, enum row_side side,
                   struct sighting_visitor visitor, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    SCOPED(arena) arena = {0};
    struct sql_builder sql = {.dialect = store->database.dialect, .arena = &arena};
    struct sql_images images = sql_images_of(store, &sql, set, SIDE_BIT(side));
    bool *same = ARENA_NEW(&arena, bool, IMAGE_SIZE(set->table));

    while (sql_images_next(&images)) {
        struct sql_outputs outputs = {0};
        struct sql_rows rows;

        sql_output(&sql, &outputs, sql_image_number(&images));
        if (set->keyed)
            sql_output(&sql, &outputs, likeness(&images, side));
        else
            sql_output_stored(&sql, &outputs, sql_row_place(&store->database, &sql, set->table));
        if (!ask(&images, sql_images_joined(&images, side, outputs.text), &rows, err))
            return false;
        for (size_t r = 0; r < rows.count; r++) {
            const struct value *row = sql_row(&rows, r);
            struct sighting sighting = {number_in(&images, row[0]), .same = same};
            size_t digit = 0;

            FOR_EACH_COLUMN_IN (i, set, ROLE_KNOWN)
                same[i] = !set->keyed || (digit < row[1].size && row[1].bytes[digit++] == '1');
            if (!set->keyed)
                sighting.place = sql_read(&sql, NULL, row[1]);
            visitor.visit(visitor.context, &sighting);
        }
    }
    return true;
}

/* The catalog's SQL means the same over this as over the table, unless it reads a column that was
 * not saved. */
static const char *over_image(struct sql_images *images, const char *expression)
{
    struct sql_builder *sql = images->sql;
    const struct table *table = images->set->table;
    const char *columns = NULL;

    FOR_EACH_COLUMN_IN (i, images->set, 0)
        columns = sql_join(sql, columns, ", ",
                           sql_format(sql, "%s AS %s",
                                      row_set_has_roles(images->set, i, ROLE_KNOWN)
                                          ? sql_image_cell(images, SIDE_TO, i)
                                          : sql->dialect->typed(sql, "NULL", &table->columns[i]),
                                      sql_name(sql, table->columns[i].name)));
    return sql_format(sql, "(SELECT %s FROM (SELECT %s LIMIT 1) AS %s)", expression, columns,
                      sql_name(sql, table->name));
}

bool sql_judge_accounts(struct store *base, const struct row_set *set,
                        const struct subject_kind *kind, bool *alive, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    SCOPED(arena) arena = {0};
    struct sql_builder sql = {.dialect = store->database.dialect, .arena = &arena};
    struct sql_images images = sql_images_of(store, &sql, set, SIDE_BIT(SIDE_TO));
    const char *where = settings_text(&kind->truth, "where");
    struct sql_rows rows;

    FOR_EACH_COLUMN_IN (i, set, 0)
        if (!row_set_has_roles(set, i, ROLE_KNOWN)
            && text_mentions(where, set->table->columns[i].name))
            return true;
    while (sql_images_next(&images)) {
        const char *lives = sql_text(sql_where(&sql, where));

        if (!ask(&images,
                 sql_format(&sql, "SELECT %s FROM %s WHERE %s", sql_image_number(&images),
                            sql_images_relation(&images), over_image(&images, lives)),
                 &rows, err))
            return false;
        for (size_t i = 0; i < rows.count; i++)
            alive[number_in(&images, *sql_row(&rows, i))] = true;
    }
    return true;
}

static const char *changed_value(struct sql_images *images, const struct table_target *target,
                                 const struct column_change *change, struct spellings keys)
{
    struct sql_builder *sql = images->sql;
    const char *value =
        change->edits
            ? sql_edited(sql, target, sql_column(sql, target->table, change->column), keys)
            : sql_change_value(sql, change);
    struct sql_outputs outputs = {0};

    sql_output_stored(sql, &outputs, "sweep_value");
    return sql_format(sql, "(SELECT %s FROM (SELECT %s AS sweep_value LIMIT 1) AS sweep_new)",
                      outputs.text,
                      over_image(images, sql->dialect->typed(sql, value, change->column)));
}

bool sql_apply_to_images(struct store *base, const struct row_set *set,
                         const struct table_target *target, const struct batch *batch,
                         struct arena *arena, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    struct sql_builder sql = {.dialect = store->database.dialect, .arena = arena};
    struct sql_images images = sql_images_of(store, &sql, set, SIDE_BIT(SIDE_TO));

    while (sql_images_next(&images)) {
        struct sql_outputs outputs = {0};
        struct sql_rows rows;

        sql_output(&sql, &outputs, sql_image_number(&images));
        for (size_t i = 0; i < target->change_count; i++)
            sql_output(&sql, &outputs,
                       changed_value(&images, target, &target->changes[i],
                                     batch->spellings[target->target->index]));
        if (!ask(&images,
                 sql_format(&sql, "SELECT %s FROM %s", outputs.text, sql_images_relation(&images)),
                 &rows, err))
            return false;
        for (size_t r = 0; r < rows.count; r++) {
            const struct value *row = sql_row(&rows, r);
            struct value *image = set->rows[number_in(&images, row[0])].to;

            for (size_t i = 0; i < target->change_count; i++)
                image[target->changes[i].column - set->table->columns] =
                    sql_read(&sql, NULL, row[1 + i]);
        }
    }
    return true;
}

bool sql_try_undo(struct store *base, const struct table_target *target, bool *saves,
                  bool *puts_back, struct error *err)
{
    const struct sql_database *database = &((struct sql_store *)base)->database;
    SCOPED(arena) arena = {0};
    struct sql_builder sql = {.dialect = database->dialect, .arena = &arena};
    struct sql_rows rows;

    *saves = *puts_back = true;
    if (!sql.dialect->undo_privileges)
        return true;
    sql_parameter(&sql, value_text(sql_table(&sql, target->table)));
    if (!sql_query(&sql, database->connection, sql.dialect->undo_privileges, &rows, err))
        return false;
    *saves = value_as_integer(rows.cells[0]);
    *puts_back = value_as_integer(rows.cells[1]);
    return true;
}
