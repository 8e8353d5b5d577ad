/* Turns the rows in a batch's way into obstacles: who is held, why, and what would release them. */
#include "adapters/sql/guard.h"

struct tolerance {
    struct spelling *items;
    size_t count;
};

struct inquiry {
    struct sql_job *job;
    struct arena *arena; /* the plan's */
    struct plan *plan;
    struct tolerance *tolerances; /* by target index */
    const char **last_reasons;    /* by subject, so that many rows make one obstacle */
};

static void hold(struct inquiry *inquiry, struct obstacle obstacle, size_t subject)
{
    if (inquiry->last_reasons[subject] == obstacle.reason)
        return;
    inquiry->last_reasons[subject] = obstacle.reason;
    obstacle.subject = subject;
    *ARENA_PUSH(inquiry->arena, inquiry->plan->obstacles, inquiry->plan->obstacle_count) = obstacle;
}

static struct obstacle reaching(const struct sql_target *target, const char *reason,
                                const char *release)
{
    return (struct obstacle){OBSTACLE_REACHES_OTHERS, 0, target->target->index, reason, release};
}

static bool select_distinct(struct sql_job *job, const struct sql_target *target,
                            const struct sql_outputs *outputs, const char *from,
                            struct sql_rows *rows, struct error *err)
{
    return sql_ask(job, target,
                   sql_format(&job->draft, "SELECT DISTINCT %s %s", outputs->text, from), rows,
                   err);
}

static bool check_retained(struct inquiry *inquiry, const struct sql_target *target,
                           struct error *err)
{
    struct sql_job *job = inquiry->job;
    const char *from = sql_retained_rows(job, target);
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    if (!from)
        return true;
    sql_output_stored(&job->draft, &outputs,
                      sql_column(&job->draft, target->table, target->column));
    if (!select_distinct(job, target, &outputs, from, &rows, err))
        return false;
    const struct obstacle obstacle =
        reaching(target,
                 arena_printf(inquiry->arena, "target \"%s.%s\" would erase retained rows",
                              target->target->name, target->target->column),
                 "Give it a \"where\" that leaves the retained rows out, or another \"action\".");
    for (size_t i = 0, subject = 0; i < rows.count; i++) {
        if (!sql_owner(job, target, rows.cells[i], &subject, err))
            return false;
        hold(inquiry, obstacle, subject);
    }
    return true;
}

static bool check_sharing(struct inquiry *inquiry, const struct sql_target *child,
                          struct error *err)
{
    struct sql_job *job = inquiry->job;
    const struct column *column = child->via_column;
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    /* An untyped column can hold both 7 and '7', however unique. */
    if (!column || (column->unique && column->holds != COLUMN_ANY && column->holds != COLUMN_BLOB))
        return true;
    const char *from = sql_sharing_rows(job, child);
    if (!from)
        return true;
    sql_output_stored(&job->draft, &outputs,
                      sql_column(&job->draft, sql_parent_table(job, child), column));
    if (!select_distinct(job, child, &outputs, from, &rows, err))
        return false;
    const struct obstacle obstacle =
        reaching(child,
                 arena_printf(inquiry->arena,
                              "\"%s.%s\" follows values of \"%s.%s\" that other rows there share",
                              child->target->name, child->target->column, child->target->via_table,
                              column->name),
                 "Let \"via\" name a column that is unique, or separate those rows by hand.");
    for (size_t i = 0, subject = 0; i < rows.count; i++) {
        if (!sql_owner_in(sql_capture_of(job, child)->values,
                          sql_read(&job->draft, column, rows.cells[i]), &subject, err))
            return sql_read_error(child->target, err);
        hold(inquiry, obstacle, subject);
    }
    return true;
}

static void output_own_keys(struct sql_job *job, struct sql_outputs *outputs,
                            const struct table *table, const struct sql_target *target)
{
    struct sql_draft *draft = &job->draft;

    FOR_EACH_TARGET (keyed, job->store) {
        if (!sql_names_owners(keyed, table, target))
            continue;
        const char *column = sql_column(draft, table, keyed->column);
        const char *where = sql_condition(draft, keyed->target->where);
        sql_output_stored(draft, outputs,
                          where ? sql_format(draft, "CASE WHEN %s THEN %s END", where, column)
                                : column);
    }
}

/* Whether one of a row's own keys names someone else of the subject's kind. A malformed one might.
 */
static bool names_stranger(struct inquiry *inquiry, const struct table *table,
                           const struct sql_target *target, const struct value *cells,
                           size_t subject)
{
    struct sql_job *job = inquiry->job;
    const struct subject_kind *kind = job->batch->subjects[subject].kind;

    FOR_EACH_TARGET (keyed, job->store) {
        if (!sql_names_owners(keyed, table, target))
            continue;
        const struct value value = sql_read(&job->draft, keyed->column, *cells++);
        struct tolerance *tolerance = &inquiry->tolerances[keyed->target->index];
        size_t place = 0;
        struct key key;

        if (keyed->target->kind == kind
            && key_parse(kind->key_type, value, &key, NULL) != KEY_NOBODY
            && !batch_find(job->batch, kind, value, &place))
            return true;
        if (value.type != VALUE_NULL)
            ARENA_PUSH(inquiry->arena, tolerance->items, tolerance->count)->value =
                value_copy(inquiry->arena, value);
    }
    return false;
}

static struct obstacle reaching_strangers(const struct sql_target *resolved, struct arena *arena)
{
    const struct target *target = resolved->target;
    const char *name = arena_printf(arena, "\"%s.%s\"", target->name, target->column);

    if (target->action == ACTION_UNLINK)
        return reaching(resolved,
                        arena_printf(arena,
                                     "%s unlinks rows of other subjects, and a \"via\" target "
                                     "would erase their children",
                                     name),
                        arena_printf(arena,
                                     "Say who owns the rows of \"%s\": give that column's target "
                                     "the action \"delete\" or \"anonymize\".",
                                     target->name));
    return reaching(resolved,
                    arena_printf(arena, "%s leads from \"%s\" to rows of other subjects", name,
                                 target->via_table),
                    arena_printf(arena,
                                 "To keep those rows, give target %s the action \"unlink\"; or "
                                 "anonymize \"%s\" and drop this \"via\".",
                                 name, target->via_table));
}

static bool check_owners(struct inquiry *inquiry, const struct sql_target *child, struct error *err)
{
    struct sql_job *job = inquiry->job;
    const char *from = sql_reached_rows(job, child);
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    if (!from)
        return true;
    sql_output_stored(&job->draft, &outputs, sql_column(&job->draft, child->table, child->column));
    output_own_keys(job, &outputs, child->table, child);
    if (!select_distinct(job, child, &outputs, from, &rows, err))
        return false;
    const struct obstacle obstacle = reaching_strangers(child, inquiry->arena);
    for (size_t i = 0, subject = 0; i < rows.count; i++) {
        if (!sql_owner(job, child, sql_row(&rows, i)[0], &subject, err))
            return false;
        if (names_stranger(inquiry, child->table, child, sql_row(&rows, i) + 1, subject))
            hold(inquiry, obstacle, subject);
    }
    return true;
}

static void add_place(cJSON *object, const char *schema, const char *table, const char *column)
{
    if (schema)
        json_add_string(object, "schema", schema);
    json_add_string(object, "table", table);
    json_add_string(object, "column", column);
}

static const char *missing_target(struct inquiry *inquiry, const struct sql_target *parent,
                                  const struct table *table, const struct foreign_key *key)
{
    if (key->column_count > 1)
        return arena_printf(inquiry->arena,
                            "List \"%s\" as a target, by its own key column or with \"via\".",
                            table->name);
    cJSON *line = cJSON_CreateObject();
    add_place(line, table->visible ? NULL : table->schema, table->name, key->columns[0]);
    add_place(cJSON_AddObjectToObject(line, "via"), parent->target->schema, parent->target->table,
              key->parent_columns[0]);
    const char *text = json_text(inquiry->arena, line);
    cJSON_Delete(line);
    return arena_printf(inquiry->arena,
                        "Add this target, with \"action\": \"unlink\" if its rows should stay: %s",
                        text);
}

static bool check_reference(struct inquiry *inquiry, const struct sql_target *parent,
                            const struct table *table, const struct foreign_key *key,
                            struct error *err)
{
    struct sql_job *job = inquiry->job;
    struct arena *arena = inquiry->arena;
    const char *from = sql_referring_rows(job, parent, table, key);
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    if (!from)
        return true;
    table = sql_listed_as(job, table);
    const char *retained = sql_kept_from(job, table, parent);
    sql_output_stored(&job->draft, &outputs, "sweep_parent.sweep_owner");
    sql_output(&job->draft, &outputs,
               retained ? sql_format(&job->draft, "CASE WHEN %s THEN 1 ELSE 0 END", retained)
                        : "0");
    output_own_keys(job, &outputs, table, parent);
    if (!select_distinct(job, parent, &outputs, from, &rows, err))
        return error_context(err, "following the foreign key of \"%s\"", table->name);
    if (!rows.count)
        return true;

    const bool refuses = key->on_delete == REACTION_REFUSE;
    const char *effect = arena_printf(
        arena, "deleting from \"%s\" would %s \"%s.%s\"", parent->target->name,
        refuses ? "be refused by" : "cascade into", sql_table_label(table, arena), key->columns[0]);
    const char *keep = arena_printf(
        arena, "To keep those rows, unlink \"%s.%s\" with a \"via\" target, or anonymize \"%s\".",
        table->name, key->columns[0], parent->target->name);
    const struct obstacle of_retained =
        reaching(parent, arena_printf(arena, "%s, in retained rows", effect), keep);
    const struct obstacle of_others =
        reaching(parent, arena_printf(arena, "%s, in rows of other subjects", effect), keep);
    const struct obstacle uncovered = {
        OBSTACLE_FOREIGN_KEY, 0, parent->target->index,
        arena_printf(arena, "%s, in rows that no target covers", effect),
        missing_target(inquiry, parent, table, key)};

    for (size_t i = 0, subject = 0; i < rows.count; i++) {
        const struct value *row = sql_row(&rows, i);

        if (!sql_owner(job, parent, row[0], &subject, err))
            return false;
        if (value_as_integer(row[1]))
            hold(inquiry, of_retained, subject);
        else if (!refuses && names_stranger(inquiry, table, parent, row + 2, subject))
            hold(inquiry, of_others, subject);
        else
            hold(inquiry, uncovered, subject);
    }
    return true;
}

static bool check_target(struct inquiry *inquiry, const struct sql_target *target,
                         struct error *err)
{
    const struct schema *schema = &inquiry->job->store->database.schema;

    if (!check_retained(inquiry, target, err) || !check_sharing(inquiry, target, err)
        || !check_owners(inquiry, target, err))
        return false;
    for (size_t i = 0; i < schema->table_count; i++) {
        const struct table *table = &schema->tables[i];

        for (size_t k = 0; k < table->foreign_key_count; k++)
            if (!check_reference(inquiry, target, table, &table->foreign_keys[k], err))
                return false;
    }
    return true;
}

bool sql_find_obstacles(struct sql_job *job, struct arena *arena, struct plan *plan,
                        struct error *err)
{
    struct inquiry inquiry = {
        job, arena, plan, ARENA_NEW(job->draft.arena, struct tolerance, job->store->target_count),
        ARENA_NEW(job->draft.arena, const char *, job->batch->count)};

    FOR_EACH_TARGET (target, job->store)
        if (!check_target(&inquiry, target, err))
            return false;
    for (size_t i = 0; i < job->store->target_count; i++)
        job->captures[i].tolerated =
            (struct spellings){inquiry.tolerances[i].items, inquiry.tolerances[i].count};
    return true;
}
