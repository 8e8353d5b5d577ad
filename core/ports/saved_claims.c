/* A child is filed under one subject, but has gone for all whom its parent names. */
#include "core/ports/saved.h"

#include "base/text.h"
#include "core/ports/id.h"

/* One `via` target, and the parents that have claims, by their ids. */
struct claimed_parents {
    struct saved_rows *saved;
    const struct table_targets *targets;
    const struct table_target *child;
    struct set ids;
    size_t **rows; /* by id */
    size_t *row_counts;

    const struct saved_table *last; /* that was looked up, and what was found */
    const struct table *found;
    struct buffer id;
    struct arena scratch; /* for one row */
    struct arena arena;
};

static void claimed_parents_free(struct claimed_parents *parents)
{
    set_free(&parents->ids);
    buffer_free(&parents->id);
    arena_free(&parents->scratch);
    arena_free(&parents->arena);
}

/* False unless the row is one of that table's, and has all these columns. */
static bool read_id(struct claimed_parents *parents, const struct saved_row *row,
                    const struct table *table, const struct column *const *columns)
{
    const size_t count = parents->child->target->column_count;
    struct arena *arena = &parents->scratch;
    struct values parts = {0};

    if (row->table != parents->last)
        parents->found =
            schema_table(parents->targets->schema, row->table->schema, row->table->name);
    parents->last = row->table;
    if (!parents->found || !schema_related(parents->found, table))
        return false;
    arena_reset(arena);
    struct value *values = ARENA_NEW(arena, struct value, row->table->column_count);
    saved_unpack(row->table, row->before, values);
    for (size_t k = 0; k < count; k++)
        for (size_t i = 0; columns[k] && i < row->table->column_count; i++)
            if (text_equal(row->table->columns[i].name, columns[k]->name)
                && values[i].type != VALUE_NULL)
                *ARENA_PUSH(arena, parts.items, parts.count) = values[i];
    buffer_truncate(&parents->id, 0);
    id_fold(&parents->id, parts);
    return parts.count == count;
}

static void index_parents(struct claimed_parents *parents)
{
    const struct table_target *child = parents->child;
    const struct saved_rows *saved = parents->saved;

    for (size_t i = 0; i < saved->count; i++) {
        if (!saved->items[i].claims
            || !read_id(parents, &saved->items[i], child->via_table, child->via_columns))
            continue;
        if (!parents->rows) {
            parents->rows = ARENA_NEW(&parents->arena, size_t *, saved->count);
            parents->row_counts = ARENA_NEW(&parents->arena, size_t, saved->count);
        }
        const size_t id = set_add(&parents->ids, parents->id.bytes, parents->id.size);
        *ARENA_PUSH(&parents->arena, parents->rows[id], parents->row_counts[id]) = i;
    }
}

static bool take_claims(const struct claimed_parents *parents, const struct set *followed,
                        const char *own_id, struct saved_row *row, const struct saved_row *parent)
{
    bool any = false;

    for (size_t i = 0; i < parent->claims->count; i++) {
        struct row_claim claim = parent->claims->items[i];

        if (!value_set_has(followed, value_text(claim.target)))
            continue;
        claim.target = own_id;
        claim.inherited = true;
        claim.deletes = table_target_deletes(parents->child);
        any |= saved_claim(row, claim, &parents->saved->arena);
    }
    return any;
}

/* Gives whether any row has gained a claim. */
static bool inherit_along(struct saved_rows *saved, const struct table_targets *targets,
                          const struct table_target *child)
{
    SCOPED(claimed_parents) parents = {.saved = saved, .targets = targets, .child = child};
    SCOPED(set) followed = {0};
    bool any = false;
    size_t id = 0;

    index_parents(&parents);
    if (!parents.rows)
        return false;
    FOR_EACH_TARGET (parent, targets)
        if (target_follows(child->target, parent->target))
            value_set_add(&followed, value_text(target_id(parent->target).text));
    const char *own_id = arena_string(&saved->arena, target_id(child->target).text);
    for (struct saved_row *row = saved->items; row < saved->items + saved->count; row++) {
        if (!read_id(&parents, row, child->table, child->columns)
            || !set_find(&parents.ids, parents.id.bytes, parents.id.size, &id))
            continue;
        for (size_t i = 0; i < parents.row_counts[id]; i++)
            any |=
                take_claims(&parents, &followed, own_id, row, &saved->items[parents.rows[id][i]]);
    }
    return any;
}

void saved_inherit_claims(struct saved_rows *saved, const struct table_targets *targets)
{
    for (bool any = true; any;) {
        any = false;
        FOR_EACH_TARGET (child, targets)
            if (child->table && child->via_table && table_target_changes(child))
                any |= inherit_along(saved, targets, child);
    }
}
