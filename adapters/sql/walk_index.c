/* Walking an index. Where keys have many rows it jumps from key to key, and elsewhere it reads on.
 * A jump descends the index of every partition. */
#include "adapters/sql/walk.h"

enum {
    SKIP_FROM_ROWS_PER_KEY = 8, /* about what one descent of an index costs */
    SKIPPING_PAGES = 16,        /* before rows per key are measured again */
    /* Each query is planned for every partition, so there they are few and large. */
    PARTITIONED_KEY_PAGES = 10,
    PARTITIONED_ROW_PAGES = 200,
};

static size_t count_partitions(const struct sql_walk *walk)
{
    const struct schema *schema = &walk->database->schema;
    size_t count = 0;

    for (const struct table *table = schema->tables; table < schema->tables + schema->table_count;
         table++)
        for (const struct table *above = table->ancestor; above; above = above->ancestor)
            count += above == walk->source->table;
    return MAX(count, 1);
}

static const char *index_order(struct sql_walk *walk)
{
    return sql_join(&walk->sql, walk->column, " ", walk->sql.dialect->index_collation);
}

static const char *skipping(struct sql_walk *walk, const char *outputs)
{
    struct sql_builder *sql = &walk->sql;
    const char *order = index_order(walk);
    const char *next = sql_format(sql, "%s > sweep_walk.sweep_key", order);

    return sql_format(sql,
                      "WITH RECURSIVE sweep_walk (sweep_key, sweep_place) AS ("
                      "SELECT (%s), 1 UNION ALL SELECT (%s), sweep_place + 1 FROM sweep_walk "
                      "WHERE sweep_key IS NOT NULL AND sweep_place < %zu) "
                      "SELECT %s FROM sweep_walk WHERE sweep_key IS NOT NULL",
                      sql_walk_select(walk, walk->column, sql_walk_past(walk, order), order, 1),
                      sql_walk_select(walk, walk->column, next, order, 1), walk->limit, outputs);
}

static void choose_pace(struct sql_walk *walk, size_t keys, size_t rows)
{
    if (walk->progress.skipping)
        walk->progress.skipping--;
    else if (keys * SKIP_FROM_ROWS_PER_KEY * count_partitions(walk) <= rows)
        walk->progress.skipping = SKIPPING_PAGES;
}

static const char *next_rows(struct sql_walk *walk)
{
    const char *order = index_order(walk);

    return sql_walk_select(walk, sql_format(&walk->sql, "%s AS sweep_key", walk->column),
                           sql_walk_past(walk, order), order, walk->most_rows);
}

const char *sql_walk_keys(struct sql_walk *walk)
{
    if (walk->progress.skipping)
        return skipping(walk, "sweep_key");
    if (!walk->most_rows)
        return sql_walk_select(walk,
                               sql_format(&walk->sql, "DISTINCT %s AS sweep_key", walk->column),
                               sql_walk_past(walk, index_order(walk)), "1", walk->limit);
    return sql_format(&walk->sql,
                      "SELECT DISTINCT sweep_key FROM (%s) AS sweep_index ORDER BY 1 LIMIT %zu",
                      next_rows(walk), walk->limit);
}

void sql_walk_move(struct sql_walk *walk, struct value last)
{
    walk->after = ARENA_NEW(walk->sql.arena, struct value, 1);
    walk->after[0] = last;
    walk->progress.value_count = 1;
}

static bool scan_partitions(struct sql_walk *walk, struct error *err)
{
    struct sql_builder *sql = &walk->sql;
    size_t rows = 0;

    walk->most_rows = walk->limit * PARTITIONED_ROW_PAGES;
    walk->limit *= PARTITIONED_KEY_PAGES;
    if (!sql_query(sql, walk->database->connection,
                   sql_format(sql,
                              "SELECT %s, count(*) FROM (%s) AS sweep_index GROUP BY sweep_key "
                              "ORDER BY sweep_key LIMIT %zu",
                              sql_walk_stored(walk, "sweep_key"), next_rows(walk), walk->limit),
                   &walk->rows, err))
        return false;
    const size_t keys = walk->rows.count;
    for (size_t i = 0; i < keys; i++)
        rows += (size_t)value_as_integer(sql_row(&walk->rows, i)[1]);
    walk->finished = keys < walk->limit && rows < walk->most_rows;
    if (keys)
        sql_walk_move(walk, *sql_row(&walk->rows, keys - 1));
    choose_pace(walk, keys, rows);
    return true;
}

bool sql_walk_index(struct sql_walk *walk, struct error *err)
{
    const struct sql_dialect *dialect = walk->sql.dialect;
    const char *order = index_order(walk);
    size_t keys = 0;

    if (!walk->progress.skipping && count_partitions(walk) > 1)
        return scan_partitions(walk, err);
    if (dialect->costly_calls)
        walk->limit *= WALK_COSTLY_PAGES;
    const bool skips =
        walk->progress.skipping || (dialect->costly_calls && !walk->source->column->unique);
    if (!sql_walk_fetch(walk,
                        skips ? skipping(walk, sql_walk_stored(walk, "sweep_key"))
                              : sql_walk_select(walk, sql_walk_stored(walk, walk->column),
                                                sql_walk_past(walk, order), order, walk->limit),
                        1, err))
        return false;
    for (size_t i = 0; i < walk->rows.count; i++)
        keys += sql_walk_starts_run(&walk->rows, i);
    choose_pace(walk, keys, walk->rows.count);
    return true;
}
