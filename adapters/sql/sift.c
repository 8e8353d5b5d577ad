/* Letting the engine drop the living keys, where their truth is in the same database. That only
 * ever spares: what it leaves is asked of the truth, guarded and confirmed like any other key. */
#include "adapters/sql/store.h"

#include "adapters/sql/truth.h"
#include "adapters/sql/walk.h"
#include "base/text.h"

/* Pages grow from the first, which shows how many rows a key has. */
enum { FIRST_PAGES = 4, LATER_PAGES = 100 };

enum sifted_column { SIFTED_KEY, SIFTED_KEYS, SIFTED_ROWS };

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

    if (!store->database.dialect->sifts || base->config->instance || target->path || target->pattern
        || target->action == ACTION_SCRUB || !catalog_holds_truth(base->config, kind)
        || !column->ordered || !holds_plainly(column, kind->key_type))
        return false;
    if (!store->sieves)
        store->sieves =
            ARENA_NEW(&store->database.arena, struct sql_source, base->config->catalog->kind_count);
    struct sql_source *truth = &store->sieves[kind->number];
    return (truth->column || sql_truth_find(&store->database, kind, truth, &left_to_the_truth))
           && truth->column->indexed && holds_plainly(truth->column, kind->key_type);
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

/* One row with the page's last key and its counts, and one without counts for each other key. */
static const char *sifting(struct sql_walk *walk, const struct sql_source *truth,
                           enum key_type type)
{
    struct sql_builder *sql = &walk->sql;
    const char *key = sql->dialect->exact(sql, "sweep_key");
    const struct sql_test shown =
        sql_and(sql, sql_test(sql, "%s = sweep_key", sql_column(sql, truth->table, truth->column)),
                sql_and(sql, is_key(sql, type), sql_where(sql, truth->where)));

    return sql_format(
        sql,
        "WITH sweep_page AS MATERIALIZED (%s) "
        "SELECT (SELECT %s FROM sweep_page ORDER BY sweep_key DESC LIMIT 1), count(*), "
        "sum(sweep_rows) FROM sweep_page UNION ALL SELECT %s, NULL, NULL FROM sweep_page "
        "WHERE NOT EXISTS (SELECT 1 FROM %s WHERE %s)",
        sql_walk_keys(walk), key, key, sql_table(sql, truth->table), sql_text(shown));
}

static void read_sifted(struct sql_walk *walk, struct sifted_page *page)
{
    struct values *doubtful = &page->doubtful;

    *page =
        (struct sifted_page){{ARENA_NEW(walk->sql.arena, struct value, walk->rows.count), 0}, 0};
    for (size_t i = 0; i < walk->rows.count; i++) {
        const struct value *row = sql_row(&walk->rows, i);

        if (row[SIFTED_KEYS].type == VALUE_NULL) {
            doubtful->items[doubtful->count++] = row[SIFTED_KEY];
            continue;
        }
        page->living = value_as_integer(row[SIFTED_KEYS]);
        sql_walk_keys_read(walk, row[SIFTED_KEY], (size_t)page->living,
                           (size_t)value_as_integer(row[SIFTED_ROWS]));
    }
    page->living -= (int64_t)doubtful->count;
}

bool sql_sift(struct store *base, const struct target *target, struct cursor *cursor,
              struct arena *arena, struct sifted_page *page, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    const struct table_target *found = &store->targets.items[target->index];
    const struct sql_source source = {found->table, found->column, target->where, .term = NULL};
    const size_t pages = cursor->position.size ? LATER_PAGES : FIRST_PAGES;
    struct sql_walk walk =
        sql_walk_start(&store->database, &source, base->config->catalog->page_size * pages, arena);
    struct sql_connection *connection = NULL;

    if (!store->connect(&base->config->settings, ACCESS_READ, &connection, err))
        return false;
    sql_walk_load(&walk, cursor);
    walk.most_rows = walk.limit * (cursor->position.size ? WALK_ROWS_PER_KEY : 1);
    const bool ok =
        sql_query(&walk.sql, connection,
                  sifting(&walk, &store->sieves[target->kind->number], target->kind->key_type),
                  &walk.rows, err);
    connection->operations->close(connection);
    if (!ok)
        return false;
    read_sifted(&walk, page);
    sql_walk_save(&walk, cursor);
    return true;
}
