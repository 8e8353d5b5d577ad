/* How a target finds a row's owner: by a key in its column, which `path` or `pattern` may have to
 * dig out, or by a parent that `via` names. */
#include "core/catalog/parts.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MOST_COLUMNS = 16, MOST_MEMBERS = 16 };

const struct setting place_settings[] = {
    {.name = "table", .type = SETTING_TEXT, .required = true},
    {.name = "column", .type = SETTING_NAMES, .required = true},
    {.name = "schema", .type = SETTING_TEXT},
    {0},
};

static const char *const dangling_names[] = {"ignore", "warn", "erase", NULL};

const struct setting owner_settings[] = {
    {.name = "via", .type = SETTING_OBJECT},
    {.name = "others",
     .type = SETTING_TEXT,
     .choices = (const char *const[]){"hold", "include", NULL}},
    {.name = "dangling", .type = SETTING_TEXT, .choices = dangling_names},
    {.name = "path", .type = SETTING_TEXT},
    {.name = "pattern", .type = SETTING_TEXT},
    {0},
};

struct column_names {
    const char **items;
    size_t count;
    const char *joined;
};

static bool read_columns(struct arena *arena, const struct settings *settings,
                         struct column_names *names, struct error *err)
{
    const cJSON *column = json_member(settings->json, "column");

    if (cJSON_IsString(column))
        *ARENA_PUSH(arena, names->items, names->count) = column->valuestring;
    if (cJSON_GetArraySize(column) > MOST_COLUMNS)
        return settings_error(settings, "column", err, "more than %d columns", MOST_COLUMNS);
    FOR_EACH_JSON (item, column) {
        for (size_t i = 0; i < names->count; i++)
            if (text_equal(names->items[i], item->valuestring))
                return settings_error(settings, "column", err, "names \"%s\" twice",
                                      item->valuestring);
        *ARENA_PUSH(arena, names->items, names->count) = item->valuestring;
    }
    for (size_t i = 0; i < names->count; i++)
        names->joined =
            arena_printf(arena, "%s%s%s", i ? names->joined : "", i ? "," : "", names->items[i]);
    return true;
}

static bool refuse_any(const struct settings *settings, const char *const *names, const char *why,
                       struct error *err)
{
    for (; *names; names++)
        if (json_member(settings->json, *names))
            return settings_error(settings, *names, err, "%s", why);
    return true;
}

static bool read_parent(struct arena *arena, const struct settings *via, struct target *target,
                        struct error *err)
{
    struct column_names names = {0};

    if (cJSON_IsObject(json_member(via->json, "column")))
        return settings_error(via, "column", err, "{\"sql\": ...} needs \"store\"");
    if (!SETTINGS_CHECK(via, err, place_settings) || !read_columns(arena, via, &names, err))
        return false;
    if (names.count != target->column_count)
        return settings_error(
            via, "column", err, "names %zu column%s, but the target names %zu: they go in pairs",
            names.count, text_plural((long long)names.count), target->column_count);
    target->via_schema = settings_text(via, "schema");
    target->via_table = settings_text(via, "table");
    target->via_column = names.joined;
    target->via_columns = names.items;
    return true;
}

static bool read_via(struct arena *arena, const struct settings *via, struct target *target,
                     struct error *err)
{
    const struct settings *settings = &target->settings;
    const char *dangling = settings_text(settings, "dangling");

    if (!(json_member(via->json, "store") ? pointer_read(arena, target, err)
                                          : read_parent(arena, via, target, err)))
        return false;
    if (dangling && (target->pointer || target->action == ACTION_LOOKUP))
        return settings_error(settings, "dangling", err, "cannot go with %s",
                              target->pointer ? "a parent in another store" : "\"lookup\"");
    target->includes_others = text_equal(settings_text(settings, "others"), "include");
    target->dangling = (enum dangling)(dangling ? text_index(dangling_names, dangling) : 0);
    return refuse_any(settings, (const char *const[]){"path", "pattern", NULL},
                      "finds a subject's key, and cannot go with \"via\"", err);
}

/* Reads .name or ."name". Gives where the path goes on, or NULL. */
static const char *read_member(struct arena *arena, const char *at, struct json_path *path)
{
    const bool quoted = at[1] == '"';
    const char *name = at + 1 + quoted;
    const size_t size = strcspn(name, quoted ? "\"\\" : ".[]*\"'\\ ");

    for (size_t i = 0; i < size; i++)
        if (iscntrl((unsigned char)name[i]))
            return NULL;
    if (!size || (quoted && name[size] != '"') || path->member_count == MOST_MEMBERS)
        return NULL;
    *ARENA_PUSH(arena, path->members, path->member_count) = arena_copy(arena, name, size);
    return name + size + quoted;
}

static bool read_path(struct arena *arena, struct target *target, struct error *err)
{
    struct json_path *path = ARENA_NEW(arena, struct json_path, 1);
    const char *text = settings_text(&target->settings, "path");
    const char *at = text + (*text == '$');

    for (const char *next = at; at > text && next && *at == '.'; at = next ? next : at)
        next = read_member(arena, at, path);
    path->text = text;
    path->list = at > text && text_starts(at, "[*]");
    at += path->list ? strlen("[*]") : 0;
    if (*at || (!path->list && !path->member_count)) {
        settings_format_error(&target->settings, "path", err,
                              "cannot be read from character %zu on",
                              text_width(text) - text_width(at) + 1);
        return error_hint(err, "Write $.a.b, $.a[*] or $[*], and an unusual name as $.\"a b\".");
    }
    target->path = path;
    if (!path->list || target->action != ACTION_DELETE)
        return true;
    settings_format_error(&target->settings, "path", err,
                          "\"delete\" with [*] would take the row from all the others in its list");
    return error_hint(err, "Add \"action\": \"unlink\", which takes the key out of the list.");
}

static bool read_pattern(struct arena *arena, struct target *target, struct error *err)
{
    struct pattern *pattern = ARENA_NEW(arena, struct pattern, 1);

    target->pattern = pattern;
    return pattern_parse(pattern, settings_text(&target->settings, "pattern"), PATTERN_CELL,
                         target->kind->key_type, err)
           || error_context(err, "%s.pattern", target->settings.place);
}

bool owner_read(struct arena *arena, struct target *target, struct error *err)
{
    const struct settings *settings = &target->settings;
    const struct settings via = settings_child(settings, "via", arena);
    struct column_names names = {0};

    if (!read_columns(arena, settings, &names, err))
        return false;
    target->column = names.joined;
    target->columns = names.items;
    target->column_count = names.count;
    if (via.json)
        return read_via(arena, &via, target, err);
    if (names.count > 1)
        return settings_error(settings, "column", err, "a list of columns needs \"via\"");
    if (!refuse_any(settings, (const char *const[]){"others", "dangling", NULL}, "needs \"via\"",
                    err))
        return false;
    if (json_member(settings->json, "path"))
        return refuse_any(settings, (const char *const[]){"pattern", NULL},
                          "cannot go with \"path\"", err)
               && read_path(arena, target, err);
    return !json_member(settings->json, "pattern") || read_pattern(arena, target, err);
}
