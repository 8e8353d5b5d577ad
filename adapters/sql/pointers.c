/* The values by which other stores follow this one's rows. They come in pages, in the order of
 * their bytes, so that one subject may have millions. */
#include "adapters/sql/answer.h"
#include "adapters/sql/rows.h"
#include "base/stop.h"
#include "base/text.h"
#include "core/ports/pointer.h"

enum { PAGE_VALUES = 100000, COSTLY_PAGE_VALUES = 10000, LONGEST_START = 64 };

static const struct column computed = {.holds = COLUMN_OTHER};

static struct sql_term pointer_term(struct sql_builder *sql, const struct schema *schema,
                                    const struct table *table, const struct pointer *pointer)
{
    if (pointer->expression)
        return sql_term_printed(
            sql, (struct sql_term){sql_text(sql_where(sql, pointer->expression)), &computed});
    const struct column *column = schema_column(schema, table, pointer->column);
    return sql_term_printed(sql, (struct sql_term){sql_column(sql, table, column), column});
}

bool sql_try_pointers(struct sql_store *store, const struct table_target *target,
                      struct arena *arena, struct error *err)
{
    struct sql_database *database = &store->database;
    struct sql_builder sql = {.dialect = database->dialect, .arena = arena};
    const struct column *column = NULL;
    struct sql_rows rows;

    for (size_t i = 0; i < target->target->follower_count; i++) {
        const struct target *follower = target->target->followers[i];
        const struct pointer *pointer = follower->pointer;
        const char *place = sql_format(&sql, "%s.via.column", follower->settings.place);

        if (pointer->column
            && !sql_find_column(database, target->table, pointer->column, &column, err))
            return error_context(err, "%s", place);
        if (pointer->expression
            && !sql_query(&sql, database->connection,
                          sql_format(&sql, "SELECT 1 FROM %s WHERE %s IS NULL LIMIT 0",
                                     sql_table(&sql, target->table),
                                     sql_text(sql_where(&sql, pointer->expression))),
                          &rows, err))
            return sql_expression_error(store, place, err);
    }
    return true;
}

/* What an earlier erasure has put in the pointer's place, such as a default picture, is nobody's.
 */
static struct sql_test pointing_rows(struct sql_scope *scope, const struct table_target *parent,
                                     const struct pointer *pointer)
{
    struct sql_builder *sql = &scope->sql;
    const struct sql_test followed = sql_followed(scope, parent);
    struct sql_test unset = SQL_NO_ROWS;

    for (size_t i = 0; i < parent->target->assignment_count; i++)
        if (pointer_reads(pointer, parent->changes[i].column->name))
            unset = sql_or(sql, unset, sql_change_differs(sql, parent->table, &parent->changes[i]));
    return unset.text ? sql_and(sql, followed, unset) : followed;
}

/* One list for each length, so that the engine looks each row up and tries no pairs. */
static struct sql_test starts_with(struct sql_builder *sql, const char *text,
                                   struct spellings starts)
{
    struct spelling_list by_length[LONGEST_START + 1] = {0};
    struct sql_test any = SQL_NO_ROWS;

    for (size_t i = 0; i < starts.count; i++) {
        const struct value start = starts.items[i].value;
        const char *end = start.bytes;
        size_t left = start.size;
        size_t length = 0;

        for (; left && length < LONGEST_START; length++)
            text_next_folded(&end, &left);
        ARENA_PUSH(sql->arena, by_length[length].items, by_length[length].count)->value =
            value_text(arena_copy(sql->arena, start.bytes, (size_t)(end - start.bytes)));
    }
    if (by_length[0].count)
        return SQL_ALL_ROWS;
    for (size_t length = 1; length <= LONGEST_START; length++)
        if (by_length[length].count)
            any = sql_or(sql, any,
                         (struct sql_test){sql->dialect->match(
                             sql, sql_format(sql, "substr(%s, 1, %zu)", text, length), &computed,
                             (struct spellings){by_length[length].items, by_length[length].count},
                             SQL_EXACT)});
    return any;
}

static struct sql_test resembling_rows(struct sql_builder *sql, struct sql_term term,
                                       const struct pointer_search *search)
{
    const char *text = sql->dialect->exact(sql, sql_format(sql, "CAST(%s AS varchar)", term.text));
    struct sql_test any = starts_with(sql, text, search->starts);

    if (search->equal.count)
        any = sql_or(sql, any,
                     (struct sql_test){sql->dialect->match(sql, term.text, term.column,
                                                           search->equal, SQL_EQUIVALENT)});
    if (search->folded.count)
        any = sql_or(
            sql, any,
            (struct sql_test){sql->dialect->match(sql, sql_format(sql, "lower(trim(%s))", text),
                                                  &computed, search->folded, SQL_EXACT)});
    if (search->untidy)
        any = sql_or(
            sql, any,
            sql_test(sql, "('/' || %s LIKE '%%/.%%' OR '/' || %s LIKE '%%//%%')", text, text));
    return any;
}

/* The pointers of one parent target's rows or, for `others`, of the rest of its table. */
struct pointer_walk {
    struct sql_scope *scope;
    const struct pointer_search *search;
    const struct table_target *parent;
    struct value last; /* of the page before; NULL at first */
    struct arena arena;
    bool finished;
    bool stopped; /* by the visitor */
};

static struct sql_test sought_rows(const struct pointer_walk *walk, struct sql_scope *scope,
                                   struct sql_term term)
{
    const struct target *follower = walk->search->follower;
    struct sql_builder *sql = &scope->sql;
    struct sql_test going = SQL_NO_ROWS;

    if (!walk->search->others)
        return pointing_rows(scope, walk->parent, follower->pointer);
    FOR_EACH_TARGET (parent, scope->targets)
        if (sql_in_play(scope, parent) && target_follows(follower, parent->target))
            going = sql_or(sql, going, pointing_rows(scope, parent, follower->pointer));
    return sql_and(sql, resembling_rows(sql, term, walk->search), sql_not(sql, going));
}

static struct sql_statement page_query(const struct pointer_walk *walk, struct sql_scope *scope,
                                       struct sql_term term, struct sql_term owner, size_t limit)
{
    struct sql_builder *sql = &scope->sql;
    const char *value = sql->dialect->exact(sql, "sweep_value");
    const char *order = sql_join(sql, value, ", ", sql->dialect->exact(sql, "sweep_owner"));
    const char *from = sql_from(scope, walk->parent->table, sought_rows(walk, scope, term));
    const char *range =
        walk->last.type == VALUE_NULL
            ? "IS NOT NULL"
            : sql_format(sql, "> %s", sql->dialect->value(sql, value_copy(sql->arena, walk->last)));
    struct sql_outputs outputs = {0};

    sql_output_stored(sql, &outputs, "sweep_value");
    sql_output_stored(sql, &outputs, "sweep_owner");
    return sql_finish(sql, sql_format(sql,
                                      "SELECT %s FROM (SELECT %s AS sweep_value, %s AS sweep_owner "
                                      "%s) AS sweep_rows WHERE %s %s GROUP BY %s ORDER BY %s LIMIT "
                                      "%zu",
                                      outputs.text, term.text, owner.text, from, value, range,
                                      order, order, limit));
}

static bool read_page(struct pointer_walk *walk, struct error *err)
{
    const struct pointer_search *search = walk->search;
    struct sql_connection *connection = walk->scope->store->database.connection;
    const bool checks = walk->scope->store->access != ACCESS_READ;
    SCOPED(arena) arena = {0};
    struct sql_scope passing = sql_scope_in(walk->scope, &arena);
    struct sql_scope *scope = checks ? walk->scope : &passing;
    const size_t limit = scope->sql.dialect->costly_calls ? COSTLY_PAGE_VALUES : PAGE_VALUES;
    const struct sql_term term = pointer_term(&scope->sql, scope->targets->schema,
                                              walk->parent->table, search->follower->pointer);
    const struct sql_term owner =
        search->others ? (struct sql_term){"0", NULL} : sql_matched_term(scope, walk->parent);
    const struct sql_statement query = page_query(walk, scope, term, owner, limit);
    struct sql_rows rows;

    if (!connection->operations->query(connection, &query, &arena, &rows, err))
        return error_context(err, "could not read \"%s\"", search->follower->pointer->label);
    for (size_t i = 0; !walk->stopped && i < rows.count; i++) {
        const struct value *row = sql_row(&rows, i);
        size_t subject = 0;

        if (!search->others
            && !sql_owner(scope, walk->parent, sql_read(&passing.sql, owner.column, row[1]),
                          &subject, err))
            return false;
        walk->stopped =
            !search->visit(search->context, sql_read(&passing.sql, term.column, row[0]), subject);
    }
    if (checks)
        sql_add_check(scope, walk->parent->table, sql_same_answer(&scope->sql, query, &rows));
    walk->finished = walk->stopped || rows.count < limit;
    if (!walk->finished)
        walk->last =
            value_copy(&walk->arena, sql_read(&passing.sql, NULL, sql_row(&rows, limit - 1)[0]));
    return true;
}

/* The plan's builder knows a list by its address, so the list must last as long as the plan. */
static struct spellings keep(struct spellings values, struct arena *arena)
{
    struct spelling *items = ARENA_NEW(arena, struct spelling, values.count);

    for (size_t i = 0; i < values.count; i++)
        items[i].value = value_copy(arena, values.items[i].value);
    return (struct spellings){items, values.count};
}

bool sql_read_pointers(struct store *store, struct plan *plan, const struct pointer_search *search,
                       struct error *err)
{
    struct sql_scope *scope = plan->captured;
    struct pointer_search kept = *search;
    bool ended = false;
    bool ok = true;

    if (scope->store->access != ACCESS_READ) {
        kept.equal = keep(search->equal, scope->sql.arena);
        kept.folded = keep(search->folded, scope->sql.arena);
    }
    scope->store->database.connection->blames_rows = false;
    FOR_EACH_TARGET (parent, store->targets) {
        struct pointer_walk walk = {scope, &kept, .parent = parent};

        if (ended || !target_follows(search->follower, parent->target)
            || !(search->others || sql_in_play(scope, parent)))
            continue;
        while (ok && !walk.finished)
            ok = stop_check(err) && read_page(&walk, err);
        ended = !ok || walk.stopped || search->others;
        arena_free(&walk.arena);
    }
    if (!ok && !search->others && scope->store->database.connection->blames_rows)
        plan->setback = SETBACK_SUBJECT;
    return ok;
}
