/* Letting the engine drop the living keys, where their truth is in the same database. That only
 * ever spares: what it leaves is asked of the truth, guarded and confirmed like any other key.
 * The query is in PostgreSQL's words. */
#include "adapters/sql/store.h"

#include "adapters/sql/truth.h"
#include "adapters/sql/walk.h"
#include "base/text.h"
#include "core/ports/id.h"

/* In pages of the catalog's size: the most keys in one query, and the most rows. */
enum { KEY_PAGES = 200, ROW_PAGES = 4000 };

enum sifted_column { SIFTED_LIVING, SIFTED_DOUBTFUL, SIFTED_LAST };
enum cost_column { COST_FAVOURS_SKIPPING, COST_ROWS, COST_KEYS };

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

    if (!store->database.dialect->walk_costs || base->config->instance || target->path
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
static struct sql_test is_key(struct sql_builder *sql, const char *column, enum key_type type)
{
    switch (type) {
    case KEY_UUID:
        return sql_test(sql, "%s > '00000000-0000-0000-0000-000000000000'", column);
    case KEY_INTEGER:
        return sql_test(sql, "%s >= 1", column);
    case KEY_TEXT:
        break;
    }
    return sql_test(sql, "octet_length(%s) BETWEEN 1 AND %d", column, KEY_TEXT_LIMIT);
}

/* The truth is read from where the page begins, so that the engine can merge the two indexes. */
static const char *living_keys(struct sql_walk *walk, const struct sql_source *truth,
                               enum key_type type)
{
    struct sql_builder *sql = &walk->sql;
    const char *column = sql_column(sql, truth->table, truth->column);
    struct sql_test rows = sql_and(sql, is_key(sql, column, type), sql_where(sql, truth->where));

    if (walk->progress.value_count)
        rows = sql_and(sql, rows,
                       sql_test(sql, "%s > CAST(%s AS %s)", column,
                                sql->dialect->value(sql, walk->after[0]),
                                walk->source->column->compared_as));
    return sql_format(sql, "SELECT %s%s AS sweep_alive FROM %s WHERE %s",
                      truth->column->unique ? "" : "DISTINCT ", column,
                      sql_table(sql, truth->table), sql_text(rows));
}

/* One row of `enum sifted_column`. The last key costs a third as much again, so it is left out
 * where one page should do. */
static const char *sifting(struct sql_walk *walk, const struct sql_source *truth,
                           enum key_type type)
{
    static const char last[] =
        ", (SELECT sweep_key FROM unnest(sweep_keys) AS sweep_key ORDER BY 1 DESC LIMIT 1)";
    struct sql_builder *sql = &walk->sql;
    const bool paged = walk->most_rows > 0;

    return sql_format(
        sql,
        "SELECT sweep_living, sweep_doubtful%s FROM (SELECT count(sweep_alive) AS sweep_living, "
        "string_agg(%s || ',', '') FILTER (WHERE sweep_alive IS NULL) AS sweep_doubtful%s "
        "FROM (%s) AS sweep_page LEFT JOIN (%s) AS sweep_truth ON sweep_alive = sweep_key) "
        "AS sweep_sifted",
        paged ? last : "", sql->dialect->id_part(sql, "sweep_key"),
        paged ? ", array_agg(sweep_key) AS sweep_keys" : "", sql_walk_keys(walk),
        living_keys(walk, truth, type));
}

static bool choose_pace(struct sql_walk *walk, struct sql_connection *connection, struct error *err)
{
    struct sql_builder *sql = &walk->sql;
    struct sql_rows rows;

    sql_parameter(sql, value_text(walk->table));
    sql_parameter(sql, value_text(walk->source->column->name));
    if (!sql_query(sql, connection, sql->dialect->walk_costs, &rows, err))
        return false;
    const struct value *costs = rows.cells;
    walk->progress.skipping = value_as_integer(costs[COST_FAVOURS_SKIPPING]) > 0;
    if (costs[COST_KEYS].type != VALUE_NULL
        && (size_t)value_as_integer(costs[COST_KEYS]) < walk->limit
        && (walk->progress.skipping
            || (size_t)value_as_integer(costs[COST_ROWS]) < walk->most_rows))
        walk->most_rows = 0;
    return true;
}

/* Of several pages, only an empty one ends the walk. */
static bool sift_page(struct sql_walk *walk, struct sql_connection *connection,
                      const struct sql_source *truth, enum key_type type, struct sifted_page *page,
                      struct error *err)
{
    struct sql_builder *sql = &walk->sql;
    struct sql_statement statement = sql_finish(sql, sifting(walk, truth, type));

    statement.in_order = true;
    if (!connection->operations->query(connection, &statement, sql->arena, &walk->rows, err))
        return false;
    const struct value *row = walk->rows.cells;
    *page = (struct sifted_page){id_split(row[SIFTED_DOUBTFUL], sql->arena),
                                 value_as_integer(row[SIFTED_LIVING])};
    if (!walk->most_rows) {
        walk->finished = (size_t)page->living + page->doubtful.count < walk->limit;
        return true;
    }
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
    const struct sql_source *truth = &store->sieves[target->kind->number];
    bool ok = (cursor->position.size || choose_pace(&walk, connection, err))
              && sift_page(&walk, connection, truth, target->kind->key_type, page, err);
    /* The statistics were wrong, and it takes pages after all. */
    if (ok && !walk.most_rows && !walk.finished) {
        walk.most_rows = page_size * ROW_PAGES;
        ok = sift_page(&walk, connection, truth, target->kind->key_type, page, err);
    }
    connection->operations->close(connection);
    if (ok)
        sql_walk_save(&walk, cursor);
    return ok;
}
