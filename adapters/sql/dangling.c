/* Values of a `via` target that no parent row has. An anti-join finds those that none spells alike.
 * Only then is the parent table searched for them in other spellings. */
#include "adapters/sql/rows.h"

#include "base/bits.h"
#include "base/stop.h"
#include "core/ports/id.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Each page may read both tables. */
enum { ANTI_JOIN_PAGES = 150, COSTLY_ANTI_JOIN_PAGES = 20 };

/* Ids in question, by what their spellings have in common. */
struct parent_lookup {
    struct sql_store *store;
    const struct table_target *target;
    struct set folded;
    struct bits found; /* by their numbers there */
    struct buffer scratch;
};

static const struct buffer *fold(struct parent_lookup *lookup, struct value id)
{
    SCOPED(arena) arena = {0};
    const size_t count = lookup->target->target->column_count;

    buffer_truncate(&lookup->scratch, 0);
    id_fold(&lookup->scratch, count > 1 ? id_split(id, &arena) : (struct values){&id, 1});
    return &lookup->scratch;
}

static void note_parents(struct parent_lookup *lookup, struct values ids)
{
    size_t number = 0;

    for (size_t i = 0; i < ids.count; i++) {
        const struct buffer *folded = fold(lookup, ids.items[i]);

        if (set_find(&lookup->folded, folded->bytes, folded->size, &number))
            bits_add(&lookup->found, number);
    }
}

static struct value lowered(struct value text, struct arena *arena)
{
    char *bytes = arena_copy(arena, text.bytes, text.size);

    for (size_t i = 0; i < text.size; i++)
        bytes[i] = (char)tolower((unsigned char)bytes[i]);
    return value_bytes(VALUE_TEXT, bytes, text.size);
}

/* The parent rows that SQL can find by such ids: a uuid or integer in any usual form, and other
 * text in either case. */
static struct sql_test parents_of(struct sql_builder *sql, const struct table_target *target,
                                  struct spellings ids)
{
    static const struct column text = {.holds = COLUMN_OTHER};
    const struct column *column = target->via_column;
    const char *id = sql_column(sql, target->via_table, column);
    const bool fixed = column->holds == COLUMN_INTEGER || column->holds == COLUMN_UUID;
    struct spelling *keys = NULL;
    struct spelling *words = NULL;
    size_t key_count = 0;
    size_t word_count = 0;
    struct sql_test rows = SQL_NO_ROWS;

    for (size_t i = 0; i < ids.count; i++) {
        struct key key;
        const bool is_key = id_as_key(ids.items[i].value, &key);
        const unsigned forms = !is_key ? 0 : fixed ? FORM_BIT(FORM_TEXT) : key_forms(key.type);

        for (enum key_form form = 0; form < FORM_UNUSUAL; form++)
            if (forms & FORM_BIT(form))
                ARENA_PUSH(sql->arena, keys, key_count)->value = key_spell(&key, form, sql->arena);
        if (!is_key && ids.items[i].value.type == VALUE_TEXT)
            ARENA_PUSH(sql->arena, words, word_count)->value =
                lowered(ids.items[i].value, sql->arena);
    }
    if (key_count)
        rows.text = sql->dialect->match(sql, id, column, (struct spellings){keys, key_count},
                                        SQL_EQUIVALENT);
    if (!word_count)
        return rows;
    return sql_or(sql, rows,
                  (struct sql_test){sql->dialect->match(
                      sql, sql_format(sql, "lower(%s)", sql->dialect->exact(sql, id)), &text,
                      (struct spellings){words, word_count}, SQL_EXACT)});
}

/* Whether the parent's column has one spelling for each of the ids, so that asking will do. */
static bool has_fixed_spelling(const struct parent_lookup *lookup, struct spellings ids)
{
    const enum column_class holds = lookup->target->via_column->holds;
    bool fixed = lookup->target->target->column_count == 1
                 && (holds == COLUMN_INTEGER || holds == COLUMN_UUID);
    struct key key;

    for (size_t i = 0; fixed && i < ids.count; i++)
        fixed =
            id_as_key(ids.items[i].value, &key) && (key.type == KEY_UUID) == (holds == COLUMN_UUID);
    return fixed;
}

static bool ask_parents(struct parent_lookup *lookup, struct spellings ids, struct error *err)
{
    const struct table_target *target = lookup->target;
    SCOPED(arena) arena = {0};
    struct sql_builder sql = {.dialect = lookup->store->database.dialect, .arena = &arena};
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    sql_output_stored(&sql, &outputs, sql_parent_term(&sql, target).text);
    if (!sql_query(&sql, lookup->store->database.connection,
                   sql_format(&sql, "SELECT DISTINCT %s FROM %s WHERE %s", outputs.text,
                              sql_table(&sql, target->via_table),
                              sql_text(parents_of(&sql, target, ids))),
                   &rows, err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        struct value id = sql_read(&sql, target->via_column, rows.cells[i]);

        note_parents(lookup, (struct values){&id, 1});
    }
    return true;
}

static bool read_parents(struct parent_lookup *lookup, struct error *err)
{
    struct sql_store *store = lookup->store;
    struct cursor cursor = {0};
    bool ok = true;

    while (ok && !cursor.finished) {
        SCOPED(arena) arena = {0};
        struct sql_builder sql = {.dialect = store->database.dialect, .arena = &arena};
        const struct sql_source source =
            sql_source_of(lookup->target->via_table, sql_parent_term(&sql, lookup->target), NULL);
        struct values page = {0};

        ok = stop_check(err)
             && sql_walk(&store->database, &source, store->base.config->catalog->page_size, &cursor,
                         &arena, &page, err);
        note_parents(lookup, page);
    }
    buffer_free(&cursor.position);
    return ok;
}

/* Sets `has_parent` by the ids' `subject`. */
static bool find_parents(struct sql_store *store, const struct table_target *target,
                         struct spellings ids, bool *has_parent, struct error *err)
{
    struct parent_lookup lookup = {.store = store, .target = target};
    size_t *numbers = memory_zeroed(ids.count + 1, sizeof *numbers);

    for (size_t i = 0; i < ids.count; i++) {
        const struct buffer *folded = fold(&lookup, ids.items[i].value);

        numbers[i] = set_add(&lookup.folded, folded->bytes, folded->size);
    }
    const bool ok = !ids.count
                    || (has_fixed_spelling(&lookup, ids) ? ask_parents(&lookup, ids, err)
                                                         : read_parents(&lookup, err));
    for (size_t i = 0; i < ids.count; i++)
        has_parent[ids.items[i].subject] = bits_has(&lookup.found, numbers[i]);
    free(numbers);
    set_free(&lookup.folded);
    bits_free(&lookup.found);
    buffer_free(&lookup.scratch);
    return ok || sql_read_error(target->target, err);
}

bool sql_confirm_dangling(struct sql_scope *scope, const struct table_target *target,
                          bool *has_parent, struct error *err)
{
    const struct spellings ids = scope->batch->spellings[target->target->index];
    struct spelling *left = ARENA_NEW(scope->sql.arena, struct spelling, ids.count);
    size_t count = 0;

    if (!find_parents(scope->store, target, ids, has_parent, err))
        return false;
    for (size_t i = 0; i < ids.count; i++)
        if (!has_parent[ids.items[i].subject])
            left[count++] = ids.items[i];
    const struct spellings dangling = {left, count};
    sql_capture_of(scope, target)->dangling = dangling;
    if (count && target->target->column_count == 1)
        sql_forbid(scope, target->via_table, parents_of(&scope->sql, target, dangling));
    return true;
}

/* "FROM ..." the rows that could dangle, with their id as sweep_id and its columns numbered. */
static const char *from_children(struct sql_builder *sql, const struct table_targets *targets,
                                 const struct table_target *target, size_t most_rows)
{
    const char *columns = sql_format(sql, "%s AS sweep_id", sql_term_of(sql, target).text);
    struct sql_test rows = sql_has_term(sql, target);

    for (size_t i = 0; i < target->target->column_count; i++)
        columns = sql_format(sql, "%s, %s AS sweep_part_%zu", columns,
                             sql_column(sql, target->table, target->columns[i]), i);
    rows = sql_and(sql, rows, sql_where(sql, target->target->where));
    rows = sql_and(sql, rows, sql_unscrubbed(sql, target));
    rows = sql_and(sql, rows, sql_not(sql, sql_retained(sql, targets, target->table)));
    const char *table = sql_table(sql, target->table);
    if (most_rows)
        return sql_format(sql,
                          "FROM (SELECT * FROM (SELECT %s, CASE WHEN %s THEN 1 END AS sweep_wanted "
                          "FROM %s LIMIT %zu) AS sweep_first WHERE sweep_wanted = 1) AS sweep_rows",
                          columns, sql_text(rows), table, most_rows);
    return sql_format(sql, "FROM (SELECT %s FROM %s WHERE %s) AS sweep_rows", columns, table,
                      sql_text(rows));
}

/* Written so that the engine looks each value up in an index, or reads the parents once. */
static const char *has_no_parent(struct sql_builder *sql, const struct table_target *target)
{
    const struct sql_term parent = sql_parent_term(sql, target);
    const char *table = sql_table(sql, target->via_table);
    const char *equal = NULL;

    if (!sql->dialect->hashes_anti_joins && !parent.column->indexed)
        return sql_format(sql,
                          "sweep_id NOT IN (SELECT %s FROM %s WHERE %s IS NOT NULL ORDER BY 1)",
                          parent.text, table, parent.text);
    for (size_t i = 0; i < target->target->column_count; i++)
        equal = sql_join(
            sql, equal, " AND ",
            sql->dialect->refers(sql, sql_column(sql, target->via_table, target->via_columns[i]),
                                 target->via_columns[i], sql_format(sql, "sweep_part_%zu", i),
                                 target->columns[i]));
    return sql_format(sql, "NOT EXISTS (SELECT 1 FROM %s WHERE %s)", table, equal);
}

/* A cursor's position is the last value: its struct, then its bytes. */
static struct sql_test past_cursor(struct sql_builder *sql, const struct cursor *cursor)
{
    struct value last;

    if (!cursor->position.size)
        return SQL_ALL_ROWS;
    memcpy(&last, cursor->position.bytes, sizeof last);
    if (last.type == VALUE_TEXT || last.type == VALUE_BLOB)
        last.bytes = cursor->position.bytes + sizeof last;
    return sql_test(sql, "%s > %s", sql->dialect->exact(sql, "sweep_id"),
                    sql->dialect->value(sql, last));
}

static void move_cursor(struct cursor *cursor, struct value last)
{
    buffer_truncate(&cursor->position, 0);
    buffer_add(&cursor->position, &last, sizeof last);
    if (last.size)
        buffer_add(&cursor->position, last.bytes, last.size);
}

static bool count_values(struct sql_store *store, const struct table_target *target,
                         struct sql_builder *sql, int64_t *values, struct error *err)
{
    struct sql_rows rows;

    if (!sql_query(
            sql, store->database.connection,
            sql_format(sql,
                       "SELECT count(*) FROM (SELECT 1 AS sweep_one %s GROUP BY %s) AS sweep_ids",
                       from_children(sql, &store->targets, target, 0),
                       sql->dialect->exact(sql, "sweep_id")),
            &rows, err))
        return sql_read_error(target->target, err);
    *values += value_as_integer(rows.cells[0]);
    return true;
}

/* A key that is never an orphan need not be in the table of accounts either. */
static bool refers_to_a_row(const struct target *target, struct value id)
{
    const struct subject_kind *kind = NULL;
    struct key key;
    SCOPED(arena) arena = {0};
    const struct values parts =
        target->column_count > 1 ? id_split(id, &arena) : (struct values){&id, 1};

    for (size_t i = 0; i < parts.count; i++)
        if (id_is_nobody(parts.items[i]))
            return false;
    return !target_id_is_key(target, id, &kind, &key)
           || (kind_judges(kind, &key) && !key_set_find(&kind->keep, &key, NULL));
}

static bool fill_page(struct sql_store *store, const struct table_target *target,
                      struct sql_builder *sql, const struct sql_rows *rows,
                      struct dangling_page *page, struct error *err)
{
    const struct column *column = sql_term_of(sql, target).column;
    struct spelling *ids = ARENA_NEW(sql->arena, struct spelling, rows->count);
    bool *has_parent = ARENA_NEW(sql->arena, bool, rows->count);
    size_t count = 0;

    for (size_t i = 0; i < rows->count; i++) {
        const struct value id = sql_read(sql, column, sql_row(rows, i)[0]);

        if (refers_to_a_row(target->target, id))
            ids[count++] = (struct spelling){id, i};
    }
    if (!find_parents(store, target, (struct spellings){ids, count}, has_parent, err))
        return false;
    *page = (struct dangling_page){ARENA_NEW(sql->arena, struct dangling_value, count), 0,
                                   (int64_t)count - (int64_t)rows->count};
    for (size_t i = 0; i < count; i++)
        if (!has_parent[ids[i].subject])
            page->items[page->count++] = (struct dangling_value){
                ids[i].value, value_as_integer(sql_row(rows, ids[i].subject)[1])};
    return true;
}

bool sql_find_dangling(struct store *base, const struct target *target, struct cursor *cursor,
                       struct arena *arena, struct dangling_page *page, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    const struct table_target *child = &store->targets.items[target->index];
    struct sql_builder sql = {.dialect = store->database.dialect, .arena = arena};
    const size_t limit = base->config->catalog->page_size
                         * (sql.dialect->costly_calls ? COSTLY_ANTI_JOIN_PAGES : ANTI_JOIN_PAGES);
    const char *order = sql.dialect->exact(&sql, "sweep_id");
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    sql_output_stored(&sql, &outputs, "sweep_id");
    sql_output(&sql, &outputs, "count(*)");
    if (!sql_query(
            &sql, store->database.connection,
            sql_format(&sql, "SELECT %s %s WHERE %s AND %s GROUP BY %s ORDER BY %s LIMIT %zu",
                       outputs.text, from_children(&sql, &store->targets, child, cursor->most_rows),
                       sql_text(past_cursor(&sql, cursor)), has_no_parent(&sql, child), order,
                       order, limit),
            &rows, err))
        return sql_read_error(target, err);
    if (!fill_page(store, child, &sql, &rows, page, err)
        || (target->dangling_kind && !cursor->most_rows && !cursor->position.size && rows.count
            && !count_values(store, child, &sql, &page->values, err)))
        return false;
    cursor->finished = rows.count < limit;
    if (!cursor->finished)
        move_cursor(cursor, sql_read(&sql, NULL, *sql_row(&rows, rows.count - 1)));
    return true;
}
