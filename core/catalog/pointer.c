/* A `via` that names another store, and the order of stores that follows from those. */
#include "core/catalog/parts.h"

#include "base/text.h"
#include "core/ports/pointer.h"

#include <string.h>

static const struct setting pointer_settings[] = {
    {.name = "store", .type = SETTING_TEXT, .required = true},
    {.name = "table", .type = SETTING_TEXT, .required = true},
    {.name = "schema", .type = SETTING_TEXT},
    {0},
};

static const struct setting named_column[] = {
    {.name = "column", .type = SETTING_TEXT, .required = true},
    {0},
};

static const struct setting computed_column[] = {
    {.name = "column", .type = SETTING_OBJECT},
    {0},
};

static bool read_pattern(struct arena *arena, const struct target *target, struct error *err)
{
    const char separator = target->store->driver->separator;
    struct pointer *pointer = target->pointer;

    if (!pattern_split(settings_text(&target->settings, "pattern"), separator, arena,
                       &pointer->prefix, &pointer->suffix, err))
        return error_context(err, "%s.pattern", target->settings.place);
    const size_t size = strlen(pointer->suffix);
    pointer->folder = size && pointer->suffix[size - 1] == separator;
    pointer->suffix = arena_copy(arena, pointer->suffix, size - pointer->folder);
    return true;
}

bool pointer_read(struct arena *arena, struct target *target, struct error *err)
{
    const struct settings via = settings_child(&target->settings, "via", arena);
    const struct settings column = settings_child(&via, "column", arena);
    const bool computed = cJSON_IsObject(column.json);

    if (cJSON_IsArray(column.json) || target->column_count > 1)
        return settings_error(&via, NULL, err, "another store is followed by one column only");
    if (!SETTINGS_CHECK(&via, err, pointer_settings, computed ? computed_column : named_column))
        return false;
    struct pointer *pointer = ARENA_NEW(arena, struct pointer, 1);
    target->pointer = pointer;
    pointer->schema = settings_text(&via, "schema");
    pointer->table = settings_text(&via, "table");
    pointer->column = computed ? NULL : settings_text(&via, "column");
    pointer->label = arena_printf(
        arena, "%s.%s%s%s.%s", settings_text(&via, "store"), pointer->schema ? pointer->schema : "",
        pointer->schema ? "." : "", pointer->table, computed ? "(sql)" : pointer->column);
    return (!computed || expression_read(&column, &pointer->expression, err))
           && (!target->store->driver->separator || read_pattern(arena, target, err));
}

static bool find_parent_store(const struct catalog *catalog, const struct target *follower,
                              struct error *err)
{
    const struct settings *settings = &follower->settings;
    const char *name = json_string(json_member(settings->json, "via"), "store");
    const struct store_config **store = &follower->pointer->store;

    if (!catalog_find_store(catalog, name, store, err))
        return error_context(err, "%s.via.store", settings->place);
    if (*store == follower->store) {
        settings_format_error(settings, "via", err, "a cycle: store \"%s\" follows itself", name);
        return error_hint(err, "For a parent in the same database, leave \"store\" out.");
    }
    return (*store)->driver->has_tables
           || settings_error(settings, "via", err, "store \"%s\" has no tables to follow", name);
}

static void add_to_parents(struct catalog *catalog, const struct target *follower)
{
    const struct store_config *store = follower->pointer->store;

    for (struct target *parent = store->targets; parent < store->targets + store->target_count;
         parent++)
        if (target_follows(follower, parent))
            *ARENA_PUSH(&catalog->arena, parent->followers, parent->follower_count) = follower;
}

/* A row that stays may merely mention the subject, as its inviter or its assignee. No guard in the
 * child's store could tell. */
static bool check_owner(const struct target *follower, struct error *err)
{
    const struct store_config *store = follower->pointer->store;
    const struct target *earlier = NULL;

    for (size_t i = 0; target_erases(follower) && i < store->target_count; i++) {
        const struct target *parent = &store->targets[i];

        if (!target_follows(follower, parent) || target_owns_pointer(parent, follower->pointer))
            continue;
        const char *rival = target_account_column(parent);
        if (!rival && earlier && (!earlier->kind || !parent->kind || earlier->kind == parent->kind))
            rival = earlier->column;
        earlier = parent;
        if (!rival || text_equal(rival, parent->column))
            continue;
        settings_format_error(&follower->settings, "via", err,
                              "a row of \"%s\" may belong to its \"%s\" or to its \"%s\"",
                              parent->table, rival, parent->column);
        return error_hint(err,
                          "In %s, add a target with \"action\": \"lookup\" on the column that "
                          "says whose the value is.",
                          store->title);
    }
    return true;
}

static bool add_ancestors(struct catalog *catalog, const struct store_config *origin,
                          const struct store_config *store, bool *ancestors, struct error *err)
{
    for (const struct target *target = store->targets;
         target < store->targets + store->target_count; target++) {
        if (!target->pointer)
            continue;
        struct store_config *parent = &catalog->stores[target->pointer->store->number];
        if (parent == origin) {
            settings_format_error(&target->settings, "via", err,
                                  "a cycle: store \"%s\" follows \"%s\", which leads back to it",
                                  store->name, parent->name);
            return error_hint(err, "Each would have to go before the other. Remove one \"via\", or "
                                   "list one database as two stores.");
        }
        if (ancestors[parent->number])
            continue;
        ancestors[parent->number] = true;
        parent->descendant_count++;
        if (!add_ancestors(catalog, origin, parent, ancestors, err))
            return false;
    }
    return true;
}

static bool link_store(struct catalog *catalog, struct store_config *store, bool *any,
                       struct error *err)
{
    for (const struct target *target = store->targets;
         target < store->targets + store->target_count; target++) {
        if (!target->pointer)
            continue;
        if (!find_parent_store(catalog, target, err) || !via_check_parents(target, err)
            || !check_owner(target, err))
            return false;
        add_to_parents(catalog, target);
        *any = true;
    }
    return true;
}

bool pointers_link(struct catalog *catalog, struct error *err)
{
    bool *follows = ARENA_NEW(&catalog->arena, bool, catalog->store_count);

    for (size_t s = 0; s < catalog->store_count; s++)
        if (!link_store(catalog, &catalog->stores[s], &follows[s], err))
            return false;
    for (size_t s = 0; s < catalog->store_count; s++) {
        struct store_config *store = &catalog->stores[s];

        if (!follows[s])
            continue;
        bool *ancestors = ARENA_NEW(&catalog->arena, bool, catalog->store_count);
        store->ancestors = ancestors;
        if (!add_ancestors(catalog, store, store, ancestors, err))
            return false;
    }
    return true;
}
