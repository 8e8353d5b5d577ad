/* A piece of one subject's rows that can go before the rest.
 *
 * From the parents down, each table with too many of them is cut to a window of named rows, and
 * only the children of those are followed. One cut table then goes, with all that hangs on its
 * window. The other tables wait; those above it still lead to its rows, and are checked as usual.
 * A piece is planned and guarded like any batch, so a poor cut is held and never does harm. */
#include "adapters/sql/rows.h"

#include "adapters/sql/order.h"

struct piece_table {
    const struct table *table;
    size_t group;
    bool refers_to_itself;
    size_t depth; /* below the tables that follow no other */
    bool cut;
    bool partial; /* some of its rows lie outside the piece, here or under another window */
    bool goes;
};

struct cutting {
    struct sql_scope *scope;
    struct piece_table *tables; /* children first */
    size_t count;
    struct piece_table **of_target;
    struct piece_table **parent_of; /* by target, if it follows another table that has targets */
    size_t most_rows;
};

#define FOR_EACH_TABLE(item, cutting)                     \
    for (struct piece_table * (item) = (cutting)->tables; \
         (item) < (cutting)->tables + (cutting)->count; (item)++)
#define FOR_EACH_TARGET_IN(item, cutting, node)       \
    FOR_EACH_TARGET (item, (cutting)->scope->targets) \
        if ((item)->table == (node)->table)

static struct piece_table *parent_of(const struct cutting *cutting,
                                     const struct table_target *child)
{
    return cutting->parent_of[child->target->index];
}

static struct piece_table *table_of(const struct cutting *cutting,
                                    const struct table_target *target)
{
    return cutting->of_target[target->target->index];
}

static void list_tables(struct cutting *cutting)
{
    const struct table_targets *targets = cutting->scope->targets;
    struct arena *arena = cutting->scope->sql.arena;
    struct sql_step *steps = NULL;

    cutting->count = sql_order(targets, arena, &steps);
    cutting->tables = ARENA_NEW(arena, struct piece_table, cutting->count);
    cutting->of_target = ARENA_NEW(arena, struct piece_table *, targets->count);
    cutting->parent_of = ARENA_NEW(arena, struct piece_table *, targets->count);
    for (size_t i = 0; i < cutting->count; i++) {
        cutting->tables[i] = (struct piece_table){steps[i].table, steps[i].group,
                                                  steps[i].refers_to_itself, .depth = 0};
        FOR_EACH_TARGET (target, targets) {
            if (target->table == steps[i].table)
                cutting->of_target[target->target->index] = &cutting->tables[i];
            else if (target->via_table == steps[i].table)
                cutting->parent_of[target->target->index] = &cutting->tables[i];
        }
    }
}

/* Tables that follow each other in a cycle, and those below, end up deeper than all can be. */
static void measure_depths(struct cutting *cutting)
{
    for (bool grew = true; grew;) {
        grew = false;
        FOR_EACH_TARGET (child, cutting->scope->targets) {
            const struct piece_table *parent = parent_of(cutting, child);
            const size_t depth = parent ? MIN(parent->depth + 1, cutting->count) : 0;

            grew |= depth > table_of(cutting, child)->depth;
            table_of(cutting, child)->depth = MAX(table_of(cutting, child)->depth, depth);
        }
    }
}

static void set_window(struct cutting *cutting, struct piece_table *node, bool cut,
                       struct sql_pins window)
{
    node->cut = cut;
    FOR_EACH_TARGET_IN (target, cutting, node) {
        sql_capture_of(cutting->scope, target)->cut = cut;
        sql_capture_of(cutting->scope, target)->window = window;
    }
}

static bool is_partial(const struct cutting *cutting, const struct table_target *target)
{
    const struct piece_table *parent =
        target->via_table == target->table ? table_of(cutting, target) : parent_of(cutting, target);

    return parent && parent->partial;
}

/* A row that is updated now might, under another window, have been deleted instead. A row that two
 * targets update must get both changes at once, so then nothing of the table can go. */
static void postpone_updates(struct cutting *cutting, struct piece_table *node)
{
    FOR_EACH_TARGET_IN (target, cutting, node)
        node->partial |= is_partial(cutting, target);
    FOR_EACH_TARGET_IN (unknown, cutting, node) {
        if (!is_partial(cutting, unknown) || !table_target_changes(unknown))
            continue;
        FOR_EACH_TARGET_IN (other, cutting, node) {
            if (other == unknown || !table_target_updates(other))
                continue;
            sql_capture_of(cutting->scope, other)->waits = true;
            sql_capture_of(cutting->scope, unknown)->waits |= table_target_updates(unknown);
        }
    }
}

/* The account's row goes last, so the rows that it refers to must stay as long. */
static struct sql_test without_the_accounts(struct cutting *cutting, const struct table *table)
{
    struct sql_scope *scope = cutting->scope;
    struct sql_builder *sql = &scope->sql;
    struct sql_test rows = SQL_ALL_ROWS;

    FOR_EACH_TARGET (account, scope->targets) {
        if (!target_has_keys(account->target) || !account->column->unique
            || account->table == table)
            continue;
        for (size_t i = 0; i < account->table->foreign_key_count; i++) {
            const struct foreign_key *key = &account->table->foreign_keys[i];

            if (key->parent != table || key->column_count > 1)
                continue;
            const char *refers = sql_join(sql, sql_name(sql, account->table->name), ".",
                                          sql_name(sql, key->columns[0]));
            const struct sql_test own =
                sql_term_in(sql, account, sql_capture_of(scope, account)->values);
            rows = sql_and(
                sql, rows,
                sql_not(sql, sql_test(sql, "%s.%s IN (SELECT %s %s)", sql_name(sql, table->name),
                                      sql_name(sql, key->parent_columns[0]), refers,
                                      sql_from(scope, account->table, own))));
        }
    }
    return rows;
}

/* In a tree, a row outside the window may hang below it, or below the next. That makes no
 * difference only if every target there deletes. */
static bool can_be_cut(const struct cutting *cutting, const struct piece_table *node)
{
    bool any = false;
    bool updates = false;
    bool tree = false;

    FOR_EACH_TARGET_IN (target, cutting, node) {
        any |= table_target_changes(target) && sql_in_play(cutting->scope, target);
        updates |= !table_target_deletes(target);
        tree |= target->via_table == node->table;
    }
    return any && !(tree && updates) && sql_row_name(cutting->scope, node->table).lead;
}

/* Rows mostly refer to older ones, so of a table that refers to itself the newest go first. */
static bool cut_table(struct cutting *cutting, struct piece_table *node, struct error *err)
{
    struct sql_scope *scope = cutting->scope;
    struct sql_builder *sql = &scope->sql;
    const struct sql_row_name name = sql_row_name(scope, node->table);
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    set_window(cutting, node, false, (struct sql_pins){0});
    postpone_updates(cutting, node);
    if (!can_be_cut(cutting, node))
        return true;
    const char *lead = sql_column(sql, node->table, name.lead);
    sql_output_stored(sql, &outputs, lead);
    if (name.tuple)
        sql_output_stored(sql, &outputs, name.tuple);
    const struct sql_test changed =
        sql_and(sql, sql_rows_in(scope, node->table, table_target_changes, sql_matched),
                without_the_accounts(cutting, node->table));
    const char *order = node->refers_to_itself ? sql_format(sql, " ORDER BY %s DESC", lead) : "";
    if (!sql_query(sql, scope->store->database.connection,
                   sql_format(sql, "SELECT %s %s%s LIMIT %zu", outputs.text,
                              sql_from(scope, node->table, changed), order, cutting->most_rows + 1),
                   &rows, err))
        return error_context(err, "could not read \"%s\"", node->table->name);
    if (rows.count <= cutting->most_rows)
        return true;
    const struct sql_pins window = {
        ARENA_NEW(sql->arena, struct spelling, rows.count),
        name.tuple ? ARENA_NEW(sql->arena, struct spelling, rows.count) : NULL, cutting->most_rows};
    for (size_t i = 0; i < window.count; i++) {
        window.leads[i].value = sql_read(sql, name.lead, sql_row(&rows, i)[0]);
        if (name.tuple)
            window.tuples[i].value = sql_read(sql, NULL, sql_row(&rows, i)[1]);
    }
    set_window(cutting, node, true, window);
    node->partial = true;
    return true;
}

static bool is_followed(const struct cutting *cutting, const struct piece_table *node)
{
    FOR_EACH_TARGET (child, cutting->scope->targets)
        if (child->via_table == node->table)
            return true;
    return false;
}

/* An empty window keeps the search for ids out of a table until its turn. */
static bool cut_tables(struct cutting *cutting, struct plan *plan, struct error *err)
{
    FOR_EACH_TABLE (node, cutting)
        set_window(cutting, node, true, (struct sql_pins){0});
    if (!sql_follow_parents(cutting->scope, plan, err))
        return false;
    for (size_t depth = 0; depth <= cutting->count; depth++) {
        bool any_followed = false;

        FOR_EACH_TABLE (node, cutting) {
            if (node->depth != depth)
                continue;
            if (depth == cutting->count)
                set_window(cutting, node, false, (struct sql_pins){0});
            else if (!cut_table(cutting, node, err))
                return false;
            any_followed |= is_followed(cutting, node);
        }
        if (any_followed && !sql_follow_parents(cutting->scope, plan, err))
            return false;
    }
    /* In a cycle, any table may lie below a window. */
    bool any_cut = false;
    FOR_EACH_TABLE (node, cutting)
        any_cut |= node->cut;
    FOR_EACH_TABLE (node, cutting)
        node->partial |= any_cut && node->depth == cutting->count;
    FOR_EACH_TABLE (node, cutting)
        if (node->depth == cutting->count)
            postpone_updates(cutting, node);
    return true;
}

static bool has_accounts(const struct cutting *cutting, const struct piece_table *node)
{
    FOR_EACH_TARGET_IN (target, cutting, node)
        if (table_target_has_accounts(target) || target_account_column(target->target))
            return true;
    return false;
}

static bool must_go_before(const struct cutting *cutting, const struct piece_table *child,
                           const struct piece_table *parent)
{
    FOR_EACH_TARGET_IN (target, cutting, child)
        if (parent_of(cutting, target) == parent)
            return true;
    for (size_t i = 0; child->group != parent->group && i < child->table->foreign_key_count; i++) {
        const struct table *referred = child->table->foreign_keys[i].parent;

        if (referred && schema_related(referred, parent->table))
            return !has_accounts(cutting, child);
    }
    return false;
}

/* Gives a cut table that would have to go first, or NULL. */
static struct piece_table *take_along(struct cutting *cutting, struct piece_table *parent)
{
    parent->goes = true;
    FOR_EACH_TABLE (child, cutting) {
        if (child->goes || !must_go_before(cutting, child, parent))
            continue;
        struct piece_table *first = child->cut ? child : take_along(cutting, child);
        if (first)
            return first;
    }
    return NULL;
}

static bool is_leaf(const struct cutting *cutting, const struct piece_table *node)
{
    return !is_followed(cutting, node) && !has_accounts(cutting, node)
           && !schema_is_referred_to(cutting->scope->targets->schema, node->table);
}

/* Leaves go first, and then with every piece, so that a trigger's copies there go at once. */
static bool choose_tables(struct cutting *cutting)
{
    struct piece_table *focus = NULL;

    FOR_EACH_TABLE (node, cutting)
        if (node->cut && (!focus || (is_leaf(cutting, node) && !is_leaf(cutting, focus))))
            focus = node;
    for (size_t tries = 0; focus && tries < cutting->count; tries++) {
        FOR_EACH_TABLE (node, cutting)
            node->goes =
                cutting->scope->store->has_triggers && !node->cut && is_leaf(cutting, node);
        focus = take_along(cutting, focus);
    }
    return !focus;
}

static bool strands_children(const struct cutting *cutting)
{
    FOR_EACH_TARGET (child, cutting->scope->targets) {
        const bool parent_goes = child->via_table == child->table
                                     ? table_of(cutting, child)->goes
                                     : parent_of(cutting, child) && parent_of(cutting, child)->goes;

        if (parent_goes && sql_capture_of(cutting->scope, child)->waits)
            return true;
    }
    return false;
}

/* The ids of parents that stay need not be kept. */
static void settle_piece(const struct cutting *cutting, struct plan *plan)
{
    struct sql_scope *scope = cutting->scope;
    struct spellings *ids = ARENA_NEW(scope->sql.arena, struct spellings, scope->targets->count);

    FOR_EACH_TARGET (target, scope->targets) {
        const struct piece_table *parent = parent_of(cutting, target);

        sql_capture_of(scope, target)->waits |= !table_of(cutting, target)->goes;
        if (!parent || parent->goes)
            ids[target->target->index] = plan->parent_ids[target->target->index];
        if (target->via_table == target->table && !table_of(cutting, target)->goes)
            ids[target->target->index] = (struct spellings){0};
    }
    plan->parent_ids = ids;
}

/* Where no cut will do, a wider one may. At the latest the whole subject does. */
bool sql_cut_piece(struct sql_scope *scope, struct plan *plan, struct error *err)
{
    struct cutting cutting = {.scope = scope, .most_rows = scope->batch->most_rows};

    list_tables(&cutting);
    measure_depths(&cutting);
    for (;; cutting.most_rows *= PIECE_GROWTH) {
        FOR_EACH_TARGET (target, scope->targets)
            sql_capture_of(scope, target)->waits = table_of(&cutting, target)->partial = false;
        if (!cut_tables(&cutting, plan, err))
            return false;
        plan->is_piece = false;
        FOR_EACH_TABLE (node, &cutting)
            plan->is_piece |= node->cut;
        if (!plan->is_piece)
            return true;
        if (choose_tables(&cutting) && !strands_children(&cutting))
            break;
    }
    settle_piece(&cutting, plan);
    return sql_count_waiting(scope, err);
}
