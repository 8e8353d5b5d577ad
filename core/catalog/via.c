/* How `via` targets hang from their parents. */
#include "core/catalog/parts.h"

#include "base/text.h"

#include <stdlib.h>

enum visit { VISIT_NOT_YET, VISIT_UNDER_WAY, VISIT_DONE };

static bool names_table_of(const struct target *child, const struct target *parent)
{
    return child->via_table && text_equal(child->via_table, parent->table)
           && text_equal(child->via_schema, parent->schema);
}

/* A parent named without a schema is sought in the child's own first. */
static void resolve_schema(struct target *child)
{
    const struct store_config *store = child->store;

    for (size_t i = 0; i < store->target_count && !child->via_schema; i++)
        if (text_equal(store->targets[i].table, child->via_table)
            && text_equal(store->targets[i].schema, child->schema))
            child->via_schema = child->schema;
}

static bool refuse_missing_parent(const struct target *child, const struct store_config *store,
                                  const char *table, struct error *err)
{
    struct nearest nearest = {.wanted = table};

    for (size_t i = 0; i < store->target_count; i++)
        if (!names_table_of(&store->targets[i], &store->targets[i]) && &store->targets[i] != child)
            text_consider(&nearest, store->targets[i].name);
    settings_format_error(
        &child->settings, "via", err, "table \"%s\" has no target%s to follow", table,
        child->kind && child->store->catalog->kind_count > 1 ? " of this subject" : "");
    if (child->pointer)
        return error_hint(err,
                          "List it in %s, under the same \"schema\" as here. With \"action\": "
                          "\"lookup\" its rows stay as they are.",
                          store->title);
    if (!nearest.name || text_equal(nearest.name, table))
        return error_hint(err, "List the parent table as a target of this store too.");
    return error_hint(err, "Did you mean \"%s\"? The parent must be a target of the same store.",
                      nearest.name);
}

bool via_check_parents(const struct target *child, struct error *err)
{
    const struct store_config *store = child->pointer ? child->pointer->store : child->store;
    const char *table = child->pointer ? child->pointer->table : child->via_table;
    bool any = false;
    bool any_erases = false;

    for (size_t i = 0; i < store->target_count; i++) {
        const struct target *parent = &store->targets[i];

        /* A table's references to itself cannot be where its rows are first found. */
        if (target_names_parent(child, parent) && !names_table_of(parent, parent)) {
            any = true;
            any_erases = any_erases || target_erases(parent);
        }
    }
    if (!any)
        return refuse_missing_parent(child, store, table, err);
    if (any_erases || !target_erases(child))
        return true;
    settings_format_error(&child->settings, "via", err,
                          "the rows of \"%s\" are retained, so their children cannot be erased",
                          table);
    return error_hint(err, "Give this target \"action\": \"retain\" as well, or add a \"lookup\" "
                           "target on that table.");
}

/* A reference that is only cleared leads nowhere, if the table's rows go by another target. */
static bool leads_to(const struct target *child, const struct target *parent)
{
    return names_table_of(child, parent)
           && (parent->action != ACTION_UNLINK || target_follows(child, parent));
}

static bool check_no_cycle(const struct target *child, enum visit *visits, struct error *err)
{
    if (visits[child->index] == VISIT_DONE || names_table_of(child, child))
        return true;
    if (visits[child->index] == VISIT_UNDER_WAY) {
        settings_format_error(&child->settings, "via", err,
                              "a cycle: \"%s\" follows \"%s\", which leads back to it",
                              child->table, child->via_table);
        return error_hint(
            err,
            "Let one \"via\" of the cycle \"unlink\", or remove it. A table may follow itself.");
    }
    visits[child->index] = VISIT_UNDER_WAY;
    for (size_t i = 0; i < child->store->target_count; i++)
        if (leads_to(child, &child->store->targets[i])
            && !check_no_cycle(&child->store->targets[i], visits, err))
            return false;
    visits[child->index] = VISIT_DONE;
    return true;
}

bool via_check(struct store_config *store, struct error *err)
{
    enum visit *visits = memory_zeroed(store->target_count + 1, sizeof *visits);
    bool sound = true;

    for (size_t i = 0; i < store->target_count; i++)
        if (store->targets[i].via_table)
            resolve_schema(&store->targets[i]);
    for (size_t i = 0; sound && i < store->target_count; i++)
        if (store->targets[i].via_table)
            sound = via_check_parents(&store->targets[i], err)
                    && check_no_cycle(&store->targets[i], visits, err);
    free(visits);
    return sound;
}
