/* Letting the engine drop the living keys, where their truth is in the same database. That only
 * ever spares: what it leaves is asked of the truth, guarded and confirmed like any other key.
 * The query is in PostgreSQL's words. */
#include "adapters/sql/store.h"

#include "adapters/sql/truth.h"
#include "adapters/sql/walk.h"
#include "base/text.h"
#include "core/ports/id.h"

/* In pages of the catalog's size: the most keys in one query, and the most rows. */
enum { KEY_PAGES = 100, ROW_PAGES = 2000 };

enum sifted_column { SIFTED_LIVING, SIFTED_LAST, SIFTED_DOUBTFUL };

/* Whether equal values are the same key, in its one usual spelling. */
static bool holds_plainly(const struct column *column, enum key_type type)
{
    switch (type) {
    case KEY_UUID:
        return column->holds == COLUMN_UUID;
    case KEY_INTEGER:
        return column->holds == COLUMN_INTEGER && !text_equal(column->compared_as, "numeric");
    case KEY_TEXT:
        break;
    }
    return column->bytewise && text_equal(column->compared_as, "text");
}

bool sql_can_sift(struct store *base, const struct target *target)
{
    struct sql_store *store = (struct sql_store *)base;
    const struct subject_kind *kind = target->kind;
    const struct column *column = store->targets.items[target->index].column;
    struct error left_to_the_truth;

    if (!store->database.dialect->favours_skipping || base->config->instance || target->path
        || target->pattern || target->action == ACTION_SCRUB
        || !catalog_holds_truth(base->config, kind) || !column->ordered
        || !holds_plainly(column, kind->key_type))
        return false;
    if (!store->sieves)
        store->sieves =
            ARENA_NEW(&store->database.arena, struct sql_source, base->config->catalog->kind_count);
    struct sql_source *truth = &store->sieves[kind->number];
    return (truth->column || sql_truth_find(&store->database, kind, truth, &left_to_the_truth))
           && truth->column->ordered && holds_plainly(truth->column, kind->key_type);
}

/* A value that is no key must not count as a living one, even if the truth has it. */
static struct sql_test is_key(struct sql_builder *sql, enum key_type type)
{
    switch (type) {
    case KEY_UUID:
        return (struct sql_test){"sweep_key <> '00000000-0000-0000-0000-000000000000'"};
    case KEY_INTEGER:
        return (struct sql_test){"sweep_key >= 1"};
    case KEY_TEXT:
        break;
    }
    return sql_test(sql, "octet_length(sweep_key) BETWEEN 1 AND %d", KEY_TEXT_LIMIT);
}

/* The truth is read from where the page begins, so that the engine can merge the two indexes. */
static const char *living_keys(struct sql_walk *walk, const struct sql_source *truth)
{
    struct sql_builder *sql = &walk->sql;
    const char *column = sql_column(sql, truth->table, truth->column);
    const struct sql_test ahead =
        walk->progress.value_count
            ? sql_test(sql, "%s > CAST(%s AS %s)", column, sql->dialect->value(sql, walk->after[0]),
                       walk->source->column->compared_as)
            : SQL_ALL_ROWS;

    return sql_format(sql, "SELECT %s%s AS sweep_alive FROM %s WHERE %s",
                      truth->column->unique ? "" : "DISTINCT ", column,
                      sql_table(sql, truth->table),
                      sql_text(sql_and(sql, ahead, sql_where(sql, truth->where))));
}

/* One row of `enum sifted_column`. Writing every key as text would take as long as all the rest. */
static const char *sifting(struct sql_walk *walk, const struct sql_source *truth,
                           enum key_type type)
{
    struct sql_builder *sql = &walk->sql;

    return sql_format(
        sql,
        "SELECT sweep_living, (SELECT sweep_key FROM unnest(sweep_keys) AS sweep_key ORDER BY 1 "
        "DESC "
        "LIMIT 1), sweep_doubtful FROM (SELECT count(sweep_alive) AS sweep_living, "
        "array_agg(sweep_key) AS sweep_keys, string_agg(%s || ',', '') FILTER (WHERE sweep_alive "
        "IS NULL) AS sweep_doubtful FROM (%s) AS sweep_page LEFT JOIN (%s) AS sweep_truth "
        "ON sweep_alive = sweep_key AND %s) AS sweep_sifted",
        sql->dialect->id_part(sql, "sweep_key"), sql_walk_keys(walk), living_keys(walk, truth),
        sql_text(is_key(sql, type)));
}

static bool choose_pace(struct sql_walk *walk, struct sql_connection *connection, struct error *err)
{
    struct sql_builder *sql = &walk->sql;
    struct sql_rows rows;

    sql_parameter(sql, value_text(walk->table));
    sql_parameter(sql, value_text(walk->source->column->name));
    if (!sql_query(sql, connection, sql->dialect->favours_skipping, &rows, err))
        return false;
    walk->progress.skipping = rows.count > 0;
    return true;
}

/* Only an empty page ends the walk. */
static bool sift_page(struct sql_walk *walk, struct sql_connection *connection,
                      const struct sql_source *truth, enum key_type type, struct sifted_page *page,
                      struct error *err)
{
    struct sql_builder *sql = &walk->sql;

    if (!walk->progress.value_count && !choose_pace(walk, connection, err))
        return false;
    struct sql_statement statement = sql_finish(sql, sifting(walk, truth, type));
    statement.in_order = true;
    if (!connection->operations->query(connection, &statement, sql->arena, &walk->rows, err))
        return false;
    const struct value *row = walk->rows.cells;
    *page = (struct sifted_page){.living = value_as_integer(row[SIFTED_LIVING])};
    if (row[SIFTED_DOUBTFUL].type != VALUE_NULL)
        page->doubtful = id_split(row[SIFTED_DOUBTFUL], sql->arena);
    walk->finished = row[SIFTED_LAST].type == VALUE_NULL;
    sql_walk_move(walk, row[SIFTED_LAST]);
    return true;
}

bool sql_sift(struct store *base, const struct target *target, struct cursor *cursor,
              struct arena *arena, struct sifted_page *page, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    const struct table_target *found = &store->targets.items[target->index];
    const struct sql_source source = {found->table, found->column, target->where, .term = NULL};
    const size_t page_size = base->config->catalog->page_size;
    struct sql_walk walk = sql_walk_start(&store->database, &source, page_size * KEY_PAGES, arena);
    struct sql_connection *connection = NULL;

    if (!store->connect(&base->config->settings, ACCESS_READ, &connection, err))
        return false;
    sql_walk_load(&walk, cursor);
    walk.most_rows = page_size * ROW_PAGES;
    const bool ok = sift_page(&walk, connection, &store->sieves[target->kind->number],
                              target->kind->key_type, page, err);
    connection->operations->close(connection);
    if (ok)
        sql_walk_save(&walk, cursor);
    return ok;
}
