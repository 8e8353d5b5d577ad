/* Listing a column's values. The first page and the later ones have different statements: a test
 * such as "cursor IS NULL OR key > cursor" would start every page from the top of the index. */
#include "adapters/sql/walk.h"

#include <inttypes.h>
#include <string.h>

enum {
    ROW_PAGES = 10,     /* pages of rows in one query, since keys repeat among them */
    SORTED_PAGES = 100, /* each such query may read the whole table */
    SHORTENING_BITS = 3,
    MOST_SHORTENINGS = 2,
    ROWS_PER_BLOCK = 40,
    SAMPLE_ROWS_PER_VALUE = 50,
    /* One row's list may hold any number of keys, so such pages are sized by their bytes. */
    FIRST_LIST_ROWS = 4,
    LIST_GROWTH = 4,
    LIST_PAGE_BYTES = 512 << 10,
};

void sql_walk_load(struct sql_walk *walk, const struct cursor *cursor)
{
    const char *at = cursor->position.bytes;

    if (!cursor->position.size)
        return;
    memcpy(&walk->progress, at, sizeof walk->progress);
    at += sizeof walk->progress;
    walk->after = ARENA_NEW(walk->sql.arena, struct value, walk->progress.value_count);
    for (size_t i = 0; i < walk->progress.value_count; i++) {
        struct value *value = &walk->after[i];

        memcpy(value, at, sizeof *value);
        at += sizeof *value;
        if (value->type == VALUE_TEXT || value->type == VALUE_BLOB)
            value->bytes = arena_copy(walk->sql.arena, at, value->size);
        at += value->size;
    }
}

void sql_walk_save(const struct sql_walk *walk, struct cursor *cursor)
{
    buffer_truncate(&cursor->position, 0);
    buffer_add(&cursor->position, &walk->progress, sizeof walk->progress);
    for (size_t i = 0; i < walk->progress.value_count; i++) {
        buffer_add(&cursor->position, &walk->after[i], sizeof walk->after[i]);
        if (walk->after[i].size)
            buffer_add(&cursor->position, walk->after[i].bytes, walk->after[i].size);
    }
    cursor->finished = walk->finished;
}

bool sql_walk_fetch(struct sql_walk *walk, const char *text, size_t key_width, struct error *err)
{
    struct sql_builder *sql = &walk->sql;

    if (!sql_query(sql, walk->database->connection, text, &walk->rows, err))
        return false;
    walk->finished = walk->rows.count < walk->limit;
    if (walk->finished)
        return true;
    const struct value *key = sql_row(&walk->rows, walk->rows.count) - key_width;
    walk->after = ARENA_NEW(sql->arena, struct value, key_width);
    walk->progress.value_count = key_width;
    for (size_t i = 0; i < key_width; i++)
        walk->after[i] = sql_read(sql, NULL, key[i]);
    return true;
}

static const char *narrowed(struct sql_walk *walk, const char *condition)
{
    struct sql_builder *sql = &walk->sql;
    const struct sql_source *source = walk->source;
    const struct sql_test rows =
        sql_and(sql, (struct sql_test){condition}, sql_where(sql, source->where));

    return sql_text(source->target && !source->with_scrubbed
                        ? sql_and(sql, rows, sql_unscrubbed(sql, source->target))
                        : rows);
}

static const char *present(struct sql_walk *walk)
{
    return sql_format(&walk->sql, "%s IS NOT NULL", walk->column);
}

const char *sql_walk_past(struct sql_walk *walk, const char *order)
{
    struct sql_builder *sql = &walk->sql;
    const char *values = NULL;

    for (size_t i = 0; i < walk->progress.value_count; i++)
        values = sql_join(sql, values, ", ", sql->dialect->value(sql, walk->after[i]));
    return values ? sql_format(sql, "(%s) > (%s)", order, values) : present(walk);
}

const char *sql_walk_select(struct sql_walk *walk, const char *outputs, const char *condition,
                            const char *order, size_t limit)
{
    return sql_format(&walk->sql, "SELECT %s FROM %s WHERE %s ORDER BY %s LIMIT %zu", outputs,
                      walk->table, narrowed(walk, condition), order, limit);
}

const char *sql_walk_stored(struct sql_walk *walk, const char *expression)
{
    struct sql_outputs outputs = {0};

    sql_output_stored(&walk->sql, &outputs, expression);
    return outputs.text;
}

bool sql_walk_starts_run(const struct sql_rows *rows, size_t row)
{
    return !row || !value_same(sql_row(rows, row), sql_row(rows, row - 1));
}

static bool walk_rows(struct sql_walk *walk, const struct column *const *key, size_t key_width,
                      struct error *err)
{
    struct sql_builder *sql = &walk->sql;
    struct sql_outputs outputs = {0};
    const char *order = NULL;

    sql_output_stored(sql, &outputs, walk->column);
    for (size_t i = 0; i < key_width; i++) {
        const char *column = sql_column(sql, walk->source->table, key[i]);

        sql_output_stored(sql, &outputs, column);
        order = sql_join(sql, order, ", ", column);
    }
    walk->limit *= ROW_PAGES;
    const char *rows =
        walk->source->term && !walk->progress.value_count ? sql_always : sql_walk_past(walk, order);
    return sql_walk_fetch(walk, sql_walk_select(walk, outputs.text, rows, order, walk->limit),
                          key_width, err);
}

/* For a view or a foreign table, where nothing is known about the order of its rows. */
static bool walk_sorted(struct sql_walk *walk, struct error *err)
{
    struct sql_builder *sql = &walk->sql;
    const char *order = sql->dialect->exact(sql, walk->column);

    walk->limit *= sql->dialect->costly_calls ? WALK_COSTLY_PAGES : SORTED_PAGES;
    return sql_walk_fetch(
        walk,
        sql_format(sql, "SELECT %s FROM %s WHERE %s GROUP BY %s ORDER BY %s LIMIT %zu",
                   sql_walk_stored(walk, walk->column), walk->table,
                   narrowed(walk, sql_walk_past(walk, order)), order, order, walk->limit),
        1, err);
}

/* The length is -1 if the table has no blocks of its own. */
static bool measure(struct sql_walk *walk, int64_t *block_count, int64_t *layout, struct error *err)
{
    struct sql_builder *sql = &walk->sql;
    struct sql_rows rows;

    sql_parameter(sql, value_text(walk->source->table->schema));
    sql_parameter(sql, value_text(walk->source->table->name));
    if (!sql_query(sql, walk->database->connection, sql->dialect->blocks, &rows, err))
        return false;
    *block_count = rows.count ? value_as_integer(rows.cells[0]) : -1;
    *layout = rows.count ? value_as_integer(rows.cells[1]) : 0;
    return true;
}

/* A rewrite moves rows into blocks that have been read, so the walk then starts over. */
static bool walk_blocks(struct sql_walk *walk, struct error *err)
{
    struct sql_builder *sql = &walk->sql;
    struct walk_progress *progress = &walk->progress;
    const int64_t first = progress->block;
    int64_t layout = 0;

    if (!first && !progress->value_count
        && !measure(walk, &progress->block_count, &progress->layout, err))
        return false;
    if (progress->block_count < 0)
        return walk_sorted(walk, err);
    progress->block += (int64_t)(walk->limit * ROW_PAGES / ROWS_PER_BLOCK) + 1;
    walk->finished = progress->block >= progress->block_count;
    const char *range = sql_join(
        sql, sql_format(sql, "ctid >= '(%" PRId64 ",0)'", first), " AND ",
        walk->finished ? NULL : sql_format(sql, "ctid < '(%" PRId64 ",0)'", progress->block));
    if (!sql_query(
            sql, walk->database->connection,
            sql_format(sql, "SELECT %s%s FROM %s WHERE %s", walk->source->term ? "" : "DISTINCT ",
                       sql_walk_stored(walk, walk->column), walk->table, narrowed(walk, range)),
            &walk->rows, err))
        return false;
    if (!walk->finished || !first)
        return true;
    if (!measure(walk, &progress->block_count, &layout, err))
        return false;
    walk->finished = layout == progress->layout;
    progress->block = 0;
    return true;
}

static bool read_page(struct sql_walk *walk, struct error *err)
{
    const struct sql_source *source = walk->source;
    const struct column **key = NULL;

    if (source->column->ordered && source->column->bytewise)
        return sql_walk_index(walk, err);
    const size_t key_width = sql_row_key(walk->database, source->table, walk->sql.arena, &key);
    if (key_width)
        return walk_rows(walk, key, key_width, err);
    return source->table->locator == LOCATOR_BLOCKS ? walk_blocks(walk, err)
                                                    : walk_sorted(walk, err);
}

struct sql_walk sql_walk_start(struct sql_database *database, const struct sql_source *source,
                               size_t limit, struct arena *arena)
{
    struct sql_walk walk = {.sql = {.dialect = database->dialect, .arena = arena},
                            .database = database,
                            .source = source,
                            .limit = limit};

    walk.table = sql_table(&walk.sql, source->table);
    walk.column =
        source->term ? source->term : sql_column(&walk.sql, source->table, source->column);
    return walk;
}

struct sql_source sql_source_of(const struct table *table, struct sql_term term, const char *where)
{
    return (struct sql_source){table, term.column, where, term.column->name ? NULL : term.text,
                               NULL,  false};
}

static struct values values_of(struct sql_walk *walk)
{
    struct values values = {ARENA_NEW(walk->sql.arena, struct value, walk->rows.count), 0};

    for (size_t i = 0; i < walk->rows.count; i++) {
        const struct value cell = *sql_row(&walk->rows, i);

        if (cell.type != VALUE_NULL && (walk->source->term || sql_walk_starts_run(&walk->rows, i)))
            values.items[values.count++] = sql_read(&walk->sql, walk->source->column, cell);
    }
    return values;
}

static bool walk_stream(struct sql_walk *walk, struct cursor *cursor, struct error *err)
{
    struct sql_connection *connection = walk->database->connection;
    const struct sql_statement statement =
        sql_finish(&walk->sql, sql_format(&walk->sql, "SELECT DISTINCT %s FROM %s WHERE %s",
                                          sql_walk_stored(walk, walk->column), walk->table,
                                          narrowed(walk, present(walk))));

    return connection->operations->stream(connection, &statement, cursor, walk->sql.arena,
                                          &walk->rows, err);
}

static size_t next_list_limit(const struct sql_walk *walk, size_t limit)
{
    size_t bytes = 1;

    for (size_t i = 0; i < walk->rows.count; i++)
        bytes += sql_row(&walk->rows, i)->size;
    return MAX(MIN(limit * LIST_PAGE_BYTES / bytes, limit * LIST_GROWTH), 1);
}

static bool walk_page(struct sql_walk *walk, struct cursor *cursor, struct error *err)
{
    const struct table_target *target = walk->source->target;
    const bool lists = target && target_has_list(target->target);

    sql_walk_load(walk, cursor);
    const size_t limit = MIN(
        walk->limit, MAX(walk->progress.list_limit, cursor->position.size ? 1 : FIRST_LIST_ROWS));
    if (lists)
        walk->limit = limit;
    if (!read_page(walk, err))
        return false;
    if (lists)
        walk->progress.list_limit = next_list_limit(walk, limit);
    sql_walk_save(walk, cursor);
    return true;
}

/* A page that is too much for the engine is tried shorter, and so are all later ones. */
static bool walk_within_limits(struct sql_walk *walk, struct cursor *cursor, struct error *err)
{
    const struct sql_walk start = *walk;
    unsigned *shortenings = &walk->database->shortenings;

    for (;; ++*shortenings) {
        *walk = start;
        walk->limit = MAX(start.limit >> (*shortenings * SHORTENING_BITS), 1);
        if (walk_page(walk, cursor, err))
            return true;
        if (err->kind != ERROR_TOO_LARGE || *shortenings == MOST_SHORTENINGS)
            return false;
    }
}

bool sql_walk(struct sql_database *database, const struct sql_source *source, size_t page_size,
              struct cursor *cursor, struct arena *arena, struct values *page, struct error *err)
{
    struct sql_walk walk = sql_walk_start(database, source, page_size, arena);
    const bool scrubs = source->target && source->target->target->action == ACTION_SCRUB;

    database->connection->blames_rows = false;
    if (!(database->connection->operations->stream ? walk_stream : walk_within_limits)(&walk,
                                                                                       cursor, err))
        return (source->where || scrubs) && database->connection->blames_rows
               && err->kind == ERROR_PERMANENT
               && error_hint(err,
                             "The \"where\"%s fails on some row's value. Mend the row, or test the "
                             "value first with CASE.",
                             scrubs ? " or an expression under \"set\"" : "");
    *page = values_of(&walk);
    return true;
}

bool sql_sample(struct sql_database *database, const struct sql_source *source, size_t limit,
                struct arena *arena, struct values *values, struct error *err)
{
    struct sql_walk walk = sql_walk_start(database, source, limit, arena);
    const char *text = sql_format(
        &walk.sql,
        "SELECT DISTINCT %s FROM (SELECT %s AS sweep_key FROM %s WHERE %s LIMIT %zu) AS sweep_rows "
        "WHERE sweep_key IS NOT NULL LIMIT %zu",
        sql_walk_stored(&walk, "sweep_key"), walk.column, walk.table,
        narrowed(&walk, source->where ? present(&walk) : sql_always), limit * SAMPLE_ROWS_PER_VALUE,
        limit);

    if (!sql_query(&walk.sql, database->connection, text, &walk.rows, err))
        return false;
    *values = values_of(&walk);
    return true;
}
