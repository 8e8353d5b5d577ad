/* The parents' ids that `via` targets match: a delete would destroy the way to them. */
#include "adapters/sql/rows.h"

#include "base/stop.h"

#include <inttypes.h>

/* A target's values while they grow. */
struct parent_values {
    struct spelling *items;
    size_t count;
    size_t followed; /* how many have been looked up as parents */
    struct set seen;
    struct spelling_list repeats; /* only if `entangled` is wanted */
};

struct parent_search {
    struct sql_scope scope;
    struct arena *arena; /* the plan's */
    struct parent_values *growths;
    struct bits *entangled; /* may be NULL */
};

static void add_once(struct parent_search *search, struct parent_values *growth, struct value value,
                     size_t subject)
{
    if (value_set_add(&growth->seen, value))
        *ARENA_PUSH(search->arena, growth->items, growth->count) =
            (struct spelling){value_copy(search->arena, value), subject};
    else if (search->entangled)
        *ARENA_PUSH(search->arena, growth->repeats.items, growth->repeats.count) =
            (struct spelling){value_copy(search->arena, value), subject};
}

/* Where types are loose, a child may hold '7' for its parent's 7, or the reverse. */
static void add_id(struct parent_search *search, struct parent_values *growth, struct value id,
                   size_t subject)
{
    enum key_form form = FORM_UNUSUAL;
    struct key key;

    if (!search->scope.sql.dialect->loosely_typed
        || key_parse(KEY_INTEGER, id, &key, &form) == KEY_MALFORMED || id.type == VALUE_BLOB
        || (id.type == VALUE_TEXT && (!id.size || form != FORM_TEXT))) {
        add_once(search, growth, id, subject);
        return;
    }
    add_once(search, growth, value_integer(key.integer), subject);
    add_once(search, growth, value_text(sql_format(&search->scope.sql, "%" PRId64, key.integer)),
             subject);
}

static bool follows_alike(const struct table_target *a, const struct table_target *b)
{
    bool alike = a->target->column_count == b->target->column_count;

    for (size_t i = 0; alike && i < a->target->column_count; i++)
        alike = a->via_columns[i] == b->via_columns[i];
    return alike;
}

static bool needs_ids(const struct sql_scope *scope, const struct table_target *child,
                      const struct table_target *parent)
{
    return target_follows(child->target, parent->target) && !sql_capture_of(scope, child)->joined;
}

/* Gives the ids of the parent's rows to `first`, and to all the children that follow the same. */
static bool follow(struct parent_search *search, const struct table_target *parent,
                   const struct table_target *first, struct error *err)
{
    struct sql_scope *scope = &search->scope;
    struct sql_builder *sql = &scope->sql;
    const struct sql_term id = sql_parent_term(sql, first);
    const struct sql_term owner = sql_matched_term(scope, parent);
    const struct sql_test followed =
        sql_and(sql, sql_followed(scope, parent), sql_test(sql, "%s IS NOT NULL", id.text));
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    sql_output_stored(sql, &outputs, id.text);
    sql_output_stored(sql, &outputs, owner.text);
    if (!sql_ask(scope, parent,
                 sql_format(sql, "SELECT %s %s%s", outputs.text,
                            sql_from(scope, parent->table, followed), sql_row_limit(scope)),
                 &rows, err))
        return false;
    FOR_EACH_TARGET (child, scope->targets) {
        if (!follows_alike(child, first) || !needs_ids(scope, child, parent))
            continue;
        if (!sql_within_limit(scope, search->growths[child->target->index].count + rows.count, err))
            return false;
        for (size_t i = 0; i < rows.count; i++) {
            size_t subject = 0;

            if (!sql_owner(scope, parent, sql_read(sql, owner.column, sql_row(&rows, i)[1]),
                           &subject, err))
                return false;
            add_id(search, &search->growths[child->target->index],
                   sql_read(sql, id.column, sql_row(&rows, i)[0]), subject);
        }
    }
    return true;
}

static bool is_first_to_follow(const struct sql_scope *scope, const struct table_target *child,
                               const struct table_target *parent)
{
    if (!needs_ids(scope, child, parent))
        return false;
    for (const struct table_target *earlier = scope->targets->items; earlier < child; earlier++)
        if (follows_alike(earlier, child) && needs_ids(scope, earlier, parent))
            return false;
    return true;
}

static bool follow_columns(struct parent_search *search, const struct table_target *parent,
                           struct error *err)
{
    SCOPED(arena) scratch = {0};
    bool ok = true;

    search->scope = sql_scope_in(&search->scope, &scratch);
    FOR_EACH_TARGET (child, search->scope.targets)
        if (ok && is_first_to_follow(&search->scope, child, parent))
            ok = stop_check(err) && follow(search, parent, child, err);
    search->scope.sql.arena = NULL;
    return ok;
}

/* Each round looks up only the ids that the last one found, until none is new. */
static bool follow_to_the_end(struct parent_search *search, struct error *err)
{
    struct sql_scope *scope = &search->scope;

    FOR_EACH_TARGET (parent, scope->targets)
        if ((target_has_keys(parent->target) || sql_capture_of(scope, parent)->joined)
            && sql_has_values(scope, parent) && !follow_columns(search, parent, err))
            return false;
    for (bool grew = true; grew;) {
        grew = false;
        FOR_EACH_TARGET (parent, scope->targets) {
            struct parent_values *growth = &search->growths[parent->target->index];
            const size_t fresh = growth->count - growth->followed;

            if (!fresh)
                continue;
            sql_sort(growth->items + growth->followed, fresh);
            sql_capture_of(scope, parent)->values =
                (struct spellings){growth->items + growth->followed, fresh};
            growth->followed = growth->count;
            if (!follow_columns(search, parent, err))
                return false;
            grew = true;
        }
    }
    return true;
}

enum side { SIDE_PARENT, SIDE_CHILD };

/* Adds to `found` the ids, in any spelling that they would be followed in, that a side has. */
static bool find_ids(struct parent_search *search, const struct table_target *child, enum side side,
                     struct spellings ids, struct parent_values *found, struct error *err)
{
    SCOPED(arena) scratch = {0};
    struct sql_scope *scope = &search->scope;
    const bool parent = side == SIDE_PARENT;
    struct sql_outputs outputs = {0};
    struct sql_rows rows = {0};

    *scope = sql_scope_in(scope, &scratch);
    const struct sql_term term = (parent ? sql_parent_term : sql_term_of)(&scope->sql, child);
    sql_output_stored(&scope->sql, &outputs, term.text);
    const char *from =
        sql_from(scope, parent ? child->via_table : child->table,
                 (parent ? sql_parent_term_in : sql_term_in)(&scope->sql, child, ids));
    const bool ok = !ids.count
                    || sql_ask(scope, child,
                               sql_format(&scope->sql, "SELECT DISTINCT %s %s", outputs.text, from),
                               &rows, err);
    for (size_t i = 0; ok && i < rows.count; i++)
        add_id(search, found, sql_read(&scope->sql, term.column, rows.cells[i]), 0);
    scope->sql.arena = NULL;
    return ok;
}

/* An id that a parent row has now is that row's, whoever had it before. */
static bool add_kept_ids(struct parent_search *search, const struct table_target *child,
                         struct parent_values *reused, struct error *err)
{
    const size_t index = child->target->index;
    const struct spellings kept = search->scope.batch->kept_ids[index];

    if (!find_ids(search, child, SIDE_PARENT, kept, reused, err))
        return false;
    for (size_t i = 0; i < kept.count; i++)
        if (!value_set_has(&reused->seen, kept.items[i].value))
            add_once(search, &search->growths[index], kept.items[i].value, kept.items[i].subject);
    return true;
}

/* The parents of a batch that never committed are found anew, and are no cause for a warning. */
static bool report_reused(struct parent_search *search, const struct table_target *child,
                          struct parent_values *reused, struct spellings *ids, bool *with_children,
                          struct error *err)
{
    struct parent_values children = {0};

    *ids = (struct spellings){reused->items, 0};
    for (size_t i = 0; i < reused->count; i++)
        if (!value_set_has(&search->growths[child->target->index].seen, reused->items[i].value))
            reused->items[ids->count++] = reused->items[i];
    const bool ok = find_ids(search, child, SIDE_CHILD, *ids, &children, err);
    *with_children = children.count > 0;
    set_free(&children.seen);
    return ok;
}

/* An id counts for the first subject that is found to have it. */
static void note_entangled(const struct sql_scope *scope, const struct table_target *child,
                           struct spelling_list repeats, struct bits *entangled)
{
    struct error ignored;
    size_t owner = 0;

    for (size_t i = 0; i < repeats.count; i++) {
        if (sql_owner(scope, child, repeats.items[i].value, &owner, &ignored)
            && owner != repeats.items[i].subject) {
            bits_add(entangled, owner);
            bits_add(entangled, repeats.items[i].subject);
        }
    }
}

bool sql_follow_parents(struct sql_scope *scope, struct plan *plan, struct error *err)
{
    struct arena *arena = scope->sql.arena;
    const size_t count = scope->targets->count;
    struct parent_search search = {*scope, arena, ARENA_NEW(arena, struct parent_values, count),
                                   plan->entangled};
    struct parent_values *reused = ARENA_NEW(arena, struct parent_values, count);
    struct spellings *parent_ids = ARENA_NEW(arena, struct spellings, count);
    struct spellings *reused_ids = ARENA_NEW(arena, struct spellings, count);
    bool *with_children = ARENA_NEW(arena, bool, count);
    bool ok = true;

    for (size_t i = 0; ok && scope->batch->kept_ids && i < count; i++)
        if (scope->batch->kept_ids[i].count)
            ok = add_kept_ids(&search, &scope->targets->items[i], &reused[i], err);
    FOR_EACH_TARGET (child, scope->targets) {
        const struct spellings given = child->target->pointer
                                           ? scope->batch->spellings[child->target->index]
                                           : sql_capture_of(scope, child)->dangling;

        for (size_t i = 0; i < given.count; i++)
            add_once(&search, &search.growths[child->target->index], given.items[i].value,
                     given.items[i].subject);
    }
    ok = ok && (scope->batch->keys_only || follow_to_the_end(&search, err));
    for (size_t i = 0; i < count; i++) {
        const struct table_target *target = &scope->targets->items[i];
        struct parent_values *growth = &search.growths[i];

        if (ok && reused[i].count && !scope->captures[i].joined)
            ok = report_reused(&search, target, &reused[i], &reused_ids[i], &with_children[i], err);
        sql_sort(growth->items, growth->count);
        parent_ids[i] = (struct spellings){growth->items, growth->count};
        if (!target_has_keys(target->target))
            scope->captures[i].values = parent_ids[i];
        if (ok)
            note_entangled(scope, target, growth->repeats, plan->entangled);
        set_free(&growth->seen);
        set_free(&reused[i].seen);
    }
    plan->parent_ids = parent_ids;
    plan->reused_ids = reused_ids;
    plan->reused_with_children = with_children;
    return ok;
}
