/* The keys of a target's rows that are still to be erased. */
#include "adapters/sql/store.h"
#include "core/ports/pointer.h"

static void add_keys(struct values *keys, const struct target *target, struct value value,
                     struct arena *arena)
{
    const struct values found = sql_term_keys(target, value, arena);

    for (size_t i = 0; i < found.count; i++)
        *ARENA_PUSH(arena, keys->items, keys->count) = found.items[i];
}

/* The application may have scrubbed a row itself, and then failed to delete its children. */
static bool add_scrubbed_parents(struct sql_store *store, const struct table_target *parent,
                                 const struct table_target *child, struct sql_builder *sql,
                                 struct values *keys, struct error *err)
{
    const struct sql_term term = sql_term_of(sql, parent);
    struct sql_test scrubbed = sql_and(sql, sql_where(sql, parent->target->where),
                                       sql_not(sql, sql_unscrubbed(sql, parent)));
    const struct sql_test left =
        sql_and(sql, sql_where(sql, child->target->where), sql_unscrubbed(sql, child));
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    sql_output_stored(sql, &outputs, term.text);
    scrubbed = sql_and(sql, scrubbed, sql_has_children(sql, child, left));
    if (!sql_query(sql, store->database.connection,
                   sql_format(sql, "SELECT DISTINCT %s FROM %s WHERE %s", outputs.text,
                              sql_table(sql, parent->table), sql_text(scrubbed)),
                   &rows, err))
        return false;
    for (size_t i = 0; i < rows.count; i++)
        add_keys(keys, parent->target, sql_read(sql, term.column, rows.cells[i]), sql->arena);
    return true;
}

bool sql_scan(struct store *base, const struct target *target, struct cursor *cursor,
              struct arena *arena, struct values *page, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    const struct table_target *found = &store->targets.items[target->index];
    struct sql_builder sql = {.dialect = store->database.dialect, .arena = arena};
    struct sql_source source = sql_source_of(found->table, sql_term_of(&sql, found), target->where);
    struct values keys = {0};
    struct values stored = {0};

    source.target = found;
    source.with_scrubbed = target_outlasts_children(target);
    FOR_EACH_TARGET (child, &store->targets)
        if (!cursor->position.size && !source.with_scrubbed && target->action == ACTION_SCRUB
            && child->table && target_changes(child->target)
            && target_follows(child->target, target)
            && !add_scrubbed_parents(store, found, child, &sql, &keys, err))
            return sql_read_error(target, err);
    if (!sql_walk(&store->database, &source, base->config->catalog->page_size, cursor, arena,
                  &stored, err))
        return sql_read_error(target, err);
    const bool as_stored = !keys.count && !target->path && !target->pattern;
    for (size_t i = 0; !as_stored && i < stored.count; i++)
        add_keys(&keys, target, stored.items[i], arena);
    *page = as_stored ? stored : keys;
    return true;
}
