/* The copy for undo: a further question of the plan, for the rows of each table that it deletes and
 * for those that it updates. A row of the answer is
 *
 *     checked at the commit    a mark for each target; any place; the values that must not change
 *     not checked              other values that tell the row; what an update will assign
 */
#include "adapters/sql/rows.h"

#include "adapters/sql/answer.h"
#include "adapters/sql/cells.h"

enum {
    ROW_COST = 48,
    /* An engine that takes a batch whole is sent all that it gave, in hex, to compare with. */
    SENT_ROW_COST = 256,
    SENT_BYTE_COST = 4,
    MOST_SENT_ROW_BYTES = 900000, /* twice that must fit one parameter */
};

/* A column of the saved table; NULL stands for the rowid. */
struct chosen_column {
    const struct column *column;
    bool assigned;
};

struct saving {
    struct sql_scope *scope;
    size_t most_cost;
    struct set places; /* of rows that were deleted, where two targets' tables can share them */

    /* The query in hand. */
    bool deletes;
    const struct table *table;  /* of the targets */
    const struct table *holder; /* the same, or one that inherits from it */
    const struct saved_table *saved;
    struct chosen_column *columns;
    size_t checked_count; /* of those */
    size_t assigned_count;
    struct sql_term *marks;
    const struct table_target **marked;
    const char **ids; /* of those targets, once needed */
    size_t mark_count;
    bool has_place;
    struct value *cells;
    struct value *after;
    struct values lines; /* the checked part of each row, if the engine is to compare them */
    struct error failure;
};

static void saving_free(struct saving *saving)
{
    set_free(&saving->places);
}

static bool is_assigned(const struct saving *saving, const struct column *own)
{
    FOR_EACH_TARGET (target, saving->scope->targets)
        if (!saving->deletes && own && sql_in_play(saving->scope, target)
            && table_target_assigns(target, own))
            return true;
    return false;
}

static bool finds_rows(const struct saving *saving, const struct column *own)
{
    FOR_EACH_TARGET (target, saving->scope->targets)
        if (own && target->table == saving->table && table_target_reads(target, own))
            return true;
    return false;
}

static bool links_tables(const struct saving *saving, const struct column *own)
{
    FOR_EACH_TARGET (target, saving->scope->targets)
        for (size_t i = 0; own && target->via_table && i < target->target->column_count; i++)
            if (target->via_columns[i] == own || target->columns[i] == own)
                return true;
    return false;
}

/* Whether its key alone will tell, days later, which row was updated. */
static bool has_lasting_key(const struct table *table)
{
    bool any = false;

    for (size_t i = 0; i < table->column_count; i++) {
        if (!schema_is_key(table, &table->columns[i]))
            continue;
        if (!table->columns[i].not_null || table->columns[i].generated)
            return false;
        any = true;
    }
    return any && !schema_reuses_key(table);
}

static void choose(struct saving *saving, struct saved_table *saved, const struct column *column,
                   const struct column *own)
{
    struct arena *arena = &saving->scope->saved->arena;
    const bool assigned = is_assigned(saving, own);

    saving->columns[saved->column_count] = (struct chosen_column){column, assigned};
    saving->assigned_count += assigned;
    *ARENA_PUSH(arena, saved->columns, saved->column_count) = (struct saved_column){
        column ? column->name : "", column ? column->type : "", finds_rows(saving, own)};
}

/* The rest of a row that is only updated is often a living person's, and may change at any time. */
static void choose_columns(struct saving *saving)
{
    struct sql_scope *scope = saving->scope;
    const struct table *holder = saving->holder;
    const bool whole = !has_lasting_key(holder);
    struct saved_table *saved =
        saved_table_add(&scope->saved->tables, holder->schema, holder->name, &scope->saved->arena);

    saving->saved = saved;
    saving->columns = ARENA_NEW(scope->sql.arena, struct chosen_column, IMAGE_SIZE(holder));
    saving->assigned_count = 0;
    if (schema_hides_rowid(holder))
        choose(saving, saved, NULL, NULL);
    for (int checking = 1; checking >= 0; checking--) {
        for (const struct column *column = holder->columns;
             column < holder->columns + holder->column_count; column++) {
            const struct column *own =
                schema_column(scope->targets->schema, saving->table, column->name);
            const bool checked =
                saving->deletes || schema_is_key(holder, column) || is_assigned(saving, own);

            if (!column->generated && checked == checking
                && (checked || whole || links_tables(saving, own)))
                choose(saving, saved, column, own);
        }
        if (checking)
            saving->checked_count = saved->column_count;
    }
}

static void choose_marks(struct saving *saving)
{
    struct sql_scope *scope = saving->scope;
    struct arena *arena = scope->sql.arena;

    saving->marks = ARENA_NEW(arena, struct sql_term, scope->targets->count);
    saving->marked = ARENA_NEW(arena, const struct table_target *, scope->targets->count);
    saving->ids = ARENA_NEW(arena, const char *, scope->targets->count);
    saving->mark_count = 0;
    saving->has_place = false;
    FOR_EACH_TARGET (target, scope->targets) {
        saving->has_place |=
            target->table != saving->table && schema_related(target->table, saving->table);
        if (target->table != saving->table
            || !(target_has_keys(target->target) || sql_in_play(scope, target)))
            continue;
        saving->marks[saving->mark_count] = sql_term_of(&scope->sql, target);
        saving->marked[saving->mark_count++] = target;
    }
}

/* Any key that a target covers, but of other values only the batch's. */
static void add_marks(struct saving *saving, struct sql_cells *cells)
{
    struct sql_builder *sql = &saving->scope->sql;

    for (size_t i = 0; i < saving->mark_count; i++) {
        const struct table_target *target = saving->marked[i];
        struct sql_test counts = SQL_ALL_ROWS;
        const char *mark = saving->marks[i].text;

        if (saving->mark_count > 1)
            counts = target_has_keys(target->target) ? sql_where(sql, target->target->where)
                                                     : sql_matched(saving->scope, target);
        if (counts.text != sql_always)
            mark = sql_format(sql, "CASE WHEN %s THEN %s END", sql_text(counts), mark);
        sql_add_computed_cell(sql, cells, sql->dialect->exact(sql, mark));
    }
    if (saving->has_place)
        sql_add_cell(sql, cells,
                     sql_row_place(&saving->scope->store->database, sql, saving->table));
}

static void add_values(struct saving *saving, struct sql_cells *cells, size_t first, size_t end)
{
    struct sql_builder *sql = &saving->scope->sql;

    for (const struct chosen_column *chosen = saving->columns + first;
         chosen < saving->columns + end; chosen++)
        sql_add_cell(sql, cells,
                     chosen->column
                         ? sql_column(sql, saving->table, chosen->column)
                         : sql_row_place(&saving->scope->store->database, sql, saving->table));
}

static void add_new_values(struct saving *saving, struct sql_cells *cells)
{
    struct sql_scope *scope = saving->scope;

    for (size_t i = 0; i < saving->checked_count; i++) {
        if (!saving->columns[i].assigned)
            continue;
        const struct column *own =
            schema_column(scope->targets->schema, saving->table, saving->columns[i].column->name);
        sql_add_computed_cell(
            &scope->sql, cells,
            scope->sql.dialect->typed(&scope->sql,
                                      sql_new_value(scope, saving->table, own, sql_planned), own));
    }
}

static struct sql_statement write_query(struct saving *saving, bool only_checked)
{
    struct sql_scope *scope = saving->scope;
    struct sql_builder *sql = &scope->sql;
    struct sql_test rows = sql_rows_in(scope, saving->table, table_target_deletes, sql_planned);
    struct sql_outputs outputs = {0};
    struct sql_cells checked = {0};
    struct sql_cells others = {0};
    const char *limit = "";

    if (!saving->deletes)
        rows = sql_and(sql, sql_rows_in(scope, saving->table, table_target_updates, sql_planned),
                       sql_not(sql, rows));
    add_marks(saving, &checked);
    add_values(saving, &checked, 0, saving->checked_count);
    sql_output_cells(sql, &outputs, checked);
    const size_t digested = sql->dialect->sends_batch_whole ? 0 : outputs.count;
    if (!only_checked) {
        add_values(saving, &others, saving->checked_count, saving->saved->column_count);
        add_new_values(saving, &others);
        sql_output_cells(sql, &outputs, others);
    }
    if (!only_checked && sql->dialect->sends_batch_whole)
        limit = sql_format(sql, " LIMIT %zu", saving->most_cost / SENT_ROW_COST + 1);
    struct sql_statement query = sql_finish(
        sql, sql_format(sql, "SELECT %s FROM %s%s WHERE %s%s", outputs.text,
                        sql_table_alone(&scope->store->database, sql, saving->holder),
                        saving->holder == saving->table
                            ? ""
                            : sql_format(sql, " AS %s", sql_name(sql, saving->table->name)),
                        sql_text(rows), limit));
    query.sink.digested = digested;
    return query;
}

/* A subject that a mark names. */
struct named_subject {
    size_t mark;
    struct subject subject;
};

struct named_subjects {
    struct named_subject *items;
    size_t count;
};

static bool read_mark(struct saving *saving, struct sql_builder *scratch, size_t mark,
                      struct named_subjects *named)
{
    const struct table_target *target = saving->marked[mark];
    const struct value cell = saving->cells[mark];
    const struct value value =
        scratch->dialect->encode ? cell : sql_read(scratch, saving->marks[mark].column, cell);
    struct subject subject = {.kind = target->target->kind};
    size_t place = 0;

    if (value.type == VALUE_NULL)
        return true;
    if (!target_has_keys(target->target)) {
        if (!sql_owner(saving->scope, target, value, &place, &saving->failure))
            return false;
        *ARENA_PUSH(scratch->arena, named->items, named->count) =
            (struct named_subject){mark, saving->scope->batch->subjects[place]};
        return true;
    }
    const struct values keys = sql_term_keys(target->target, value, scratch->arena);
    for (size_t i = 0; i < keys.count; i++)
        if (key_parse(subject.kind->key_type, keys.items[i], &subject.key, NULL) == KEY_VALID)
            *ARENA_PUSH(scratch->arena, named->items, named->count) =
                (struct named_subject){mark, subject};
    return true;
}

static void add_claims(struct saving *saving, struct named_subjects named, struct saved_row *row)
{
    struct saved_rows *saved = saving->scope->saved;
    struct key_text key;

    for (const struct named_subject *one = named.items; one < named.items + named.count; one++) {
        const struct table_target *target = saving->marked[one->mark];

        if (!saving->ids[one->mark])
            saving->ids[one->mark] = arena_string(&saved->arena, target_id(target->target).text);
        key_to_text(&one->subject.key, &key);
        const struct row_claim claim = {one->subject.kind->name,
                                        arena_string(&saved->arena, key.text),
                                        saving->ids[one->mark], table_target_deletes(target)};
        if (!row->claims)
            row->claims = ARENA_NEW(&saved->arena, struct row_claims, 1);
        *ARENA_PUSH(&saved->arena, row->claims->items, row->claims->count) = claim;
        saved->cost += ROW_COST + sizeof claim + one->subject.key.size;
    }
}

static bool find_owner(struct saving *saving, struct sql_builder *scratch, struct saved_row *row)
{
    sql_sort_of_target *const acts = saving->deletes ? table_target_deletes : table_target_updates;
    const struct batch *batch = saving->scope->batch;
    struct named_subjects named = {0};
    const struct subject *owner = NULL;
    bool shared = false;

    for (size_t mark = 0; mark < saving->mark_count; mark++)
        if (!read_mark(saving, scratch, mark, &named))
            return false;
    for (size_t i = 0; !owner && i < named.count; i++)
        if (acts(saving->marked[named.items[i].mark])
            && subject_index_find(&batch->places, &named.items[i].subject, &row->owner))
            owner = &named.items[i].subject;
    if (!owner)
        return error_set(&saving->failure, ERROR_TRANSIENT, "a row changed as it was read");
    for (size_t i = 0; i < named.count; i++)
        shared |= named.items[i].subject.kind != owner->kind
                  || !key_equal(&named.items[i].subject.key, &owner->key);
    if (shared)
        add_claims(saving, named, row);
    return true;
}

static bool was_deleted_under_another_name(struct saving *saving)
{
    if (!saving->has_place)
        return false;
    const struct value place = saving->cells[saving->mark_count];
    return saving->deletes ? !value_set_add(&saving->places, place)
                           : value_set_has(&saving->places, place);
}

static bool keep_row(struct saving *saving, const struct value *before, struct saved_row *row)
{
    struct saved_rows *saved = saving->scope->saved;
    const bool sent = saving->scope->sql.dialect->sends_batch_whole;
    const size_t count = saving->saved->column_count;
    const struct value *new_value = before + count;
    size_t sizes[2] = {0};

    row->before = saved_pack(before, count, &sizes[0], &saved->arena);
    for (size_t i = 0; !saving->deletes && i < count; i++)
        saving->after[i] = saving->columns[i].assigned ? *new_value++ : before[i];
    if (!saving->deletes)
        row->after = saved_pack(saving->after, count, &sizes[1], &saved->arena);
    const size_t size = sizes[0] + sizes[1];
    if (sent && size > MOST_SENT_ROW_BYTES)
        return error_set(&saving->failure, ERROR_TOO_LARGE,
                         "a row of more than %d bytes could not be put back", MOST_SENT_ROW_BYTES);
    saved_rows_add(saved, *row);
    saved->cost += sent ? SENT_ROW_COST + SENT_BYTE_COST * size : ROW_COST + size;
    saved->outgrown = saved->cost > saving->most_cost;
    return !saved->outgrown || error_set(&saving->failure, ERROR_TOO_LARGE, "they are too large");
}

static bool take_row(void *context, const struct value *answer)
{
    struct saving *saving = context;
    struct sql_builder *sql = &saving->scope->sql;
    SCOPED(arena) arena = {0};
    struct sql_builder scratch = {.dialect = sql->dialect, .arena = &arena};
    const size_t values_at = saving->mark_count + saving->has_place;
    const size_t checked = values_at + saving->checked_count;
    const size_t all = values_at + saving->saved->column_count + saving->assigned_count;
    struct saved_row row = {.table = saving->saved};

    if (sql->dialect->sends_batch_whole)
        *ARENA_PUSH(sql->arena, saving->lines.items, saving->lines.count) =
            value_copy(sql->arena, *answer);
    answer = sql_read_cells(&scratch, answer, checked, saving->cells);
    sql_read_cells(&scratch, answer, all - checked, saving->cells + checked);
    return was_deleted_under_another_name(saving)
           || (find_owner(saving, &scratch, &row)
               && keep_row(saving, saving->cells + values_at, &row));
}

static bool save_holder(struct saving *saving, struct error *err)
{
    struct sql_scope *scope = saving->scope;
    struct arena *arena = scope->sql.arena;
    struct sql_rows rows;

    choose_columns(saving);
    saving->cells =
        ARENA_NEW(arena, struct value, saving->mark_count + 1 + 2 * saving->saved->column_count);
    saving->after = ARENA_NEW(arena, struct value, saving->saved->column_count);
    saving->lines = (struct values){0};
    struct sql_statement query = write_query(saving, false);
    query.sink.take = take_row;
    query.sink.context = saving;
    if (!sql_query_table(scope, saving->table, &query, arena, &rows, err)) {
        if (saving->failure.message[0])
            *err = saving->failure;
        return error_context(err, "\"%s\"", schema_label(saving->holder, arena));
    }
    if (scope->sql.dialect->sends_batch_whole)
        rows = (struct sql_rows){saving->lines.count, 1, .cells = saving->lines.items};
    sql_add_check(scope, saving->table,
                  sql_same_answer(&scope->sql, write_query(saving, true), &rows));
    return true;
}

/* A row of a table that inherits has its own columns, and must go back there. */
static bool save_family(struct saving *saving, const struct table *holder, struct error *err)
{
    const struct schema *schema = saving->scope->targets->schema;

    saving->holder = holder;
    if (!save_holder(saving, err))
        return false;
    for (const struct table *heir = schema->tables; heir < schema->tables + schema->table_count;
         heir++)
        if (heir->ancestor == holder && !heir->derived && !save_family(saving, heir, err))
            return false;
    return true;
}

static bool save_tables(struct saving *saving, bool deletes, struct error *err)
{
    struct sql_scope *scope = saving->scope;

    saving->deletes = deletes;
    FOR_EACH_TARGET (first, scope->targets) {
        bool any = false;

        if (!sql_leads_table(scope, first))
            continue;
        FOR_EACH_TARGET (target, scope->targets)
            any |= target->table == first->table && sql_in_play(scope, target)
                   && sql_capture_of(scope, target)->rows
                   && (deletes ? table_target_deletes(target) : table_target_updates(target));
        if (!any)
            continue;
        saving->table = first->table;
        choose_marks(saving);
        if (!save_family(saving, first->table, err))
            return false;
    }
    return true;
}

bool sql_save(struct store *base, struct plan *plan, size_t most_cost, struct saved_rows *saved,
              struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    SCOPED(saving) saving = {.scope = plan->captured, .most_cost = most_cost};

    saving.scope->saved = saved;
    store->database.connection->blames_rows = store->database.connection->too_long = false;
    return (save_tables(&saving, true, err) && save_tables(&saving, false, err))
           || sql_plan_failed(store, plan, err);
}
