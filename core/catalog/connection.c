/* The objects that name an outside system: the ledger, a truth, a store. */
#include "core/catalog/parts.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/catalog/catalog.h"

static const struct setting type_settings[] = {
    {.name = "type", .type = SETTING_TEXT, .required = true},
    {0},
};

static const struct setting ledger_settings[] = {
    {.name = "secret", .type = SETTING_SECRET},
    {.name = "lease", .type = SETTING_DURATION, .fallback = "\"5m\"", .least = SECOND_MS},
    {0},
};

static const struct setting store_settings[] = {
    {.name = "owner", .type = SETTING_TEXT},
    {.name = "targets", .type = SETTING_ARRAY, .fallback = "[]"},
    {.name = "batch_subjects", .type = SETTING_INTEGER, .fallback = "10000", .least = 1},
    {.name = "rest", .type = SETTING_DURATION},
    {0},
};

static const struct setting table_store_settings[] = {
    {.name = "ignore", .type = SETTING_ARRAY, .fallback = "[]"},
    {.name = "after", .type = SETTING_TEXTS, .fallback = "[]"},
    {.name = "vacuum", .type = SETTING_FLAG, .fallback = "false"},
    {0},
};

static bool plays(const struct driver *driver, enum role role)
{
    if (role == ROLE_STORE)
        return driver->open_store || driver->missing_library;
    return role == ROLE_TRUTH ? driver->open_truth != NULL : driver->open_ledger != NULL;
}

static bool refuse_type(const struct catalog *catalog, const struct settings *settings,
                        enum role role, struct error *err)
{
    static const char *const role_names[] = {"store", "truth", "ledger"};
    const char *type = settings_text(settings, "type");
    SCOPED(arena) arena = {0};
    const char **types = NULL;
    size_t count = 0;

    for (const struct driver *const *driver = catalog->drivers; *driver; driver++)
        if (plays(*driver, role))
            *ARENA_PUSH(&arena, types, count) = (*driver)->type;
    *ARENA_PUSH(&arena, types, count) = NULL;
    if (type)
        settings_format_error(settings, "type", err, "unknown type of %s \"%s\"", role_names[role],
                              type);
    else if (json_member(settings->json, "type"))
        settings_format_error(settings, "type", err, "must be a string");
    else
        settings_format_error(settings, NULL, err, "\"type\" is missing");
    settings_suggest(type ? type : "", types, err);
    return false;
}

static bool find_driver(const struct catalog *catalog, const struct settings *settings,
                        enum role role, const struct driver **found, struct error *err)
{
    for (const struct driver *const *driver = catalog->drivers; *driver; driver++) {
        if (!text_equal((*driver)->type, settings_text(settings, "type")) || !plays(*driver, role))
            continue;
        *found = *driver;
        if (!(*driver)->missing_library)
            return true;
        settings_format_error(settings, "type", err, "this build lacks \"%s\"", (*driver)->type);
        return error_hint(err, "Install %s and build again.", (*driver)->missing_library);
    }
    return refuse_type(catalog, settings, role, err);
}

bool connection_read(const struct catalog *catalog, const struct settings *settings, enum role role,
                     const struct driver **driver, struct error *err)
{
    if (!settings_check_object(settings, err) || !find_driver(catalog, settings, role, driver, err))
        return false;

    const struct driver *found = *driver;
    const struct setting *const of_driver[] = {[ROLE_STORE] = found->store_settings,
                                               [ROLE_TRUTH] = found->truth_settings,
                                               [ROLE_LEDGER] = found->ledger_settings};
    const struct setting *const of_catalog[] = {
        [ROLE_STORE] = store_settings, [ROLE_TRUTH] = NULL, [ROLE_LEDGER] = ledger_settings};

    /* The driver's tables come first, so that its defaults win. */
    return SETTINGS_CHECK(settings, err, type_settings, found->connection, of_driver[role],
                          found->transport, of_catalog[role],
                          role == ROLE_STORE && found->has_tables ? table_store_settings : NULL,
                          connection_settings);
}

static bool try_secrets(const struct settings *settings, const struct driver *driver,
                        const struct setting *of_role, struct error *err)
{
    return settings_try_secrets(settings, driver->connection, err)
           && settings_try_secrets(settings, driver->transport, err)
           && settings_try_secrets(settings, of_role, err);
}

bool catalog_try_secrets(const struct catalog *catalog, struct error *err)
{
    for (size_t i = 0; i < catalog->kind_count; i++) {
        const struct subject_kind *kind = &catalog->kinds[i];

        if (!try_secrets(&kind->truth, kind->driver, kind->driver->truth_settings, err))
            return false;
    }
    for (size_t i = 0; i < catalog->store_count; i++) {
        const struct store_config *store = &catalog->stores[i];

        if (!try_secrets(&store->settings, store->driver, store->driver->store_settings, err))
            return false;
    }
    return true;
}
