#include "adapters/sql/rows.h"

#include <stdlib.h>
#include <string.h>

struct sql_capture *sql_capture_of(const struct sql_scope *scope, const struct table_target *target)
{
    return &scope->captures[target->target->index];
}

bool sql_has_values(const struct sql_scope *scope, const struct table_target *target)
{
    return sql_capture_of(scope, target)->values.count || sql_capture_of(scope, target)->joined;
}

bool sql_in_play(const struct sql_scope *scope, const struct table_target *target)
{
    return sql_has_values(scope, target) && !sql_capture_of(scope, target)->waits;
}

bool sql_leads_table(const struct sql_scope *scope, const struct table_target *target)
{
    const struct table_target *first = scope->targets->items;

    while (first->table != target->table)
        first++;
    return first == target;
}

/* A tree's rows below those of the window belong to it. */
static struct sql_test in_window(struct sql_scope *scope, const struct table_target *target)
{
    struct sql_test rows = sql_pinned(scope, target->table, sql_capture_of(scope, target)->window);

    FOR_EACH_TARGET (tree, scope->targets)
        if (tree->table == target->table && tree->via_table == tree->table)
            rows = sql_or(&scope->sql, rows, sql_followed(scope, tree));
    return rows;
}

struct sql_test sql_has_value(struct sql_scope *scope, const struct table_target *target)
{
    struct sql_builder *sql = &scope->sql;
    const struct sql_capture *capture = sql_capture_of(scope, target);
    const struct sql_test rows = sql_term_in(sql, target, capture->values);

    if (capture->joined)
        return sql_or(sql, rows, sql_has_parent(sql, target, sql_followed_parents(scope, target)));
    if (!capture->cut || !rows.text || target->via_table == target->table)
        return rows;
    return sql_and(sql, in_window(scope, target), rows);
}

/* A retained row never dangles, whatever becomes of the others with its value. */
static struct sql_test reached(struct sql_scope *scope, const struct table_target *target)
{
    struct sql_builder *sql = &scope->sql;
    const struct sql_capture *capture = sql_capture_of(scope, target);

    if (!sql_has_values(scope, target))
        return SQL_NO_ROWS;
    const struct sql_test rows =
        sql_and(sql, sql_has_value(scope, target), sql_unscrubbed(sql, target));
    const struct sql_test retained =
        capture->dangling.count ? sql_retained(sql, scope->targets, target->table) : SQL_NO_ROWS;
    if (!retained.text)
        return rows;
    return sql_and(
        sql, rows,
        sql_not(sql, sql_and(sql, retained, sql_term_in(sql, target, capture->dangling))));
}

struct sql_test sql_with_value(struct sql_scope *scope, const struct table_target *target)
{
    return sql_in_play(scope, target) ? reached(scope, target) : SQL_NO_ROWS;
}

struct sql_test sql_followed(struct sql_scope *scope, const struct table_target *target)
{
    return sql_and(&scope->sql, (target->via_table ? reached : sql_has_value)(scope, target),
                   sql_where(&scope->sql, target->target->where));
}

struct sql_test sql_followed_parents(struct sql_scope *scope, const struct table_target *child)
{
    struct sql_test rows = SQL_NO_ROWS;

    FOR_EACH_TARGET (parent, scope->targets)
        if (sql_has_values(scope, parent) && target_follows(child->target, parent->target))
            rows = sql_or(&scope->sql, rows, sql_followed(scope, parent));
    return rows;
}

struct sql_test sql_matched(struct sql_scope *scope, const struct table_target *target)
{
    return sql_and(&scope->sql, sql_with_value(scope, target),
                   sql_where(&scope->sql, target->target->where));
}

/* A pin alone is never trusted: the row may since have been given away, or its name reused. */
struct sql_test sql_planned(struct sql_scope *scope, const struct table_target *target)
{
    const struct sql_capture *capture = sql_capture_of(scope, target);

    if (!capture->rows)
        return SQL_NO_ROWS;
    if (!capture->pinned)
        return sql_matched(scope, target);
    return sql_and(&scope->sql, sql_pinned(scope, target->table, capture->pins),
                   sql_with_value(scope, target));
}

struct sql_test sql_rows_in(struct sql_scope *scope, const struct table *table,
                            sql_sort_of_target *sort, sql_choice *choice)
{
    struct sql_test rows = SQL_NO_ROWS;

    FOR_EACH_TARGET (target, scope->targets)
        if (target->table == table && sort(target) && sql_in_play(scope, target))
            rows = sql_or(&scope->sql, rows, choice(scope, target));
    return rows;
}

struct sql_row_name sql_row_name(struct sql_scope *scope, const struct table *table)
{
    /* A place in the table's file is unique only within one partition. */
    static const struct column place = {.name = "ctid", .holds = COLUMN_ANY, .compared_as = "tid"};
    static const struct column partition = {.name = "tableoid"};
    struct sql_builder *sql = &scope->sql;
    const struct column **key = NULL;
    size_t count = sql_row_key(&scope->store->database, table, sql->arena, &key);

    for (size_t i = 0; !count && table->locator == LOCATOR_BLOCKS && i < table->column_count; i++)
        if (table->columns[i].unique && table->columns[i].not_null)
            key[count++] = &table->columns[i];
    const bool moves = !count && table->locator == LOCATOR_BLOCKS;
    if (moves) {
        key[count++] = &place;
        key[count++] = &partition;
    }
    const char **columns = ARENA_NEW(sql->arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        columns[i] = sql_column(sql, table, key[i]);
    return (struct sql_row_name){
        count ? key[0] : NULL, count > 1 ? sql->dialect->tuple(sql, columns, count) : NULL, moves};
}

struct sql_test sql_pinned(struct sql_scope *scope, const struct table *table, struct sql_pins pins)
{
    static const struct column text = {.holds = COLUMN_OTHER};
    struct sql_builder *sql = &scope->sql;

    if (!pins.count)
        return SQL_NO_ROWS;
    const struct sql_row_name name = sql_row_name(scope, table);
    const struct sql_test led =
        sql_match(sql, table, name.lead, (struct spellings){pins.leads, pins.count});
    if (!name.tuple)
        return led;
    return sql_and(
        sql, led,
        (struct sql_test){sql->dialect->match(
            sql, name.tuple, &text, (struct spellings){pins.tuples, pins.count}, SQL_EXACT)});
}

const char *sql_from(struct sql_scope *scope, const struct table *table, struct sql_test test)
{
    return sql_format(&scope->sql, "FROM %s WHERE %s", sql_table(&scope->sql, table),
                      sql_text(test));
}

static size_t most_rows(const struct sql_scope *scope)
{
    return scope->batch->extent == EXTENT_WHOLE ? scope->batch->most_rows : 0;
}

const char *sql_row_limit(struct sql_scope *scope)
{
    return most_rows(scope) ? sql_format(&scope->sql, " LIMIT %zu", most_rows(scope) + 1) : "";
}

bool sql_within_limit(const struct sql_scope *scope, size_t rows, struct error *err)
{
    return !most_rows(scope) || rows <= most_rows(scope)
           || sql_too_long(scope->store->database.connection, err);
}

struct sql_scope sql_scope_in(const struct sql_scope *scope, struct arena *arena)
{
    struct sql_scope copy = *scope;

    copy.sql = (struct sql_builder){.dialect = scope->sql.dialect, .arena = arena};
    return copy;
}

void sql_add_check(struct sql_scope *scope, const struct table *table,
                   struct sql_statement statement)
{
    *ARENA_PUSH(scope->sql.arena, scope->checks, scope->check_count) =
        (struct sql_check){.statement = statement, .table = table};
}

void sql_forbid(struct sql_scope *scope, const struct table *table, struct sql_test test)
{
    struct sql_statement statement = sql_finish(
        &scope->sql, sql_format(&scope->sql, "SELECT 1 %s LIMIT 1", sql_from(scope, table, test)));

    statement.expect = SQL_EXPECT_NO_ROW;
    sql_add_check(scope, table, statement);
}

/* To the engines 7.0 is 7. */
static struct value plain(struct value value)
{
    const double bound = 9223372036854775808.0;

    if (value.type == VALUE_REAL && value.real >= -bound && value.real < bound
        && (double)(int64_t)value.real == value.real)
        return value_integer((int64_t)value.real);
    return value;
}

static int compare(const void *a_item, const void *b_item)
{
    const struct value a = plain(((const struct spelling *)a_item)->value);
    const struct value b = plain(((const struct spelling *)b_item)->value);
    size_t a_size = 0;
    size_t b_size = 0;
    const void *a_bytes = value_identity(&a, &a_size);
    const void *b_bytes = value_identity(&b, &b_size);

    if (a.type != b.type)
        return a.type < b.type ? -1 : 1;
    if (a_size != b_size)
        return a_size < b_size ? -1 : 1;
    return memcmp(a_bytes, b_bytes, a_size);
}

void sql_sort(struct spelling *items, size_t count)
{
    if (count)
        qsort(items, count, sizeof *items, compare);
}

static bool owner_of_id(struct spellings sorted, struct value id, size_t *subject)
{
    const struct spelling wanted = {.value = id};
    const struct spelling *found =
        sorted.count ? bsearch(&wanted, sorted.items, sorted.count, sizeof wanted, compare) : NULL;

    if (found)
        *subject = found->subject;
    return found != NULL;
}

struct sql_term sql_matched_term(struct sql_scope *scope, const struct table_target *target)
{
    if (sql_capture_of(scope, target)->joined)
        return (struct sql_term){"NULL", target->column};
    return sql_term_among(&scope->sql, target, sql_capture_of(scope, target)->values);
}

/* Of a list, the first key that is the batch's. */
static bool owner_of_key(const struct batch *batch, const struct target *target, struct value value,
                         size_t *subject)
{
    SCOPED(arena) arena = {0};
    const struct values keys =
        target->path ? sql_term_keys(target, value, &arena) : (struct values){&value, 1};

    for (size_t i = 0; i < keys.count; i++)
        if (batch_find(batch, target->kind, keys.items[i], subject))
            return true;
    return false;
}

bool sql_owner(const struct sql_scope *scope, const struct table_target *target, struct value value,
               size_t *subject, struct error *err)
{
    if (sql_capture_of(scope, target)->joined) {
        *subject = 0;
        return true;
    }
    if (target_has_keys(target->target) && !target->target->pattern
            ? owner_of_key(scope->batch, target->target, value, subject)
            : owner_of_id(sql_capture_of(scope, target)->values, value, subject))
        return true;
    error_format(err, ERROR_PERMANENT, "the database matched a value that was not asked for");
    return sql_read_error(target->target, err);
}

bool sql_read_error(const struct target *target, struct error *err)
{
    return error_context(err, "could not read \"%s.%s\"", target->name, target->column);
}

bool sql_ask(struct sql_scope *scope, const struct table_target *target, const char *text,
             struct sql_rows *rows, struct error *err)
{
    const struct sql_statement statement = sql_finish(&scope->sql, text);

    return sql_query_table(scope, target->table, &statement, scope->sql.arena, rows, err)
           || sql_read_error(target->target, err);
}
