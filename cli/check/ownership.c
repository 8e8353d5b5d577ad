/* The checks of whose rows a target takes: open questions, rows without a parent, and scrubs that
 * never come to rest. */
#include "cli/check/check.h"

#include "base/text.h"
#include "core/erase/line.h"
#include "core/erase/remedy.h"
#include "core/ports/store_calls.h"

enum { SAMPLED_ROWS = 20000 };

void checks_reviews(struct checks *checks)
{
    const struct catalog *catalog = checks->catalog;

    for (const struct subject_kind *kind = catalog->kinds;
         kind < catalog->kinds + catalog->kind_count; kind++)
        if (kind->review)
            checks_add(
                checks,
                (struct check_finding){
                    SEVERITY_PROBLEM, "review",
                    arena_printf(checks->arena, "subjects.%s", kind->name),
                    arena_printf(checks->arena, "an open question: %s", kind->review),
                    "Correct the subject, or accept it as it is, and remove its \"review\"."});
    for (const struct store_config *store = catalog->stores;
         store < catalog->stores + catalog->store_count; store++)
        for (const struct target *target = store->targets;
             target < store->targets + store->target_count; target++)
            if (target->review)
                checks_add(checks,
                           (struct check_finding){
                               SEVERITY_PROBLEM, "review", target->label,
                               arena_printf(checks->arena, "an open question: %s", target->review),
                               remedy_accept(target, checks->arena)});
}

static void add_rows(void *rows, const struct dangling_page *page)
{
    for (size_t i = 0; i < page->count; i++)
        *(long long *)rows += page->items[i].rows;
}

static bool is_ignored(const struct target *target)
{
    const struct store_config *store = target->store;

    for (const struct ignored *ignored = store->ignored;
         ignored < store->ignored + store->ignored_count; ignored++)
        if (text_equal(ignored->table, target->table) && text_equal(ignored->schema, target->schema)
            && (!ignored->column
                || text_equal(ignored->column, target->columns[target->column_count - 1])))
            return true;
    return false;
}

/* A failure is only a warning where a run would not look either. */
static void check_dangling(struct checks *checks, struct store *store, const struct target *target)
{
    struct check_finding finding = {SEVERITY_WARNING, "dangling", .place = target->label};
    struct error err = {0};
    long long rows = 0;

    if (!store_walk_dangling(store, target, SAMPLED_ROWS, add_rows, &rows, &err)) {
        finding.severity =
            target->dangling == DANGLING_IGNORE ? SEVERITY_WARNING : SEVERITY_PROBLEM;
        finding.message = arena_printf(checks->arena,
                                       "could not look for rows without a parent: %s", err.message);
        finding.remedy = *err.hint ? err.hint : "Check the right to read both tables.";
    } else if (rows && target->dangling != DANGLING_ERASE) {
        finding.message =
            arena_printf(checks->arena, "%lld row%s whose parent in \"%s\" is gone would stay",
                         rows, text_plural(rows), target->via_table);
        finding.remedy = arena_printf(
            checks->arena, "List the column under \"ignore\", or let the sweep erase them. %s",
            line_replace(target, line_set(line_of(target), "dangling", "erase"), checks->arena));
    }
    if (finding.message)
        checks_add(checks, finding);
}

static void check_scrub(struct checks *checks, struct store *store, const struct target *target)
{
    const char *column = NULL;
    struct error err = {0};

    if (!store_try_scrub(store, target, &column, &err))
        checks_add(checks, (struct check_finding){
                               SEVERITY_WARNING, "scrub", target->label,
                               arena_printf(checks->arena, "could not try its \"set\" twice: %s",
                                            err.message),
                               "Name the row's own columns without a schema."});
    else if (column)
        checks_add(checks, (struct check_finding){
                               SEVERITY_PROBLEM, "scrub", target->label,
                               arena_printf(checks->arena,
                                            "\"%s\" would change each time it is scrubbed, so the "
                                            "row would stay an orphan's",
                                            column),
                               "Let the expression give the same value when it is applied again, "
                               "as 'gone-' || id and "
                               "coalesce(deleted_at, CURRENT_TIMESTAMP) do."});
}

void checks_target_rows(struct checks *checks, struct store *store, const struct target *target)
{
    if (target->via_table && target_changes(target) && !is_ignored(target))
        check_dangling(checks, store, target);
    if (target->action == ACTION_SCRUB)
        check_scrub(checks, store, target);
}
