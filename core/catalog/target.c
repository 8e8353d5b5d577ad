/* One target: what it names, whose keys it holds and what happens to its rows. */
#include "core/catalog/parts.h"

#include "base/text.h"

#include <math.h>
#include <strings.h>

enum { IDENTITY_DIGITS = 32 };

static const struct setting row_settings[] = {
    {.name = "subject", .type = SETTING_TEXT},
    {.name = "action", .type = SETTING_TEXT, .fallback = "\"delete\"", .choices = action_names},
    {.name = "where", .type = SETTING_TEXT},
    {.name = "set", .type = SETTING_OBJECT},
    {.name = "reason", .type = SETTING_TEXT},
    {.name = "omit", .type = SETTING_TEXTS},
    {.name = "review", .type = SETTING_TEXT},
    {0},
};

static const struct setting expression_settings[] = {
    {.name = "sql", .type = SETTING_TEXT, .required = true},
    {0},
};

static const struct setting entry_settings[] = {
    {.name = "subject", .type = SETTING_TEXT},
    {.name = "action",
     .type = SETTING_TEXT,
     .fallback = "\"delete\"",
     .choices = (const char *const[]){"delete", NULL}},
    {.name = "via", .type = SETTING_OBJECT},
    {.name = "review", .type = SETTING_TEXT},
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

static bool could_be_orphan(const struct target *target, struct value value)
{
    const struct subject_kind *kind = target->kind;
    struct span part;
    struct key key;

    if (target->pattern)
        value =
            value.type == VALUE_TEXT
                    && pattern_match(target->pattern, (struct span){value.bytes, value.size}, &part)
                ? value_bytes(VALUE_TEXT, part.bytes, part.size)
                : (struct value){0};
    return !target->path && key_parse(kind->key_type, value, &key, NULL) == KEY_VALID
           && kind_judges(kind, &key) && !key_set_find(&kind->keep, &key, NULL);
}

bool expression_read(const struct settings *value, const char **expression, struct error *err)
{
    if (!SETTINGS_CHECK(value, err, expression_settings))
        return false;
    *expression = settings_text(value, "sql");
    const char *flaw = sql_text_condition_flaw(*expression);
    if (!flaw)
        return true;
    settings_format_error(value, "sql", err, "%s", flaw);
    return error_hint(err, "Write one SQL expression, under the rules for \"where\".");
}

static bool read_assignment(struct arena *arena, const struct target *target,
                            const struct settings *set, const cJSON *item,
                            struct assignment *assignment, struct error *err)
{
    const struct settings object = settings_child(set, item->string, arena);
    const bool is_key = target->column_count == 1 && strcasecmp(item->string, target->column) == 0;
    struct value *value = &assignment->value;

    assignment->column = item->string;
    if (!*item->string)
        return settings_error(set, NULL, err, "a column's name must not be empty");
    if (is_key && target->action == ACTION_SCRUB && !target->path) {
        settings_format_error(set, item->string, err, "\"scrub\" leaves this column as it is");
        return error_hint(err, "To change it too, use \"action\": \"anonymize\".");
    }
    if (cJSON_IsObject(item))
        return expression_read(&object, &assignment->expression, err);
    if (!scalar_read(item, value) || (value->type == VALUE_REAL && !isfinite(value->real)))
        return settings_error(set, item->string, err,
                              "must be a string, a number, true, false, null or {\"sql\": ...}");
    if (!is_key || !target_has_keys(target) || !could_be_orphan(target, *value))
        return true;
    settings_format_error(set, item->string, err, "this key could itself be an orphan");
    return error_hint(err, "List it under \"keep\" of subject \"%s\", or leave it out.",
                      target->kind->name);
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
    FOR_EACH_JSON (item, set.json)
        if (!read_assignment(arena, target, &set, item,
                             ARENA_PUSH(arena, assignments, target->assignment_count), err))
            return false;
    target->assignments = assignments;
    return true;
}

static bool check_action(const struct target *target, struct error *err)
{
    const struct settings *settings = &target->settings;
    const bool sets = target->action == ACTION_ANONYMIZE || target->action == ACTION_SCRUB;

    if (sets && target->assignment_count == 0) {
        settings_format_error(settings, NULL, err, "\"%s\" needs columns under \"set\"",
                              action_names[target->action]);
        return error_hint(err, "To clear only the key, use \"action\": \"unlink\".");
    }
    if (!sets && json_member(settings->json, "set"))
        return settings_error(settings, "set", err,
                              "needs \"action\": \"anonymize\" or \"scrub\", not \"%s\"",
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
    target->where = settings_text(settings, "where");
    target->reason = settings_text(settings, "reason");
    target->name = target->schema ? arena_printf(arena, "%s.%s", target->schema, target->table)
                                  : target->table;
    return where_check(settings, err) && owner_read(arena, target, err)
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
    /* Only where they are set, since ledgers know the other targets by the parts above. */
    if (target->path)
        buffer_printf(&text, "path %s", target->path->text);
    if (target->pattern)
        buffer_printf(&text, "pattern %s", settings_text(&target->settings, "pattern"));
    if (target->pointer)
        buffer_printf(&text, "via %s %s", target->pointer->label,
                      target->pointer->expression ? target->pointer->expression : "");
    if (target->action == ACTION_LOOKUP)
        buffer_puts(&text, "lookup");
    const struct hash hash = hash_sha256(text.bytes, text.size);
    buffer_free(&text);
    return arena_copy(arena, hash_to_text(&hash).text, IDENTITY_DIGITS);
}

bool target_read(struct catalog *catalog, struct target *target, struct error *err)
{
    const struct settings *settings = &target->settings;
    const struct driver *driver = target->store->driver;
    struct arena *arena = &catalog->arena;

    if (!SETTINGS_CHECK(settings, err, driver->target_settings, phase_settings,
                        driver->has_tables ? place_settings : NULL,
                        driver->has_tables ? owner_settings : NULL,
                        driver->has_tables ? row_settings : entry_settings)
        || !read_kind(catalog, target, err))
        return false;
    target->action = (enum action)text_index(action_names, settings_text(settings, "action"));
    target->review = settings_text(settings, "review");
    if (!driver->has_tables) {
        target->name = settings_text(settings, driver->target_name);
        target->column =
            driver->target_column ? settings_text(settings, driver->target_column) : NULL;
        if (json_member(settings->json, "via") && !pointer_read(arena, target, err))
            return false;
    } else if (!read_table(arena, target, err)) {
        return false;
    }
    target->label = arena_printf(arena, "%s.%s%s%s", target->store->name, target->name,
                                 target->column ? "." : "", target->column ? target->column : "");
    target->identity = identify(arena, target);
    return true;
}
