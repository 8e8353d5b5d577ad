/* One target: what it names, whose keys it holds and what happens to its rows. */
#include "core/catalog/parts.h"

#include "base/text.h"

#include <math.h>
#include <strings.h>

enum { IDENTITY_DIGITS = 32 };

static const struct setting table_settings[] = {
    {.name = "table", .type = SETTING_TEXT, .required = true},
    {.name = "column", .type = SETTING_TEXT, .required = true},
    {.name = "schema", .type = SETTING_TEXT},
    {0},
};

static const struct setting row_settings[] = {
    {.name = "subject", .type = SETTING_TEXT},
    {.name = "action", .type = SETTING_TEXT, .fallback = "\"delete\"", .choices = action_names},
    {.name = "where", .type = SETTING_TEXT},
    {.name = "via", .type = SETTING_OBJECT},
    {.name = "set", .type = SETTING_OBJECT},
    {.name = "reason", .type = SETTING_TEXT},
    {.name = "omit", .type = SETTING_TEXTS},
    {0},
};

static const struct setting entry_settings[] = {
    {.name = "subject", .type = SETTING_TEXT},
    {.name = "action",
     .type = SETTING_TEXT,
     .fallback = "\"delete\"",
     .choices = (const char *const[]){"delete", NULL}},
    {0},
};

static bool read_kind(const struct catalog *catalog, struct target *target, struct error *err)
{
    const struct settings *settings = &target->settings;
    const char *name = settings_text(settings, "subject");

    if (!name && catalog->kind_count > 1)
        return json_member(settings->json, "via")
               || settings_error(settings, NULL, err,
                                 "\"subject\" is missing, and the catalog has several kinds");
    return catalog_find_kind(catalog, name, &target->kind, err)
           || error_context(err, "%s.subject", settings->place);
}

static bool read_via(struct arena *arena, struct target *target, struct error *err)
{
    const struct settings via = settings_child(&target->settings, "via", arena);

    if (!via.json)
        return true;
    if (!SETTINGS_CHECK(&via, err, table_settings))
        return false;
    target->via_schema = settings_text(&via, "schema");
    target->via_table = settings_text(&via, "table");
    target->via_column = settings_text(&via, "column");
    return true;
}

static bool could_be_orphan(const struct subject_kind *kind, struct value value)
{
    struct key key;

    return key_parse(kind->key_type, value, &key, NULL) == KEY_VALID
           && !key_set_find(&kind->keep, &key, NULL);
}

/* Every name in `set` is a column, "note" too. */
static bool read_assignments(struct arena *arena, struct target *target, struct error *err)
{
    const struct settings set = settings_child(&target->settings, "set", arena);
    struct assignment *assignments = NULL;

    if (!set.json)
        return true;
    if (!settings_check_object(&set, err))
        return false;
    FOR_EACH_JSON (item, set.json) {
        struct value value;

        if (!*item->string)
            return settings_error(&set, NULL, err, "a column's name must not be empty");
        if (!scalar_read(item, &value) || (value.type == VALUE_REAL && !isfinite(value.real)))
            return settings_error(&set, item->string, err,
                                  "must be a string, a number, true, false or null");
        if (target_has_keys(target) && strcasecmp(item->string, target->column) == 0
            && could_be_orphan(target->kind, value)) {
            settings_format_error(&set, item->string, err, "this key could itself be an orphan");
            return error_hint(err, "List it under \"keep\" of subject \"%s\", or leave it out.",
                              target->kind->name);
        }
        *ARENA_PUSH(arena, assignments, target->assignment_count) =
            (struct assignment){item->string, value};
    }
    target->assignments = assignments;
    return true;
}

static bool check_action(const struct target *target, struct error *err)
{
    const struct settings *settings = &target->settings;

    if (target->action == ACTION_ANONYMIZE && target->assignment_count == 0) {
        settings_format_error(settings, NULL, err, "\"anonymize\" needs columns under \"set\"");
        return error_hint(err, "To clear only the key, use \"action\": \"unlink\".");
    }
    if (target->action != ACTION_ANONYMIZE && json_member(settings->json, "set"))
        return settings_error(settings, "set", err, "needs \"action\": \"anonymize\", not \"%s\"",
                              action_names[target->action]);
    if (target->action == ACTION_RETAIN && !target->reason)
        return settings_error(settings, NULL, err, "\"retain\" needs a \"reason\"");
    /* Whoever wrote a reason and forgot the action meant to keep the rows. */
    if (target->action == ACTION_DELETE && target->reason) {
        settings_format_error(settings, "reason", err, "these rows would be deleted, not retained");
        return error_hint(err, "Add \"action\": \"retain\", or write the remark as a \"note\".");
    }
    return true;
}

static bool read_table(struct arena *arena, struct target *target, struct error *err)
{
    const struct settings *settings = &target->settings;

    target->schema = settings_text(settings, "schema");
    target->table = settings_text(settings, "table");
    target->column = settings_text(settings, "column");
    target->where = settings_text(settings, "where");
    target->reason = settings_text(settings, "reason");
    target->name = target->schema ? arena_printf(arena, "%s.%s", target->schema, target->table)
                                  : target->table;
    return where_check(settings, err) && read_via(arena, target, err)
           && read_assignments(arena, target, err) && check_action(target, err);
}

/* A digest, because it goes to the ledger and a `where` may quote row contents. */
static const char *identify(struct arena *arena, const struct target *target)
{
    const char *kind =
        target_has_keys(target) ? target->kind->name : settings_text(&target->settings, "subject");
    const char *const parts[] = {
        target->store->name, kind,
        target->name,        target->column,
        target->where,       target->via_schema,
        target->via_table,   target->via_column,
    };
    struct buffer text = {0};

    for (size_t i = 0; i < LENGTH(parts); i++) {
        buffer_puts(&text, parts[i] ? parts[i] : "");
        buffer_putc(&text, '\0');
    }
    const struct hash hash = hash_sha256(text.bytes, text.size);
    buffer_free(&text);
    return arena_copy(arena, hash_to_text(&hash).text, IDENTITY_DIGITS);
}

bool target_read(struct catalog *catalog, struct target *target, struct error *err)
{
    const struct settings *settings = &target->settings;
    const struct driver *driver = target->store->driver;
    struct arena *arena = &catalog->arena;

    if (!SETTINGS_CHECK(settings, err, driver->target_settings,
                        driver->has_tables ? table_settings : NULL,
                        driver->has_tables ? row_settings : entry_settings)
        || !read_kind(catalog, target, err))
        return false;
    target->action = (enum action)text_index(action_names, settings_text(settings, "action"));
    if (!driver->has_tables) {
        target->name = settings_text(settings, driver->target_name);
        target->column =
            driver->target_column ? settings_text(settings, driver->target_column) : NULL;
    } else if (!read_table(arena, target, err)) {
        return false;
    }
    target->label = arena_printf(arena, "%s.%s%s%s", target->store->name, target->name,
                                 target->column ? "." : "", target->column ? target->column : "");
    target->identity = identify(arena, target);
    return true;
}
