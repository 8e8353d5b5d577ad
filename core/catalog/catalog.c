/* The catalog's file and its top level. */
#include "core/catalog/catalog.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "core/catalog/parts.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CATALOG_VERSION = 1, NAME_LIMIT = 200, MEMBER_LIMIT = 1000 };

static const struct setting top_settings[] = {
    {.name = "version", .type = SETTING_INTEGER, .required = true},
    {.name = "ledger", .type = SETTING_OBJECT, .required = true},
    {.name = "subjects", .type = SETTING_OBJECT, .required = true},
    {.name = "stores", .type = SETTING_OBJECT, .required = true},
    {.name = "job", .type = SETTING_TEXT, .fallback = "\"orphan-sweep\""},
    {.name = "day_starts", .type = SETTING_TEXT, .fallback = "\"04:00\""},
    {.name = "page_size", .type = SETTING_INTEGER, .fallback = "1000", .least = 1, .most = 1e6},
    {.name = "time_limit", .type = SETTING_DURATION, .fallback = "\"4h\"", .least = 1},
    {.name = "deadline", .type = SETTING_DURATION, .least = SECOND_MS},
    {.name = "max_connections", .type = SETTING_INTEGER, .fallback = "4", .least = 1, .most = 1000},
    {.name = "metrics_file", .type = SETTING_PATH},
    {.name = "notify", .type = SETTING_OBJECT},
    {.name = "heartbeat", .type = SETTING_OBJECT},
    {.name = "undo", .type = SETTING_OBJECT},
    {.name = "backups", .type = SETTING_ARRAY, .fallback = "[]"},
    {.name = "$schema", .type = SETTING_TEXT},
    {0},
};

static const struct setting webhook_settings[] = {
    {.name = "url", .type = SETTING_SECRET, .required = true},
    {.name = "ca_file", .type = SETTING_PATH},
    {.name = "insecure", .type = SETTING_FLAG},
    {0},
};

static const struct setting undo_settings[] = {
    {.name = "keep", .type = SETTING_DURATION, .required = true, .least = SECOND_MS},
    {0},
};

static const struct setting backup_settings[] = {
    {.name = "name", .type = SETTING_TEXT, .required = true},
    {.name = "stores", .type = SETTING_TEXTS},
    {.name = "retention", .type = SETTING_DURATION, .required = true},
    {0},
};

/* Before all else, since another version's settings would only seem misspelt. */
static bool check_version(const struct settings *top, struct error *err)
{
    const cJSON *version = json_member(top->json, "version");

    if (!cJSON_IsObject(top->json))
        return error_set(err, ERROR_USAGE, "a catalog is one JSON object, in { }");
    if (cJSON_IsNumber(version) && version->valuedouble != CATALOG_VERSION)
        return settings_error(top, "version", err, "this program reads version %d only",
                              CATALOG_VERSION);
    return true;
}

static bool read_day_starts(struct catalog *catalog, struct error *err)
{
    const char *text = settings_text(&catalog->settings, "day_starts");
    struct tm parts = {0};

    if (strlen(text) != strlen("04:00") || strspn(text, "0123456789:") != strlen(text)
        || !text_equal(strptime(text, "%H:%M", &parts), ""))
        return settings_error(&catalog->settings, "day_starts", err,
                              "must be a time of day in UTC, such as \"04:00\"");
    catalog->day_starts = parts.tm_hour * HOUR_SECONDS + parts.tm_min * MINUTE_SECONDS;
    return true;
}

/* Names end up in tables, metrics and the ledger. */
static bool check_name(const struct settings *settings, const char *setting, const char *name,
                       struct error *err)
{
    bool fit = *name && text_width(name) <= NAME_LIMIT;

    for (; fit && *name; name++)
        fit = !iscntrl((unsigned char)*name);
    return fit
           || settings_error(settings, setting, err,
                             "a name must be one line of 1 to %d characters", NAME_LIMIT);
}

static bool is_note(const cJSON *member)
{
    return text_equal(member->string, "note") && !cJSON_IsObject(member);
}

/* Checks an object whose members the user names, and counts them. */
static bool count_members(const struct settings *map, size_t *count, struct error *err)
{
    if (!settings_check_object(map, err))
        return false;
    FOR_EACH_JSON (member, map->json) {
        if (!check_name(map, NULL, member->string, err))
            return false;
        *count += !is_note(member);
    }
    if (*count > MEMBER_LIMIT)
        return settings_error(map, NULL, err, "more than the limit of %d", MEMBER_LIMIT);
    return *count > 0 || settings_error(map, NULL, err, "must not be empty");
}

static bool read_subjects(struct catalog *catalog, struct error *err)
{
    const struct settings map = settings_child(&catalog->settings, "subjects", &catalog->arena);
    size_t count = 0;

    if (!count_members(&map, &count, err))
        return false;
    catalog->kinds =
        ARENA_NEW(&catalog->arena, struct subject_kind, count + dangling_most_kinds(catalog));
    FOR_EACH_JSON (member, map.json) {
        if (is_note(member))
            continue;

        const struct settings settings = settings_child(&map, member->string, &catalog->arena);
        struct subject_kind *kind = &catalog->kinds[catalog->kind_count];

        kind->name = member->string;
        kind->number = catalog->kind_count++;
        catalog->swept_kind_count = catalog->kind_count;
        if (!subject_read(catalog, &settings, kind, err))
            return false;
    }
    return true;
}

static bool read_stores(struct catalog *catalog, struct error *err)
{
    const struct settings map = settings_child(&catalog->settings, "stores", &catalog->arena);
    size_t count = 0;

    if (!count_members(&map, &count, err))
        return false;
    catalog->stores = ARENA_NEW(&catalog->arena, struct store_config, count);
    FOR_EACH_JSON (member, map.json) {
        if (is_note(member))
            continue;

        const struct settings settings = settings_child(&map, member->string, &catalog->arena);
        struct store_config *store = &catalog->stores[catalog->store_count];

        store->name = member->string;
        store->number = catalog->store_count++;
        if (!store_read(catalog, &settings, store, err))
            return false;
    }
    if (!pointers_link(catalog, err) || !freeze_link(catalog, err))
        return false;
    for (size_t i = 0; i < catalog->store_count; i++)
        if (!dangling_add_kinds(catalog, &catalog->stores[i], err))
            return false;
    return true;
}

static void extend_restorable(struct store_config *store, const struct settings *backup)
{
    store->restorable_ms = MAX(store->restorable_ms, settings_ms(backup, "retention"));
}

static bool read_backup(struct catalog *catalog, const struct settings *backup, struct error *err)
{
    if (!SETTINGS_CHECK(backup, err, backup_settings))
        return false;

    const cJSON *names = json_member(backup->json, "stores");
    for (size_t i = 0; !names && i < catalog->store_count; i++)
        extend_restorable(&catalog->stores[i], backup);
    FOR_EACH_JSON (name, names) {
        const struct store_config *store = NULL;

        if (!catalog_find_store(catalog, name->valuestring, &store, err))
            return error_context(err, "%s.stores", backup->place);
        extend_restorable(&catalog->stores[store->number], backup);
    }
    return true;
}

static bool read_backups(struct catalog *catalog, struct error *err)
{
    const struct settings list = settings_child(&catalog->settings, "backups", &catalog->arena);
    size_t index = 0;

    for (cJSON *item = list.json->child; item; item = item->next) {
        const struct settings backup = settings_item(&list, item, index++, &catalog->arena);

        if (!read_backup(catalog, &backup, err))
            return false;
    }
    return true;
}

static bool read_undo(struct catalog *catalog, struct error *err)
{
    const struct settings undo = settings_child(&catalog->settings, "undo", &catalog->arena);

    if (undo.json && !SETTINGS_CHECK(&undo, err, undo_settings))
        return false;
    catalog->undo_seconds = settings_ms(&undo, "keep") / SECOND_MS;
    return true;
}

static bool check_webhook(struct catalog *catalog, const char *name, struct error *err)
{
    const struct settings hook = settings_child(&catalog->settings, name, &catalog->arena);

    return !hook.json || SETTINGS_CHECK(&hook, err, webhook_settings, connection_settings);
}

static bool read_top(struct catalog *catalog, struct error *err)
{
    const struct settings *top = &catalog->settings;

    if (!check_version(top, err) || !SETTINGS_CHECK(top, err, top_settings))
        return false;

    catalog->job = settings_text(top, "job");
    catalog->page_size = (size_t)settings_integer(top, "page_size");
    catalog->deadline_seconds = settings_ms(top, "deadline") / SECOND_MS;
    catalog->ledger = settings_child(top, "ledger", &catalog->arena);
    return check_name(top, "job", catalog->job, err) && read_day_starts(catalog, err)
           && check_webhook(catalog, "notify", err) && check_webhook(catalog, "heartbeat", err)
           && connection_read(catalog, &catalog->ledger, ROLE_LEDGER, &catalog->ledger_driver, err)
           && read_subjects(catalog, err) && read_stores(catalog, err) && read_backups(catalog, err)
           && read_undo(catalog, err);
}

/* Printed as doubles, two large keys could come out alike. */
static void keep_numbers_as_written(cJSON *item)
{
    for (; item; item = item->next) {
        if (cJSON_IsNumber(item))
            item->type = cJSON_Raw;
        keep_numbers_as_written(item->child);
    }
}

static bool parse(struct catalog *catalog, const char *text, size_t size, const char *folder,
                  struct error *err)
{
    if (size > CATALOG_LIMIT)
        return error_set(err, ERROR_USAGE, "larger than the limit of %d KiB", CATALOG_LIMIT / 1024);
    if (strspn(text, " \t\r\n") == size) {
        error_format(err, ERROR_USAGE, "the catalog is empty");
        return error_hint(err, "\"orphan-sweep init\" prints a first one. A shell empties the "
                               "file after > before \"discover\" can read it.");
    }
    if (!json_parse(text, size, &catalog->written, err))
        return false;
    catalog->settings = (struct settings){cJSON_Duplicate(catalog->written, true), "",
                                          arena_string(&catalog->arena, folder)};
    keep_numbers_as_written(catalog->written);

    const char *minified = json_text(&catalog->arena, catalog->written);
    const struct hash digest = hash_sha256(minified, strlen(minified));
    catalog->digest = hash_to_text(&digest);
    return read_top(catalog, err);
}

bool catalog_parse(struct catalog *catalog, const char *text, size_t size, const char *folder,
                   const struct driver *const *drivers, struct error *err)
{
    *catalog = (struct catalog){.drivers = drivers};
    if (parse(catalog, text, size, folder, err))
        return true;
    err->kind = ERROR_USAGE;
    return false;
}

static bool load(struct catalog *catalog, struct error *err)
{
    char *text = NULL;
    size_t size = 0;

    if (!file_read(&catalog->arena, catalog->path, CATALOG_LIMIT, &text, &size, err)) {
        error_format_context(err, "could not read the catalog \"%s\"", catalog->path);
        return error_hint(err,
                          "Name the catalog with -c. \"orphan-sweep init\" prints a first one.");
    }

    char *folder = realpath(dirname(arena_string(&catalog->arena, catalog->path)), NULL);
    const bool parsed = folder ? parse(catalog, text, size, folder, err)
                               : error_set(err, ERROR_USAGE, "%s", strerror(errno));

    free(folder);
    return parsed || error_context(err, "%s", catalog->path);
}

bool catalog_load(struct catalog *catalog, const char *path, const struct driver *const *drivers,
                  struct error *err)
{
    *catalog = (struct catalog){.drivers = drivers};
    catalog->path = arena_string(&catalog->arena, path);
    if (load(catalog, err))
        return true;
    err->kind = ERROR_USAGE;
    return false;
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->kind_count; i++)
        set_free(&catalog->kinds[i].keep);
    cJSON_Delete(catalog->settings.json);
    cJSON_Delete(catalog->written);
    arena_free(&catalog->arena);
    *catalog = (struct catalog){0};
}
