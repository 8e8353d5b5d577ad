/* A store: its targets, taken together, and what it ignores. */
#include "core/catalog/parts.h"

#include "base/text.h"

#include <strings.h>

static const struct setting ignore_settings[] = {
    {.name = "table", .type = SETTING_TEXT, .required = true},
    {.name = "column", .type = SETTING_TEXT},
    {.name = "schema", .type = SETTING_TEXT},
    {.name = "reason", .type = SETTING_TEXT, .required = true},
    {0},
};

static bool differ(const char *a, const char *b)
{
    return a && b && !text_equal(a, b);
}

/* Whether each has a fixed beginning or ending that the other's rules out. */
static bool patterns_exclude(const struct pattern *a, const struct pattern *b)
{
    for (size_t i = 0; a->symbols[i] >= 0 && b->symbols[i] >= 0; i++)
        if (a->symbols[i] != b->symbols[i])
            return true;
    for (size_t i = 1; a->symbols[a->count - i] >= 0 && b->symbols[b->count - i] >= 0; i++)
        if (a->symbols[a->count - i] != b->symbols[b->count - i])
            return true;
    return false;
}

static bool are_told_apart(const struct target *a, const struct target *b)
{
    return differ(a->where, b->where)
           || (a->path && b->path && differ(a->path->text, b->path->text))
           || (a->pattern && b->pattern
               && (patterns_exclude(a->pattern, b->pattern)
                   || a->pattern->depth != b->pattern->depth));
}

static bool check_pair(const struct target *earlier, const struct target *target, struct error *err)
{
    const struct settings *settings = &target->settings;

    if (text_equal(earlier->identity, target->identity))
        return settings_error(settings, NULL, err, "repeats targets[%zu]", earlier->index);
    if (strcasecmp(earlier->name, target->name) != 0)
        return true;
    /* Some engines would take them for one table, and `via` for two. */
    if (target->table && !text_equal(earlier->name, target->name))
        return settings_error(settings, "table", err, "targets[%zu] spells this table \"%s\"",
                              earlier->index, earlier->name);

    const bool same_column = earlier->column && target->column
                                 ? strcasecmp(earlier->column, target->column) == 0
                                 : text_equal(earlier->name, target->name);

    /* Each kind's truth would call the other kind's living keys absent. */
    if (same_column && !are_told_apart(earlier, target) && target_has_keys(earlier)
        && target_has_keys(target) && earlier->kind != target->kind) {
        settings_format_error(settings, NULL, err, "targets[%zu] reads the same keys as \"%s\"",
                              earlier->index, earlier->kind->name);
        return error_hint(err, "Give each of the two a \"where\" that tells the kinds apart.");
    }
    /* One would take the other's whole text for a key. */
    if (same_column && target->table && !differ(earlier->where, target->where)
        && target_has_keys(earlier) && target_has_keys(target) && target->kind->key_type == KEY_TEXT
        && !(earlier->path || earlier->pattern) != !(target->path || target->pattern)) {
        settings_format_error(settings, NULL, err,
                              "of this and targets[%zu], one reads the whole column as a key",
                              earlier->index);
        return error_hint(err, "Give each of the two a \"where\" that tells them apart.");
    }
    return true;
}

static bool read_targets(struct catalog *catalog, struct store_config *store, struct error *err)
{
    const struct settings list = settings_child(&store->settings, "targets", &catalog->arena);
    const size_t count = (size_t)cJSON_GetArraySize(list.json);

    if (count > STORE_TARGET_LIMIT)
        return settings_error(&list, NULL, err, "more than the limit of %d targets in a store",
                              STORE_TARGET_LIMIT);
    /* A store with tables may start empty, for `discover` to fill. */
    if (count == 0 && !store->driver->has_tables)
        return settings_error(&list, NULL, err, "needs at least one target");
    store->targets = ARENA_NEW(&catalog->arena, struct target, count);
    for (cJSON *item = list.json->child; item; item = item->next) {
        const size_t index = store->target_count++;
        struct target *target = &store->targets[index];

        target->store = store;
        target->index = index;
        target->number = catalog->target_count++;
        target->settings = settings_item(&list, item, index, &catalog->arena);
        if (!target_read(catalog, target, err))
            return false;
        if (store->is_template && (target->schema || target->via_schema))
            return settings_error(&target->settings, NULL, err,
                                  "names a \"schema\", but in a template each instance is one");
        for (size_t i = 0; i < index; i++)
            if (!check_pair(&store->targets[i], target, err))
                return false;
    }
    return via_check(store, err);
}

static bool read_ignored(struct arena *arena, struct store_config *store, struct error *err)
{
    const struct settings list = settings_child(&store->settings, "ignore", arena);
    struct ignored *ignored = NULL;

    for (cJSON *item = list.json->child; item; item = item->next) {
        const struct settings entry = settings_item(&list, item, store->ignored_count, arena);

        if (!SETTINGS_CHECK(&entry, err, ignore_settings))
            return false;
        *ARENA_PUSH(arena, ignored, store->ignored_count) = (struct ignored){
            .schema = settings_text(&entry, "schema"),
            .table = settings_text(&entry, "table"),
            .column = settings_text(&entry, "column"),
            .reason = settings_text(&entry, "reason"),
        };
    }
    store->ignored = ignored;
    return true;
}

static bool check_after(struct arena *arena, const struct store_config *store, struct error *err)
{
    const struct settings list = settings_child(&store->settings, "after", arena);
    size_t index = 0;

    for (cJSON *item = list.json->child; item; item = item->next, index++) {
        const char *flaw = sql_text_statement_flaw(item->valuestring);

        if (flaw) {
            const struct settings place = settings_item(&list, item, index, arena);

            return settings_error(&place, NULL, err, "%s", flaw);
        }
    }
    return true;
}

bool store_read(struct catalog *catalog, const struct settings *settings,
                struct store_config *store, struct error *err)
{
    store->catalog = catalog;
    store->settings = *settings;
    store->title = arena_printf(&catalog->arena, "store \"%s\"", store->name);
    if (!connection_read(catalog, settings, ROLE_STORE, &store->driver, err))
        return false;
    store->is_template = store->driver->template_setting
                         && json_member(settings->json, store->driver->template_setting);
    if (!read_targets(catalog, store, err))
        return false;
    store->owner = settings_text(settings, "owner");
    store->confirm_within_ms = settings_ms(settings, "confirm_within");
    store->restorable_ms = store->driver->restorable_ms;
    if (store->driver->has_tables
        && !(read_ignored(&catalog->arena, store, err) && check_after(&catalog->arena, store, err)))
        return false;
    return !store->driver->check_store || store->driver->check_store(store, err);
}
