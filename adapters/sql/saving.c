#include "adapters/sql/saving.h"

#include "adapters/sql/cells.h"
#include "base/text.h"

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

static void choose(struct saving *saving, struct saved_table *saved, const struct column *column,
                   const struct column *own)
{
    struct arena *arena = &saving->scope->saved->arena;
    const bool assigned = is_assigned(saving, own);

    saving->columns[saved->column_count] = (struct chosen_column){column, .assigned = assigned};
    saving->assigned_count += assigned;
    *ARENA_PUSH(arena, saved->columns, saved->column_count) = (struct saved_column){
        column ? column->name : "", column ? column->type : "", .finds = finds_rows(saving, own)};
}

/* Such an engine compares any value with an integer, and does so alike for an undo. */
static bool can_look_up(const struct sql_builder *sql, const struct table_target *link)
{
    return table_target_joins_plainly(link)
           || (sql->dialect->loosely_typed && link->target->column_count == 1
               && link->via_column->unique && link->via_column->holds == COLUMN_INTEGER);
}

/* What tells the parent from a stranger's row that is given its key; NULL if nothing need or can.
 */
static const struct column *owner_of_parent(const struct table_targets *targets,
                                            const struct table_target *link)
{
    const struct table *table = link->via_table;
    const struct column *owner = NULL;

    if (schema_key_lasts(table) || schema_has_heirs(targets->schema, table))
        return NULL;
    FOR_EACH_TARGET (parent, targets)
        if (!owner && parent->table == table && target_has_keys(parent->target)
            && !parent->target->path && table_target_deletes(parent))
            owner = parent->column;
    FOR_EACH_TARGET (parent, targets)
        if (owner && table_target_assigns(parent, owner))
            return NULL;
    return owner == link->via_column ? NULL : owner;
}

static void choose_link(struct saving *saving, struct saved_table *saved,
                        const struct table_target *link, const struct column *owner)
{
    struct arena *arena = &saving->scope->saved->arena;

    saving->columns[saved->column_count] = (struct chosen_column){.link = link, .owner = owner};
    *ARENA_PUSH(arena, saved->columns, saved->column_count) = (struct saved_column){
        arena_string(arena, target_id(link->target).text), owner ? owner->name : "", .link = true};
}

/* A row that one target takes may hang by another from a parent that is erased later. An undo must
 * tell that from a parent that it never had. */
static void choose_links(struct saving *saving, struct saved_table *saved)
{
    const struct table_targets *targets = saving->scope->targets;
    size_t changing = 0;

    FOR_EACH_TARGET (target, targets)
        changing += target->table == saving->table && table_target_changes(target);
    FOR_EACH_TARGET (target, targets) {
        if (changing < 2 || target->table != saving->table || !target->via_table
            || !table_target_changes(target))
            continue;
        const struct column *owner = owner_of_parent(targets, target);
        choose_link(saving, saved, target, NULL);
        if (owner && can_look_up(&saving->scope->sql, target))
            choose_link(saving, saved, target, owner);
    }
}

/* The rest of a row that is only updated is often a living person's, and may change at any time. */
static void choose_columns(struct saving *saving)
{
    struct sql_scope *scope = saving->scope;
    const struct table *holder = saving->holder;
    const bool whole = !schema_key_lasts(holder);
    struct saved_table *saved =
        saved_table_add(&scope->saved->tables, holder->schema, holder->name, &scope->saved->arena);

    saving->saved = saved;
    saving->columns = ARENA_NEW(scope->sql.arena, struct chosen_column,
                                IMAGE_SIZE(holder) + 2 * scope->targets->count);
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
    choose_links(saving, saved);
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

/* A mark that is a saved column need not be read twice, unless a cast would trim it. */
void saving_choose(struct saving *saving)
{
    choose_marks(saving);
    choose_columns(saving);
    saving->mark_cells = saving->mark_count;
    for (size_t i = 0; saving->mark_count == 1 && i < saving->checked_count; i++) {
        const struct column *column = saving->columns[i].column;

        if (column != saving->marks[0].column || column->holds == COLUMN_OTHER
            || text_equal(column->compared_as, "bpchar"))
            continue;
        saving->mark_cells = 0;
        saving->mark_at = saving->has_place + i;
    }
}

/* Any key that a target covers, but of other values only the batch's. */
static void add_marks(struct saving *saving, struct sql_cells *cells)
{
    struct sql_builder *sql = &saving->scope->sql;

    for (size_t i = 0; i < saving->mark_cells; i++) {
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

static const char *link_value(struct sql_builder *sql, const struct chosen_column *chosen)
{
    const struct table_target *link = chosen->link;
    const bool looks = can_look_up(sql, link);
    struct sql_test linked = sql_where(sql, link->target->where);

    if (chosen->owner)
        return sql_parent_value(sql, link, chosen->owner);
    if (looks)
        linked = sql_and(sql, linked, sql_has_parent(sql, link, SQL_ALL_ROWS));
    return sql_format(sql, "CASE WHEN %s THEN %d END", sql_text(linked),
                      looks ? LINK_FOUND : LINK_UNCHECKED);
}

static void add_values(struct saving *saving, struct sql_cells *cells, size_t first, size_t end)
{
    struct sql_builder *sql = &saving->scope->sql;

    for (const struct chosen_column *chosen = saving->columns + first;
         chosen < saving->columns + end; chosen++)
        if (chosen->link)
            sql_add_computed_cell(sql, cells, link_value(sql, chosen));
        else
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

static struct sql_check write_query(struct saving *saving, bool only_checked)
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
    return (struct sql_check){query, saving->table, .outputs = outputs.text};
}

struct sql_statement saving_query(struct saving *saving)
{
    return write_query(saving, false).statement;
}

/* SQLite would keep all that a statement returns in memory, and not always in its stored type. */
struct sql_check saving_check(struct saving *saving)
{
    struct sql_check check = write_query(saving, true);

    if (!saving->deletes || saving->scope->sql.dialect->loosely_typed
        || saving->holder != saving->table
        || schema_has_heirs(saving->scope->targets->schema, saving->table))
        check.outputs = NULL;
    return check;
}
