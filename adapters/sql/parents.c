/* The parents' ids that `via` targets match: a delete would destroy the way to them. */
#include "adapters/sql/rows.h"

#include "base/stop.h"

#include <inttypes.h>

/* A target's values while they grow. */
struct growth {
    struct spelling *items;
    size_t count;
    size_t followed; /* how many have been looked up as parents */
    struct set seen;
};

struct search {
    struct sql_job job;
    struct arena *arena; /* the plan's */
    struct growth *growths;
};

static void add_once(struct search *search, struct growth *growth, struct value value,
                     size_t subject)
{
    if (value_set_add(&growth->seen, value))
        *ARENA_PUSH(search->arena, growth->items, growth->count) =
            (struct spelling){value_copy(search->arena, value), subject};
}

/* Where types are loose, a child may hold '7' for its parent's 7, or the reverse. */
static void add_id(struct search *search, struct growth *growth, struct value id, size_t subject)
{
    enum key_form form = FORM_UNUSUAL;
    struct key key;

    if (!search->job.draft.dialect->loosely_typed
        || key_parse(KEY_INTEGER, id, &key, &form) == KEY_MALFORMED || id.type == VALUE_BLOB
        || (id.type == VALUE_TEXT && (!id.size || form != FORM_TEXT))) {
        add_once(search, growth, id, subject);
        return;
    }
    add_once(search, growth, value_integer(key.integer), subject);
    add_once(search, growth, value_text(sql_format(&search->job.draft, "%" PRId64, key.integer)),
             subject);
}

/* Each row gives the wanted column, then the target's own, which tells whose row it is. */
static bool select_owned(struct sql_job *job, const struct table_target *target,
                         const struct column *wanted, struct sql_rows *rows, struct error *err)
{
    struct sql_draft *draft = &job->draft;
    const char *column = sql_column(draft, target->table, wanted);
    const struct sql_test matched =
        sql_and(draft, sql_matched(job, target), sql_test(draft, "%s IS NOT NULL", column));
    struct sql_outputs outputs = {0};

    sql_output_stored(draft, &outputs, column);
    sql_output_stored(draft, &outputs, sql_column(draft, target->table, target->column));
    return sql_ask(
        job, target,
        sql_format(draft, "SELECT %s %s", outputs.text, sql_from(job, target->table, matched)),
        rows, err);
}

/* Gives the ids in one column of the parent's rows to all the children that follow it. */
static bool follow(struct search *search, const struct table_target *parent,
                   const struct column *via_column, struct error *err)
{
    struct sql_job *job = &search->job;
    struct sql_rows rows;

    if (!select_owned(job, parent, via_column, &rows, err))
        return false;
    FOR_EACH_TARGET (child, job->targets) {
        if (child->via_column != via_column || !target_follows(child->target, parent->target))
            continue;
        for (size_t i = 0; i < rows.count; i++) {
            size_t subject = 0;

            if (!sql_owner(job, parent, sql_read(&job->draft, parent->column, sql_row(&rows, i)[1]),
                           &subject, err))
                return false;
            add_id(search, &search->growths[child->target->index],
                   sql_read(&job->draft, via_column, sql_row(&rows, i)[0]), subject);
        }
    }
    return true;
}

static bool is_followed(const struct table_targets *targets, const struct table_target *parent,
                        const struct column *column)
{
    FOR_EACH_TARGET (child, targets)
        if (child->via_column == column && target_follows(child->target, parent->target))
            return true;
    return false;
}

static bool follow_columns(struct search *search, const struct table_target *parent,
                           struct error *err)
{
    struct arena scratch = {0};
    bool ok = true;

    search->job = sql_job_in(&search->job, &scratch);
    for (size_t i = 0; ok && i < parent->table->column_count; i++)
        if (is_followed(search->job.targets, parent, &parent->table->columns[i]))
            ok = stop_check(err) && follow(search, parent, &parent->table->columns[i], err);
    search->job.draft.arena = NULL;
    arena_free(&scratch);
    return ok;
}

/* Each round looks up only the ids that the last one found, until none is new. */
static bool follow_to_the_end(struct search *search, struct error *err)
{
    struct sql_job *job = &search->job;

    FOR_EACH_TARGET (parent, job->targets)
        if (sql_in_play(job, parent) && !follow_columns(search, parent, err))
            return false;
    for (bool grew = true; grew;) {
        grew = false;
        FOR_EACH_TARGET (parent, job->targets) {
            struct growth *growth = &search->growths[parent->target->index];
            const size_t fresh = growth->count - growth->followed;

            if (!fresh)
                continue;
            sql_sort(growth->items + growth->followed, fresh);
            sql_capture_of(job, parent)->values =
                (struct spellings){growth->items + growth->followed, fresh};
            growth->followed = growth->count;
            if (!follow_columns(search, parent, err))
                return false;
            grew = true;
        }
    }
    return true;
}

/* Adds to `found` the ids, in any spelling that they would be followed in, that the column has. */
static bool find_ids(struct search *search, const struct table_target *child,
                     const struct table *table, const struct column *column, struct spellings ids,
                     struct growth *found, struct error *err)
{
    struct arena scratch = {0};
    struct sql_job *job = &search->job;
    struct sql_outputs outputs = {0};
    struct sql_rows rows = {0};

    *job = sql_job_in(job, &scratch);
    sql_output_stored(&job->draft, &outputs, sql_column(&job->draft, table, column));
    const char *from = sql_from(job, table, sql_match(&job->draft, table, column, ids));
    const bool ok =
        !ids.count
        || sql_ask(job, child, sql_format(&job->draft, "SELECT DISTINCT %s %s", outputs.text, from),
                   &rows, err);
    for (size_t i = 0; ok && i < rows.count; i++)
        add_id(search, found, sql_read(&job->draft, column, rows.cells[i]), 0);
    job->draft.arena = NULL;
    arena_free(&scratch);
    return ok;
}

/* An id that a parent row has now is that row's, whoever had it before. */
static bool add_kept_ids(struct search *search, const struct table_target *child,
                         struct growth *reused, struct error *err)
{
    const size_t index = child->target->index;
    const struct spellings kept = search->job.batch->kept_ids[index];

    if (!find_ids(search, child, child->via_table, child->via_column, kept, reused, err))
        return false;
    for (size_t i = 0; i < kept.count; i++)
        if (!value_set_has(&reused->seen, kept.items[i].value))
            add_once(search, &search->growths[index], kept.items[i].value, kept.items[i].subject);
    return true;
}

/* The parents of a batch that never committed are found anew, and are no cause for a warning. */
static bool report_reused(struct search *search, const struct table_target *child,
                          struct growth *reused, struct spellings *ids, bool *with_children,
                          struct error *err)
{
    struct growth children = {0};

    *ids = (struct spellings){reused->items, 0};
    for (size_t i = 0; i < reused->count; i++)
        if (!value_set_has(&search->growths[child->target->index].seen, reused->items[i].value))
            reused->items[ids->count++] = reused->items[i];
    const bool ok = find_ids(search, child, child->table, child->column, *ids, &children, err);
    *with_children = children.count > 0;
    set_free(&children.seen);
    return ok;
}

bool sql_follow_parents(struct sql_job *job, struct plan *plan, struct error *err)
{
    struct arena *arena = job->draft.arena;
    const size_t count = job->targets->count;
    struct search search = {*job, arena, ARENA_NEW(arena, struct growth, count)};
    struct growth *reused = ARENA_NEW(arena, struct growth, count);
    struct spellings *parent_ids = ARENA_NEW(arena, struct spellings, count);
    struct spellings *reused_ids = ARENA_NEW(arena, struct spellings, count);
    bool *with_children = ARENA_NEW(arena, bool, count);
    bool ok = true;

    for (size_t i = 0; ok && job->batch->kept_ids && i < count; i++)
        if (job->batch->kept_ids[i].count)
            ok = add_kept_ids(&search, &job->targets->items[i], &reused[i], err);
    ok = ok && (job->batch->keys_only || follow_to_the_end(&search, err));
    for (size_t i = 0; i < count; i++) {
        const struct table_target *target = &job->targets->items[i];
        struct growth *growth = &search.growths[i];

        if (ok && reused[i].count)
            ok = report_reused(&search, target, &reused[i], &reused_ids[i], &with_children[i], err);
        sql_sort(growth->items, growth->count);
        parent_ids[i] = (struct spellings){growth->items, growth->count};
        if (target->via_column)
            job->captures[i].values = parent_ids[i];
        set_free(&growth->seen);
        set_free(&reused[i].seen);
    }
    plan->parent_ids = parent_ids;
    plan->reused_ids = reused_ids;
    plan->reused_with_children = with_children;
    return ok;
}
