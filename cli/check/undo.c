/* What `undo` needs of a store, and what it could not bring back. */
#include "cli/check/check.h"

#include "core/ports/store_calls.h"
#include "core/undo/limits.h"

static void check_privileges(struct checks *checks, struct store *store,
                             const struct table_target *target)
{
    const char *place = target->target->label;
    struct error err = {0};
    bool saves = false;
    bool puts_back = false;

    if (!store_try_undo(store, target, &saves, &puts_back, &err))
        checks_fail(checks, "connection", place, &err, "Run the check again.");
    else if (!saves)
        checks_add(checks, (struct check_finding){
                               SEVERITY_PROBLEM, "privileges", place,
                               "this role cannot read all the table's columns, so its rows could "
                               "not be saved for undo",
                               "Grant SELECT on the table, or remove \"undo\"."});
    else if (!puts_back)
        undo_limit_of_role(store->config, checks->undo_limits);
}

void checks_undo(struct checks *checks, const struct checked_database *database)
{
    const struct store_config *config = database->store->config;
    SCOPED(arena) arena = {0};

    if (!checks->catalog->undo_seconds || !config->driver->saves_rows)
        return;
    const struct table_targets targets = undo_targets(config, database->schema, &arena);
    undo_limits_of_tables(config, &targets, checks->undo_limits);
    FOR_EACH_TARGET (target, &targets)
        if (database->sound[target->target->index] && table_target_deletes(target))
            check_privileges(checks, database->store, target);
}
