#include "adapters/sql/guard.h"

static const char *from(struct sql_job *job, const struct table *table, const char *condition)
{
    return sql_format(&job->draft, "FROM %s WHERE %s", sql_table(&job->draft, table), condition);
}

const struct table *sql_parent_table(const struct sql_job *job, const struct sql_target *child)
{
    return schema_table(&job->store->database.schema, child->target->via_schema,
                        child->target->via_table);
}

static bool destroys(const struct sql_target *target)
{
    return sql_deletes(target) || target->target->action == ACTION_ANONYMIZE;
}

/* Whether the target takes something from rows that may not be the subject's. Unlinking takes
 * nothing from a row's owner, unless the row's children go. */
static bool takes_on_trust(const struct sql_job *job, const struct sql_target *target)
{
    if (target->target->action != ACTION_UNLINK)
        return target->via_column && destroys(target);
    FOR_EACH_TARGET (child, job->store)
        if (destroys(child) && target_follows(child->target, target->target))
            return true;
    return false;
}

/* A record that must outlive its subject must also last until then, so it is protected whoever it
 * belongs to. A subject of another kind, such as its tenant, may take it along. */
static const char *kept_by(struct sql_job *job, const struct sql_target *retaining,
                           const struct sql_target *reaching)
{
    struct sql_draft *draft = &job->draft;
    const struct subject_kind *kind = retaining->target->kind;

    if (kind && reaching->target->kind && kind != reaching->target->kind)
        return sql_in_play(job, retaining) ? sql_rows_of(job, retaining) : NULL;
    return sql_and(
        draft,
        sql_format(draft, "%s IS NOT NULL", sql_column(draft, retaining->table, retaining->column)),
        sql_condition(draft, retaining->target->where));
}

const char *sql_kept_from(struct sql_job *job, const struct table *table,
                          const struct sql_target *reaching)
{
    const char *kept = NULL;

    FOR_EACH_TARGET (other, job->store)
        if (other->table == table && sql_retains(other)
            && (sql_deletes(reaching) || (reaching->via_column && destroys(reaching))
                || sql_assigns(reaching, other->column)))
            kept = sql_or(&job->draft, kept, kept_by(job, other, reaching));
    return kept;
}

const char *sql_retained_rows(struct sql_job *job, const struct sql_target *target)
{
    const char *kept = sql_in_play(job, target) ? sql_kept_from(job, target->table, target) : NULL;

    return kept ? from(job, target->table, sql_and(&job->draft, sql_rows_of(job, target), kept))
                : NULL;
}

const char *sql_sharing_rows(struct sql_job *job, const struct sql_target *child)
{
    struct sql_draft *draft = &job->draft;
    const char *going = NULL;

    if (!child->via_column || sql_retains(child) || !sql_in_play(job, child))
        return NULL;
    const struct table *table = sql_parent_table(job, child);
    FOR_EACH_TARGET (parent, job->store)
        if (sql_in_play(job, parent) && target_follows(child->target, parent->target))
            going = sql_or(draft, going, sql_rows_of(job, parent));
    return from(
        job, table,
        sql_and(draft,
                sql_match(draft, table, child->via_column, sql_capture_of(job, child)->values),
                sql_not(draft, going)));
}

const char *sql_uncaptured_rows(struct sql_job *job, const struct sql_target *parent,
                                const struct sql_target *child)
{
    struct sql_draft *draft = &job->draft;

    if (!child->via_column || sql_retains(child) || !sql_in_play(job, parent)
        || !target_follows(child->target, parent->target))
        return NULL;
    return from(job, parent->table,
                sql_format(draft, "%s AND %s IS NOT NULL AND %s", sql_rows_of(job, parent),
                           sql_column(draft, parent->table, child->via_column),
                           sql_not(draft, sql_match(draft, parent->table, child->via_column,
                                                    sql_capture_of(job, child)->values))));
}

bool sql_names_owners(const struct sql_target *keyed, const struct table *table,
                      const struct sql_target *reaching)
{
    return keyed->table == table && target_has_keys(keyed->target)
           && (!reaching->target->kind || reaching->target->kind == keyed->target->kind);
}

static bool has_owners(const struct sql_job *job, const struct sql_target *child)
{
    FOR_EACH_TARGET (keyed, job->store)
        if (keyed != child && sql_names_owners(keyed, child->table, child))
            return takes_on_trust(job, child) && sql_in_play(job, child);
    return false;
}

static bool deletes_by_key(const struct sql_target *target)
{
    return sql_deletes(target) && target_has_keys(target->target);
}

/* A row that goes by its own key needs no judging, whoever else it names. */
static const char *met_only_by_via(struct sql_job *job, const struct sql_target *child)
{
    return sql_and(&job->draft, sql_rows_of(job, child),
                   sql_not(&job->draft, sql_rows_in(job, child->table, deletes_by_key)));
}

const char *sql_reached_rows(struct sql_job *job, const struct sql_target *child)
{
    return has_owners(job, child) ? from(job, child->table, met_only_by_via(job, child)) : NULL;
}

const char *sql_unjudged_rows(struct sql_job *job, const struct sql_target *child)
{
    struct sql_draft *draft = &job->draft;
    const char *unjudged = NULL;

    if (!has_owners(job, child))
        return NULL;
    FOR_EACH_TARGET (keyed, job->store) {
        if (!sql_names_owners(keyed, child->table, child))
            continue;
        const char *stranger = sql_format(
            draft, "%s IS NOT NULL AND %s", sql_column(draft, keyed->table, keyed->column),
            sql_not(draft, sql_match(draft, keyed->table, keyed->column,
                                     sql_capture_of(job, keyed)->tolerated)));
        unjudged = sql_or(draft, unjudged,
                          sql_and(draft, stranger, sql_condition(draft, keyed->target->where)));
    }
    return from(job, child->table, sql_and(draft, met_only_by_via(job, child), unjudged));
}

static const struct column *key_column(const struct sql_job *job, const struct table *table,
                                       const struct foreign_key *key, size_t position)
{
    return schema_column(&job->store->database.schema, table, key->columns[position]);
}

const struct table *sql_listed_as(const struct sql_job *job, const struct table *table)
{
    for (const struct table *listed = table; listed; listed = listed->ancestor)
        FOR_EACH_TARGET (target, job->store)
            if (target->table == listed)
                return listed;
    return table;
}

/* Whether the engine lets the parent go and keeps the row. */
static bool lets_go(const struct sql_job *job, const struct table *table,
                    const struct foreign_key *key)
{
    bool nullable = false;

    for (size_t i = 0; i < key->column_count; i++)
        nullable |= !key_column(job, table, key, i)->not_null;
    return key->on_delete == REACTION_SET_DEFAULT
           || (key->on_delete == REACTION_SET_NULL && nullable);
}

/* The rows that a target deletes, or gives another reference. */
static const char *out_of_the_way(struct sql_job *job, const struct table *table,
                                  const struct foreign_key *key)
{
    const char *rows = NULL;

    FOR_EACH_TARGET (target, job->store) {
        bool clears = sql_deletes(target);

        if (target->table != table || !sql_in_play(job, target))
            continue;
        for (size_t i = 0; i < key->column_count; i++)
            clears |= sql_assigns(target, key_column(job, table, key, i));
        if (clears)
            rows = sql_or(&job->draft, rows, sql_rows_of(job, target));
    }
    return rows;
}

/* The rows that are retained by the very column that the engine would clear. */
static const char *kept_by_reference(struct sql_job *job, const struct sql_target *parent,
                                     const struct table *table, const struct foreign_key *key)
{
    const char *rows = NULL;

    FOR_EACH_TARGET (target, job->store)
        for (size_t i = 0; sql_retains(target) && i < key->column_count; i++)
            if (target->column == key_column(job, table, key, i))
                rows = sql_or(&job->draft, rows, kept_by(job, target, parent));
    return rows;
}

/* The child's table keeps its name, and the parent's columns are hidden under new ones, so that a
 * `where` means here what it means alone. The parent's side comes first: its collation decides. */
const char *sql_referring_rows(struct sql_job *job, const struct sql_target *parent,
                               const struct table *table, const struct foreign_key *key)
{
    struct sql_draft *draft = &job->draft;
    const char *outputs = NULL;
    const char *joined = NULL;

    if (!key->parent || !sql_deletes(parent) || !sql_in_play(job, parent)
        || !schema_related(key->parent, parent->table))
        return NULL;
    const bool lenient = lets_go(job, table, key);
    table = sql_listed_as(job, table);
    for (size_t i = 0; i < key->column_count; i++) {
        outputs = sql_join(draft, outputs, ", ",
                           sql_format(draft, "%s.%s AS sweep_key_%zu",
                                      sql_name(draft, parent->table->name),
                                      sql_name(draft, key->parent_columns[i]), i));
        joined =
            sql_and(draft, joined,
                    sql_format(draft, "sweep_parent.sweep_key_%zu = %s.%s", i,
                               sql_name(draft, table->name), sql_name(draft, key->columns[i])));
    }
    const char *harmed = lenient ? kept_by_reference(job, parent, table, key) : NULL;
    if (lenient && !harmed)
        return NULL;
    return sql_format(draft, "FROM (SELECT %s, %s AS sweep_owner %s) AS sweep_parent, %s WHERE %s",
                      outputs, sql_column(draft, parent->table, parent->column),
                      from(job, parent->table, sql_rows_of(job, parent)), sql_table(draft, table),
                      sql_and(draft, sql_and(draft, joined, harmed),
                              sql_not(draft, out_of_the_way(job, table, key))));
}
