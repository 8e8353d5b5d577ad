/* Captures what a delete would destroy the way to: the parents' ids that `via` targets match, and
 * the rows that lose their key by being anonymized. */
#include "adapters/sql/guard.h"

#include "core/base/stop.h"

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
    struct buffer name = {0};
    size_t size = 0;
    const void *bytes = value_identity(&value, &size);

    buffer_putc(&name, (char)value.type);
    buffer_add(&name, bytes, size);
    if (set_add(&growth->seen, name.bytes, name.size) == growth->count)
        *ARENA_PUSH(search->arena, growth->items, growth->count) =
            (struct spelling){value_copy(search->arena, value), subject};
    buffer_free(&name);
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
static bool select_owned(struct sql_job *job, const struct sql_target *target,
                         const struct column *wanted, const char *condition, struct sql_rows *rows,
                         struct error *err)
{
    struct sql_draft *draft = &job->draft;
    const char *column = sql_column(draft, target->table, wanted);
    struct sql_outputs outputs = {0};

    sql_output_stored(draft, &outputs, column);
    sql_output_stored(draft, &outputs, sql_column(draft, target->table, target->column));
    return sql_ask(job, target,
                   sql_format(draft, "SELECT %s FROM %s WHERE %s AND %s IS NOT NULL", outputs.text,
                              sql_table(draft, target->table), condition, column),
                   rows, err);
}

/* Gives the ids in one column of the parent's rows to all the children that follow it. */
static bool follow(struct search *search, const struct sql_target *parent,
                   const struct column *via_column, struct error *err)
{
    struct sql_job *job = &search->job;
    struct sql_rows rows;

    if (!select_owned(job, parent, via_column, sql_rows_of(job, parent), &rows, err))
        return false;
    FOR_EACH_TARGET (child, job->store) {
        if (child->via_column != via_column || !target_follows(child->target, parent->target))
            continue;
        for (size_t i = 0; i < rows.count; i++) {
            size_t subject = 0;

            if (!sql_owner(job, parent, sql_row(&rows, i)[1], &subject, err))
                return false;
            add_id(search, &search->growths[child->target->index],
                   sql_read(&job->draft, via_column, sql_row(&rows, i)[0]), subject);
        }
    }
    return true;
}

static bool is_followed(const struct sql_store *store, const struct sql_target *parent,
                        const struct column *column)
{
    FOR_EACH_TARGET (child, store)
        if (child->via_column == column && target_follows(child->target, parent->target))
            return true;
    return false;
}

static bool follow_columns(struct search *search, const struct sql_target *parent,
                           struct error *err)
{
    struct arena scratch = {0};
    bool ok = true;

    search->job.draft = (struct sql_draft){.dialect = search->job.draft.dialect, .arena = &scratch};
    for (size_t i = 0; ok && i < parent->table->column_count; i++)
        if (is_followed(search->job.store, parent, &parent->table->columns[i]))
            ok = stop_check(err) && follow(search, parent, &parent->table->columns[i], err);
    search->job.draft.arena = NULL;
    arena_free(&scratch);
    return ok;
}

/* Each round looks up only the ids that the last one found, until none is new. */
static bool follow_to_the_end(struct search *search, struct error *err)
{
    struct sql_job *job = &search->job;

    FOR_EACH_TARGET (parent, job->store)
        if (sql_in_play(job, parent) && !follow_columns(search, parent, err))
            return false;
    for (bool grew = true; grew;) {
        grew = false;
        FOR_EACH_TARGET (parent, job->store) {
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

static bool capture_parents(const struct sql_job *job, struct arena *arena, struct error *err)
{
    struct search search = {*job, arena, ARENA_NEW(arena, struct growth, job->store->target_count)};
    const bool ok = follow_to_the_end(&search, err);

    FOR_EACH_TARGET (target, job->store) {
        struct growth *growth = &search.growths[target->target->index];

        sql_sort(growth->items, growth->count);
        if (!target_has_keys(target->target))
            sql_capture_of(job, target)->values = (struct spellings){growth->items, growth->count};
        set_free(&growth->seen);
    }
    return ok;
}

static bool capture_identities(struct sql_job *job, const struct sql_target *target,
                               struct arena *arena, struct error *err)
{
    struct sql_draft *draft = &job->draft;
    const char *staying = sql_and(draft, sql_rows_of(job, target),
                                  sql_not(draft, sql_rows_in(job, target->table, sql_deletes)));
    struct sql_rows rows;

    if (!select_owned(job, target, target->identity, staying, &rows, err))
        return false;
    struct spelling *items = ARENA_NEW(arena, struct spelling, rows.count);
    for (size_t i = 0; i < rows.count; i++) {
        items[i].value = value_copy(arena, sql_read(draft, target->identity, sql_row(&rows, i)[0]));
        if (!sql_owner(job, target, sql_row(&rows, i)[1], &items[i].subject, err))
            return false;
    }
    sql_sort(items, rows.count);
    sql_capture_of(job, target)->identities = (struct spellings){items, rows.count};
    return true;
}

bool sql_plan(struct store *store, const struct batch *batch, struct arena *arena,
              struct plan *plan, struct error *err)
{
    struct arena scratch = {0};

    plan->captured = ARENA_NEW(arena, struct sql_capture, store->config->target_count);
    struct sql_job job = sql_job(store, batch, plan, &scratch);
    for (size_t i = 0; i < store->config->target_count; i++)
        job.captures[i].values = batch->spellings[i];

    bool ok = capture_parents(&job, arena, err);
    FOR_EACH_TARGET (target, job.store)
        if (ok && target->identity && sql_in_play(&job, target))
            ok = capture_identities(&job, target, arena, err);
    ok = ok && sql_find_obstacles(&job, arena, plan, err);
    arena_free(&scratch);
    return ok;
}
