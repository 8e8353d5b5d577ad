#include "adapters/sql/rows.h"

#include <stdlib.h>
#include <string.h>

struct sql_job sql_job(struct store *store, const struct batch *batch, const struct plan *plan,
                       struct arena *arena)
{
    struct sql_store *sql_store = (struct sql_store *)store;

    return (struct sql_job){.draft = {.dialect = sql_store->database.dialect, .arena = arena},
                            .store = sql_store,
                            .batch = batch,
                            .captures = plan->captured};
}

struct sql_capture *sql_capture_of(const struct sql_job *job, const struct sql_target *target)
{
    return &job->captures[target->target->index];
}

bool sql_deletes(const struct sql_target *target)
{
    return target->target->action == ACTION_DELETE;
}

bool sql_updates(const struct sql_target *target)
{
    return !sql_deletes(target) && !sql_retains(target);
}

bool sql_retains(const struct sql_target *target)
{
    return target->target->action == ACTION_RETAIN;
}

bool sql_assigns(const struct sql_target *target, const struct column *column)
{
    for (size_t i = 0; i < target->change_count; i++)
        if (target->changes[i].column == column)
            return true;
    return false;
}

bool sql_in_play(const struct sql_job *job, const struct sql_target *target)
{
    return sql_capture_of(job, target)->values.count > 0;
}

const char *sql_rows_of(struct sql_job *job, const struct sql_target *target)
{
    struct sql_draft *draft = &job->draft;

    return sql_and(
        draft, sql_match(draft, target->table, target->column, sql_capture_of(job, target)->values),
        sql_condition(draft, target->target->where));
}

const char *sql_rows_in(struct sql_job *job, const struct table *table, sql_sort_of_target *sort)
{
    const char *rows = NULL;

    FOR_EACH_TARGET (target, job->store)
        if (target->table == table && sort(target) && sql_in_play(job, target))
            rows = sql_or(&job->draft, rows, sql_rows_of(job, target));
    return rows;
}

/* Where two targets give one column different values, either may stand. */
static const char *differs_from_all(struct sql_job *job, const struct table *table,
                                    const struct column *column)
{
    struct sql_draft *draft = &job->draft;
    const char *differs = NULL;

    FOR_EACH_TARGET (target, job->store)
        for (size_t i = 0; i < target->change_count; i++)
            if (target->changes[i].column == column)
                differs = sql_and(draft, differs,
                                  draft->dialect->differs(draft, sql_column(draft, table, column),
                                                          column, target->changes[i].value));
    return differs;
}

const char *sql_rows_unchanged(struct sql_job *job, const struct sql_target *target)
{
    const struct spellings identities = sql_capture_of(job, target)->identities;
    struct sql_draft *draft = &job->draft;
    const char *differs = NULL;

    if (!identities.count)
        return NULL;
    for (size_t i = 0; i < target->change_count; i++)
        differs =
            sql_or(draft, differs, differs_from_all(job, target->table, target->changes[i].column));
    return sql_and(draft,
                   sql_and(draft, sql_match(draft, target->table, target->identity, identities),
                           sql_not(draft, sql_rows_of(job, target))),
                   differs);
}

/* To the engines 7.0 is 7. */
static struct value plain(struct value value)
{
    const double bound = 9223372036854775808.0;

    if (value.type == VALUE_REAL && value.real >= -bound && value.real < bound
        && (double)(int64_t)value.real == value.real)
        return value_integer((int64_t)value.real);
    return value;
}

static int compare(const void *a_item, const void *b_item)
{
    const struct value a = plain(((const struct spelling *)a_item)->value);
    const struct value b = plain(((const struct spelling *)b_item)->value);
    size_t a_size = 0;
    size_t b_size = 0;
    const void *a_bytes = value_identity(&a, &a_size);
    const void *b_bytes = value_identity(&b, &b_size);

    if (a.type != b.type)
        return a.type < b.type ? -1 : 1;
    if (a_size != b_size)
        return a_size < b_size ? -1 : 1;
    return memcmp(a_bytes, b_bytes, a_size);
}

void sql_sort(struct spelling *items, size_t count)
{
    if (count)
        qsort(items, count, sizeof *items, compare);
}

static bool stray_value(struct error *err)
{
    return error_set(err, ERROR_PERMANENT, "the database matched a value that was not asked for");
}

bool sql_owner_in(struct spellings sorted, struct value value, size_t *subject, struct error *err)
{
    const struct spelling wanted = {.value = value};
    const struct spelling *found =
        sorted.count ? bsearch(&wanted, sorted.items, sorted.count, sizeof wanted, compare) : NULL;

    if (!found)
        return stray_value(err);
    *subject = found->subject;
    return true;
}

bool sql_owner(struct sql_job *job, const struct sql_target *target, struct value cell,
               size_t *subject, struct error *err)
{
    const struct value value = sql_read(&job->draft, target->column, cell);
    const bool found =
        target_has_keys(target->target)
            ? batch_find(job->batch, target->target->kind, value, subject) || stray_value(err)
            : sql_owner_in(sql_capture_of(job, target)->values, value, subject, err);

    return found || sql_read_error(target->target, err);
}

bool sql_read_error(const struct target *target, struct error *err)
{
    return error_context(err, "could not read \"%s.%s\"", target->name, target->column);
}

bool sql_ask(struct sql_job *job, const struct sql_target *target, const char *text,
             struct sql_rows *rows, struct error *err)
{
    return sql_query(&job->draft, job->store->database.connection, text, rows, err)
           || sql_read_error(target->target, err);
}
